"""A message that a solver rewrote is in the conversation, beside what the model saw or wrote."""

import pytest

from cube_tui import api
from inspect_logs import answers, asks, log, model_event, said, sample, tool_event

ASKED, DRAFT = said("user", "Name the street.", id="ask"), said("assistant", "a draft", id="draft")


def words(messages, events):
    [episode] = api.read(log("log.eval", [sample(1, messages=messages, events=events)]))
    return [(step.role, step.text or step.result, bool(step.note)) for step in episode.steps[:-1]]


@pytest.mark.parametrize("name", ["draft", "a new id"])
def test_a_rewritten_reply_follows_the_models_own(cli, name):
    found = words([ASKED, said("assistant", "Orchard Lane", id=name)], [model_event(DRAFT, [ASKED])])
    assert found == [("user", "Name the street.", False), ("agent", "a draft", False), ("agent", "Orchard Lane", True)]
    assert "Orchard Lane" in cli("grep", "Orchard", "log.eval").stdout


def test_each_wording_of_a_prompt_is_kept():
    second, last = (ASKED | {"content": text} for text in ("Name the road.", "Name the lane."))
    final = said("assistant", "Orchard", id="final")
    found = words([last, DRAFT, final], [model_event(DRAFT, [ASKED]), model_event(final, [second, DRAFT])])
    prompts = sorted(text for role, text, _ in found if role == "user")
    assert prompts == ["Name the lane.", "Name the road.", "Name the street."]


def test_a_result_that_was_cleared_from_the_history_stays_on_its_call():
    call = asks("shell", id="call")
    messages = [ASKED, call, answers("(removed)", id="result")]
    found = words(messages, [model_event(call, [ASKED]), tool_event("shell", "the listing")])
    assert found[1:] == [("agent", "the listing", False), ("environment", "(removed)", True)]


def test_an_answer_that_was_only_moved_out_of_its_call_is_not_repeated():
    call = asks("submit", text="Found it.", id="call", answer="42")
    moved = said("assistant", "Found it.\n\n42", id="call")
    found = words([ASKED, moved], [model_event(call, [ASKED]), tool_event("submit", "42")])
    assert found[1:] == [("agent", "Found it.", False)]
