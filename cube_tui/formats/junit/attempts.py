"""Which cases are attempts at one test, and which only look like passes."""

from typing import TYPE_CHECKING

from cube_tui.formats.junit.cases import UNNAMED, episode_of, retries_of
from cube_tui.model.episode import FAILING, Episode, Status

if TYPE_CHECKING:
    from xml.etree.ElementTree import Element

TODO = "todo"

Test = list[Episode]  # its attempts; the last one counts


def tests_among(cases: "list[Element]", repeats_are_reruns: bool) -> list[Test]:
    """pytest writes a case for each attempt, and another for a teardown error that follows a failure."""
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
            _note_rerun(test[-1])
            test += attempts
        else:
            latest[episode.id] = attempts
            tests.append(attempts)
    return tests


def _note_rerun(attempt: Episode) -> None:
    """An attempt that failed and was run again looks like a pass."""
    if attempt.status is Status.PASSED:
        attempt.status, attempt.source_status = Status.FAILED, "rerun"
        attempt.reason = "it failed and was run again; the report does not say how it failed"


def note_stopped_rerun(tests: list[Test], declared: int | None) -> None:
    """pytest does not count a test that is stopped in its rerun, and leaves its failed attempt looking like a pass."""
    named = [test[-1] for test in tests if test[-1].id != UNNAMED]
    if declared == len(named) - 1 and named[-1].status is Status.PASSED:
        named[-1].status, named[-1].source_status = Status.INTERRUPTED, "rerun"
        named[-1].reason = "pytest did not count it: the tests were stopped while it was being run again"
        if tests[-1][-1].id == UNNAMED:  # that rerun
            tests.pop()


def note_todos(tests: list[Test], declared: int | None) -> str:
    """jest-junit lists a test that is yet to be written as a pass that took no time, and does not count it.

    The counts say how many there are. Return a warning if they do not also say which.
    """
    instant = [test[-1] for test in tests if test[-1].status is Status.PASSED and test[-1].seconds == 0]
    hooks = sum(test[-1].scenario.lstrip().startswith("Test execution failure") for test in tests)
    todos = 0 if declared is None else len(tests) - hooks - declared
    if not 0 < todos <= len(instant):
        return ""
    for todo in instant[-todos:]:
        todo.status, todo.source_status, todo.reason = Status.SKIPPED, TODO, "a todo, which Jest did not run"
    if todos == len(instant):
        return ""
    return (
        f"Jest lists a todo like a pass: {todos} of the {len(instant)} tests from {instant[0].id} on that took no time "
        "did not run, and the report does not say which, so the last are counted as skipped"
    )


def _is_teardown_of(earlier: Episode, later: Episode) -> bool:
    failed_once = earlier.status is Status.FAILED and "teardown_error" not in earlier.labels
    return failed_once and later.status is Status.ERROR and later.reason.startswith("failed on teardown")
