"""One file of many episodes: following it, opening one of them, and sharing it out among processes."""

import os
import subprocess
import sys
from random import Random

import pytest
from msgspec import structs

import chats
from chats import lines
from counting import lines_run
from cube_tui.client.local import LocalClient
from cube_tui.formats import registry
from cube_tui.formats.io.source import Source
from cube_tui.ingest import following, read
from cube_tui.ingest.read import FileReader, ReadJob
from cube_tui.ingest.scoring_config import ScoringConfig
from cube_tui.protocol.answers import Opened, Window
from cube_tui.protocol.requests import ListEpisodes, OpenEpisode, Query
from cube_tui.query.queries import Queries
from cube_tui.store.store import Store
from cube_tui.store.values import HAS_ERRORS, RESUMED
from recordings import write
from waiting import until
from watching import Watch


def episodes(start, stop):
    return lines(chats.episode(number, number % 2) for number in range(start, stop))


def append(path, text):
    with open(path, "ab") as file:
        file.write(text if isinstance(text, bytes) else text.encode())


class Follower:
    """A worker and a store, with no process or clock between them."""

    def __init__(self, path):
        self.path, self.reader, self.store = os.path.abspath(path), FileReader(ScoringConfig()), Store()

    def read(self, reader=None, afresh=()):
        outcome = (reader or self.reader).do(ReadJob([self.path], watching=True, just_written=True, afresh=afresh))
        if self.store.local.add(outcome.packed, outcome.pieces).rejected:
            self.read(reader, afresh=[self.path])
        return self

    @property
    def seen(self):
        queries = Queries(self.store)
        rows = queries.list_episodes(ListEpisodes(Query(), count=None)).rows
        remarks = [remarks for _, remarks in self.store.local.all().notes()]
        said = [text for some in remarks for text in (*some.errors, *some.notes)]
        return [(row.id, row.status, row.steps, row.tokens) for row in rows if row.format == "chat"], said


@pytest.fixture
def small_pieces(monkeypatch):
    for module in (following, read):
        monkeypatch.setattr(module, "MAX_LAST_ROWS", 6)
    monkeypatch.setattr(following, "MIN_LAST_ROWS", 3)


def test_a_file_that_goes_quiet_as_it_is_first_read_is_read_and_counted_once(small_pieces, monkeypatch):
    path, reads, read_episodes = write("log.jsonl", episodes(0, 20)), [], registry.read_episodes

    def counting(source):
        reads.append(source.path)
        monkeypatch.setattr(read, "STILL_WRITTEN_SECONDS", 60 if len(reads) == 1 else 0)
        return read_episodes(source)

    monkeypatch.setattr(registry, "read_episodes", counting)
    assert (len(Follower(path).read().seen[0]), len(reads)) == (20, 1)


@pytest.mark.parametrize("seed", range(2))
def test_whatever_is_appended_in_whatever_portions_it_is_as_if_read_whole(small_pieces, seed):
    random, talks = Random(seed), []

    def line(number):
        kind = random.choice(["episode"] * 4 + ["start", "go on", "go on", "same task", "bad", "blank"])
        if kind == "start" or (kind == "go on" and talks):
            talks.extend([chats.openai(f"Talk {number}?")[:2]] * (kind == "start"))
            talk = talks[-1] if kind == "start" else random.choice(talks)
            talk += chats.openai()[2:4]
            return lines([{"messages": talk}])
        return {"bad": "{bad}\n", "blank": "\r\n", "same task": episodes(0, 1)}.get(kind, episodes(number, number + 1))

    path = write("log.jsonl", episodes(100, 110))
    os.utime(path, (1, 1) if seed % 2 else None)
    follower, other = Follower(path).read(), FileReader(ScoringConfig())
    data = "".join(map(line, range(60))).encode()
    while data:
        size = random.choice([1, 300, 2000, data.find(b"\n") or 1])
        append(path, data[:size])
        data = data[size:]
        assert follower.read(other if random.random() < 0.1 else None).seen == Follower(path).read().seen


@pytest.mark.parametrize("quiet", [False, True])
def test_an_append_costs_the_same_however_many_episodes_there_are(quiet):
    def cost(count):
        path = write(f"{count}.jsonl", episodes(0, count))
        os.utime(path, (1, 1) if quiet else None)
        follower = Follower(path).read()
        append(path, episodes(count, count + 1))
        work = lines_run(follower.read)
        assert len(follower.seen[0]) == count + 1
        return work

    assert cost(3000) < 1.2 * cost(1000)


@pytest.mark.parametrize(
    "change",
    [
        lambda text: text.replace('"reward": 1', '"reward": 0', 1),
        lambda text: text.replace('"reward": 1', '"reward": 0', 5) + episodes(20, 21),
        lambda text: text[: text.index("\n") + 1],
        lambda text: episodes(50, 80),
    ],
)
def test_a_rewrite_or_a_truncation_is_noticed(small_pieces, change):
    path = write("log.jsonl", episodes(0, 20))
    follower = Follower(path).read()
    before = follower.seen
    path.write_text(change(path.read_text()))
    assert before != follower.read().seen == Follower(path).read().seen


def test_the_service_follows_rescores_opens_and_forgets(work):
    path, rubric = (
        write("runs/log.jsonl", episodes(0, 900)),
        write("rubric.yaml", "id: none\nground_truth: {procedure: [{block: b, actions: [{tool: x}]}]}"),
    )

    def listed(client):
        rows = client.ask(ListEpisodes(Query(), count=None), Window).rows
        return [structs.replace(row, updated=0, before=None) for row in rows]

    with Watch(work / "runs", rubrics=(str(rubric),)) as watching:
        for count in (901, 1500, 1501):
            append(path, episodes(len(watching.rows()), count))
            until(lambda count=count: watching.window().size == count)
        for row in (watching.rows()[place] for place in (0, 700, -1)):
            assert watching.client.ask(OpenEpisode(row.key), Opened).episode.steps[1].result == f"Order {row.task[1:]}?"
        write(rubric, "id: chat\nground_truth: {procedure: [{block: b, actions: [{tool: refund}]}]}")
        until(lambda: all(row.coverage == 0 for row in watching.rows()))
        append(path, episodes(1501, 1502))
        until(lambda: watching.window().size == 1502)
        with LocalClient(structs.replace(watching.client.sources, watch=False, index_megabytes=0)) as fresh:
            assert listed(watching.client) == listed(fresh)
        path.unlink()
        until(lambda: not watching.rows())


def test_one_episode_opens_without_the_rest():
    def cost(count):
        path = write(f"{count}.jsonl", "\ufeff" + episodes(0, count))
        row = Queries(Follower(path).read().store).row((os.path.abspath(path), f"t{count - 1}"))

        def opened():
            source = Source(row.path, full=True, only=row.id)
            source.known = row
            assert registry.load_episode(source).steps[1].result == f"Order {count - 1}?"

        work = lines_run(opened)
        path.write_text(episodes(count + 5, count + 7) + episodes(0, count))
        opened()  # its row is out of date
        return work

    assert cost(1000) < 1.2 * cost(100)


SHARED_OUT = """
import os, sys
from cube_tui.formats import record_reader, registry
from cube_tui.formats.io import parallel_lines
from cube_tui.formats.io.source import Source

parallel_lines.BLOCK_BYTES, record_reader.MIN_PARALLEL_BYTES = 2000, 0
os.sched_getaffinity = lambda _: {0, 1}
forks = []
os.register_at_fork(after_in_parent=lambda: forks.append(1))

def read(may_fork):
    source = Source(sys.argv[1])
    source.may_fork = may_fork
    return [(episode, source.place) for episode in registry.read_episodes(source)], source.errors, source.notes

alone = read(False)
assert read(True) == alone and len(forks) == 2
share = record_reader.RecordReader._read_block
record_reader.RecordReader._read_block = lambda *given: os._exit(1) if given[-1].offset > 9000 else share(*given)
assert read(True) == alone
print(len(alone[0]), len(alone[1]))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="it forks only there")
def test_shared_out_among_processes_it_gives_the_same_even_if_they_die():
    talk = [{"messages": chats.anthropic("x" * 3000)[:size]} for size in (3, 4, 5)]
    talk[-1]["reward"] = 1
    text = episodes(0, 10) + "{bad}\n\n" + lines(talk[:2]) + episodes(5, 30) + lines(talk[2:]) + episodes(30, 50)
    done = subprocess.run([sys.executable, "-c", SHARED_OUT, write("log.jsonl", text)], capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("56 1\n", "")


def test_a_quiet_file_is_not_read_again_and_again_nor_stored_in_part(small_pieces):
    for ending, flags in (("{bad}\n", HAS_ERRORS), ('{"cut', 0)):
        os.utime(path := write("log.jsonl", episodes(0, 20) + ending), (1, 1))
        follower = Follower(path).read()
        assert follower.store.table.segments[-1].state["flags"][0] & (RESUMED | HAS_ERRORS) == flags
        assert flags or len(follower.store.table.segments) == 1
        append(path, '": 1, "task_id": "late"}\n')
        assert follower.read().seen == Follower(path).read().seen
