"""Counts a conversation's calls for a list, without the cost of making its steps."""

from typing import Any

from cube_tui.formats.messages import AGENT_ROLES


def count_plain_calls(messages: Any) -> int | None:
    """The agent's, under `tool_calls` in whatever shape. None for anything that only a full reading can count."""
    total = 0
    try:
        for message in messages:
            if message["role"] in AGENT_ROLES:
                calls = message.get("tool_calls") or []
                if type(calls) is not list or type(message.get("content")) is list or message.get("function_call"):
                    return None
                total += len(calls)
            elif message["role"] not in ("tool", "user", "system"):
                return None
    except (KeyError, TypeError):
        return None
    return total
