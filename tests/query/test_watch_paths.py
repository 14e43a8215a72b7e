"""Folders that are added and removed while the service runs."""

import os

import psutil

import recordings as make
from cube_tui.client.local import LocalClient
from cube_tui.protocol.answers import Done, Notices, Runs
from cube_tui.protocol.requests import ListNotices, ListRuns, Query, Sources, WatchPaths
from recordings import write
from tables import episode, table
from waiting import until
from watching import Watch


def watch(watching, *paths):
    watching.client.ask(WatchPaths(tuple(map(os.path.abspath, paths))), Done)
    until(lambda: not watching.state.busy)
    return sorted(row.id for row in watching.rows())


def test_added_folders_are_read_and_watched_and_removed_ones_vanish(work):
    make.procedure("one/a.jsonl"), make.procedure("two/b.jsonl"), make.procedure("two/inner/c.jsonl")
    write("one/bad.jsonl", make.lines(make.procedure_records()[:2]) + "oops\n")
    with Watch(work / "one", sweep_seconds=1e6) as watching:
        client = watching.client
        assert watch(watching, "one", "two") == ["a", "b", "c", "one/bad.jsonl"]
        assert client.ask(ListRuns(Query()), Runs).unreadable == 1
        make.procedure("two/d.jsonl")
        watching.agrees(5)
        assert watch(watching, "two/inner") == ["c"]
        found = client.ask(ListRuns(Query()), Runs)
        assert ([run.name for run in found.runs], found.unreadable) == (["inner"], 0)
        assert client.ask(ListNotices(), Notices).notices == watching.rows(paths=(str(work / "one"),)) == []
        assert watch(watching) == []
        os.remove("two/b.jsonl"), make.procedure("two/d.jsonl", [])
        assert watch(watching, "two") == ["c", "d"]
        watching.agrees(2)


def test_what_is_being_read_does_not_come_back_once_its_folder_is_removed(work):
    make.procedure("one/a.jsonl")
    for number in range(300):
        table(f"two/{number}.json", [episode(str(n), 1) for n in range(50)])
    with Watch(work / "one", sweep_seconds=1e6) as watching:
        watching.client.ask(WatchPaths((str(work / "one"), str(work / "two"))), Done)
        until(lambda: watching.state.waiting or not watching.state.busy)
        assert watch(watching, "one") == ["a"]


def test_a_restarted_service_is_told_the_paths(work):
    make.procedure("one/a.jsonl"), make.procedure("two/b.jsonl")
    with Watch(work / "one") as watching:
        watch(watching, "two")
        next(child for child in psutil.Process().children() if "service.server" in " ".join(child.cmdline())).kill()
        make.procedure("two/c.jsonl")
        until(lambda: [row.id for row in watching.rows()] == ["b", "c"])


def test_nothing_is_stored_once_the_index_lies_in_a_watched_folder(work, home):
    make.procedure("one/a.jsonl")

    def files():
        return {path: path.stat().st_mtime_ns for path in home.rglob("*")}

    with Watch(work / "one") as watching:
        watch(watching, "one", home)
        before = files()
        make.procedure("one/b.jsonl")
        until(lambda: len(watching.rows()) == 2)
    assert files() == before


def test_a_client_that_does_not_watch_reads_the_new_paths_too():
    make.procedure("one/a.jsonl"), make.procedure("two/b.jsonl")
    with LocalClient(Sources(paths=("one",)), workers=False) as client:
        client.ask(WatchPaths(("two",)), Done)
        assert [row.id for row in client.rows(Query())] == ["b"]
