"""JUnit XML as test tools write it."""

import gzip

import pytest

from cube_tui import api
from recordings import brief, write

FAILURE = '<failure message="no"/>'
TEARDOWN = '<error message="failed on teardown with &quot;OSError&quot;"/>'


def case(name, inside="", group="a", more=""):
    return f'<testcase classname="{group}" name="{name}" {more}>{inside}</testcase>'


def suite(*cases, name="s", **counts):
    declared = " ".join(f'{key}="{value}"' for key, value in counts.items())
    return f'<testsuite name="{name}" {declared}>{"".join(cases)}</testsuite>'


@pytest.mark.parametrize("name", ["pytest", "renamed"])
def test_the_attempts_of_a_rerun_test_count_once(score, name):
    cases = [case("never"), case("late"), case("never"), case("late"), case("never", FAILURE), case("good")]
    found = score(write("r.xml", suite(*cases, name=name, tests=3, failures=1)))
    assert brief(found, "id", "status", "labels") == [
        ("a::never", "failed", {"attempt": "3"}),
        ("a::late", "passed", {"attempt": "2", "flaky": ""}),
        ("a::good", "passed", {}),
    ]
    assert brief(found, "status", under="earlier_attempts") == [("failed",)] * 3
    assert found["warnings"] == []


def test_reruns_in_two_reports_are_not_attempts_of_each_other(score):
    for name in "ab":
        write(f"{name}.xml", suite(case("t"), case("t", FAILURE), name="pytest", tests=1, hostname=name))
    assert score(".")["total"]["n"] == 2


@pytest.mark.parametrize("counts", [{"tests": 2}, {"tests": 1}, {}])
def test_a_pass_never_hides_a_recorded_failure_of_the_same_name(score, counts):
    found = score(write("r.xml", suite(case("t", FAILURE), case("t"), **counts)))
    assert brief(found, "status") == [("failed",), ("passed",)]


def test_two_passes_of_one_name_that_the_tool_counts_apart_are_no_rerun(score):
    assert (
        brief(score(write("r.xml", suite(case("t"), case("t"), tests=2))), "status", "labels") == [("passed", {})] * 2
    )


def test_retries_as_surefire_and_nextest_keep_them(score, cli):
    late = case("late", '<flakyError type="IOException"><stackTrace>at A.java:3</stackTrace></flakyError>')
    never = case("never", FAILURE + '<rerunFailure message="still no"/>')
    found = score(write("r.xml", suite(late, never, case("good"), tests=3, failures=1, errors=0)))
    assert brief(found, "id", "status") == [("a::late", "passed"), ("a::never", "failed"), ("a::good", "passed")]
    assert brief(found, "status", "reason", under="earlier_attempts") == [
        ("error", "IOException: at A.java:3"),
        ("failed", "still no"),
    ]
    assert brief(score("r.xml", "--where", "is:flaky"), "id") == [("a::late",)]


def test_a_failure_and_its_teardown_error_are_one_test(score, cli):
    found = score(write("r.xml", suite(case("t", FAILURE), case("t", TEARDOWN), case("u", TEARDOWN), name="pytest")))
    assert brief(found, "id", "status") == [("a::t", "failed"), ("a::u", "error")]
    assert "OSError" in cli("show", "r.xml", "--episode", "a::t").stdout


def test_one_name_in_several_classes_or_suites_is_several_tasks(score):
    write("TEST-A.xml", suite(case("list", group="A"))), write("TEST-B.xml", suite(case("list", FAILURE, "B")))
    browsers = [suite(case("login", group="C"), name=name) for name in ("firefox", "webkit")]
    write("web.xml", f"<testsuites>{''.join(browsers)}</testsuites>")
    found = score(".")
    assert sorted(brief(found, "scenario", "variant", "n", under="groups")) == [
        ("list", "A", 1),
        ("list", "B", 1),
        ("login", "firefox C", 1),
        ("login", "webkit C", 1),
    ]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (suite(case("t"), tests=3), "tests: 3 declared, 1 listed"),
        (suite(case("t"), case("u"), tests=1), "tests: 1 declared, 2 listed"),
        (suite(case("t"), errors=1), "failures and errors: 1 declared, 0 listed"),
        (suite(case("t", FAILURE), failures=0), "failures and errors: 0 declared, 1 listed"),
        (suite(case("t"), skipped=1), "skipped: 1 declared, 0 listed"),
        (f'<testsuites failures="2">{suite(case("t"), tests=1)}</testsuites>', "the report and its cases differ"),
        (f'<testsuites tests="1">{suite(case("t"), case("u"))}</testsuites>', "tests: 1 declared, 2 listed"),
        (f"<testsuites>{suite(case('t'))}{suite(name='db', failures=1)}</testsuites>", "suite db"),
    ],
)
def test_declared_counts_that_disagree_give_a_warning(score, text, said):
    assert said in "\n".join(score(write("r.xml", text))["warnings"])


def test_nested_suites_that_add_up_give_none(score, cli):
    inner = [suite(case("t", FAILURE), tests=1, errors=1), suite(case("u", "<skipped/>"), tests=1, disabled=0)]
    when = "2026-01-01T00:00:00Z"
    found = score(write("r.xml", suite(*inner, tests=2, failures=1, skipped=1, xmlns="urn:x", timestamp=when)))
    assert (found["total"]["n"], found["warnings"]) == (2, [])
    assert brief(cli("status", "r.xml", "--json").json, "state", "planned") == [("finished", 2)]


def test_an_error_of_a_whole_suite_is_an_episode(score):
    found = score(write("r.xml", suite('<error message="no database"/>', case("t"), name="db")))
    assert brief(found, "id", "status") == [("a::t", "passed"), ("db", "error")]


@pytest.mark.parametrize("escape", ["\x1b", "&#27;", "&#x1B;"])
def test_characters_that_xml_forbids(escape):
    output = f"<system-out>{escape}[32mok{escape}[0m &#0;\x07&#55357;&#233;&#60;</system-out>"
    [episode] = api.read(write("r.xml", suite(case("t", output))))
    assert (episode.status, episode.steps[0].result) == ("passed", "ok \ufffd\ufffd\ufffdé<")


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize(
    ("declared", "real", "name"),
    [
        ("Shift_JIS", "cp932", "試験①"),
        ("GBK", "gbk", "测试"),
        ("KOI8-R", "koi8-r", "тест"),
        ("windows-1252", "cp1252", "€"),
        ("UTF-16", "utf-16", "é"),
        ("UTF-16", "utf-8", "é"),
        ("Klingon", "utf-8", "é"),
    ],
)
def test_declared_encodings(declared, real, name, pack):
    text = f"<?xml version='1.0' encoding='{declared}'?>\n<!-- by <tool> -->{suite(case(name))}"
    assert api.read(write("r.xml", pack(text.encode(real))))[0].scenario == name


def test_hidden_entities_are_named():
    with pytest.raises(api.ScoringError, match="entities"):
        api.read(write("r.xml", '<!-- <testsuite> --><!DOCTYPE t [<!ENTITY a "b">]>' + suite(case("&a;"))))


def test_times_as_they_are_written_for_people():
    times = {"1,234.5": 1234.5, "1,234": 1234, "1.234,5": 1234.5, "0,125": 0.125, "1\xa0234,5": 1234.5, "1.5": 1.5}
    times |= {"1e-3": 0.001, "-1": None, "NaN": None, "soon": None, "²": None}
    cases = [case(f"t{number}", more=f'time="{text}"') for number, text in enumerate(times)]
    assert [episode.seconds for episode in api.read(write("r.xml", suite(*cases)))] == list(times.values())


def test_repeats_and_properties():
    properties = '<properties><property name="area" value="sql"/></properties>'
    [episode] = api.read(write("r.xml", suite(case("t[repeat-2-x]", properties))))
    assert (episode.scenario, episode.trial, episode.metadata) == ("t[x]", 2, {"area": "sql"})


def test_a_failure_that_may_have_been_rerun_gives_a_warning(score):
    cases = [case("late", FAILURE), case("good"), case("good"), case("late")]
    [warning] = score(write("r.xml", suite(*cases, tests=4, failures=1)))["warnings"]
    assert "a::late failed and came up again" in warning


def test_tests_that_pytest_ran_all_over_again_were_not_flaky(score):
    found = score(write("r.xml", suite(*[case("t"), case("u")] * 2, name="pytest", tests=4)))
    assert (brief(found, "status", "labels"), found["warnings"]) == ([("passed", {})] * 4, [])


def jest(*suites):
    return write("r.xml", f'<testsuites name="jest tests">{"".join(suites)}</testsuites>')


def test_a_todo_of_jest_is_no_pass(score):
    found = score(jest(suite(case("t", more='time="0.002"'), case("later", more='time="0"'), tests=1, skipped=0)))
    assert (brief(found, "status"), found["warnings"]) == ([("passed",), ("skipped",)], [])
    unsure = score(jest(suite(case("t", more='time="0"'), case("later", more='time="0"'), tests=1)))
    assert sorted(brief(unsure, "status")) == [("passed",), ("skipped",)]
    assert "a todo" in unsure["warnings"][0]


def test_namesakes_in_jest_are_not_trials_of_one_task(score):
    found = score(jest(suite(case("t", FAILURE), case("t"), tests=2), suite(case("t"), tests=1)))
    assert (brief(found, "n", under="groups"), found["warnings"]) == ([(1,)] * 3, [])


def test_suites_and_todos_as_node_writes_them(score):
    inner = suite(case("t", FAILURE), case("u", FAILURE), name="inner", tests=2, failures=2)
    todo = case("later", '<skipped type="todo" message="true"/>' + FAILURE)
    found = score(write("r.xml", f"<testsuites>{todo}{suite(case('v'), inner, tests=2, failures=1)}</testsuites>"))
    assert sorted(brief(found, "scenario", "status"))[:2] == [("later", "skipped"), ("t", "failed")]
    assert found["warnings"] == []


def test_a_name_is_shown_with_all_of_its_parameters(cli):
    path = write("r.xml", '<testsuite name="s"><testcase classname="a.b" name="test_p[x::y]"/></testsuite>')
    assert cli("score", path).stdout.splitlines()[1].startswith("test_p[x::y] ")
