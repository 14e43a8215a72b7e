"""A verdict stays with its episode when lines before it come or go, counts once, and is reported if it is lost."""

import gzip
import json
import os
import random
import shutil
from pathlib import Path

import pytest

import chats
from annotating import FILE, annotate, client_of, verdicts
from cube_tui.protocol.answers import Notices
from cube_tui.protocol.requests import ListNotices, Query
from recordings import write

STORED = Path(__file__).parents[1] / "stored" / "v1" / "judged"


def record(number, **more):
    return {"model": "m", "messages": chats.openai(f"Order {number}?"), "reward": 1, "n": number, **more}


def notices(path):
    with client_of(path) as client:
        return [notice.message for notice in client.ask(ListNotices(), Notices).notices]


SAVERS = {
    "lines": lambda records: write("runs/log.jsonl", chats.lines(records)),
    "array": lambda records: write("runs/log.json", json.dumps(records)),
    "gzipped": lambda records: write("runs/log.jsonl.gz", gzip.compress(chats.lines(records).encode())),
}


@pytest.mark.parametrize("save", SAVERS.values(), ids=SAVERS)
@pytest.mark.parametrize("more", [{}, {"task_id": "t"}, {"task_id": 5}], ids=["no ids", "one task", "numbered task"])
def test_annotations_follow_their_episodes_through_any_order(save, more):
    chance, expected = random.Random(1), {}
    for turn in range(5):
        numbers = chance.sample(range(8), 6)
        save([record(number, **more) for number in numbers])
        with client_of("runs") as client:
            rows = list(client.rows(Query()))
        assert [row.tags for row in rows] == [expected.get(number, ()) for number in numbers]
        for place in chance.sample(range(6), 2):
            annotate("runs", rows[place].id, add=(f"turn {turn}",))
            expected[numbers[place]] = (*expected.get(numbers[place], ()), f"turn {turn}")


def test_a_verdict_on_one_of_two_equal_lines_stays_one():
    SAVERS["lines"]([record(0), record(0), record(1), record(2), record(2)])
    annotate("runs", "5", verdict="fail")
    assert verdicts("runs") == {"5": "fail"}
    SAVERS["lines"]([record(2), record(2)])
    assert verdicts("runs") == {"1": "fail"}
    annotate("runs", "1", verdict="pass")
    assert verdicts("runs") == {"1": "pass"}


@pytest.mark.parametrize("save", SAVERS.values(), ids=SAVERS)
@pytest.mark.parametrize(
    "names", [[{"task_id": 7}, {"task_id": 8}], [{"task_id": "t", "trial": 1}, {"task_id": "t", "trial": 2}]]
)
def test_another_task_or_trial_that_acted_alike_does_not_get_it(save, names):
    save([record(0, **names[0])])
    annotate("runs", verdict="fail")
    save([record(0, **names[1])])
    assert verdicts("runs") == {}


def test_verdicts_of_the_first_release_follow_their_lines_or_are_reported():
    shutil.copytree(STORED / "runs", "runs")
    shutil.copy(STORED / "annotations.jsonl", FILE)
    for name in ("numbered.jsonl", "repeated.jsonl"):
        write(f"runs/{name}", Path("runs", name).read_text().partition("\n")[2])
    write("runs/array.json", json.dumps(json.loads(Path("runs/array.json").read_text())[2:]))
    assert verdicts("runs") == {"1": "fail", "2": "fail", "t#2": "fail"}
    assert not any("no longer" in message for message in notices("runs") + notices("runs/report.xml"))
    write("runs/numbered.jsonl", Path("runs/numbered.jsonl").read_text().replace("Answer 3", "Answer 0"))
    assert "1 annotated episode of numbered can no longer be found" in notices("runs/numbered.jsonl")[0]
    assert notices("runs/numbered.jsonl")[0].endswith("another run with that name")  # Its line names no path.


def test_a_lost_verdict_is_reported_only_where_it_was_made():
    for folder in ("runs", "other"):
        write(f"{folder}/log.jsonl", chats.lines([record(f"{folder} {number}") for number in range(3)]))
    annotate("runs", "2", verdict="fail")
    annotate("runs", "3", verdict="fail"), annotate("runs", "3", verdict="none")
    assert notices("runs") == notices("other") == []
    os.rename("runs", "moved")
    assert notices(".") == []
    os.rename("moved", "runs")
    SAVERS["lines"]([record("runs 0")])
    (message,) = notices("runs")
    assert "1 annotated episode of log can no longer be found, having changed or gone: 2." in message
    assert notices("other") == []


def test_agree_counts_a_verdict_once_among_copies(cli):
    SAVERS["lines"]([record(0), record(1)])
    annotate("runs", verdict="pass")
    shutil.copytree("runs", "all/copy")
    write("all/merged.jsonl", chats.lines([record(2), record(1), record(0)]))
    assert cli("agree", "runs", "all", "--json", "--annotations", FILE).json["n"] == 2


@pytest.mark.parametrize("resave", [b"\r".join, b"\r\n".join, lambda lines: b"\xef\xbb\xbf" + b"\n\n".join(lines)])
def test_the_file_is_read_and_added_to_however_its_lines_end(resave):
    SAVERS["lines"]([record(number) for number in range(3)])
    annotate("runs", "1", verdict="fail"), annotate("runs", "2", verdict="pass")
    write(FILE, resave(Path(FILE).read_bytes().splitlines()))
    annotate("runs", "3", verdict="fail")
    assert (verdicts("runs"), notices("runs")) == ({"1": "fail", "2": "pass", "3": "fail"}, [])


@pytest.mark.parametrize("encoding", ["utf-16", "latin-1"])
def test_a_file_in_another_encoding_is_refused_with_its_line(score, encoding):
    SAVERS["lines"]([record(0)])
    annotate("runs", verdict="fail", note="café")
    write(FILE, Path(FILE).read_text().encode(encoding))
    (error,) = score("runs", "--annotations", FILE, code=2)["errors"]
    assert "line 1" in error["message"] and "as UTF-8" in error["message"]


def test_a_line_that_was_edited_into_bad_json_is_an_error_and_one_that_was_cut_off_is_not():
    SAVERS["lines"]([record(0)])
    annotate("runs", verdict="fail", note="a } and a },")
    line = Path(FILE).read_text().strip()
    write(FILE, f"{line}\n{line},\n")
    assert notices("runs")[0].startswith("line 2 is not valid JSON")
    for end in (place + 1 for place, sign in enumerate(line[:-1]) if sign in "},"):
        write(FILE, f"{line}\n{line[:end]}")
        assert notices("runs")[0].startswith("line 2 is cut short")
