"""A recording's digest is that of its bytes, however and whenever they were read."""

import gzip
import os
import shutil

import psutil
import pytest
from test_many_episodes import Follower, append, episodes

import recordings as make
from cube_tui.ingest.read import FileReader, ReadJob
from cube_tui.ingest.scoring_config import ScoringConfig
from cube_tui.store.segment import Segment, merge
from recordings import write
from waiting import until


def read(path, **job):
    return FileReader(ScoringConfig()).do(ReadJob([os.path.abspath(path)], **job))


def digest(path, **job):
    return Segment(read(path, **job).packed).state["digest"][0]


@pytest.mark.parametrize("count", [2, 900])
def test_copies_share_a_digest_also_when_gzipped(count):
    data = episodes(0, count).encode()
    ours = digest(write("a.jsonl", data))
    in_two_members = gzip.compress(data[:99]) + gzip.compress(data[99:])
    assert 0 != ours == digest(write("b/c.jsonl", data)) == digest(write("a.jsonl.gz", in_two_members))
    assert digest(write("d.jsonl", data.replace(b"Order 1?", b"Order 2?"))) not in (0, ours)


def test_an_archive_is_told_from_one_that_differs_in_a_sample():
    one, other = (make.inspect_eval([make.inspect_sample("a", value)]) for value in "CI")
    assert digest(write("a.eval", one)) == digest(write("b.eval", one)) != digest(write("c.eval", other))


@pytest.mark.parametrize("name, text", [("notes.txt", "hello"), ("a.eval", "PK broken"), ("begun.jsonl", "")])
def test_what_holds_no_episode_has_none(name, text):
    os.utime(write(name, text), (1, 1))
    assert digest(name) == 0


def test_a_folder_has_that_of_its_files_whether_or_not_its_steps_are_read():
    folder = make.harness_episode("one", "a").resolve()
    make.harness_call(folder, 2, "click")
    shutil.copytree("one", "two")
    copy = f"two/episodes/{folder.name}"
    assert 0 != digest(folder) == digest(copy) == digest(folder, steps_wanted=[str(folder)])
    make.harness_episode("two", "a", reward=0.5)
    assert digest(copy) != digest(folder)


def test_it_survives_a_trace_and_a_merge():
    paths = [str(make.procedure(f"{number}.jsonl", make.FULL[:number]).resolve()) for number in (1, 2)]
    calls = dict(until(lambda path=path: read(path, cache_calls=True).calls_to_cache)[0] for path in paths)
    merged = merge([Segment(read(path, cached_calls=calls).packed) for path in paths])
    assert list(Segment(merged.packed).state["digest"]) == list(merged.state["digest"]) == list(map(digest, paths))


def test_that_of_a_growing_log_is_current_in_every_piece():
    path = write("log.jsonl", episodes(0, 900))
    follower = Follower(path).read()
    for more in (episodes(900, 901), '{"task_id": "cu', 't", "reward": 1, "messages": []}\n', episodes(901, 1600)):
        append(path, more)
        assert {segment.state["digest"][0] for segment in follower.read().store.table.segments} == {digest(path)}
    write(path, episodes(5, 2000))
    assert {segment.state["digest"][0] for segment in follower.read().store.table.segments} == {digest(path)}


@pytest.mark.skipif(not hasattr(psutil.Process, "io_counters"), reason="it counts the bytes that are read")
def test_an_append_is_hashed_without_the_rest():
    path = write("log.jsonl", episodes(0, 900).replace("Be brief.", "long " * 2000))
    follower = Follower(path).read()
    append(path, episodes(900, 901))
    before = psutil.Process().io_counters().read_chars
    follower.read()
    assert psutil.Process().io_counters().read_chars - before < path.stat().st_size / 3
