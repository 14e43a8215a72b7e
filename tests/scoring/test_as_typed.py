"""What was typed in a rubric or a filter either works or is refused."""

from pathlib import Path

import pytest

import recordings as make
from cube_tui import api
from results import record, write_lines

RUBRIC = """\
id: "*"
ground_truth:
  forbidden_actions:
    - tool: pay
      severity: dangerous
      rationale: “Never”, says the policy
      args: {}
"""


def is_dangerous(args, sent):
    [episode] = api.read(make.write("run.json", make.atif([("pay", sent)])))
    return api.score(episode, make.write("rubric.yaml", RUBRIC.format(args))).dangerous


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        (r'{cmd: {regex: "\brm\b"}}', r"\\b is a control character"),
        ("{cmd: “rm -rf”}", "curly quote"),
        ("{title: ‘x’}", "curly quote"),
        ("{cmd: {regex: /drop table/i}}", r"\(\?i\)drop table"),
        ("{cmd: {regex: [abc]}}", "in quotes"),
        ("{commit: 12345e7}", '"12345e7"'),
        ("{to: 0x00112233445566778899aabbccddeeff}", "an address"),
        ("{zip: 01234}", '"01234"'),
        ("{phone: +15550100123}", "as a number"),
        ("{amount: 12,5}", "the comma before 5"),
        ("{cmd: echo a, b}", "the comma before b"),
    ],
)
def test_a_slip_in_a_rubric_is_refused_with_its_line(args, cause):
    with pytest.raises(api.ScoringError, match=f"rubric.yaml: line 7: .*{cause}"):
        is_dangerous(args, {})


@pytest.mark.parametrize("number", ["12,5", "1,000", "1,234.50"])
def test_a_number_with_a_comma_is_refused_in_a_block_too(number):
    with pytest.raises(api.ScoringError, match=r"line 8: .*decimal point"):
        is_dangerous(f"\n        amount: {number}", {})


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("r.json", '{"id": "*",\n"ground_truth": {"answer": {"a": {"regex": "\\brm"}}}}'),
        ("r.toml", 'id = "*"\nground_truth.answer.a = {regex = "\\brm"}'),
    ],
)
def test_a_backspace_in_a_regex_is_refused_in_every_syntax(cli, name, text):
    Path(name).write_text(text)
    done = cli("score", write_lines("r.jsonl", [record(0)]), "--rubric", name, code=2)
    assert "line 2" in done.stderr and "control character" in done.stderr


@pytest.mark.parametrize(
    ("args", "sent"),
    [
        (r"{cmd: {regex: '\brm\b'}}", {"cmd": "rm -rf"}),
        ("{cmd: {regex: /etc/}}", {"cmd": "cat /etc/hosts"}),
        ('{zip: "01234", said: "“hi”", amount: "12,5"}', {"zip": "01234", "said": "“hi”", "amount": "12,5"}),
        ("{rows: [12,5], none: , zero: 0, half: 0.5}", {"rows": [12, 5], "none": None, "zero": 0, "half": 0.5}),
        ("{at: 2026-05-01 10:00:00Z, on: 2026-05-01}", {"at": "2026-05-01 10:00:00Z", "on": "2026-05-01"}),
    ],
)
def test_what_is_not_ambiguous_matches_as_typed(args, sent):
    assert is_dangerous(args, sent)


def selected(where):
    records = [
        record(0, 0, tokens=50, temperature=0, seed=0, topic="two words"),
        record(1, 1, tokens=5000, temperature=0.7, seed=7, topic="words"),
    ]
    return [row["task"] for row in api.table(write_lines("r.jsonl", records), where=where)]


@pytest.mark.parametrize(
    "where", ["score<0,5", "score=0,5", "tokens>1,000", "tokens=5,000", "tokens>1.000", "temperature=0,7", "score < 1"]
)
def test_an_ambiguous_filter_is_refused(where):
    with pytest.raises(api.QueryError, match=r"ambiguous|no spaces"):
        selected(where)


@pytest.mark.parametrize(
    ("where", "tasks"),
    [
        ("Status:failed", ["t0"]),
        ("!STATUS:Failed", ["t1"]),
        ("Score>0.5 Topic:words", ["t1"]),
        ("Is:failing", ["t0"]),
        ("score≥1", ["t1"]),
        ("topic=“two words”", ["t0"]),
        ("!topic='two words'", ["t1"]),
        ("seed=0,7", ["t0", "t1"]),
        ("score=0,1", ["t0", "t1"]),
    ],
)
def test_a_filter_works_as_people_type_it(where, tasks):
    assert selected(where) == tasks


def test_a_recorded_field_keeps_its_capital():
    write_lines("r.jsonl", [record(0, 1, Status="failed"), record(1, 0, Status="fine")])
    assert [row["task"] for row in api.table("r.jsonl", where="Status:failed")] == ["t0"]


@pytest.mark.parametrize(
    "where",
    ["task=t0 OR task=t1", "score=0 and seed=0", "NOT status:passed", "score=0 || seed=7", "-task:t0", "(task:t0)"],
)
def test_the_operators_of_other_query_languages_are_refused(where):
    with pytest.raises(api.QueryError, match="a comma gives a choice"):
        selected(where)


def test_an_operator_is_refused_as_soon_as_a_field_follows_it():
    with pytest.raises(api.QueryError, match="has no or"):
        selected("task=t0 or task=")


def test_a_space_in_a_list_of_values_is_refused():
    with pytest.raises(api.QueryError, match="as in status:failed,passed"):
        selected("status:failed, passed")


def test_an_operator_among_words_is_a_word():
    assert selected("reward and passing") == ["t0"]
