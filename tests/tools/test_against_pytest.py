"""Our verdicts on reports that real pytest wrote, with each of its rerun plug-ins, against what the tests did."""

import os
import subprocess
from xml.etree import ElementTree

import pytest

from recordings import write

PLUGINS = {
    "none": "",
    "pytest-rerunfailures": "-p pytest_rerunfailures --reruns 2",
    "flaky": "-p flaky.flaky_pytest_plugin --force-flaky --max-runs 3",
    "pytest-retry": "-p pytest_retry.retry_plugin --retries 2",
}
PLAIN = """
import itertools, pytest

tries = itertools.count(1)

def test_good(): print("\\x1b[32m\\x00")
def test_never(): assert 0, "\\x1b[31m"
def test_late(): assert next(tries) > 1
def test_off(): pytest.skip("not today")

class TestA:
    def test_same(self): pass

class TestB:
    def test_same(self): assert 0
"""
FIXTURES = """
import pytest

@pytest.fixture
def bad_start(): raise OSError

@pytest.fixture
def bad_end():
    yield
    raise OSError

def test_start(bad_start): pass
def test_end(bad_end): pass
def test_both(bad_end): assert 0
def test_good(): pass

@pytest.mark.xfail
def test_expected(): assert 0
"""
STOPPED = """
import itertools

tries = itertools.count(1)

def test_good(): pass
def test_stopped():
    if next(tries) == 2:
        raise KeyboardInterrupt
    assert 0
"""


@pytest.fixture
def report(tools_python, score):
    def run(code, options):
        write("test_it.py", code), write("pytest.ini", "[pytest]\njunit_logging = all")
        command = [tools_python, "-m", "pytest", "--junitxml", "r.xml", *options.split()]
        done = subprocess.run(command, env={**os.environ, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}, capture_output=True)
        assert done.returncode in (1, 2), done.stdout + done.stderr
        found = score("r.xml")
        assert len(found["runs"]) == len(found["groups"])
        verdicts = {run["id"].removeprefix("test_it").lstrip(":."): run["status"] for run in found["runs"]}
        return verdicts, found, ElementTree.parse("r.xml").find("testsuite").attrib

    return run


@pytest.mark.parametrize("plugin", PLUGINS)
def test_our_counts_are_pytests(report, plugin):
    verdicts, found, declared = report(PLAIN, PLUGINS[plugin])
    assert verdicts == {
        "test_good": "passed",
        "test_never": "failed",
        "test_late": "failed" if plugin == "none" else "passed",
        "test_off": "skipped",
        "TestA::test_same": "passed",
        "TestB::test_same": "failed",
    }
    assert (len(verdicts), list(verdicts.values()).count("failed")) == (
        int(declared["tests"]),
        int(declared["failures"]),
    )
    assert found["warnings"] == []
    # pytest-retry leaves no trace of an attempt in the report.
    flaky = [run["scenario"] for run in found["runs"] if "flaky" in run["labels"]]
    assert flaky == ([] if plugin in ("none", "pytest-retry") else ["test_late"])


@pytest.mark.parametrize("plugin", PLUGINS)
def test_where_pytest_counts_a_test_twice_we_warn(report, plugin):
    verdicts, found, declared = report(FIXTURES, PLUGINS[plugin])
    assert verdicts == {
        "test_start": "error",
        "test_end": "error",
        "test_both": "failed",
        "test_good": "passed",
        "test_expected": "skipped",
    }
    said = f"tests: {declared['tests']} declared, 5 listed"
    assert [said in warning for warning in found["warnings"]] == ([] if declared["tests"] == "5" else [True])


@pytest.mark.parametrize("plugin", ["pytest-rerunfailures", "flaky"])
def test_a_test_that_was_stopped_in_its_rerun_is_no_pass(report, plugin):
    assert report(STOPPED, PLUGINS[plugin])[0] == {"test_good": "passed", "test_stopped": "interrupted"}
