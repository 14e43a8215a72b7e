"""The engine against a real file system: after any change, the table is what a fresh scan gives."""

import os
import random
import shutil
import subprocess
import sys

import pytest

import recordings as make
from cube_tui.live import watcher
from cube_tui.live.board import Board
from cube_tui.live.cache import Cache
from cube_tui.live.engine import Engine
from cube_tui.live.grading import Grading, GradingFiles
from cube_tui.live.scan import scan
from cube_tui.live.tracker import Tracker
from cube_tui.live.walker import Walker
from cube_tui.model.row import UNREADABLE
from recordings import write
from waiting import until


class Watch:
    def __init__(self, root, poll):
        self.root, self.board = str(root), Board()
        self.engine = Engine([self.root], GradingFiles(), poll=poll)
        self.engine.start()
        until(lambda: self.table() is not None and self.state.watching and not self.state.busy)

    def table(self):
        self.state, changes = self.engine.take(10**6)
        assert self.state.crash is None
        self.board.apply_all(changes)
        return _facts(row for row in self.board.rows() if row.format != UNREADABLE)

    def agrees(self, episodes=None):
        fresh = _facts(scan([self.root], Grading(), cached=False).rows)
        assert episodes in (None, len(fresh))
        until(lambda: self.table() == fresh)


def _facts(rows):
    return sorted((row.path, row.id, row.status, row.score, row.coverage, row.steps) for row in rows)


@pytest.fixture(params=["events", "poll"])
def watch(request, work, monkeypatch):
    # With events, the routine sweep is put off for good: it would cover up a change that they miss.
    monkeypatch.setattr("cube_tui.live.engine._ROUTINE_SWEEP_SECONDS", 10**6)
    started = []

    def start(root="runs", make_it=True):
        if make_it:
            (work / root).mkdir()
        started.append(Watch(work / root, poll=request.param == "poll"))
        return started[-1]

    yield start
    for one in started:
        one.engine.stop()


def test_create_append_replace_move_and_delete(watch):
    watching = watch()
    records = make.procedure_records()
    path = write("runs/a.jsonl", make.lines(records[:3]))
    watching.agrees(1)
    with open(path, "a") as file:
        file.write(make.lines(records[3:]))
    watching.agrees(1)
    make.procedure("new.tmp", make.FULL[:3]).replace(path)
    watching.agrees(1)
    assert next(watching.board.rows()).change == -0.1
    path.rename("runs/b.jsonl")
    watching.agrees(1)
    os.remove("runs/b.jsonl")
    watching.agrees(0)


def test_files_in_new_folders_moved_folders_and_dot_venv(watch):
    watching = watch()
    for number in range(200):
        make.procedure(f"runs/{number}/deep/er/a.jsonl")
    make.procedure("runs/.venv/a.jsonl"), make.procedure("elsewhere/x/a.jsonl")
    os.rename("elsewhere", "runs/moved")
    watching.agrees(202)
    make.procedure("runs/moved/x/a.jsonl", [])
    watching.agrees(202)
    os.rename("runs/moved", "gone")
    watching.agrees(201)


def test_a_root_that_comes_late_and_is_made_again(watch):
    watching = watch("later/runs", make_it=False)
    for calls in (make.FULL, []):
        make.procedure("later/runs/a.jsonl", calls)
        watching.agrees(1)
        make.procedure("later/runs/b.jsonl", calls)
        watching.agrees(2)
        shutil.rmtree("later/runs")


def test_a_single_file_as_the_root(watch):
    watching = watch("a.jsonl", make_it=False)
    for calls in (make.FULL, []):
        make.procedure("tmp", calls).replace("a.jsonl")
        watching.agrees(1)


def test_a_second_write_with_the_same_size_and_time(watch):
    watching = watch()
    for command in ("bypass=1", "bypass=0", "relief=0"):
        os.utime(make.procedure("runs/a.jsonl", [command]), (1e9, 1e9))
        watching.agrees(1)


def test_a_link_added_later(watch, work):
    watching = watch()
    make.procedure("outside/a.jsonl")
    os.symlink(work / "outside", "runs/link"), os.symlink(work / "runs", "runs/loop")
    watching.agrees(1)
    make.procedure("outside/b.jsonl")
    watching.agrees(2)
    os.remove("runs/link")
    watching.agrees(0)


def test_recordings_that_are_folders_as_they_come_into_being(watch):
    watching = watch()
    write("runs/job/t__x1/agent/trajectory.json", make.atif([("ls", {})]))
    watching.agrees(1)
    make.harbor_trial("runs/job", "t")
    make.harness_driver("runs/exp")
    folder = make.harness_episode("runs/exp", "a", "RUNNING")
    watching.agrees(2)
    make.harness_call(folder, 2, "click")
    watching.agrees(2)
    folder.rename(f"{folder}.archived_1.5")
    make.harness_episode("runs/exp", "a", retry_count=1)
    write("runs/two.json", make.atif([("b", {})]))
    watching.agrees(3)
    write("runs/one.json", make.atif([("a", {})], continued_trajectory_ref="two.json"))
    watching.agrees(3)
    os.remove("runs/one.json")
    watching.agrees(3)


def test_a_half_written_file_keeps_its_last_good_state(watch):
    watching = watch()
    whole = make.inspect_eval([make.inspect_sample("a")])
    write("runs/log.eval", whole)
    watching.agrees(1)
    for cut in (whole[:-30], b""):
        write("runs/log.eval", cut)
        until(lambda: watching.table() and next(watching.board.rows()).stale)
        assert [(row.status, row.score) for row in watching.board.rows()] == [("passed", 1)]
        write("runs/log.eval", whole)
        until(lambda: watching.table() and not next(watching.board.rows()).stale)


@pytest.mark.parametrize("seed", range(3))
def test_after_a_burst_of_changes_the_table_equals_a_fresh_scan(watch, work, seed):
    watching, rng = watch(), random.Random(seed)
    for _ in range(4):
        for _ in range(120):
            folder, other = (work / "runs" / rng.choice("abcd") / rng.choice("xy") for _ in range(2))
            path, roll = folder / f"{rng.randrange(4)}.jsonl", rng.random()
            if roll < 0.6:
                make.procedure(path, rng.sample(make.FULL, rng.randrange(5)), reason=rng.choice([None, "agent_done"]))
            elif roll < 0.7:
                make.harness_episode(folder, "t", reward=rng.random())
            elif roll < 0.8:
                path.unlink(missing_ok=True)
            elif roll < 0.9 and folder.exists() and not other.exists() and other.parent.exists():
                folder.rename(other)
            else:
                shutil.rmtree(folder, ignore_errors=True)
        watching.agrees()


def test_a_file_system_that_sends_no_events_is_noticed(work, monkeypatch):
    (work / "runs").mkdir(), (work / "quiet").mkdir()
    real = watcher.Watcher.watch
    monkeypatch.setattr(watcher.Watcher, "watch", lambda self, _: real(self, [str(work / "quiet")]))
    monkeypatch.setattr("cube_tui.live.engine._ROUTINE_SWEEP_SECONDS", 0.2)
    watching = Watch(work / "runs", poll=False)
    try:
        for number in range(10**4):  # the first may be found by the sweep that follows the start
            make.procedure(f"runs/{number}.jsonl")
            watching.agrees()
            if watching.state.mode != "events":
                break
        assert watching.state.mode == "polling (events were missed)"
    finally:
        watching.engine.stop()


UNDER_THE_LIMIT = """
import pathlib, sys
sys.path[:0] = sys.argv[1:]
pathlib.Path("/proc/sys/user/max_inotify_watches").write_text("3")
import recordings, test_watching
watching = test_watching.Watch(pathlib.Path("runs").resolve(), poll=False)
recordings.procedure("runs/9/a.jsonl")
watching.agrees(1)
watching.engine.stop()
print(watching.state.mode)
"""


def test_the_inotify_limit_falls_back_to_polling(work):
    # The limit is lowered inside a user namespace of the test's own, so nothing else feels it.
    own_limits = ["unshare", "--user", "--map-root-user"]
    if not shutil.which("unshare") or subprocess.run([*own_limits, "true"], capture_output=True).returncode:
        pytest.skip("needs a Linux user namespace")
    for number in range(10):
        (work / "runs" / str(number)).mkdir(parents=True)
    folders = [os.path.dirname(make.__file__), os.path.dirname(__file__)]
    done = subprocess.run(
        [*own_limits, sys.executable, "-c", UNDER_THE_LIMIT, *folders], capture_output=True, text=True
    )
    assert done.stdout == "polling (inotify limit)\n", done.stderr


def test_a_folder_made_behind_a_sweep_is_still_known_when_it_moves_away(work):
    (work / "runs").mkdir()
    root, walker, cache = str(work / "runs"), Walker(), Cache.open([])
    tracker = Tracker(cache, lambda changes: None)
    tracker.roots = [root]
    try:
        sweep = tracker.sweep(walker, lambda path: None)
        next(sweep)
        until(lambda: not walker.walking or walker.connections[0].poll())
        make.procedure("runs/late/a.jsonl")
        tracker.hint(f"{root}/late")
        list(sweep)
    finally:
        walker.stop()
        cache.close()
    os.rename("runs/late", "gone")
    assert tracker.hint(f"{root}/late"), "only a sweep can drop the rows below it"
