"""Find the calls that a harness keeps outside the three dialects' fields, above all in the model's own text.

The one common form is read. Any other is reported as a gap, since a rubric would take an unseen call for one that was
never made.
"""

import re
from typing import Any

from cube_tui.formats.chat.messages import AGENT_ROLES, CALL_BLOCKS, CALL_NAME, RESULT_ROLES, text_in
from cube_tui.formats.io.decoding import Corrupt, parse_json
from cube_tui.formats.io.values import mapping, mappings, to_str

_MARKUP = re.compile(
    r"<(?:tool_calls?|tool_use|tool|function_calls?|(?:\w+:)?tool_call|\|python_tag\||\W?tool\Wcalls?\Wbegin\W?)>"
    r"|<function=\w|<invoke name=|<\|tool_call"
)
CALL_IN_TEXT_GAP = "a reply has what may be a call in its text"
_CALL_TAG, _RESULT_TAG = "tool_call", "tool_response"


def has_markup(text: str) -> bool:
    """Return whether the text has the tags with which some models write a call."""
    return ("<" in text and _MARKUP.search(text) is not None) or text.startswith("[TOOL_CALLS]")


def with_written_calls(messages: Any) -> Any:
    """Turn Hermes's `<tool_call>{...}</tool_call>` into a call, where the next message shows that it was run."""
    if not isinstance(messages, list):
        return messages
    converted: list[Any] = []
    for message in messages:
        reply = _with_parsed_calls(converted[-1]) if converted else None
        if reply and (results := _results_in(message)):
            converted[-1:] = [reply, *results]
        else:
            converted.append(message)
    return converted


def calls_gap_in(messages: Any) -> str:
    """Return why `add_messages` may not find all the calls in these messages, or "" if it does."""
    last_reply_has_calls = False
    for message in mappings(messages):
        role = _role(message)
        kind = to_str(message.get("type"))
        if role in AGENT_ROLES:
            # The Responses API spreads a reply over several items.
            last_reply_has_calls = _has_calls(message) or (last_reply_has_calls and kind == "message")
            if not last_reply_has_calls and (key := _key_with_calls(message)):
                return f"a reply has calls under {key}, which none of the three dialects has"
            if not last_reply_has_calls and has_markup(text_in(message)):
                return CALL_IN_TEXT_GAP
        elif not role and kind.endswith("_call"):
            last_reply_has_calls = True
        elif role not in RESULT_ROLES and CALL_NAME.fullmatch(role):
            return f"it has calls as messages of the role {role}, which none of the three dialects has"
        elif not last_reply_has_calls and _is_result(message, role, kind):
            return "it has a tool's result, but not the call"
    return ""


def _role(message: Any) -> str:
    return to_str(mapping(message).get("role")).strip().lower()


def _block_types(message: dict[str, Any]) -> set[str]:
    return {to_str(block.get("type")) for block in mappings(message.get("content"))}


def _has_calls(message: dict[str, Any]) -> bool:
    listed = message.get("tool_calls") or message.get("function_call")
    return bool(listed) or not CALL_BLOCKS.isdisjoint(_block_types(message))


def _is_result(message: dict[str, Any], role: str, kind: str) -> bool:
    return role in RESULT_ROLES or kind.endswith("_call_output") or "tool_result" in _block_types(message)


def _key_with_calls(message: dict[str, Any]) -> str:
    """Return a key outside the three dialects under which the message seems to have calls, or ""."""
    extras = mapping(message, "additional_kwargs")
    for key, value in (extras | message).items():
        if value and isinstance(value, list | dict) and CALL_NAME.search(key):
            return key
    return "additional_kwargs" if extras.get("tool_calls") else ""


def _split_tags(text: str, tag: str) -> tuple[list[str], str]:
    """Return what each pair of tags holds, and the text around them. A stop sequence may leave the last tag open."""
    first, *pieces = text.split(f"<{tag}>")
    parts = [piece.partition(f"</{tag}>") for piece in pieces]
    return [inside.strip() for inside, _, _ in parts], "".join([first, *(after for _, _, after in parts)]).strip()


def _with_parsed_calls(message: Any) -> dict[str, Any] | None:
    """Return the reply with the calls in its text moved to `tool_calls`, or None if it has none that can be read."""
    text = mapping(message).get("content")
    if not (isinstance(text, str) and f"<{_CALL_TAG}>" in text and _role(message) in AGENT_ROLES) or _has_calls(
        message
    ):
        return None
    thought, end, spoken = text.rpartition("</think>")  # A call that was only thought of was not made.
    written, rest = _split_tags(spoken, _CALL_TAG)
    try:
        calls = [mapping(parse_json(one.encode(errors="replace"))) for one in written]
    except Corrupt:
        return None
    is_plain = all(isinstance(call.get("name"), str) and call.keys() <= {"name", "arguments", "args"} for call in calls)
    if not (calls and is_plain) or has_markup(rest):
        return None
    return {**message, "content": (thought + end + rest).strip(), "tool_calls": calls}


def _results_in(message: Any) -> list[Any]:
    """Return the messages that stand for this one if it holds tools' results, and otherwise none."""
    text = mapping(message).get("content")
    role = _role(message)
    if isinstance(text, str) and text.lstrip().startswith(f"<{_RESULT_TAG}>") and role not in AGENT_ROLES:
        results, rest = _split_tags(text, _RESULT_TAG)
        messages = [{"role": "tool", "content": result} for result in results]
        if rest:
            messages.append({**message, "content": rest})
        return messages
    return [message] if role in RESULT_ROLES else []
