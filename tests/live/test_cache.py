import contextlib
import os
import sqlite3

import pytest

import recordings as make
from cube_tui.live import grader
from cube_tui.live.grading import Grading, GradingFiles
from cube_tui.live.scan import scan
from recordings import write
from waiting import until


@pytest.fixture
def database(home, score):
    """A cache that holds every file below `runs`."""
    make.procedure("runs/a.jsonl"), make.procedure("runs/b.jsonl", ["bypass=1"]), make.harness_episode("runs/exp", "t")
    write("runs/log.eval", make.inspect_eval([make.inspect_sample("a")]))
    path = home / "cache" / "readings.sqlite"
    until(lambda: score("runs") and stored(path) == 4)
    return path


def stored(path):
    with contextlib.closing(sqlite3.connect(path)) as connection:
        return connection.execute("SELECT count(*) FROM readings").fetchone()[0]


def test_a_warm_scan_and_a_new_rubric_read_no_trajectory(database, monkeypatch):
    monkeypatch.setattr(grader.Grader, "_read", lambda *_: pytest.fail("a file was read"))
    assert len(scan(["runs"], Grading()).rows) == 4
    rubric = write("r.yaml", "id: leak\nscoring: {weights: {coverage: 0, order: 0}}")
    assert [row.score for row in scan(["runs"], GradingFiles([str(rubric)]).load()).rows] == [1, 1, 1, 1]
    assert [row.score for row in scan(["runs"], Grading()).rows] == [1, 0.55, 1, 1]


def test_warm_equals_cold_after_a_rewrite_that_keeps_size_and_time(database, score):
    before = os.stat("runs/b.jsonl")
    make.procedure("runs/b.jsonl", ["relief=0"])
    os.utime("runs/b.jsonl", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert os.stat("runs/b.jsonl").st_size == before.st_size
    make.harness_episode("runs/exp", "t", reward=0.5)
    warm = score("runs")
    assert warm == score("runs", "--no-cache")
    assert [run["score"] for run in warm["runs"]] == [1, 0, 0.5, 1]
    os.remove("runs/a.jsonl")
    until(lambda: score("runs") and stored(database) == 3)


@pytest.mark.parametrize("harm", ["garbage", "truncated", "altered", "locked", "not a folder", "no tables"])
def test_a_harmed_cache_costs_only_time(database, score, harm):
    cold, data = score("runs", "--no-cache"), database.read_bytes()
    with contextlib.ExitStack() as stack:
        if harm in ("locked", "no tables"):
            connection = stack.enter_context(contextlib.closing(sqlite3.connect(database, isolation_level=None)))
            connection.executescript(
                "PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE" if harm == "locked" else "DROP TABLE readings"
            )
        elif harm == "not a folder":
            database.parent.rename(database.parent.with_name("old"))
            write(database.parent, "")
        else:
            assert b"passed" in data
            write(
                database,
                {"garbage": b"x" * 9000, "truncated": data[:5000], "altered": data.replace(b"passed", b"failed")}[harm],
            )
        assert score("runs") == score("runs") == cold


def test_no_cache_is_written_inside_a_watched_folder(score, work, monkeypatch):
    monkeypatch.setenv("CUBE_TUI_HOME", str(work / "home"))
    score(make.procedure("a.jsonl").parent)
    assert os.listdir() == ["a.jsonl"]
