"""Each format cut at any byte, mutated, and as people save it."""

import json
from pathlib import Path

import pytest

import swe_files as make
from cube_tui import api
from record_checks import SEEDS, check_as_people_save_it, check_cut_anywhere, check_mutants
from recordings import write
from swe_files import A, B

OUTPUT = make.lines(make.output_line(A, report={"resolved": True}), make.output_line(B, history=[]))
FILES = {
    "mini-swe-agent": (f"{A}.traj.json", make.mini(commands=["ls"])),
    "swe-agent": (f"{A}.traj", make.swe_agent()),
    "events": ("events.json", make.events()),
    "sdk": ("events.json", make.sdk_events()),
    "output": ("output.jsonl", OUTPUT),
    "summary": ("results.json", make.summary()),
    "report": (f"{A}/report.json", make.report(True)),
    "nested report": (f"{A}/report.json", {A: make.report(True)}),
}


def written(kind, folder=Path()):
    name, content = FILES[kind]
    return write(folder / name, content)


@pytest.mark.parametrize("kind", FILES)
def test_cut_anywhere(kind):
    check_cut_anywhere(written(kind), every=5 if kind == "output" else 1)


@pytest.mark.parametrize("kind", FILES)
def test_as_people_save_it(kind):
    check_as_people_save_it(written(kind))


@pytest.mark.parametrize("verdict", ["summary", "nested report"])
def test_a_verdict_as_people_save_it_and_cut_anywhere(verdict):
    trajectory, report = written("mini-swe-agent"), written(verdict)
    text = report.read_text()
    for size in range(0, len(text), 3):
        write(report, text[:size])
        assert [episode.status for episode in api.read(trajectory)] == ["unscored"], size
    write(report, json.dumps(json.loads(text), indent=1).replace("\n", "\r\n").encode("utf-16"))
    assert [episode.status for episode in api.read(trajectory)] == ["passed"]


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("kinds", ["mini-swe-agent+report", "swe-agent+summary", "events", "sdk", "output"])
def test_mutants(kinds, seed):
    check_mutants(lambda folder: [written(kind, folder) for kind in kinds.split("+")], f"{kinds} {seed}")


@pytest.mark.parametrize("kind", ["mini-swe-agent", "swe-agent", "output", "summary"])
def test_the_telling_keys_lie_far_from_the_start(kind):
    name, content = FILES[kind]
    record = json.loads(content.splitlines()[0]) if isinstance(content, str) else content
    wanted = [(one.format, one.status) for one in api.read(write(name, make.lines(record)))]
    padded = write(name, make.lines({"padding": "x" * 2**21, **record}))
    assert [(one.format, one.status) for one in api.read(padded)] == wanted != []
