import os
from pathlib import Path

import pytest

import recordings as make
from cube_tui.export.junit import Case, is_our_export, junit_xml
from cube_tui.model.episode import Status
from junit_schema import valid_cases
from recordings import write

STORED = Path(__file__).parent.parent / "stored" / "v1"


def names(*cases):
    """Each case is a name and its qualifiers, in a suite of its own."""
    suites = [("s", {}, [Case("g", name, Status.PASSED, qualifiers=rest)]) for name, *rest in cases]
    return [name for _, name in valid_cases(junit_xml(suites))]


def test_only_repeats_are_renamed_and_only_by_what_tells_them_apart():
    cases = [("t", "a", "m1", "x"), ("t", "b", "m1", "y"), ("t", "b", "m2", "z"), ("u", "a", "m1", "x")]
    assert names(*cases) == ["t [a]", "t [b, m1]", "t [b, m2]", "u"]
    assert names(*reversed(cases)) == names(*cases)[::-1]
    assert names(("t", "a", "m1"), ("t", "a", "m2")) == ["t [m1]", "t [m2]"]


def test_a_number_is_the_last_resort_and_takes_no_name_that_was_unique():
    assert names(("t", "a"), ("t", "a"), ("t", "a"), ("t (2)",)) == ["t", "t (3)", "t (4)", "t (2)"]
    assert names(("t", "a"), ("t", "b"), ("t [a]",)) == ["t [a] (2)", "t [b]", "t [a]"]


def test_names_that_differ_only_in_what_xml_cannot_hold_stay_apart():
    assert len(names(("t\x00",), ("t\x01",), ("t\uffff",), ("t\ud800",))) == 4


def test_two_runs_of_one_task_keep_the_failure(cli):
    make.procedure("runs/one/a.jsonl"), make.procedure("runs/two/a.jsonl", checks=[False])
    cli("score", "runs", "--junit", "first.xml"), cli("score", "runs", "--junit", "second.xml")
    cases = valid_cases(Path("first.xml").read_text())
    assert [case.find("failure") is not None for case in cases.values()] == [False, True]
    assert "model: m1\nscore: 1.0" in next(iter(cases.values())).findtext("system-out")
    assert list(valid_cases(Path("second.xml").read_text())) == list(cases)
    assert is_our_export("first.xml")


def test_a_suites_file_is_valid(cli, cube):
    cli("test", cube("def on_step(task): raise ValueError('\\x00\\uffff')"), "--junit", "out.xml", code=1)
    assert valid_cases(Path("out.xml").read_text())["mine.debug", "bad"].find("error") is not None
    assert is_our_export("out.xml")


@pytest.mark.parametrize("name", ["score.xml", "test.xml"])
def test_the_last_releases_files_are_ours_until_another_tool_adds_to_them(name):
    assert is_our_export(STORED / name)
    theirs = '<testsuite name="pytest" tests="1" failures="0" errors="0" skipped="0"><testcase name="t"/></testsuite>'
    assert not is_our_export(
        write(name, (STORED / name).read_text().replace("</testsuites>", theirs + "</testsuites>"))
    )


def test_nothing_else_is_ours():
    os.mkfifo("pipe.xml")
    cut = write("cut.xml", (STORED / "score.xml").read_text()[:200])
    assert not any(map(is_our_export, ["pipe.xml", "absent.xml", ".", cut, make.procedure("a.jsonl")]))


def test_an_export_among_its_recordings_is_no_second_run(cli, score):
    recording = make.procedure("R&D/runs/a.jsonl")
    cli("score", "R&D", "--junit", "R&D/out.xml")
    found = score("R&D")
    assert (found["total"]["n"], found["passed_over"], found["warnings"]) == (1, 1, [])
    os.remove(recording)
    for path in ("R&D", "R&D/out.xml"):
        found = score(path)
        assert [run["format"] for run in found["runs"]] == ["junit"]
        assert "count twice" in found["warnings"][0]
