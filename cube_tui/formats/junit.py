"""JUnit XML: a test case is an episode with a verdict and no score."""

import contextlib
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from cube_tui.formats.decoding import Corrupt, CutShort
from cube_tui.formats.reader import Reader
from cube_tui.formats.source import Source
from cube_tui.model.episode import Episode, Failure, Status, Step, finite

if TYPE_CHECKING:
    from xml.etree.ElementTree import Element

_ENDS_EARLY = {3, 5, 6, 20}  # expat: no element found, unclosed token, partial character, unclosed CDATA
_OUTCOMES = {"error": Status.ERROR, "failure": Status.FAILED, "skipped": Status.SKIPPED}
_NO_TRACE = "JUnit XML keeps no tool calls and no final message"


class JunitReader(Reader):
    name = "junit"

    def recognises(self, path: str, head: bytes) -> bool:
        root = re.search(rb"<([A-Za-z][\w:.-]*)", head) if head.lstrip().startswith(b"<") else None
        return root is not None and root[1] in (b"testsuite", b"testsuites")

    def read(self, source: Source) -> Iterator[Episode]:
        from xml.etree import ElementTree

        data = source.raw()
        if not re.match(rb"<\?xml[^>]*encoding=.(?i:iso-8859|windows-125|latin)", data):
            data = source.text().lstrip()
            data = re.sub(rb"^<\?xml[^>]*\?>", b"", data)  # it may name an encoding that has been undone
        if b"<!ENTITY" in data[: data.find(b"<testsuite")]:
            raise Corrupt("declares XML entities, which are not expanded")
        try:
            root = ElementTree.fromstring(data)
        except ElementTree.ParseError as error:
            kind = CutShort if error.code in _ENDS_EARLY else Corrupt
            raise kind(f"line {error.position[0]}: not valid XML: {str(error).partition(':')[0]}") from None
        for case in root.iter("testcase"):
            yield _episode(case)


def _episode(case: "Element") -> Episode:
    name = case.get("name", "")
    episode = Episode(
        id="::".join(filter(None, (case.get("classname"), name))) or "(unnamed)",
        status=Status.PASSED,
        scenario=re.sub(r"(?<=\[)repeat-\d+-", "", name) or "(unnamed)",
        source_status="passed",
        calls_gap=_NO_TRACE,
        answer_gap=_NO_TRACE,
    )
    with contextlib.suppress(ValueError):
        episode.seconds = finite(float(case.get("time", "")))
    output = "\n".join(case.findtext(tag, "") for tag in ("system-out", "system-err")).strip()
    step = Step("result", kind="end", result=output or None, raw=dict(case.attrib))
    episode.steps.append(step)
    declared = case.get("status", "run").lower()
    outcome = next((found for tag in _OUTCOMES if (found := case.find(tag)) is not None), None)
    if outcome is not None:
        episode.status, episode.source_status = _OUTCOMES[outcome.tag], outcome.tag
        episode.reason = outcome.get("message") or (outcome.text or "").strip()[:400]
        if outcome.tag != "skipped":
            episode.error = step.error = Failure(
                outcome.get("type", ""), episode.reason or outcome.tag, outcome.text or ""
            )
    elif not name:
        episode.status, episode.source_status = Status.INTERRUPTED, ""
        episode.reason = "a test case with no name: it was running when the tests were stopped"
    elif declared not in ("run", "passed", "pass", "success", "ok"):
        episode.status = Status.FAILED if declared.startswith(("fail", "error")) else Status.SKIPPED
        episode.source_status = declared
    return episode
