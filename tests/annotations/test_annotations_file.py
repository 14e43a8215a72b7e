"""The file: several writers, sudden deaths, a full disk, damage and git."""

import json
import os
import resource
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import recordings as make
from annotating import FILE, annotate, client_of, verdicts
from cube_tui.protocol.requests import Query
from recordings import brief, write

WRITER = """
import itertools, sys
from annotating import client_of
from cube_tui.protocol.requests import Query
from cube_tui.annotations.messages import Annotate, Annotated, Edit
with client_of("runs/a.jsonl") as client:
    [row] = client.rows(Query())
    for number in itertools.count():
        client.ask(Annotate(row.key, Edit(note="x" * 9000, add=(f"{sys.argv[1]}-{number}",))), Annotated)
        print(f"{sys.argv[1]}-{number}", flush=True)
"""
TAG = ("tag", "--annotations", FILE)


@pytest.fixture(autouse=True)
def runs(work):
    for name in "abc":
        make.procedure(f"runs/{name}.jsonl")


def _row(name="a", file=FILE):
    with client_of(f"runs/{name}.jsonl", file) as client:
        return next(client.rows(Query()))


def test_writers_that_run_together_and_are_killed_lose_nothing_that_was_confirmed():
    environment = {**os.environ, "PYTHONPATH": str(Path(__file__).parent.parent)}
    writers = [
        subprocess.Popen([sys.executable, "-c", WRITER, name], stdout=subprocess.PIPE, text=True, env=environment)
        for name in "pqr"
    ]
    try:
        confirmed = [writer.stdout.readline() for writer in writers]  # so all three are under way
        for writer in writers:
            confirmed += [writer.stdout.readline() for _ in range(30)]
            writer.send_signal(signal.SIGKILL)
    finally:
        for writer in writers:
            writer.kill()
    confirmed += [line for writer in writers for line in writer.communicate()[0].splitlines()]
    annotate("runs/a.jsonl", add=("after",))
    assert len(set(confirmed)) >= 93
    assert set(_row().tags) >= {"after", *map(str.strip, confirmed)}


def test_a_write_that_finds_no_room_says_so_and_leaves_the_file_as_it_was(cli):
    cli(*TAG, "runs/a.jsonl", "--verdict", "pass")
    before = Path(FILE).read_bytes()
    room = (len(before) + 40,) * 2
    done = cli(
        *TAG, "runs/b.jsonl", "--note", "x", code=2, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, room)
    )
    assert (done.stdout, Path(FILE).read_bytes()) == ("", before)
    assert f"{FILE}: File too large. Nothing was changed" in done.stderr


def test_a_line_that_was_cut_off_costs_only_itself(score):
    annotate("runs/a.jsonl", verdict="pass")
    whole = Path(FILE).read_bytes()
    write(FILE, whole + whole[:70])
    assert "line 2 is cut short" in score("runs", "--annotations", FILE)["warnings"][0]
    annotate("runs/b.jsonl", verdict="fail")
    assert Path(FILE).read_bytes().startswith(whole + whole[:70])
    found = score("runs", "--annotations", FILE)
    assert brief(found, "verdict") == [("pass",), ("fail",), (None,)]
    assert "line 2 is cut short" in found["warnings"][0]


@pytest.mark.parametrize("length", [1, 15, 70])
def test_so_does_a_first_line(length):
    annotate("runs/a.jsonl", verdict="pass")
    write(FILE, Path(FILE).read_bytes()[:length])
    annotate("runs/b.jsonl", verdict="fail")
    assert verdicts("runs") == {"b": "fail"}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 2}, "line 2 is of version 2, which needs a newer cube-tui"),
        ({"verdict": "maybe"}, "line 2: Invalid enum value 'maybe' - at `$.verdict`"),
    ],
)
def test_a_line_that_is_not_understood_is_an_error_and_the_rest_count(score, change, message):
    annotate("runs/a.jsonl", verdict="pass")
    entry = json.loads(Path(FILE).read_text())
    write(FILE, make.lines([entry | {"from a later release": 1}, entry | change]))
    found = score("runs", "--annotations", FILE, code=2)
    assert (found["runs"][0]["verdict"], brief(found, "message", under="errors")) == ("pass", [(message,)])


def test_another_kind_of_file_is_never_added_to(cli):
    os.mkfifo("pipe")
    for path in ("runs/b.jsonl", write("notes.txt", "my notes")):
        before = Path(path).read_bytes()
        done = cli("tag", "runs/a.jsonl", "--verdict", "pass", "--annotations", path, code=2)
        assert "is not a file of annotations" in done.stderr and Path(path).read_bytes() == before
    assert "not a regular file" in cli("tag", "runs/a.jsonl", "--add", "x", "--annotations", "pipe", code=2).stderr


def test_a_correction_holds_over_a_line_from_a_clock_that_runs_ahead():
    annotate("runs/a.jsonl", verdict="pass")
    write(FILE, make.lines([json.loads(Path(FILE).read_text()) | {"at": "2999-01-01T00:00:00Z"}]))
    annotate("runs/a.jsonl", verdict="fail")
    assert verdicts("runs") == {"a": "fail"}


def test_order_repeats_and_line_endings_do_not_matter():
    for edit in ({"verdict": "pass", "add": ("x", "y")}, {"note": "n", "remove": ("x",)}, {"verdict": "fail"}):
        annotate("runs/a.jsonl", **edit)
    lines = Path(FILE).read_bytes().splitlines()
    write(FILE, b"\xef\xbb\xbf" + b"\r\n".join([*lines[::-1], lines[0]]))
    row = _row()
    assert (row.verdict, row.note, row.tags) == ("fail", "n", ("y",))


def _git(*arguments, code=0):
    who = ["-c", "user.name=t", "-c", "user.email=t@example.invalid"]
    done = subprocess.run(["git", "-C", "repo", *who, *arguments], capture_output=True, text=True)
    assert done.returncode == code, done.stdout + done.stderr
    return done.stdout


def _two_branches(file):
    """Both add to the file, and they differ on one verdict."""
    annotate("runs/a.jsonl", file=file, verdict="pass")
    _git("add", "-A"), _git("commit", "-m", "first"), _git("checkout", "-b", "other")
    annotate("runs/b.jsonl", file=file, verdict="pass", add=("theirs",))
    _git("commit", "-am", "theirs"), _git("checkout", "-")
    annotate("runs/b.jsonl", file=file, verdict="fail", add=("ours",)), annotate("runs/c.jsonl", file=file, note="n")
    _git("commit", "-am", "ours")


def _is_merged(file):
    return (verdicts("runs", file), _row("b", file).tags, _row("c", file).note) == (
        {"a": "pass", "b": "fail"},
        ("ours", "theirs"),
        "n",
    )


@pytest.mark.parametrize("how", ["merge", "rebase"])
def test_git_merges_two_branches_with_no_setting_up(how):
    file = "repo/review/our [new] labels.jsonl"
    write("repo/review/.gitattributes", "*.png binary"), _git("init")
    _two_branches(file)
    _git(how, "other")
    assert _is_merged(file) and _git("status", "--porcelain") == ""
    assert Path("repo/review/.gitattributes").read_text() == "*.png binary\n/our??new??labels.jsonl merge=union\n"


def test_a_rule_of_the_users_is_left_alone_and_both_sides_of_a_conflict_count(score):
    file = "repo/labels.jsonl"
    write("repo/.gitattributes", "*.jsonl merge=text\n"), _git("init")
    _two_branches(file)
    _git("merge", "other", code=1)
    assert "<<<<<<<" in Path(file).read_text() and _is_merged(file)
    assert score("runs", "--annotations", file)["warnings"] == []


def test_the_rule_is_announced_once_and_only_written_in_a_repository(cli):
    os.mkdir("repo"), _git("init")
    arguments = ("tag", "runs/a.jsonl", "--verdict", "pass", "--annotations")
    assert "Added `/l.jsonl merge=union` to" in cli(*arguments, "repo/l.jsonl").stderr
    assert annotate("runs/a.jsonl", file="repo/l.jsonl", note="n")[0].remark == ""
    annotate("runs/a.jsonl", file="plain/l.jsonl", note="n")
    assert os.listdir("plain") == ["l.jsonl"]
