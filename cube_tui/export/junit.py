"""This module writes JUnit XML for CI servers.

It is valid against junit-10.xsd, the schema of Jenkins's xUnit plug-in.
"""

import math
import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from cube_tui.model.episode import ERRORS, SCORE_EXPORT, Status
from cube_tui.text import clean, clean_lines

if TYPE_CHECKING:
    from xml.etree.ElementTree import Element

_DECLARATION = '<?xml version="1.0" encoding="utf-8"?>\n'
_GENERATOR = "cube-tui"
_NOT_XML = re.compile("[\ufffe\uffff]")


def _line(value: Any) -> str:
    return _NOT_XML.sub("\ufffd", clean(str(value)))


@dataclass(eq=False)
class Case:
    """A case is one `<testcase>`."""

    group: str
    name: str
    status: Status
    message: str = ""
    detail: str = ""
    seconds: float | None = None
    properties: dict[str, Any] = field(default_factory=dict)
    qualifiers: Sequence[str] = ()  # These tell it from another case of its group and name. The best comes first.
    output: str = ""
    warnings: Sequence[str] = ()

    def __post_init__(self) -> None:
        self.group = _line(self.group)
        self.name = _line(self.name)

    @property
    def outcome(self) -> str:
        """Return the name of the child element that gives the outcome. Only a pass has none."""
        if self.status is Status.PASSED:
            return ""
        if self.status is Status.FAILED:
            return "failure"
        return "error" if self.status in ERRORS else "skipped"


def _unique_names(cases: list[Case]) -> dict[Case, str]:
    """Give each case a name of its own.

    A CI server keeps one case of each class and name, so a repeat could hide a failure.
    """
    namesakes = defaultdict(list)
    for case in cases:
        namesakes[case.group, case.name].append(case)
    names = {alike[0]: name for (_, name), alike in namesakes.items() if len(alike) == 1}
    taken = {(case.group, name) for case, name in names.items()}
    numbers = Counter[tuple[str, str]]()
    for alike in namesakes.values():
        if len(alike) == 1:
            continue
        for case, words in _distinguishing_qualifiers(alike).items():
            name = wanted = f"{case.name} [{', '.join(words)}]" if words else case.name
            while (case.group, name) in taken:
                numbers[case.group, wanted] += 1
                name = f"{wanted} ({numbers[case.group, wanted] + 1})"
            taken.add((case.group, name))
            names[case] = name
    return names


def _distinguishing_qualifiers(cases: list[Case], position: int = 0) -> dict[Case, list[str]]:
    """Return, for each case, the qualifiers at which it parts from the others that were alike until then."""
    if len(cases) == 1 or all(position >= len(case.qualifiers) for case in cases):
        return {case: [] for case in cases}
    parts = defaultdict(list)
    for case in cases:
        parts[_line(case.qualifiers[position]) if position < len(case.qualifiers) else ""].append(case)
    return {
        case: [word, *later] if word and len(parts) > 1 else later
        for word, part in parts.items()
        for case, later in _distinguishing_qualifiers(part, position + 1).items()
    }


def _known(properties: dict[str, Any]) -> dict[str, str]:
    return {name: _line(value) for name, value in properties.items() if value not in (None, "")}


def junit_xml(suites: Iterable[tuple[str, dict[str, Any], list[Case]]]) -> str:
    from xml.etree import ElementTree

    def add(parent: "Element", tag: str, **attributes: Any) -> "Element":
        return ElementTree.SubElement(parent, tag, {name: _line(value) for name, value in attributes.items()})

    suites = list(suites)
    names = _unique_names([case for _, _, cases in suites for case in cases])
    root = ElementTree.Element("testsuites")
    for title, properties, cases in suites:
        outcomes = Counter(case.outcome for case in cases)
        counts = {"failures": outcomes["failure"], "errors": outcomes["error"], "skipped": outcomes["skipped"]}
        suite = add(root, "testsuite", name=title, tests=len(cases), **counts)
        holder = add(suite, "properties")
        for name, value in _known({**properties, "generator": _GENERATOR}).items():
            add(holder, "property", name=name, value=value)
        for case in cases:
            element = add(suite, "testcase", classname=case.group, name=names[case])
            if case.seconds is not None and 0 <= case.seconds < math.inf:
                element.set("time", f"{case.seconds:.6f}")
            if case.outcome:
                outcome = add(element, case.outcome, type=case.status.value, message=case.message or case.status.value)
                outcome.text = _NOT_XML.sub("\ufffd", clean_lines(case.detail))
            # The schema allows no <properties> in a case.
            facts = [f"{name}: {value}" for name, value in _known(case.properties).items()]
            warnings = [f"warning: {_line(warning)}" for warning in case.warnings]
            if printed := "\n".join(filter(None, [*facts, *warnings, case.output])):
                add(element, "system-out").text = _NOT_XML.sub("\ufffd", clean_lines(printed))
    ElementTree.indent(root)
    return _DECLARATION + ElementTree.tostring(root, encoding="unicode") + "\n"


def is_our_export(path: str | os.PathLike[str]) -> bool:
    """Tell whether cube-tui wrote every suite in the file, so that overwriting it loses no other tool's results."""
    from xml.etree import ElementTree

    opening = f"{_DECLARATION}<testsuites>".encode()
    if not os.path.isfile(path):  # Opening a pipe would block.
        return False
    try:
        with open(path, "rb") as file:
            if file.read(len(opening)) != opening:
                return False
            file.seek(0)
            suites = ElementTree.parse(file).getroot()
    except (OSError, ElementTree.ParseError):
        return False
    return len(suites) > 0 and all(map(_is_our_suite, suites))


def _is_our_suite(suite: "Element") -> bool:
    properties = {element.get("name"): element.get("value") for element in suite.iterfind("properties/property")}
    if properties.get("generator") == _GENERATOR or suite.get("name") == SCORE_EXPORT:
        return True
    # Version 0.1 did not sign what `test` wrote.
    groups = {suite.get("name", "") + ending for ending in ("", ".compliance", ".suite")}
    return (
        list(suite.attrib) == ["name", "tests", "failures", "errors", "skipped"]
        and list(properties) in (["run"], ["fingerprint", "run"])
        and all(case.get("classname") in groups for case in suite.iter("testcase"))
    )
