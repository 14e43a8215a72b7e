"""Checks exported JUnit XML as a CI server would."""

import functools
from pathlib import Path
from xml.etree import ElementTree

import xmlschema


@functools.cache
def _schema():
    return xmlschema.XMLSchema(Path(__file__).parent / "export" / "junit.xsd")


def valid_cases(text):
    """The test cases by class and name, once the file has proved valid and free of repeats."""
    root = ElementTree.fromstring(text)
    _schema().validate(root)
    cases = {(case.get("classname"), case.get("name")): case for case in root.iter("testcase")}
    assert len(cases) == sum(int(suite.get("tests")) for suite in root)
    return cases
