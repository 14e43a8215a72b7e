"""Logs of hundreds of episodes go quiet, grow again and are rewritten, and what is shown equals a fresh reading."""

import contextlib
import os
import random

import pytest
from msgspec import structs
from test_many_episodes import append, episodes

import chats
from cube_tui.ingest import following, read
from cube_tui.ingest.read import FileReader, ReadJob
from cube_tui.ingest.scoring_config import ScoringConfig
from cube_tui.ingest.workers import ReaderPool
from cube_tui.protocol.requests import ListRuns, Query
from cube_tui.store.store import Store
from recordings import write
from waiting import until
from watching import Watch

SEEDS = range(*map(int, os.environ.get("CUBE_TUI_TEST_SEEDS", "0:2").split(":")))
LONG_AGO = (1e9, 1e9)


class Logs:
    """Makes random changes to a few logs. A long one has about `long` episodes."""

    def __init__(self, rng, root, long):
        self.rng, self.long = rng, long
        self.paths = [root / f"{number}.jsonl" for number in range(6)]
        self.unwritten = dict.fromkeys(self.paths, "")  # the rest of what each one's writer has begun

    def text(self, count):
        def records():
            number, roll = self.rng.randrange(10 * self.long), self.rng.random() * self.long
            if roll < 0.3:
                return "{bad}\n"
            if roll < 1.5:  # a conversation that has no verdict yet, and that a later line may go on with
                talk = chats.openai(f"Talk {number % 3}?")
                return chats.lines([{"messages": talk[:2] + talk[2:4] * self.rng.randint(1, 5)}])
            return chats.lines([chats.episode(number, self.rng.randrange(2))])

        return "".join(records() for _ in range(count))

    def finish(self, path):
        if self.unwritten[path]:
            append(path, self.unwritten[path])
        self.unwritten[path] = ""

    def finish_all(self):
        for path in self.paths:
            self.finish(path)

    def change(self):
        """Returns the paths that it has touched."""
        rng, long = self.rng, self.long
        path, other = rng.sample(self.paths, 2)
        kinds = ["grow"] * 6 + ["grow by half a line", "go quiet", "rewrite", "rewrite quietly", "begin again"]
        kind = rng.choice([*kinds, "edit", "cut", "move", "delete"]) if path.exists() else "rewrite quietly"
        self.finish(path)
        if kind == "grow":
            append(path, self.text(rng.choice([1, 1, 2, long // 3, long])))
        elif kind == "grow by half a line":
            line = episodes(0, 1)
            append(path, line[:30])
            self.unwritten[path] = line[30:]
        elif kind.startswith(("rewrite", "begin")):
            text = episodes(0, 1) + self.text(rng.choice([1, long // 2, long, long, 3 * long]))
            written = rng.choice([0, 20]) if kind == "begin again" else len(text)
            write(path, text[:written])
            self.unwritten[path] = text[written:]
        elif kind == "edit":
            write(path, path.read_text().replace('"reward": 1', '"reward": 0', 3) + self.text(rng.randrange(2)))
        elif kind == "cut":
            kept = path.read_text().splitlines(keepends=True)
            write(path, "".join(kept[: rng.randint(1, len(kept))]))
        elif kind == "move":
            self.unwritten[other] = ""
            path.replace(other)
        elif kind == "delete":
            path.unlink()
        if kind in ("go quiet", "rewrite quietly"):
            os.utime(path, LONG_AGO)
        return [path, other] if kind == "move" else [path]


def contents(files):
    """Return each file's rows, notes and digests. An earlier row of a growing file keeps the time at which it came."""
    found = {}
    for path, file in files.all().each():
        [stored] = file.contents()
        rows, notes, digests = found.setdefault(path, ([], [], set()))
        rows += [structs.replace(row, before=None, updated=0) for row in stored.rows]
        notes += stored.notes.values()
        digests.update(stored.digests)
    return found


def take_in(files, reader, paths, **job):
    """Do what the service does with a worker's result."""
    while paths:
        result = reader.do(ReadJob(paths, **job))
        files.drop(files.find(result.vanished))
        if result.packed and (rejected := files.add(result.packed, result.pieces).rejected):
            files.compact(busy=False)
            take_in(files, reader, rejected, **job | {"afresh": rejected})
        paths = result.undone
    return files


@pytest.mark.parametrize("seed", SEEDS)
def test_whichever_worker_reads_which_files_the_table_equals_a_fresh_one(work, monkeypatch, seed):
    """Pieces and segments are made small, so that many changes take little time."""
    for module in (following, read):
        monkeypatch.setattr(module, "MAX_LAST_ROWS", 6)
    monkeypatch.setattr(following, "MIN_LAST_ROWS", 3)
    monkeypatch.setattr("cube_tui.store.table._MAX_SMALL_SEGMENTS", 2)
    rng, table, workers = random.Random(seed), Store().local, [FileReader(ScoringConfig()) for _ in range(2)]
    logs = Logs(rng, work, long=9)
    for _ in range(100):
        before, touched = contents(table), {str(path) for _ in range(rng.randint(1, 4)) for path in logs.change()}
        touched.add(str(rng.choice(logs.paths)))  # an event may come for a file that has not changed
        had_many = [path for path, (rows, _, _) in before.items() if len(rows) > 1]
        take_in(
            table, workers[rng.random() < 0.15], sorted(touched), had_many=had_many, watching=True, just_written=True
        )
        if rng.random() < 0.5:
            table.compact(busy=False)
        shown = contents(table)
        fresh = contents(take_in(Store().local, FileReader(ScoringConfig()), list(map(str, logs.paths))))
        assert shown.keys() == fresh.keys()
        for path, (rows, _, _) in shown.items():
            if any(row.stale for row in rows):
                assert os.path.getsize(path) <= 20
                assert rows == [structs.replace(row, stale=True) for row in before[path][0]]
            else:
                assert shown[path] == fresh[path]


@pytest.mark.parametrize("seed", SEEDS)
def test_after_random_changes_to_long_logs_the_service_equals_a_fresh_scan(work, seed):
    """Also after changes between sessions, and to the rubric."""
    rng = random.Random(seed)
    logs = Logs(rng, work / "runs", long=800)
    for _ in range(2):
        for _ in range(8):
            logs.change()
        rubric = write(
            "r.json", {"id": "none", "ground_truth": {"procedure": [{"block": "b", "actions": [{"tool": "find"}]}]}}
        )
        with Watch(work / "runs", rubrics=(str(rubric),), poll=bool(seed % 2), sweep_seconds=1e6) as watching:
            for _ in range(3):
                for _ in range(6):
                    logs.change()
                    watching.client.answer(ListRuns(Query(filters=(rng.choice(["", "tool:find"]),))))
                if rng.random() < 0.3:
                    write(rubric, rubric.read_text().replace('"none"', '"chat"'))
                logs.finish_all()
                watching.agrees(long_logs=True)


def test_a_quiet_log_that_shares_a_segment_grows_again(work):
    paths = [str(write(work / f"{name}.jsonl", episodes(0, 800 if name == "b" else 2))) for name in "abc"]
    for path in paths:
        os.utime(path, LONG_AGO)
    worker = FileReader(ScoringConfig())
    table = take_in(Store().local, worker, paths, watching=True)
    for path in paths:
        append(path, episodes(900, 901))
    take_in(table, worker, paths, watching=True, just_written=True)
    assert [len(contents(table)[path][0]) for path in paths] == [3, 801, 3]


def test_a_log_that_two_workers_have_followed_is_still_read(work):
    path = str(write(work / "log.jsonl", episodes(0, 3)))
    with contextlib.closing(ReaderPool(may_fork=False)) as pool:
        pool.warm_up(2)
        workers = pool.free_workers()[:2]
        for worker in workers:
            pool.submit(worker, ScoringConfig(), ReadJob([path], watching=True, just_written=True))
            until(lambda: pool.collect(0.1))
            assert pool.is_followed_elsewhere(path, None)
        assert not all(pool.is_followed_elsewhere(path, worker) for worker in workers)


def test_a_log_that_is_being_rewritten_keeps_all_its_rows(work):
    whole = episodes(0, 1000)
    path = write("runs/log.jsonl", whole)
    with Watch(work / "runs") as watching:
        for written in (0, 3, 20):
            write(path, whole[:written])
            until(lambda: watching.rows()[0].stale)
            assert [(row.id, row.stale) for row in watching.rows()] == [(f"t{number}", True) for number in range(1000)]
            write(path, whole)
            watching.agrees(1000, long_logs=True)
