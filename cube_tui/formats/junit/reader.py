"""A report: its tests, its run, and the counts that it declares."""

import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import TYPE_CHECKING

from cube_tui.formats.io.source import Source
from cube_tui.formats.io.values import unix_time
from cube_tui.formats.io.xml_files import parse_xml, root_name
from cube_tui.formats.junit.attempts import TODO, Test, note_stopped_rerun, note_todos, tests_among
from cube_tui.formats.junit.cases import UNNAMED, episode_of, properties_of
from cube_tui.formats.reader import Reader
from cube_tui.model.episode import FAILING, Episode, Status
from cube_tui.model.exports import EXPORTED_FROM, SCORE_EXPORT
from cube_tui.model.run import RunRecord

if TYPE_CHECKING:
    from xml.etree.ElementTree import Element

_SUITES = ("testsuite", "testsuites")
_DECLARED = {"tests": ("tests",), "failures and errors": ("failures", "errors"), "skipped": ("skipped", "disabled")}
_RECORDING = re.compile(r"path: (.+)")
_MOST_MISMATCHES = 10
_PYTEST_COUNTS = " (pytest also counts subtests, teardown errors and some reruns)"
_JEST_COUNTS = " (jest-junit does not count a failed hook, nor a todo, which it lists like a pass)"


class JunitReader(Reader):
    name = "junit"
    version = 5

    def recognises(self, path: str, head: bytes) -> bool:
        return root_name(head) in _SUITES

    def read(self, source: Source) -> Iterator[Episode]:
        root = parse_xml(source.raw())
        report = _Report(root)
        source.runs.append(report.run(source.path))
        source.notes += report.mismatches[:_MOST_MISMATCHES]
        if more := len(report.mismatches[_MOST_MISMATCHES:]):
            source.notes.append(f"{more} more suites declare counts that their cases do not give")
        if is_export := root.find(f"testsuite[@name='{SCORE_EXPORT}']") is not None:
            source.notes.append(
                "it was exported by `score`; its episodes count twice beside recordings that moved or changed since"
            )
        if report.repeated:
            others = f" and {len(report.repeated) - 1} more" if len(report.repeated) > 1 else ""
            source.notes.append(
                f"{min(report.repeated)}{others} failed and came up again in the same suite; "
                "the report does not say whether that is a rerun, so each time counts"
            )
        for number, (variant, attempts) in enumerate(report.with_variants()):
            for attempt, episode in enumerate(attempts, 1):
                episode.variant = variant
                if is_export and (recording := _RECORDING.match(str(episode.steps[0].result))):
                    episode.metadata[EXPORTED_FROM] = recording[1]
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
        self._by_jest = root.get("name") == "jest tests"
        self._tests: list[tuple[str, Test]] = []  # with the name of the suite
        self.mismatches: list[str] = []
        self.repeated: set[str] = set()  # the tests that failed, and are listed again for no known reason
        self._counts = self._add_suite(root)

    def _add_suite(self, suite: "Element") -> Counter[str]:
        counts, said = Counter[str](), len(self.mismatches)
        children = Counter[str]()  # as Node.js counts: a suite within is one test
        cases: list[Element] = []
        for child in suite:
            if child.tag in _SUITES:
                counts += (inner := self._add_suite(child))
                children.update({"tests": 1, "failures and errors": min(1, inner["failures and errors"])})
            else:
                cases += child.iter("testcase")
        declared = _declared(suite, "tests")
        tests = tests_among(cases, self._repeats_are_reruns(cases, declared))
        if self._by_pytest:
            note_stopped_rerun(tests, declared)
        elif self._by_jest:
            if doubt := note_todos(tests, declared):
                self.mismatches.append(doubt)
        else:
            self._note_possible_reruns(tests)
        if any(child.tag in ("error", "failure") for child in suite):  # such as a fixture of the whole suite
            tests.append([episode_of(suite)])
        for test in tests:
            self._tests.append((suite.get("name", ""), test))
        own = _counted(tests)
        fits_node = suite.tag == "testsuite" and not _differences(suite, children + own)
        if len(self.mismatches) == said and not fits_node:  # else an inner suite has said it more exactly
            self._compare(suite, counts + own)
        return counts + own

    def _repeats_are_reruns(self, cases: "list[Element]", declared: int | None) -> bool:
        names = [(case.get("classname"), case.get("name")) for case in cases]
        times = Counter(names)
        if not self._by_pytest:
            return not self._by_jest and declared == len(times) < len(cases)
        # pytest runs all its tests over again for `--keep-duplicates` or `--dist each`, and counts each time.
        in_rounds = len(set(times.values())) == 1 and len(list(itertools.groupby(names))) > len(times)
        return not (in_rounds and declared == len(cases))

    def _note_possible_reruns(self, tests: list[Test]) -> None:
        """Gradle and gotestsum list a rerun exactly as they would another test of that name."""
        times = Counter(test[-1].id for test in tests)
        self.repeated |= {test[-1].id for test in tests if times[test[-1].id] > 1 and test[-1].status in FAILING}

    def _compare(self, suite: "Element", counts: Counter[str]) -> None:
        if differences := _differences(suite, counts):
            name = f"suite {suite.get('name')}" if suite.tag == "testsuite" and suite.get("name") else "the report"
            why = _PYTEST_COUNTS if self._by_pytest else _JEST_COUNTS if self._by_jest else ""
            self.mismatches.append(f"the counts of {name} and its cases differ: {'; '.join(differences)}{why}")

    def with_variants(self) -> Iterator[tuple[str, Test]]:
        """A test's variant is its class, with its suite where the class alone does not tell it from another."""
        suites = defaultdict(set)
        for suite, test in self._tests:
            suites[test[-1].id].add(suite)
        seen = Counter[tuple[str, str]]()
        for suite, test in self._tests:
            name, group = test[-1].id, test[-1].variant
            variant = f"{suite} {group}".strip() if len(suites[name]) > 1 or not group else group
            seen[suite, name] += 1
            # Jest lists a test once however often it ran, so a namesake is never another trial.
            yield f"{variant} #{seen[suite, name]}" if self._by_jest and seen[suite, name] > 1 else variant, test

    def run(self, path: str) -> RunRecord:
        suites = [self._root, *self._root.iterfind("testsuite")]
        declared = _declared(self._root, "tests")
        if declared is None:
            declared = sum(_declared(suite, "tests") or 0 for suite in suites)
        stopped = any(test[-1].status is Status.INTERRUPTED for _, test in self._tests)
        return RunRecord(
            path=path,
            # A name with a dot is one of the JVM's own, which Surefire lists in full.
            settings={
                name: value for suite in suites for name, value in properties_of(suite).items() if "." not in name
            },
            planned=None if self._by_pytest or declared < max(1, self._counts["tests"]) else declared,
            state="interrupted" if stopped else "finished",
            started=min(filter(None, (unix_time(suite.get("timestamp")) for suite in suites)), default=None),
        )


def _declared(suite: "Element", *names: str) -> int | None:
    texts = [suite.get(name, "").strip().replace(",", "") for name in names]
    numbers = [int(text) for text in texts if text.isdecimal() and len(text) < 16]
    # Some writers always give `disabled="0"` and leave `skipped` out.
    return sum(numbers) if any(numbers) or (numbers and texts[0]) else None


def _counted(tests: list[Test]) -> Counter[str]:
    counts = Counter[str]()
    for *_, last in tests:
        counts["tests"] += last.id != UNNAMED and last.source_status != TODO
        counts["failures and errors"] += last.status in FAILING
        counts["skipped"] += last.status is Status.SKIPPED and last.source_status != TODO
    return counts


def _differences(suite: "Element", counts: Counter[str]) -> list[str]:
    return [
        f"{what}: {declared} declared, {counts[what]} listed"
        for what, names in _DECLARED.items()
        if (declared := _declared(suite, *names)) not in (None, counts[what])
    ]
