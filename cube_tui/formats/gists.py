"""Enough of a conversation to count its calls and to compare it with another, at a fraction of the cost of steps."""

import contextlib
import itertools
from collections.abc import Sequence
from typing import Any

import msgspec

from cube_tui.formats.decoding import parse_json
from cube_tui.formats.messages import AGENT_ROLES, CALL_BLOCKS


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


class Gist(msgspec.Struct, gc=False, omit_defaults=True):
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


class _Anything(msgspec.Struct, gc=False):
    pass


class _Outline(msgspec.Struct, gc=False):
    """Of a message that has no blocks of calls."""

    role: str | None = None
    type: str | None = None
    tool_calls: list[_Anything] | None = None
    function_call: _Anything | None = None


_outlines = msgspec.json.Decoder(list[_Outline]).decode
_decode = msgspec.json.Decoder(list[Gist]).decode
_encode = msgspec.msgpack.Encoder().encode


def unskimmed(value: Any) -> Any:
    return parse_json(bytes(value)) if isinstance(value, msgspec.Raw) else value


def gists_of(messages: Any) -> list[Gist] | None:
    """None if a message is of an unusual shape."""
    try:
        return _decode(messages) if isinstance(messages, msgspec.Raw) else msgspec.convert(messages, list[Gist])
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        return None


def count_calls(messages: Any, gists: list[Gist] | None = None) -> int | None:
    """None if only the steps can tell."""
    outlines: Sequence[Gist | _Outline] | None = gists
    if gists is None and isinstance(messages, msgspec.Raw) and b'tool_use"' not in bytes(messages):
        with contextlib.suppress(msgspec.DecodeError, UnicodeError, RecursionError):
            outlines = _outlines(messages)
    if outlines is None and (outlines := (gists := gists_of(messages))) is None:
        return None
    calls = 0
    for one in outlines:
        if one.role in AGENT_ROLES:
            calls += len(one.tool_calls) if one.tool_calls else one.function_call is not None
        elif one.role is None:
            if not one.type:
                return None
            calls += one.type.endswith("_call")
    for gist in gists or ():
        if gist.role in AGENT_ROLES and isinstance(gist.content, list):
            calls += len([block for block in gist.content if block.type in CALL_BLOCKS])
    return calls


def prefix_marks(start: int, messages: Any, gists: list[Gist] | None) -> list[int]:
    """A number for each of the conversation's beginnings, the empty one first."""
    if gists is None:
        values = unskimmed(messages)
        alone = [(gists_of([message]) or [message])[0] for message in values] if isinstance(values, list) else []
    marks = map(_mark, alone if gists is None else gists)
    return list(itertools.accumulate(marks, lambda before, mark: hash((before, mark)), initial=start))


def _mark(gist: Any) -> int:
    if isinstance(gist, Gist):
        content = gist.content
        if isinstance(content, list) and len(content) == 1 and content[0].text is not None:
            content = content[0].text
        gist.content, gist.tool_calls = content or None, gist.tool_calls or None
        gist.type = None if gist.role else gist.type
    try:
        return hash(_encode(gist))
    except (OverflowError, UnicodeError):
        return hash(repr(gist))
