"""A journal, a harness's JSON Lines and a loop's log are read from where the last read stopped."""

import fcntl
import os
import random
from pathlib import Path

import msgspec
import pytest

import recordings as make
from cube_tui import api
from cube_tui.formats.journal.reader import read_run
from cube_tui.formats.registry import episodes_in, reader_for
from recordings import write

JOURNAL = next((Path(__file__).parents[1] / "stored/v1").glob("*/journal.jsonl")).read_text()
ACT = {"actions": [{"name": "a", "arguments": {}}, {"name": "b", "arguments": {}}], "llm_calls": [{"llm_call_id": 1}]}
CRASH = {"actions": [], "error": {"error_type": "KeyError", "exception_str": "k"}}
TEXTS = {
    "suite/journal.jsonl": JOURNAL,
    "exp/t_ep0.jsonl": make.lines(
        [{"obs": {}}, *[ACT, {"obs": "é", "reward": 0.5}] * 4, CRASH, {"obs": {}, "done": True}]
    ),
    "loop/run.log": make.loop_log(["lint"], ["docs"], ending="StopGateTriggered  stuck") + make.loop_log(["lint"], []),
}


def read(path, full, bookmarks=None):
    source = api.Source(os.path.abspath(path), full=full)
    source.bookmarks = bookmarks
    return list(episodes_in(source, reader_for(source))), source


def append(path, data):
    with open(path, "ab") as file:
        file.write(data)


@pytest.mark.parametrize("full", [False, True])
@pytest.mark.parametrize("name", TEXTS)
def test_after_appends_cuts_and_rewrites_the_result_is_that_of_a_fresh_read(name, full):
    (
        write("exp/t_ep0.metadata.json", {"task_id": "t"}),
        write("exp/llm_calls/t_ep0_step001_1.json", {"output": {"content": "hi"}}),
    )
    rng, data, bookmarks = random.Random(name), TEXTS[name].encode(), {}
    size = least = data.index(b"\n") + 1
    path, resumed, handed_out = write(name, data[:size]), 0, []
    for _ in range(300):
        if size == len(data) or rng.random() < 0.03:
            data = data.replace(b"ok-1", b"ok-9").replace(b"0.5", b"0.7").replace(b"lint", b"test")
            size = rng.randint(least, len(data))
            path.write_bytes(data[:size])
        else:
            more = data[size : size + rng.choice([1, data.index(b"\n", size) - size or 1, rng.randint(1, 200)])]
            append(path, more)
            size += len(more)
        episodes, source = read(path, full, bookmarks)
        assert msgspec.json.encode(episodes) == msgspec.json.encode(read(path, full)[0])
        resumed += source.resumed
        handed_out.append((episodes, msgspec.json.encode(episodes)))
    assert all(msgspec.json.encode(episodes) == then for episodes, then in handed_out)
    assert resumed > 150


def bytes_read():
    return int(Path("/proc/thread-self/io").read_text().split()[1])


def test_polling_a_live_suite_reads_only_what_is_new_and_notices_a_rewrite():
    start = JOURNAL[: JOURNAL.index('"episode": "bad"')].rpartition("\n")[0] + "\n"
    warning = {"type": "warning", "t": 1.0, "message": "x" * 1000}
    path = write("run/journal.jsonl", start + make.lines([warning] * 3000))
    with open(write("run/lock", "")) as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        assert read_run("run")[0].live
        append(path, make.lines([warning | {"message": "new"}]).encode())
        if os.path.exists("/proc/thread-self/io"):
            before = bytes_read()
            read_run("run")
            assert bytes_read() - before < path.stat().st_size / 20
        assert read_run("run")[0].warnings[-1] == "new"
        path.write_text(path.read_text().replace("ok-1", "ok-9") + "\n")
        assert read_run("run")[1][0].id == "ok-9"
        path.write_text(start)
        assert read_run("run")[0].warnings == []
