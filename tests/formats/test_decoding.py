"""Compressed files, blank lines, and what people put around JSON."""

import gzip
import json

import pytest

import recordings as make
from cube_tui import api
from recordings import write

RECORDS = make.procedure_records()
INSPECT = json.dumps(make.inspect_log([make.inspect_sample("a")]))
TEXT = make.lines(RECORDS)


@pytest.mark.parametrize(
    ("name", "text", "said"),
    [
        ("a.jsonl", f"```jsonl\n{TEXT}```\n", "line 1: has a Markdown fence"),
        ("a.jsonl", f"{TEXT}```\n", "line 11: has a Markdown fence"),
        ("a.jsonl", f"\n# from Tuesday\n{TEXT}", "line 2: has a comment"),
        ("a.jsonl", json.dumps(RECORDS, indent=1), "has an array around"),
        ("a.json", json.dumps(RECORDS), "has an array around"),
        ("a.json", f"Here it is:\n```json\n{json.dumps(make.atif())}\n```", "line 2: has a Markdown fence"),
        ("a.json", f"// mine\n{json.dumps(make.atif())}", "line 1: has a comment"),
        ("a.json", f"<!-- mine -->\n{INSPECT}", "line 1: has a comment"),
        ("a.json", f"```json\n{INSPECT}\n```", "line 1: has a Markdown fence"),
        ("a.json", f"{INSPECT}\n```", "line 2: has a Markdown fence"),
        ("a.json", f"{INSPECT}\n// end", "line 2: has a comment"),
        ("a.json", f"[{INSPECT}]", "has an array around"),
    ],
)
def test_what_is_around_the_json_is_named(score, name, text, said):
    assert said in score(write(name, text), code=2)["errors"][0]["message"]


def test_ordinary_data_in_a_folder_is_only_passed_over(score):
    make.procedure("good.jsonl")
    write("people.json", [{"name": "a"}]), write("tsconfig.json", "// strict\n{}"), write("notes.md", "```\n{}\n```")
    assert score(".")["passed_over"] == 3


def test_lines_keep_their_numbers_after_millions_of_blank_ones(score):
    write("a.jsonl.gz", gzip.compress(make.lines(RECORDS[:2]).encode() + b"\n \r\n" * 2**22 + b"  {oops}\n"))
    assert f"line {2**23 + 3}: not valid JSON" in score("a.jsonl.gz", code=2)["errors"][0]["message"]


def test_gzip_members_are_joined_and_a_cut_is_told_from_damage():
    first, second = gzip.compress(TEXT[:900].encode()), gzip.compress(TEXT[900:].encode())
    assert api.read(write("a.gz", first + second + b"\0" * 9))[0].status == "passed"
    for kept in (1, 2, 9, 30, len(second) - 1):
        with pytest.raises(api.ScoringError, match="ends early"):
            api.read(write("a.gz", first + second[:kept]))
    for damaged in (second[:-8] + b"\xff" * 8, second + b"junk"):
        with pytest.raises(api.ScoringError, match="is damaged"):
            api.read(write("a.gz", first + damaged))
