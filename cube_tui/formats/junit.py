"""JUnit XML: a test is an episode with a verdict and no score. One test can be several `testcase` elements."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import TYPE_CHECKING

from cube_tui.formats.decoding import unix_time
from cube_tui.formats.reader import Reader
from cube_tui.formats.source import Source
from cube_tui.formats.xml_files import parse_xml, root_name
from cube_tui.model.episode import FAILING, Episode, Failure, Status, Step, finite
from cube_tui.model.run import RunRecord

if TYPE_CHECKING:
    from xml.etree.ElementTree import Element

_SUITES = ("testsuite", "testsuites")
_OUTCOMES = {"error": Status.ERROR, "failure": Status.FAILED, "skipped": Status.SKIPPED}
# How Surefire and nextest keep a test's other attempts.
_RETRIES = {
    "flakyFailure": Status.FAILED,
    "flakyError": Status.ERROR,
    "rerunFailure": Status.FAILED,
    "rerunError": Status.ERROR,
}
_DECLARED = {"tests": ("tests",), "failures and errors": ("failures", "errors"), "skipped": ("skipped", "disabled")}
_REPEAT = re.compile(r"(?<=\[)repeat-(\d{1,9})-")
_GROUPED_DIGITS = re.compile(r"[1-9]\d{0,2}(,\d{3})+(\.\d*)?")
_NO_TRACE = "JUnit XML keeps no tool calls and no final message"
_UNNAMED = "(unnamed)"
_MOST_MISMATCHES = 10

Test = list[Episode]  # its attempts; the last one counts


class JunitReader(Reader):
    name = "junit"
    version = 3

    def recognises(self, path: str, head: bytes) -> bool:
        return root_name(head) in _SUITES

    def read(self, source: Source) -> Iterator[Episode]:
        root = parse_xml(source.raw())
        report = _Report(root)
        source.runs.append(report.run(source.path))
        source.notes += report.mismatches[:_MOST_MISMATCHES]
        if more := len(report.mismatches[_MOST_MISMATCHES:]):
            source.notes.append(f"{more} more suites declare counts that their cases do not give")
        for number, (variant, attempts) in enumerate(report.with_variants()):
            for attempt, episode in enumerate(attempts, 1):
                episode.variant = variant
                if len(attempts) > 1:
                    episode.identity, episode.attempted_at = f"{source.path}#{number}", attempt
                    episode.labels["attempt"] = str(attempt)
                if attempt < len(attempts):
                    episode.id += f" (attempt {attempt})"
            if attempts[-1].status is Status.PASSED and any(one.status in FAILING for one in attempts):
                attempts[-1].labels["flaky"] = ""
            yield from attempts


class _Report:
    def __init__(self, root: "Element") -> None:
        self._root = root
        self._by_pytest = root.get("name") == "pytest tests" or any(
            suite.get("name") == "pytest" for suite in root.iter("testsuite")
        )
        self._tests: list[tuple[str, Test]] = []  # with the name of the suite
        self.mismatches: list[str] = []
        self._counts = self._add_suite(root)

    def _add_suite(self, suite: "Element") -> Counter[str]:
        counts, said = Counter[str](), len(self.mismatches)
        cases: list[Element] = []
        for child in suite:
            if child.tag in _SUITES:
                counts += self._add_suite(child)
            else:
                cases += child.iter("testcase")
        names = {(case.get("classname"), case.get("name")) for case in cases}
        counted_once = _declared(suite, "tests") == len(names) < len(cases)
        tests = _tests(cases, repeats_are_reruns=self._by_pytest or counted_once)
        if self._by_pytest:
            _note_stopped_rerun(tests, _declared(suite, "tests"))
        if any(child.tag in ("error", "failure") for child in suite):  # such as a fixture of the whole suite
            tests.append([_episode(suite)])
        for test in tests:
            self._tests.append((suite.get("name", ""), test))
            status = test[-1].status
            counts["tests"] += test[-1].id != _UNNAMED
            counts["failures and errors"] += status in FAILING
            counts["skipped"] += status is Status.SKIPPED
        if len(self.mismatches) == said:  # else an inner suite has said it more exactly
            self._compare(suite, counts)
        return counts

    def _compare(self, suite: "Element", counts: Counter[str]) -> None:
        differences = [
            f"{what}: {declared} declared, {counts[what]} listed"
            for what, names in _DECLARED.items()
            if (declared := _declared(suite, *names)) not in (None, counts[what])
        ]
        if differences:
            name = f"suite {suite.get('name')}" if suite.tag == "testsuite" and suite.get("name") else "the report"
            why = " (pytest also counts subtests, teardown errors and some reruns)" if self._by_pytest else ""
            self.mismatches.append(f"the counts of {name} and its cases differ: {'; '.join(differences)}{why}")

    def with_variants(self) -> Iterator[tuple[str, Test]]:
        """A test's variant is its class, with its suite where the class alone does not tell it from another."""
        suites = defaultdict(set)
        for suite, test in self._tests:
            suites[test[-1].id].add(suite)
        for suite, test in self._tests:
            group = test[-1].variant
            yield f"{suite} {group}".strip() if len(suites[test[-1].id]) > 1 or not group else group, test

    def run(self, path: str) -> RunRecord:
        suites = [self._root, *self._root.iterfind("testsuite")]
        declared = _declared(self._root, "tests")
        if declared is None:
            declared = sum(_declared(suite, "tests") or 0 for suite in suites)
        stopped = any(test[-1].status is Status.INTERRUPTED for _, test in self._tests)
        return RunRecord(
            path=path,
            # A name with a dot is one of the JVM's own, which Surefire lists in full.
            settings={name: value for suite in suites for name, value in _properties(suite).items() if "." not in name},
            planned=None if self._by_pytest or declared < max(1, self._counts["tests"]) else declared,
            state="interrupted" if stopped else "finished",
            started=min(filter(None, (unix_time(suite.get("timestamp")) for suite in suites)), default=None),
        )


def _declared(suite: "Element", *names: str) -> int | None:
    texts = [suite.get(name, "").strip().replace(",", "") for name in names]
    numbers = [int(text) for text in texts if text.isdecimal() and len(text) < 16]
    # Some writers always give `disabled="0"` and leave `skipped` out.
    return sum(numbers) if any(numbers) or (numbers and texts[0]) else None


def _tests(cases: "list[Element]", repeats_are_reruns: bool) -> list[Test]:
    """pytest writes a case for each attempt, and another for a teardown error that follows a failure."""
    tests: list[Test] = []
    latest: dict[str, Test] = {}
    for case in cases:
        episode = _episode(case)
        test = latest.get(episode.id) if case.get("name") else None
        if test and _is_teardown_of(test[-1], episode):
            test[-1].steps += episode.steps
            test[-1].notes.append(episode.reason)
            test[-1].labels["teardown_error"] = ""
            continue
        attempts = [*_retries(case), episode]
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


def _note_stopped_rerun(tests: list[Test], declared: int | None) -> None:
    """pytest does not count a test that is stopped in its rerun, and leaves its failed attempt looking like a pass."""
    named = [test[-1] for test in tests if test[-1].id != _UNNAMED]
    if declared == len(named) - 1 and named[-1].status is Status.PASSED:
        named[-1].status, named[-1].source_status = Status.INTERRUPTED, "rerun"
        named[-1].reason = "pytest did not count it: the tests were stopped while it was being run again"
        if tests[-1][-1].id == _UNNAMED:  # that rerun
            tests.pop()


def _is_teardown_of(earlier: Episode, later: Episode) -> bool:
    failed_once = earlier.status is Status.FAILED and "teardown_error" not in earlier.labels
    return failed_once and later.status is Status.ERROR and later.reason.startswith("failed on teardown")


def _retries(case: "Element") -> Iterator[Episode]:
    for retry in case:
        if retry.tag in _RETRIES:
            episode = _described(case, retry)
            _apply_outcome(episode, retry, _RETRIES[retry.tag])
            yield episode


def _described(case: "Element", attempt: "Element") -> Episode:
    name = case.get("name", "")
    repeat = _REPEAT.search(name)
    output = "\n".join(attempt.findtext(tag, "") for tag in ("system-out", "system-err")).strip()
    return Episode(
        id="::".join(filter(None, (case.get("classname"), name))) or _UNNAMED,
        status=Status.PASSED,
        scenario=_REPEAT.sub("", name) or _UNNAMED,
        source_status="passed",
        steps=[Step("result", kind="end", result=output or None, raw=dict(attempt.attrib), role="grader")],
        seconds=_seconds(attempt.get("time", "")),
        calls_gap=_NO_TRACE,
        answer_gap=_NO_TRACE,
        trial=int(repeat[1]) if repeat else None,
        metadata=_properties(case),
        variant=case.get("classname", ""),
    )


def _episode(case: "Element") -> Episode:
    episode = _described(case, case)
    declared = case.get("status", "run").lower()
    outcome = next((found for tag in _OUTCOMES if (found := case.find(tag)) is not None), None)
    if outcome is not None:
        _apply_outcome(episode, outcome, _OUTCOMES[outcome.tag])
    elif not case.get("name"):
        episode.status, episode.source_status = Status.INTERRUPTED, ""
        episode.reason = "a test case with no name: it was running when the tests were stopped"
    elif declared not in ("run", "passed", "pass", "success", "ok"):
        episode.status = Status.FAILED if declared.startswith(("fail", "error")) else Status.SKIPPED
        episode.source_status = declared
    return episode


def _apply_outcome(episode: Episode, outcome: "Element", status: Status) -> None:
    detail = outcome.findtext("stackTrace") or outcome.text or ""
    episode.status, episode.source_status = status, outcome.tag
    episode.reason = outcome.get("message") or detail.strip()[:400]
    if status is not Status.SKIPPED:
        episode.error = Failure(outcome.get("type", ""), episode.reason or outcome.tag, detail)
        episode.steps[0].error = episode.error


def _properties(element: "Element") -> dict[str, str]:
    holder = element.find("properties")
    listed = () if holder is None else holder
    return {name: one.get("value", one.text or "") for one in listed if (name := one.get("name"))}


def _seconds(text: str) -> float | None:
    """Some writers format it for people: `1,234.5`, `1.234,5` or `0,5`."""
    if not text.replace(".", "", 1).isdigit():
        text = re.sub(r"[\s']", "", text)
        if _GROUPED_DIGITS.fullmatch(text):
            text = text.replace(",", "")
        elif "," in text:
            text = text.replace(".", "").replace(",", ".")
    try:
        seconds = finite(float(text))
    except ValueError:
        return None
    return seconds if seconds is not None and seconds >= 0 else None
