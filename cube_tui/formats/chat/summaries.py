"""Enough of a conversation to count its calls and to compare it with another, at a fraction of the cost of steps."""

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

_WORDS = TEXT_BLOCKS | {"thinking", "redacted_thinking"}
_OTHERS = RESULT_ROLES | OTHER_ROLES.keys()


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
    """Without what clients add or drop from one request to the next, such as cache marks."""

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
    tool_calls: list[Any] | None = None


_decode = msgspec.json.Decoder(list[MessageSummary]).decode
_encode = msgspec.msgpack.Encoder().encode


def parse_if_raw(value: Any) -> Any:
    return parse_json(bytes(value)) if isinstance(value, msgspec.Raw) else value


def summarise_messages(messages: Any) -> list[MessageSummary] | None:
    """None if a message is of an unusual shape."""
    try:
        return (
            _decode(messages) if isinstance(messages, msgspec.Raw) else msgspec.convert(messages, list[MessageSummary])
        )
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        return None


def count_calls(summaries: Sequence[MessageSummary] | None) -> int | None:
    """None if only the steps can tell."""
    calls = before = 0  # `before` the last reply
    for summary in summaries or ():
        content = summary.content
        if summary.role in AGENT_ROLES:
            before = calls
            calls += len(summary.tool_calls) if summary.tool_calls else summary.function_call is not None
            if isinstance(content, list):
                kinds = [block.type for block in content if block.type not in _WORDS]
                if not CALL_BLOCKS.issuperset(kinds):
                    return None
                calls += len(kinds)
                content = "" if kinds else "\n".join(block.text or "" for block in content)
            if calls == before and (not content or has_markup(content)):
                return None
        elif summary.role is None and summary.type and summary.type != "message" and not summary.tool_calls:
            calls += is_call_item(summary.type)
            if calls == before and summary.type.endswith("_output"):
                return None
        elif summary.role not in _OTHERS or (calls == before and _is_result(summary)):
            return None
    return None if summaries is None else calls


def count_calls_in(messages: Any) -> int | None:
    try:
        return count_calls(msgspec.convert(messages, list[_SummaryWithAnyCalls]))
    except (msgspec.ValidationError, RecursionError):
        return None


def _is_result(summary: MessageSummary) -> bool:
    blocks = summary.content if isinstance(summary.content, list) else ()
    return summary.role in RESULT_ROLES or any(block.type == "tool_result" for block in blocks)


def add_prefix_hashes(marks: list[int], messages: Any, summaries: list[MessageSummary] | None) -> None:
    """Appends, for each message, a number that stands for all of the conversation up to it."""
    compared: list[Any] = summaries or []
    if summaries is None and isinstance(values := parse_if_raw(messages), list):
        compared = [(summarise_messages([message]) or [message])[0] for message in values]
    for summary in compared:
        if type(summary) is MessageSummary and (
            summary.type or not summary.content or type(summary.content) is list or summary.tool_calls == []
        ):
            _spell_plainly(summary)
    try:
        encoded = list(map(_encode, compared))
    except (OverflowError, UnicodeError):
        encoded = list(map(_encoded_anyhow, compared))
    marks[-1:] = itertools.accumulate(map(hash, enumerate(encoded, len(marks))), operator.xor, initial=marks[-1])


def _spell_plainly(summary: MessageSummary) -> None:
    content = summary.content
    if isinstance(content, list) and len(content) == 1 and content[0].text is not None:
        content = content[0].text
    summary.content, summary.tool_calls = content or None, summary.tool_calls or None
    summary.type = None if summary.role else summary.type


def _encoded_anyhow(summary: Any) -> bytes:
    try:
        return _encode(summary)
    except (OverflowError, UnicodeError):
        return ascii(summary).encode()
