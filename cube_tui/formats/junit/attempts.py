"""Work out which test cases are attempts at the same test, and which only look like passes."""

from typing import TYPE_CHECKING

from cube_tui.formats.junit.cases import UNNAMED, episode_of, retries_of
from cube_tui.model.episode import FAILING, Episode, Status

if TYPE_CHECKING:
    from xml.etree.ElementTree import Element

TODO = "todo"

Test = list[Episode]  # A test is a list of attempts, of which the last one counts.


def group_attempts(cases: "list[Element]", repeats_are_reruns: bool) -> list[Test]:
    """Group the cases into tests.

    pytest writes a case for each attempt, and another for a teardown error that follows a failure.
    """
    tests: list[Test] = []
    latest: dict[str, Test] = {}
    for case in cases:
        episode = episode_of(case)
        test = latest.get(episode.id) if case.get("name") else None
        if test and _is_teardown_of(test[-1], episode):
            test[-1].steps += episode.steps
            test[-1].notes.append(episode.reason)
            test[-1].labels["teardown_error"] = ""
            continue
        attempts = [*retries_of(case), episode]
        # A recorded failure is set aside only for another failure: two tests may have one name.
        if test and repeats_are_reruns and (test[-1].status not in FAILING or episode.status in FAILING):
            _mark_rerun(test[-1])
            test += attempts
        else:
            latest[episode.id] = attempts
            tests.append(attempts)
    return tests


def _mark_rerun(attempt: Episode) -> None:
    """Mark an attempt that was run again as failed, since the report makes it look like a pass."""
    if attempt.status is Status.PASSED:
        attempt.status = Status.FAILED
        attempt.source_status = "rerun"
        attempt.reason = "it failed and was run again; the report does not say how it failed"


def mark_stopped_rerun(tests: list[Test], declared: int | None) -> None:
    """Mark the last test as interrupted if pytest was stopped while running it again.

    pytest does not count such a test, and leaves its failed attempt looking like a pass.
    """
    named = [test[-1] for test in tests if test[-1].id != UNNAMED]
    if declared == len(named) - 1 and named[-1].status is Status.PASSED:
        stopped = named[-1]
        stopped.status = Status.INTERRUPTED
        stopped.source_status = "rerun"
        stopped.reason = "pytest did not count it: the tests were stopped while it was being run again"
        if tests[-1][-1].id == UNNAMED:  # This nameless case is the rerun that was stopped.
            tests.pop()


def mark_todos(tests: list[Test], declared: int | None) -> str:
    """Mark Jest's todos as skipped, and return a warning if it is unclear which tests they are.

    jest-junit lists a test that is yet to be written as a pass that took no time, and does not count it. So the counts
    say how many todos there are, but not always which.
    """
    instant = [test[-1] for test in tests if test[-1].status is Status.PASSED and test[-1].seconds == 0]
    hooks = sum(test[-1].scenario.lstrip().startswith("Test execution failure") for test in tests)
    todos = 0 if declared is None else len(tests) - hooks - declared
    if not 0 < todos <= len(instant):
        return ""
    for todo in instant[-todos:]:
        todo.status = Status.SKIPPED
        todo.source_status = TODO
        todo.reason = "a todo, which Jest did not run"
    if todos == len(instant):
        return ""
    return (
        f"Jest lists a todo like a pass: {todos} of the {len(instant)} tests from {instant[0].id} on that took no time "
        "did not run, and the report does not say which, so the last are counted as skipped"
    )


def _is_teardown_of(earlier: Episode, later: Episode) -> bool:
    failed_once = earlier.status is Status.FAILED and "teardown_error" not in earlier.labels
    return failed_once and later.status is Status.ERROR and later.reason.startswith("failed on teardown")
