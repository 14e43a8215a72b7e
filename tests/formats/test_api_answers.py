"""What providers hand out: responses that continue one another, and the outputs of batches."""

import gzip
import json
from pathlib import Path

import pytest

import chats
from chats import lines
from cube_tui import api
from cube_tui.formats import registry
from cube_tui.formats.chat_logs import conversations
from cube_tui.formats.io import record_lines
from cube_tui.formats.io.source import Source
from record_checks import SEEDS, check_as_people_save_it, check_cut_anywhere, check_mutants, command
from recordings import brief, write
from waiting import until
from watching import Watch

_, ASKED, _, CALLED, RESULT, SAID = chats.responses()


def exchange(name, previous, given, output, **more):
    request = {"instructions": "Be brief.", "input": given, "previous_response_id": previous}
    response = {"id": name, "object": "response", "model": "m", "output": output, "usage": {"total_tokens": 10}}
    return {"request": request, "response": response, **more}


def chain(name, **last):
    return [
        exchange(f"{name}1", None, [ASKED], [CALLED]),
        exchange(f"{name}2", f"{name}1", [RESULT], [SAID]),
        exchange(f"{name}3", f"{name}2", "Thanks", [SAID], **last),
    ]


def side_by_side():
    return [line for pair in zip(chain("a", reward=1), chain("b"), strict=True) for line in pair]


def rows(path, *fields):
    return brief(command("score", path, "--json"), *fields)


@pytest.mark.parametrize("is_large", [False, True])
@pytest.mark.parametrize("name", ["log.jsonl", "log.jsonl.gz", "log.json"])
def test_a_chain_of_responses_is_one_episode(monkeypatch, name, is_large):
    if is_large:
        monkeypatch.setattr(conversations, "_LISTED_WITH_STEPS_BYTES", 0)
    text = json.dumps(side_by_side()) if name.endswith(".json") else lines(side_by_side())
    Path(name).write_bytes(gzip.compress(text.encode()) if name.endswith(".gz") else text.encode())
    assert rows(name, "id", "status", "tokens", "steps") == [("1", "passed", 30, 1), ("2", "unscored", 30, 1)]
    for episode in api.read(name):
        assert [step.role for step in episode.steps] == ["system", "user", "agent", "agent", "user", "agent"]
        assert (episode.calls[0].result, episode.calls_gap) == ("shipped é", "")


def test_a_chain_is_opened_from_its_last_line(monkeypatch):
    monkeypatch.setattr(record_lines, "_SEARCHED_BYTES", 64)
    path = write("log.jsonl", "\ufeff" + lines(side_by_side())).resolve()
    with Watch(path) as watch:
        until(lambda: len(watch.rows()) == 2)
        source = Source(str(path), full=True, only="1")
        source.known = next(row for row in watch.rows() if row.id == "1")
    monkeypatch.delattr(record_lines.LineFile, "records")
    episode = registry.load_episode(source)
    assert (len(episode.steps), episode.calls[0].result, episode.calls_gap, episode.tokens) == (6, "shipped é", "", 30)


def test_a_growing_chain_stays_one_row(work):
    first, *rest = chain("a", reward=0)
    path = write(work / "logs/log.jsonl", lines([first]))
    with Watch(path.parent) as watch:
        for count, line in enumerate(rest, 2):
            until(lambda: watch.rows())
            with path.open("a") as file:
                file.write(lines([line]))
            until(lambda count=count: [row.tokens for row in watch.rows()] == [10 * count])
        assert [(row.status, row.steps) for row in watch.rows()] == [("failed", 1)]


def test_a_retry_goes_on_a_branch_counts_only_its_own_usage_and_a_lost_start_is_a_gap():
    first, second, _ = chain("a")
    refused = {"request": second["request"], "error": {"type": "RateLimitError", "message": "slow down"}}
    records = [first, refused, second, exchange("x", "a1", [RESULT], [SAID]), exchange("y", "gone", "More", [SAID])]
    found = api.read(write("log.jsonl", lines(records)))
    assert [(one.id, one.status, one.tokens, len(one.calls), bool(one.calls_gap)) for one in found] == [
        ("1", "unscored", 20, 1, False),
        ("4", "unscored", 10, 1, False),
        ("5", "unscored", 10, 0, True),
    ]


def test_bare_responses_and_a_conversation_that_the_server_keeps():
    bare = [{**one["response"], "previous_response_id": one["request"]["previous_response_id"]} for one in chain("a")]
    assert rows(write("bare.jsonl", lines(bare)), "id", "model", "tokens", "steps") == [("a1", "m", 30, 1)]
    kept = [
        {**one, "request": {"input": one["request"]["input"], "conversation": f"conv_{one['response']['id'][0]}"}}
        for one in side_by_side()
    ]
    found = api.read(write("kept.jsonl", lines(kept)))
    assert [(one.tokens, one.calls[0].result, one.calls_gap) for one in found] == [(30, "shipped é", "")] * 2


def openai_line(name, body, status=200):
    response = {"status_code": status, "request_id": "r", "body": body}
    return {"id": f"batch_req_{name}", "custom_id": name, "response": response, "error": None}


USAGE = {"input_tokens": 7, "output_tokens": 2}
FAULT = {"type": "invalid_request_error", "message": "too long"}
BATCHES = {
    "openai.jsonl": [
        openai_line("a", {"model": "m", "choices": [{"message": chats.openai()[2]}], "usage": {"total_tokens": 9}}),
        openai_line("b", {"model": "m", "object": "response", "output": [SAID], "usage": USAGE}),
        openai_line("c", {"error": FAULT}, 400),
        {
            "id": "batch_req_d",
            "custom_id": "d",
            "response": None,
            "error": {"code": "batch_expired", "message": "late"},
        },
    ],
    "anthropic.jsonl": [
        *(
            {"custom_id": name, "result": {"type": "succeeded", "message": {"model": "m", "usage": USAGE, **reply}}}
            for name, reply in zip("ab", chats.anthropic()[2::2], strict=True)
        ),
        {"custom_id": "c", "result": {"type": "errored", "error": {"type": "error", "error": FAULT}}},
        {"custom_id": "d", "result": {"type": "expired"}},
    ],
}


@pytest.mark.parametrize("name", BATCHES)
def test_a_batchs_output_has_an_episode_for_each_request(name):
    path = write(name, lines(BATCHES[name]))
    assert rows(path, "task", "status", "model", "tokens", "steps")[:2] == [
        ("a", "unscored", "m", 9, 1),
        ("b", "unscored", "m", 9, 0),
    ]
    _, said, refused, late = api.read(path)
    assert (said.answer, refused.status, late.status) == ("It has shipped.", "error", "error")
    assert (str(refused.error), "expired" in late.error.type) == ("invalid_request_error: too long", True)


@pytest.mark.parametrize(
    "line",
    [
        {"custom_id": "a", "method": "POST", "body": {"model": "m", "messages": chats.openai()[:2]}},
        {"custom_id": "a", "params": {"model": "m", "messages": chats.openai()[:2]}},
        openai_line("a", {"object": "list", "model": "m", "data": [{"embedding": [0.5]}]}),
    ],
)
def test_a_batchs_input_and_its_embeddings_are_not_taken(line):
    with pytest.raises(registry.UnknownFormat):
        registry.reader_for(Source(str(write("batch.jsonl", lines([line] * 2)).resolve())))


FILES = {"chain.jsonl": chain("a", reward=1), **BATCHES}


@pytest.mark.parametrize("name", FILES)
def test_cut_anywhere_and_saved_anyhow(name):
    check_as_people_save_it(write(name, lines(FILES[name])))
    check_cut_anywhere(name, every=7)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("name", FILES)
def test_mutants(name, seed):
    check_mutants(lambda folder: write(Path(folder, name), lines(FILES[name])), f"{name} {seed}")


def logged(task, output, **response):
    return {"task_id": task, "request": {"input": "q"}, "response": {"id": f"r{task}", "output": output, **response}}


@pytest.mark.parametrize(
    ("response", "status", "limit"),
    [
        ({"status": "completed"}, "unscored", None),
        ({"status": "queued"}, "incomplete", None),
        ({"status": "in_progress"}, "incomplete", None),
        ({"status": "cancelled"}, "interrupted", None),
        ({"status": "failed"}, "error", None),
        ({"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}}, "unscored", "token"),
        ({"role": "assistant", "content": "4", "stop_reason": "pause_turn"}, "incomplete", None),
        ({"role": "assistant", "content": "4", "stop_reason": "max_tokens"}, "unscored", "token"),
        ({"choices": [{"message": chats.openai()[-1], "finish_reason": "length"}]}, "unscored", "token"),
    ],
)
def test_how_a_response_ended(response, status, limit):
    [episode] = api.read(write("log.jsonl", lines([logged("t", [] if "status" in response else None, **response)])))
    assert (episode.status, episode.labels.get("limit")) == (status, limit)


@pytest.mark.parametrize("bare", [False, True])
def test_a_response_that_was_polled_until_it_was_complete_is_one_episode(bare):
    polls = [logged("t", [], status="queued"), logged("t", [], status="in_progress")]
    polls.append(logged("t", chats.responses()[-1:], status="completed", usage={"total_tokens": 9}))
    records = [{"object": "response", **poll["response"]} for poll in polls] if bare else polls
    [episode] = api.read(write("log.jsonl", lines(records)))
    assert (episode.status, episode.answer, episode.tokens) == ("unscored", "It has shipped.", 9)


@pytest.mark.parametrize(
    ("iterations", "total"),
    [
        ([("message", 100)], 100),
        ([("compaction", 900), ("message", 100)], 1000),
        ([("message", 40), ("advisor_message", 500), ("message", 60)], 600),
        ([("message", 70), ("fallback_message", 100)], 170),
    ],
)
def test_tokens_that_only_the_iterations_hold(iterations, total):
    parts = [{"type": kind, "input_tokens": tokens - 1, "output_tokens": 1} for kind, tokens in iterations]
    usage = {"input_tokens": 90, "output_tokens": 10, "iterations": parts}
    record = {"messages": chats.anthropic()[:2], "response": {**chats.anthropic()[-1], "usage": usage}}
    assert api.read(write("log.jsonl", lines([record])))[0].tokens == total


def test_a_program_is_a_call_and_notices_are_not_the_models_turns(score):
    output = [
        {"type": "mcp_list_tools", "id": "l", "tools": []},
        {"type": "program", "id": "p", "call_id": "p1", "code": "find(7)", "fingerprint": "f"},
        *chats.responses()[3:5],
        {"type": "program_output", "id": "o", "call_id": "p1", "result": "found", "status": "completed"},
        chats.responses()[-1],
        {"type": "additional_tools", "id": "a", "role": "assistant", "tools": []},
    ]
    [episode] = api.read(write("log.jsonl", lines([logged("t", output, status="completed")])))
    calls = [(call.tool, call.args, call.result) for call in episode.calls]
    assert calls == [("program", {"code": "find(7)"}, "found"), ("find", {"order": 7}, "shipped é")]
    assert (episode.answer, score("log.jsonl")["runs"][0]["steps"]) == ("It has shipped.", 2)
