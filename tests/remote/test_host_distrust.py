"""A stand-in on the other side sends what cube-tui never would."""

import time

import pytest
from far_files import remote_script
from msgspec import structs

from cube_tui import zstd
from cube_tui.formats.journal.reader import read_run
from cube_tui.model import wire
from cube_tui.model.file_result import FileNotes
from cube_tui.model.run import RunRecord
from cube_tui.protocol.answers import Crashed
from cube_tui.remote import messages
from cube_tui.remote.messages import Files, ReadState, Reply, Welcome
from cube_tui.suites.history.runs import recorded_runs
from recordings import brief, procedure, write

SENDS = "import sys\nsys.stdout.buffer.write(open('sent', 'rb').read())\nsys.stdout.flush()\nsys.stdin.buffer.read()"


def frame(message):
    data = message if isinstance(message, bytes) else zstd.compress(wire.encode(message))
    return len(data).to_bytes(4, "big") + data


def files(path="/a", **columns):
    return Files("", "", [path], [1], {"id": ["a"], "status": ["passed"], **columns})


@pytest.fixture
def sends(boxes, monkeypatch):
    remote_script(boxes, monkeypatch, SENDS)
    start = messages.greeting(time.time()) + frame(Welcome("/runs"))
    return lambda *data: write(boxes.far / "sent", start + b"".join(data))


@pytest.mark.parametrize(
    ("data", "says"),
    [
        (b"\xff\xff\xff\xff", "over the limit"),
        (frame(zstd.compress(bytes(messages.MAX_BYTES + 1))), "over the limit"),
        (frame(b"no zstd"), "cannot be used"),
        (frame(files(score=["high"])), "Expected `float | null`"),
        (frame(files(score=[1.0, 2.0])), "differ in length"),
        (frame(files(activity=["dancing"])), "no state of an episode"),
        (frame(Files("", "", ["/a"], [2**40], {})), "count of rows"),
        (frame(structs.replace(files(), scoring="no key")), "what its rows were scored by"),
        (frame(messages.ReadFurther(["/a"])), "cannot be used"),
    ],
    ids=["long", "expands", "damaged", "type", "lengths", "state", "count", "scoring", "order"],
)
def test_a_bad_message_costs_only_its_host(sends, score, data, says):
    sends(frame(files()), data)
    found = score("gpu1:runs", procedure("here.jsonl"), code=2)
    assert brief(found, "id") == [("here",)]
    assert says in found["errors"][0]["message"]


def test_impossible_counts_are_unknown(sends, cli):
    lying = files(run=["/a"], steps=[-1], tokens=[2**64 - 1])
    lying.remarks = {0: FileNotes(runs=(RunRecord(path="/a", planned=-1),))}
    sends(frame(lying), frame(ReadState(1, True, True, False, roots={"./runs": ["/"]})))
    assert brief(cli("status", "--json", "gpu1:runs").json, "planned") == [(None,)]
    assert brief(cli("score", "--json", "gpu1:runs").json, "steps", "tokens") == [(None, None)]


def test_what_it_names_stays_its_own(sends, cli, work):
    local = procedure(work / "here.jsonl")
    claims = {"host": [None], "run": [f"../../..{work}"], "verdict": ["pass"], "score": [float("inf")]}
    done = ReadState(1, True, True, False, roots={"./runs": ["/"]})
    sends(frame(Reply(1, Crashed("unasked"))), frame(files(f"/../..{local}", **claims)), frame(done))
    found = cli("score", "--json", "gpu1:runs", local).json
    assert brief(found, "path", "host", "verdict", "score") == [
        (str(local), None, None, 1),
        (f"gpu1:{local}", "gpu1", None, None),
    ]


def test_a_suite_that_the_screens_could_not_show_is_refused(sends, cli, cube):
    cli("test", cube())
    [folder] = recorded_runs()
    honest = read_run(folder)[0]
    for lie in ({"state": "dancing"}, {"total": -1}, {"environment": {"a": 1}}, {"stress": [{}]}):
        lying = files()
        lying.remarks = {0: FileNotes(suite=structs.replace(honest, **lie))}
        sends(frame(lying))
        assert "cannot be used" in cli("status", "gpu1:runs", code=2).stderr
