"""A file that is followed as it changes gives what a fresh read gives, and an append costs what was appended."""

import codecs
import contextlib
import gzip
import json
import os
import random

import msgspec
import pytest

import recordings as make
from counting import lines_run
from cube_tui import api
from cube_tui.formats import registry
from cube_tui.scoring.card import score_episode
from cube_tui.scoring.rows import ScoringProgress, make_row, score_row
from cube_tui.scoring.rubric_files import load_rubric
from cube_tui.scoring.rules import NO_RUBRIC

CALLS = [*make.FULL, "lamp=1", "alarm=0", "relief=0", "other=1", "other=true", "look", "!look", "!pump=0", "teleport"]


class Follower:
    def __init__(self, path, full=False, rubric=NO_RUBRIC):
        self.path, self.full, self.rubric = os.path.abspath(path), full, rubric
        self.bookmarks, self.progress, self.resumed = {}, ScoringProgress(), False

    def read(self):
        source = api.Source(self.path, full=self.full)
        source.bookmarks = self.bookmarks
        [episode] = registry.episodes_in(source, registry.ProcedureReader())
        self.resumed = source.resumed
        return episode, score_row(episode, self.rubric, 3, 7.0, self.progress)

    def fresh(self):
        [episode] = registry.episodes_in(api.Source(self.path, full=self.full), registry.ProcedureReader())
        return episode, make_row(episode, score_episode(episode, self.rubric), 3, 7.0)


def outcome(read):
    try:
        return msgspec.json.encode(read())  # As JSON, 1 and true differ.
    except api.Corrupt as error:
        return str(error)


def append(path, data):
    with open(path, "ab") as file:
        file.write(data)


def recording(rng):
    calls = rng.choices(CALLS, k=rng.randrange(12))
    records = make.procedure_records(calls, result="é😀\u2028", reason=rng.choice(["agent_done", "provider_error", ""]))
    lines = [json.dumps(record, ensure_ascii=False) for record in records]
    for extra in rng.choices(["", " ", '{"type": "nudge", "text": NaN}', '{"type": "provider_error"}'], k=3):
        lines.insert(rng.randint(1, len(lines)), extra)
    if rng.random() < 0.2:
        lines[rng.randrange(len(lines))] += rng.choice(["x", "{}", "\n[1]", "\n{"])
    ending = rng.choice(["\n", "\n", "\r\n"])
    data = (ending.join(lines) + rng.choice([ending, ""])).encode()
    saved = [
        codecs.BOM_UTF8 + data,
        data.decode().encode("utf-16-le"),
        gzip.compress(data),
        data[:900] + b"\xff" + data,
    ]
    return rng.choice(saved) if rng.random() < 0.3 else data


@pytest.mark.parametrize("full", [False, True])
@pytest.mark.parametrize("seed", range(4))
def test_after_any_changes_the_result_is_that_of_a_fresh_read(seed, full):
    rng = random.Random(seed)
    rules = {"id": "*", "strict": True, "commands": ["*"], "ground_truth": {"procedure": make.TRUTH["procedure"][::-1]}}
    rubrics = [NO_RUBRIC, load_rubric(str(make.write("rubric.json", rules)))]
    path = make.write("run.jsonl", "")
    follower, data, size, resumed, before = Follower(path, full), recording(rng), 0, 0, None
    for _ in range(900):
        change = rng.random()
        if change < 0.03 or (size >= len(data) and change < 0.5):
            data = recording(rng)
            size = rng.choice([0, 1, rng.randrange(len(data))])
            path.write_bytes(data[:size])
        elif change < 0.06:
            size = rng.randint(0, size)
            os.truncate(path, size)
        elif change < 0.09:
            data = data.replace(b'"value": 0', b'"value": 1').replace(b'"value": 1}', b'"value": 0}', 2)
            path.write_bytes(data[:size])
        elif change < 0.12:
            follower.rubric = rng.choice(rubrics)
        else:
            to_line_end = max(0, data.find(b"\n", size + 1) - size)
            more = data[size : size + rng.choice([1, 2, to_line_end, to_line_end, rng.randrange(400)])]
            append(path, more)
            size += len(more)
        follower.resumed = False
        assert outcome(follower.read) == outcome(follower.fresh)
        resumed += follower.resumed
        if before:
            assert msgspec.json.encode(before[0]) == before[1]  # What was handed out does not change.
        with contextlib.suppress(api.Corrupt):
            result = follower.read()
            before = result, msgspec.json.encode(result)
    assert resumed > 200


@pytest.mark.parametrize("full", [False, True])
def test_an_append_takes_the_same_work_however_long_the_file_is(full):
    def work_after(calls):
        *records, said, call, final = make.procedure_records(CALLS * calls)
        follower = Follower(make.write(f"{calls}.jsonl", make.lines(records)), full)
        follower.read()
        counts = []
        for piece in (json.dumps(said) + "\n", json.dumps(call), "\n", json.dumps(final) + "\n"):
            append(follower.path, piece.encode())
            counts.append(lines_run(follower.read))
        assert follower.read() == follower.fresh()
        return counts

    for short, long in zip(work_after(50), work_after(400), strict=True):
        assert long < short + 50


def test_a_long_file_that_is_rewritten_or_replaced_as_it_grows_is_read_again():
    text, last = make.lines(make.procedure_records(CALLS * 100, reason="")), b'{"type": "nudge"}\n'
    follower = Follower(make.write("run.jsonl", text))
    follower.read()
    make.write("run.jsonl", text.replace("relief", "grief!").encode() + last)
    assert (follower.read(), follower.resumed) == (follower.fresh(), False)
    follower.bookmarks.clear(), make.write("run.jsonl", text), follower.read()
    middle = text.index('"pump"', len(text) // 2)
    os.replace(make.write("new", (text[:middle] + '"dump"' + text[middle + 6 :]).encode() + last), "run.jsonl")
    assert (follower.read(), follower.resumed) == (follower.fresh(), False)


def test_a_bookmark_of_a_listing_does_not_serve_a_full_read():
    follower = Follower(make.procedure("run.jsonl"))
    follower.read()
    follower.full = True
    roles = [step.role for step in follower.read()[0].steps]
    assert roles == ["user", "agent", "agent", "agent", "agent", "grader"]


def test_progress_tells_new_steps_from_equal_ones():
    rules = {"id": "*", "ground_truth": {"procedure": [{"actions": [{"tool": "set", "args": {"on": True}}]}]}}
    rubric, progress = load_rubric(str(make.write("rubric.json", rules))), ScoringProgress()
    for value, classes in ((1, "x"), (True, "m")):
        episode = api.Episode("e", api.Status.PASSED, steps=[api.Step("set", {"on": value})])
        assert score_row(episode, rubric, progress=progress).classes == classes


def test_a_trajectory_names_its_run_agent_trial_and_metadata(work):
    records = make.procedure_records()
    records[0] |= {"agent": "loop", "trial": 2, "seed": 0, "instructions_profile": "bare", "metadata": {"site": "a"}}
    make.write("runs/leak/a.jsonl", make.lines(records)), make.procedure("runs/loose/b.jsonl")
    first, second = api.read("runs")
    assert (first.run, second.run) == (str(work / "runs"), str(work / "runs" / "loose"))
    assert (first.agent, first.trial, second.agent, second.trial) == ("loop", 2, "", None)
    assert first.metadata == {"instructions_profile": "bare", "seed": 0, "site": "a"}
