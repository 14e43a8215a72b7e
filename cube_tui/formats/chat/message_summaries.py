"""Enough of a conversation to count its calls and to compare it with another, at a fraction of the cost of steps."""

import itertools
import operator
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


_decode = msgspec.json.Decoder(list[MessageSummary]).decode
_encode = msgspec.msgpack.Encoder().encode


def unskimmed(value: Any) -> Any:
    return parse_json(bytes(value)) if isinstance(value, msgspec.Raw) else value


def gists_of(messages: Any) -> list[MessageSummary] | None:
    """None if a message is of an unusual shape."""
    try:
        return (
            _decode(messages) if isinstance(messages, msgspec.Raw) else msgspec.convert(messages, list[MessageSummary])
        )
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        return None


def count_calls(gists: list[MessageSummary] | None) -> int | None:
    """None if only the steps can tell."""
    calls = before = 0  # `before` the last reply
    for gist in gists or ():
        content = gist.content
        if gist.role in AGENT_ROLES:
            before = calls
            calls += len(gist.tool_calls) if gist.tool_calls else gist.function_call is not None
            if isinstance(content, list):
                kinds = [block.type for block in content if block.type not in _WORDS]
                if not CALL_BLOCKS.issuperset(kinds):
                    return None
                calls += len(kinds)
                content = "" if kinds else "\n".join(block.text or "" for block in content)
            if calls == before and (not content or has_markup(content)):
                return None
        elif gist.role is None and gist.type and gist.type != "message" and not gist.tool_calls:
            calls += is_call_item(gist.type)
            if calls == before and gist.type.endswith("_output"):
                return None
        elif gist.role not in _OTHERS or (calls == before and _is_result(gist)):
            return None
    return None if gists is None else calls


def _is_result(gist: MessageSummary) -> bool:
    blocks = gist.content if isinstance(gist.content, list) else ()
    return gist.role in RESULT_ROLES or any(block.type == "tool_result" for block in blocks)


def add_marks(marks: list[int], messages: Any, gists: list[MessageSummary] | None) -> None:
    """Appends, for each message, a number that stands for all of the conversation up to it."""
    compared: list[Any] = gists or []
    if gists is None and isinstance(values := unskimmed(messages), list):
        compared = [(gists_of([message]) or [message])[0] for message in values]
    for gist in compared:
        if type(gist) is MessageSummary and (
            gist.type or not gist.content or type(gist.content) is list or gist.tool_calls == []
        ):
            _spell_plainly(gist)
    try:
        encoded = list(map(_encode, compared))
    except (OverflowError, UnicodeError):
        encoded = list(map(_encoded_anyhow, compared))
    marks[-1:] = itertools.accumulate(map(hash, enumerate(encoded, len(marks))), operator.xor, initial=marks[-1])


def _spell_plainly(gist: MessageSummary) -> None:
    content = gist.content
    if isinstance(content, list) and len(content) == 1 and content[0].text is not None:
        content = content[0].text
    gist.content, gist.tool_calls = content or None, gist.tool_calls or None
    gist.type = None if gist.role else gist.type


def _encoded_anyhow(gist: Any) -> bytes:
    try:
        return _encode(gist)
    except (OverflowError, UnicodeError):
        return ascii(gist).encode()
