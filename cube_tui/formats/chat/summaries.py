"""Count a conversation's calls and compare it with another, at a fraction of the cost of making its steps."""

import itertools
import operator
from collections.abc import Sequence
from typing import Any

import msgspec

from cube_tui.formats.chat.messages import (
    AGENT_ROLES,
    CALL_BLOCKS,
    OTHER_ROLES,
    RESULT_ROLES,
    TEXT_BLOCKS,
    is_call_item,
)
from cube_tui.formats.chat.written_calls import has_markup
from cube_tui.formats.io.decoding import parse_json

_PROSE_BLOCKS = TEXT_BLOCKS | {"thinking", "redacted_thinking"}
_NON_AGENT_ROLES = RESULT_ROLES | OTHER_ROLES.keys()


class _Function(msgspec.Struct, gc=False):
    name: str
    arguments: Any = None


class _Call(msgspec.Struct, gc=False):
    function: _Function
    id: str | None = None


class _Block(msgspec.Struct, gc=False, omit_defaults=True):
    type: str
    text: str | None = None
    name: str | None = None
    input: Any = None
    content: Any = None
    source: Any = None
    image_url: Any = None


class MessageSummary(msgspec.Struct, gc=False, omit_defaults=True):
    """This is a message without what clients add or drop from one request to the next, such as cache marks."""

    role: str | None = None
    type: str | None = None
    content: str | list[_Block] | None = None
    tool_calls: list[_Call] | None = None
    function_call: _Function | None = None
    name: str | None = None
    arguments: Any = None
    output: Any = None
    action: Any = None
    input: Any = None
    code: Any = None
    result: Any = None


class _SummaryWithAnyCalls(MessageSummary, gc=False):
    """Some harnesses write a call flat, or as a string. Such calls can be counted, but not compared."""

    tool_calls: list[Any] | None = None


_parse_summaries = msgspec.json.Decoder(list[MessageSummary]).decode
_encode = msgspec.msgpack.Encoder().encode


def parse_if_raw(value: Any) -> Any:
    """Parse a value that a partial parser left as raw JSON, and return any other value as it is."""
    return parse_json(bytes(value)) if isinstance(value, msgspec.Raw) else value


def summarise_messages(messages: Any) -> list[MessageSummary] | None:
    """Return a summary of each message, parsed or raw, or None if any of them has an unusual shape."""
    try:
        if isinstance(messages, msgspec.Raw):
            return _parse_summaries(messages)
        return msgspec.convert(messages, list[MessageSummary])
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        return None


def count_calls(summaries: Sequence[MessageSummary]) -> int | None:
    """Return how many of the agent's calls `add_messages` would make steps of, or None if only that can tell.

    Every listing counts with this. It gives None wherever a call may be hidden, as in a reply's text or behind a result
    that follows no call.
    """
    total = 0
    in_last_reply = 0
    for summary in summaries:
        if summary.role in AGENT_ROLES:
            calls = _count_calls_in_reply(summary)
            if calls is None:
                return None
            total += calls
            in_last_reply = calls
        elif summary.role is None and summary.type and summary.type != "message" and not summary.tool_calls:
            # This is an item of the Responses API.
            if is_call_item(summary.type):
                total += 1
                in_last_reply += 1
            elif not in_last_reply and summary.type.endswith("_output"):
                return None
        elif summary.role not in _NON_AGENT_ROLES or (not in_last_reply and _is_result(summary)):
            return None
    return total


def _count_calls_in_reply(reply: MessageSummary) -> int | None:
    calls = len(reply.tool_calls) if reply.tool_calls else 0
    if not calls and reply.function_call is not None:
        calls = 1
    content = reply.content
    if isinstance(content, list):
        kinds = [block.type for block in content if block.type not in _PROSE_BLOCKS]
        if not CALL_BLOCKS.issuperset(kinds):
            return None
        if kinds:
            return calls + len(kinds)
        content = "\n".join(block.text or "" for block in content)
    if not calls and (not content or has_markup(content)):
        return None
    return calls


def count_calls_in(messages: Any) -> int | None:
    """Return `count_calls` of parsed messages. Messages that were left raw are not counted."""
    if not isinstance(messages, list):
        return None
    try:
        return count_calls(msgspec.convert(messages, list[_SummaryWithAnyCalls]))
    except (msgspec.ValidationError, UnicodeError, RecursionError):
        return None


def _is_result(summary: MessageSummary) -> bool:
    if summary.role in RESULT_ROLES:
        return True
    return type(summary.content) is list and any(block.type == "tool_result" for block in summary.content)


def add_prefix_hashes(hashes: list[int], messages: Any, summaries: list[MessageSummary] | None) -> None:
    """Append a hash for each message, which stands for the whole conversation up to it. `hashes` must not be empty."""
    compared: list[Any] = summaries if summaries is not None else _summarise_each(messages)
    for summary in compared:
        # Most messages are in the normal form already, and this test is faster than the call.
        if type(summary) is MessageSummary and (
            summary.type or not summary.content or type(summary.content) is list or summary.tool_calls == []
        ):
            _normalise(summary)
    try:
        encoded = list(map(_encode, compared))
    except (OverflowError, UnicodeError):
        encoded = list(map(_encode_or_repr, compared))
    # Each hash is the one before it, combined with that of the message and its position. No Python loop runs.
    message_hashes = map(hash, enumerate(encoded, len(hashes)))
    hashes[-1:] = itertools.accumulate(message_hashes, operator.xor, initial=hashes[-1])


def _summarise_each(messages: Any) -> list[Any]:
    """Return a summary of each message that has a usual shape, and any other message as it is."""
    messages = parse_if_raw(messages)
    if not isinstance(messages, list):
        return []
    return [(summarise_messages([message]) or [message])[0] for message in messages]


def _normalise(summary: MessageSummary) -> None:
    """Give the summary the one form that all ways of writing the same message share."""
    content = summary.content
    if isinstance(content, list) and len(content) == 1 and content[0].text is not None:
        content = content[0].text
    summary.content = content or None
    summary.tool_calls = summary.tool_calls or None
    if summary.role:
        summary.type = None


def _encode_or_repr(summary: Any) -> bytes:
    try:
        return _encode(summary)
    except (OverflowError, UnicodeError):
        return ascii(summary).encode()
