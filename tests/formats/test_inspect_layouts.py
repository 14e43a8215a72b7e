"""Inspect's chunked samples, and layouts that are not known. tests/tools has Inspect's own code write the former."""

import json
import zipfile

import pytest

from cube_tui import api
from inspect_logs import log, model_event, said, sample
from recordings import write

FOLDER = "samples/1_epoch_1"


def chunked(**changes):
    reply = said("assistant", "attachment://1", id="reply")
    members = {
        "sample.json": sample(1, message_refs=[[1, 3]]),
        "metadata.json": {"level": "hard"},
        "messages/0.json": [said("user", "unused"), said("user", "Name the street.", id="ask")],
        "messages/2.json": [reply],
        "events/0.json": [model_event(reply, input_refs=[[1, 2]])],
        "events/stats.json": {},
        "attachments/0.json": ["unused", "Orchard Lane"],
    }
    members |= {f"{name.replace('_', '/')}.json": value for name, value in changes.items()}
    return archive({f"{FOLDER}/{name}": value for name, value in members.items() if value is not None})


def archive(members):
    header = {"version": 2, "status": "success", "eval": {"task": "shop", "model": "m", "task_id": "T"}}
    with zipfile.ZipFile("log.eval", "w") as file:
        for name, value in {"header.json": header, "summaries.json": [sample(1)], **members}.items():
            file.writestr(name, json.dumps(value))
    return "log.eval"


def test_a_chunked_sample_is_read_and_searched(cli):
    [episode] = api.read(chunked())
    assert [step.text or step.result for step in episode.steps[:-1]] == ["Name the street.", "Orchard Lane"]
    assert (episode.answer, episode.metadata, episode.calls_gap) == ("Orchard Lane", {"level": "hard"}, "")
    assert "Orchard Lane" in cli("grep", "Orchard", "log.eval").stdout


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"messages_0": None}, "messages/2.json: does not follow on"),
        ({"messages_2": None}, "message_refs must be ranges within its 2 stored messages"),
        ({"events_0": {}}, "events/0.json: must hold a list"),
    ],
)
def test_a_damaged_chunk_is_an_error(cli, changes, cause):
    [error] = cli("score", chunked(**changes), "--json", code=None).json["errors"]
    assert cause in error["message"]


@pytest.mark.parametrize("member", [f"{FOLDER}/shell.cbor", "episodes/1.json"])
def test_an_unknown_layout_is_an_error_that_a_search_admits(cli, member):
    found = cli("score", archive({member: "Orchard Lane"}), "--json", code=None).json
    cause = f"{member}: samples are stored in a layout that cube-tui does not know"
    assert ([error["message"] for error in found["errors"]], found["total"]["mean"]) == ([cause], 1)
    assert cause in cli("grep", "Orchard", "log.eval", code=None).stderr


def test_a_log_that_was_told_to_keep_no_samples_is_no_error(score):
    assert score(archive({}))["errors"] == []


def test_a_later_version_of_the_format_is_refused(cli):
    document = json.loads(log("log.json", [sample(1)]).read_text())
    write("log.json", document | {"version": 3})
    assert "version 3 of Inspect's log format" in cli("score", "log.json", code=2).stderr


def test_the_samples_of_early_releases_keep_their_score_and_events():
    early = {"id": 1, "epoch": 1, "score": {"value": "C"}}
    early["transcript"] = {"events": [model_event(said("assistant", "tc://a"))], "content": {"a": "Hello"}}
    [episode] = api.read(log("log.json", [early]))
    assert (episode.reward, episode.answer) == (1, "Hello")
