"""A listing counts calls without making steps. Its count must be that of the steps, or else be left open."""

import json
import random

import msgspec
import pytest

from cube_tui.formats.chat.messages import add_messages
from cube_tui.formats.chat.steps import Chat
from cube_tui.formats.chat.summaries import count_calls, count_calls_in, summarise_messages
from cube_tui.formats.chat.written_calls import calls_gap_in, with_written_calls

NESTED = {"id": "a", "function": {"name": "look", "arguments": "{}"}}
FLAT = {"id": "a", "name": "look", "arguments": {}}
BLOCK = {"type": "tool_use", "id": "a", "name": "look", "input": {}}
MESSAGES = [
    {"role": "system", "content": "Be brief."},
    {"role": "user", "content": "Hello."},
    {"role": "user", "content": None, "tool_calls": [NESTED]},
    {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "a", "content": "ok"}]},
    {"role": "user", "content": "<tool_response>ok</tool_response>"},
    {"role": "tool", "tool_call_id": "a", "content": "ok"},
    {"role": "assistant", "content": "Done."},
    {"role": "assistant", "content": [{"type": "text", "text": "Done."}]},
    {"role": "assistant", "content": None, "tool_calls": [NESTED, NESTED]},
    {"role": "assistant", "content": None, "tool_calls": [FLAT]},
    {"role": "assistant", "content": None, "tool_calls": [json.dumps(NESTED)]},
    {"role": "assistant", "content": None, "function_call": NESTED["function"]},
    {"role": "assistant", "content": [{"type": "text", "text": "Looking."}, BLOCK]},
    {"role": "assistant", "content": '<tool_call>{"name": "look", "arguments": {}}</tool_call>'},
    {"type": "reasoning", "summary": []},
    {"type": "function_call", "call_id": "a", "name": "look", "arguments": "{}"},
    {"type": "function_call_output", "call_id": "a", "output": "ok"},
]


def calls_in_steps(messages):
    steps = []
    add_messages(Chat(steps), with_written_calls(messages))
    return sum(step.kind == "call" for step in steps)


@pytest.mark.parametrize("seed", range(3))
def test_a_count_is_that_of_the_steps_and_hides_no_gap(seed):
    chance = random.Random(seed)
    counted = 0
    for _ in range(1000):
        messages = chance.choices(MESSAGES, k=chance.randint(1, 6))
        count = count_calls_in(messages)
        if count is not None:
            counted += 1
            assert count == calls_in_steps(messages), messages
            assert not calls_gap_in(messages), messages
        summaries = summarise_messages(msgspec.Raw(json.dumps(messages).encode()))
        if summaries is not None:
            assert count_calls(summaries) == count, messages
    assert counted > 300
