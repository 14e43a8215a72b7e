"""Counts a conversation's calls for a list, without the cost of making its steps."""

from typing import Any

from cube_tui.formats.chat.messages import AGENT_ROLES
from cube_tui.formats.chat.written_calls import has_markup
from cube_tui.formats.io.source import Source

_COUNTED_BYTES = 2**27


def is_huge(source: Source) -> bool:
    return source.size >= _COUNTED_BYTES


def wants_call_counts(source: Source) -> bool:
    """A huge file is listed without a look at its messages, until something needs the numbers."""
    return source.counts_calls or not is_huge(source)


def count_plain_calls(messages: Any) -> int | None:
    """The agent's, under `tool_calls` in whatever shape. None for anything that only a full reading can count."""
    if not isinstance(messages, list):  # such as what was left unparsed
        return None
    total, calls = 0, list[Any]()
    try:
        for message in messages:
            if message["role"] in AGENT_ROLES:
                calls, text = message.get("tool_calls") or [], message.get("content")
                if type(calls) is not list or type(text) is list or message.get("function_call"):
                    return None
                if not calls and (type(text) is not str or not text or has_markup(text)):
                    return None
                total += len(calls)
            elif message["role"] == "tool":
                if not calls:
                    return None
            elif message["role"] not in ("user", "system") or type(message.get("content")) is list:
                return None
    except (KeyError, TypeError):
        return None
    return total
