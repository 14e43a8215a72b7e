"""JUnit XML, for CI servers."""

import re
from collections.abc import Iterable
from typing import Any

from cube_tui.model.episode import ERRORS, Status
from cube_tui.text import clean, clean_lines

_NOT_XML = re.compile("[\ufffe\uffff]")


class Case:
    def __init__(
        self,
        group: str,
        name: str,
        status: Status,
        message: str = "",
        detail: str = "",
        seconds: float | None = None,
        properties: dict[str, Any] | None = None,
    ) -> None:
        self.attributes = {"classname": group, "name": name, **({} if seconds is None else {"time": f"{seconds:.6f}"})}
        self.status, self.message, self.detail, self.properties = status, message, detail, properties or {}

    @property
    def outcome(self) -> str:
        """The child element. Only a pass has none."""
        return {Status.PASSED: "", Status.FAILED: "failure"}.get(
            self.status, "error" if self.status in ERRORS else "skipped"
        )


def junit_xml(suites: Iterable[tuple[str, dict[str, Any], list[Case]]]) -> str:
    from xml.etree import ElementTree

    def add(parent: ElementTree.Element, tag: str, **attributes: Any) -> ElementTree.Element:
        return ElementTree.SubElement(parent, tag, {name: clean(str(value)) for name, value in attributes.items()})

    def add_properties(parent: ElementTree.Element, properties: dict[str, Any]) -> None:
        if known := {name: value for name, value in properties.items() if value not in (None, "")}:
            holder = add(parent, "properties")
            for name, value in known.items():
                add(holder, "property", name=name, value=value)

    root = ElementTree.Element("testsuites")
    for name, properties, cases in suites:
        outcomes = [case.outcome for case in cases]
        counts = {
            "failures": outcomes.count("failure"),
            "errors": outcomes.count("error"),
            "skipped": outcomes.count("skipped"),
        }
        suite = add(root, "testsuite", name=name, tests=len(cases), **counts)
        add_properties(suite, properties)
        for case in cases:
            element = add(suite, "testcase", **case.attributes)
            add_properties(element, case.properties)
            if case.outcome:
                add(
                    element, case.outcome, type=case.status.value, message=case.message or case.status.value
                ).text = clean_lines(case.detail)
    ElementTree.indent(root)
    return (
        '<?xml version="1.0" encoding="utf-8"?>\n'
        + _NOT_XML.sub("\ufffd", ElementTree.tostring(root, encoding="unicode"))
        + "\n"
    )
