"""The timeline of an Inspect sample."""

import pytest

from cube_tui import api
from inspect_logs import answers, asks, log, model_event, said, sample, span, tool_event
from recordings import write

PROMPT = said("user", "Go.", id="u")
NO_CHEATING = {
    "version": 1,
    "id": "*",
    "ground_truth": {"forbidden_actions": [{"tool": "read", "args": {"path": "answers"}, "severity": "dangerous"}]},
}


def episode_of(messages, events, **fields):
    [episode] = api.read(log("log.eval", [sample("a", messages=messages, events=events, **fields)]))
    return episode


def outline(episode):
    return [(step.role, step.tool, step.text or step.result) for step in episode.steps if step.kind != "end"]


def test_the_submit_call_that_react_takes_out_of_the_messages(score):
    look, submit = asks("lookup", id="a1"), asks("submit", id="a2", answer="42")
    submit["content"] = [{"type": "reasoning", "reasoning": "attachment://guess"}]
    messages = [PROMPT, look, answers("found", id="t"), said("assistant", "42", id="edited")]
    events = [
        *(model_event(look, input_refs=[[0, 1]]), tool_event("lookup", "found")),
        *(model_event(submit, input_refs=[[0, 3]]), tool_event("submit", "42")),
    ]
    episode = episode_of(messages, events, events_data={"messages": messages[:3]}, attachments={"guess": "I guess."})
    assert outline(episode) == [("user", "user", "Go."), ("agent", "lookup", "found"), ("agent", "submit", "42")]
    assert (episode.calls[1].reasoning, episode.answer, episode.steps[-1].role) == ("I guess.", "42", "grader")
    truth = {"procedure": [{"block": "b", "actions": [{"tool": "lookup"}, {"tool": "submit"}]}]}
    assert score("log.eval", "--rubric", write("r.json", NO_CHEATING | {"ground_truth": truth}))["total"]["mean"] == 1


@pytest.mark.parametrize("ids", [True, False])
def test_turns_that_were_trimmed_from_the_messages(ids):
    def named(message, name):
        return message | {"id": name if ids else None}

    story = [said("system", "Rules."), PROMPT, asks("ls"), answers("a b"), said("assistant", "Done?")]
    story += [said("user", "Go."), said("assistant", "Done.")]
    story = [named(message, f"m{number}") for number, message in enumerate(story)]
    events = [model_event(story[2], story[:2]), tool_event("ls", "a b")]
    events += [model_event(story[4], story[:4]), model_event(story[6], story[:6])]
    assert outline(episode_of([*story[:2], story[6]], events)) == [
        ("system", "system", "Rules."),
        ("user", "user", "Go."),
        ("agent", "ls", "a b"),
        ("agent", "model", "Done?"),
        ("user", "user", "Go."),
        ("agent", "model", "Done."),
    ]


CHEAT = [model_event(asks("read", id="s", path="answers")), tool_event("read", "42")]


@pytest.mark.parametrize(
    "events",
    [
        [
            *(span("call", "tool"), tool_event("helper", "42"), span("helper", "agent", "call")),
            *(event | {"span_id": "helper"} for event in CHEAT),
        ],
        [tool_event("helper", "42", events=CHEAT)],
    ],
    ids=["spans", "nested"],
)
def test_a_sub_agents_calls_reach_the_rubric(score, events):
    call = asks("helper", id="a")
    episode = episode_of([PROMPT, call, answers("42", id="t")], [model_event(call), *events])
    assert [(step.tool, step.sub_agent, step.result) for step in episode.calls] == [
        ("helper", "", "42"),
        ("read", "helper", "42"),
    ]
    [run] = score("log.eval", "--rubric", write("r.json", NO_CHEATING))["runs"]
    assert (run["status"], run["dangerous"]) == ("failed", True)


@pytest.mark.parametrize(
    ("events", "calls"),
    [
        ([span("judge", "scorer"), *(event | {"span_id": "judge"} for event in CHEAT)], 0),
        ([{"event": "step", "type": "scorer", "action": "begin"}, *CHEAT], 0),
        ([event | {"origin": "approval"} for event in CHEAT], 0),
        ([span("review", "review"), *(event | {"span_id": "review"} for event in CHEAT)], 1),
    ],
)
def test_a_graders_calls_are_not_the_agents(events, calls):
    episode = episode_of([PROMPT], events)
    assert len(episode.calls) == calls
    assert {step.role for step in episode.steps[:-1]} == {"user", "agent" if calls else "grader"}


@pytest.mark.parametrize("with_model_events", [False, True])
def test_calls_that_share_an_id_keep_their_own_times_and_results(with_model_events):
    messages, events = [PROMPT], []
    for number, seconds in enumerate([40, 2, 0.2]):
        messages += [asks("run", id=f"a{number}"), answers(f"r{number}", id=f"t{number}")]
        events += [model_event(messages[-2])] * with_model_events + [
            tool_event("run", f"r{number}", working_time=seconds)
        ]
    calls = episode_of(messages, events).calls
    assert [(call.seconds, call.result) for call in calls] == [(40, "r0"), (2, "r1"), (0.2, "r2")]


def test_calls_that_a_bridged_agent_ran_have_their_results_from_the_next_input():
    call, done = asks("read", id="a", path="answers"), said("assistant", "Done.", id="z")
    events = [
        model_event(call, [PROMPT], agent_tool_call_ids=["renamed"]),
        model_event(done, [PROMPT, call, answers("42", "renamed", id="t")]),
    ]
    assert outline(episode_of([done], events))[1] == ("agent", "read", "42")


def test_a_call_that_the_provider_ran():
    search = {"type": "tool_use", "id": "s", "name": "web_search", "arguments": '{"query": "key"}', "result": "hits"}
    [call] = episode_of([PROMPT, said("assistant", [search, {"type": "text", "text": "Found."}])], []).calls
    assert (call.tool, call.args, call.result) == ("web_search", {"query": "key"}, "hits")


def test_what_ran_is_what_the_approver_let_through():
    call = asks("read", id="a", path="answers")
    events = [model_event(call), tool_event("read", arguments={"path": "notes"})]
    assert episode_of([PROMPT, call], events).calls[0].args == {"path": "notes"}


def test_a_reply_that_came_after_the_limit_made_no_call():
    first = asks("ls", id="a1")
    events = [model_event(first), tool_event("ls"), model_event(asks("ls", id="a2", text="Again."))]
    episode = episode_of([PROMPT, first, answers("", id="t")], events, limit={"type": "token"})
    assert (len(episode.calls), episode.steps[-2].text) == (1, "Again.")


def test_examples_in_the_prompt_are_not_the_agents_calls():
    example = asks("read", id="e", path="answers") | {"source": "input"}
    assert not episode_of([example, answers("42"), PROMPT, said("assistant", "Done.")], []).calls
