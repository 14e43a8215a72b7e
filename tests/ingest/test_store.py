"""The stored index: it spares reading, and whatever happens to it, it changes no result."""

import contextlib
import os
import random
import shutil
import sqlite3
import subprocess
import sys
import time

import pytest

import recordings as make
from recordings import write
from terminal import CUBE_TUI
from waiting import until
from watching import Watch

# Runs the command, and says which recordings it opened.
SPY = """
import os, sys
from cube_tui.cli.main import main
opened = set()
sys.addaudithook(lambda event, args: event == "open" and not args[2] & os.O_DIRECTORY and opened.add(str(args[0])))
main(sys.argv[1:])
print(sum(path.endswith((".jsonl", ".eval")) for path in opened), file=sys.stderr)
"""
# Stands in for a network file system with no lock service.
NO_LOCKS = """
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
static int refuse(int file, int command, void *argument) {
    if (command == F_SETLK || command == F_SETLKW || command == F_GETLK) { errno = ENOLCK; return -1; }
    return ((int (*)(int, int, void *))dlsym(RTLD_NEXT, "fcntl"))(file, command, argument);
}
int one(int, int, void *) __asm__("fcntl");
int one(int file, int command, void *argument) { return refuse(file, command, argument); }
int other(int, int, void *) __asm__("fcntl64");
int other(int file, int command, void *argument) { return refuse(file, command, argument); }
int flock(int file, int operation) { errno = ENOLCK; return -1; }
"""


def files_opened(*arguments, **options):
    done = subprocess.run([sys.executable, "-c", SPY, "score", *arguments], capture_output=True, text=True, **options)
    return int(done.stderr.split()[-1])


def count(path, table):
    with contextlib.closing(sqlite3.connect(path)) as connection:
        return connection.execute(f"SELECT count(*) FROM {table}").fetchone()[0]


@pytest.fixture
def database(home):
    """An index that holds every file below `runs`."""
    make.procedure("runs/a.jsonl"), make.procedure("runs/b.jsonl", ["bypass=1"]), make.harness_episode("runs/exp", "t")
    write("runs/log.eval", make.inspect_eval([make.inspect_sample("a")]))
    assert files_opened("runs") == 3
    until(lambda: files_opened("runs") == 0)
    return home / "cache" / "index.sqlite"


def test_a_new_rubric_a_part_of_the_folder_and_the_old_scores_read_no_trajectory(database, score):
    write("r.yaml", "id: leak\nscoring: {weights: {coverage: 0, order: 0}}")
    assert files_opened("runs", "--rubric", "r.yaml") == files_opened("runs/a.jsonl", "runs/b.jsonl") == 0
    assert [run["score"] for run in score("runs", "--rubric", "r.yaml")["runs"]] == [1, 1, 1, 1]
    assert [run["score"] for run in score("runs")["runs"]] == [1, 0.55, 1, 1]
    assert [run["id"] for run in score("runs/b.jsonl")["runs"]] == ["b"]


def test_warm_equals_cold_after_a_rewrite_that_keeps_size_and_time(database, score):
    before = os.stat("runs/b.jsonl")
    make.procedure("runs/b.jsonl", ["relief=0"])
    os.utime("runs/b.jsonl", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert os.stat("runs/b.jsonl").st_size == before.st_size
    make.harness_episode("runs/exp", "t", reward=0.5)
    warm = score("runs")
    assert warm == score("runs", "--no-cache")
    assert [run["score"] for run in warm["runs"]] == [1, 0, 0.5, 1]


def test_it_forgets_what_is_gone_and_shrinks(database, score):
    for number in range(250):
        make.procedure(f"runs/many/{number}.jsonl")
    until(lambda: files_opened("runs") == 0)
    size = database.stat().st_size
    shutil.rmtree("runs"), os.mkdir("runs")
    score("runs", code=2)
    assert [count(database, table) for table in ("segments", "contents", "traces")] == [0, 0, 0]
    assert database.stat().st_size < size / 2


def test_it_keeps_under_its_cap(home, score):
    write(home / "config.toml", "index_megabytes = 0.1")
    for folder in "abc":
        for number in range(200):
            make.procedure(f"{folder}/{number}.jsonl")
        until(lambda folder=folder: files_opened(folder) == 0)
        assert (home / "cache" / "index.sqlite").stat().st_size <= 100_000
    assert score("a", "b", "c") == score("a", "b", "c", "--no-cache")


@pytest.mark.parametrize("harm", ["garbage", "truncated", "locked", "not a folder", "no tables", "wrong types", "gone"])
def test_a_harmed_index_costs_only_time(database, score, harm):
    cold, data = score("runs", "--no-cache"), database.read_bytes()
    scripts = {
        "locked": "PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE",
        "no tables": "DROP TABLE segments",
        "wrong types": "UPDATE segments SET first = 1, rubrics = NULL, gone = 'x'; UPDATE traces SET blob = 7",
    }
    with contextlib.ExitStack() as stack:
        if harm in scripts:
            connection = stack.enter_context(contextlib.closing(sqlite3.connect(database, isolation_level=None)))
            connection.executescript(scripts[harm])
        elif harm in ("not a folder", "gone"):
            shutil.rmtree(database.parent)
            if harm == "not a folder":
                write(database.parent, "")
        else:
            write(database, {"garbage": b"x" * 9000, "truncated": data[:5000]}[harm])
        assert score("runs") == score("runs") == cold


def test_flipped_bytes_change_no_result(database, cli):
    write("r.yaml", "id: leak\nscoring: {extraneous_cost: 0.2}")
    arguments = "score", "runs", "--json", "--rubric", "r.yaml"
    cold, data, rng = cli(*arguments, "--no-cache").json, database.read_bytes(), random.Random(0)
    used = [place for place, byte in enumerate(data) if byte]
    for _ in range(8):
        harmed = bytearray(data)
        for place in rng.sample(used, 4):
            harmed[place] ^= 1 << rng.randrange(8)
        write(database, bytes(harmed))
        assert cli(*arguments).json == cold


def several_at_once(**options):
    for number in range(120):
        make.procedure(f"runs/{number % 4}/{number}.jsonl", make.FULL[: number % 5])
    write("r.yaml", "id: leak\nscoring: {weights: {order: 1}}")
    variants = [["runs"], ["runs", "--rubric", "r.yaml"], ["runs/1"], ["runs/1", "runs/2"]]
    for _ in range(2):
        commands = [[CUBE_TUI, "score", "--json", *arguments] for arguments in variants]
        started = [subprocess.Popen(command, stdout=subprocess.PIPE, **options) for command in commands]
        outputs = [process.communicate()[0] for process in started]
        assert outputs == [subprocess.check_output([*command, "--no-cache"]) for command in commands]
        make.procedure("runs/1/1.jsonl", ["relief=0"])


def test_several_processes_share_it_with_no_write_ahead_log(home, score):
    with Watch("runs") as watching:
        several_at_once()
        watching.agrees(120)
    until(lambda: files_opened("runs") == 0)
    with contextlib.closing(sqlite3.connect(home / "cache" / "index.sqlite")) as connection:
        assert connection.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        assert connection.execute("PRAGMA journal_mode").fetchall() != [("wal",)]


def test_it_works_where_files_cannot_be_locked(home, score, tmp_path):
    if sys.platform != "linux" or not shutil.which("cc"):
        pytest.skip("needs Linux and a C compiler")
    library = tmp_path / "no_locks.so"
    subprocess.run(["cc", "-shared", "-fPIC", "-o", library, write(tmp_path / "no_locks.c", NO_LOCKS)], check=True)
    env = {**os.environ, "LD_PRELOAD": str(library)}
    several_at_once(env=env)
    until(lambda: files_opened("runs", env=env) == 0)
    # The lock of a process that was killed.
    (lock := home / "cache" / "index.sqlite-unlocked.lock").mkdir()
    assert files_opened("runs", env=env) == 120
    os.utime(lock, (time.time() - 120,) * 2)
    assert files_opened("runs", env=env) == 0


def test_no_index_is_written_inside_a_watched_folder(score, work, monkeypatch):
    monkeypatch.setenv("CUBE_TUI_HOME", str(work / "home"))
    score(make.procedure("a.jsonl").parent)
    assert os.listdir() == ["a.jsonl"]
