"""Calls that a harness keeps outside the three dialects' fields, above all in the model's own words.

The one common form is read. Any other leaves a gap, since a rubric would take an unseen call for one never made.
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
_CALL, _RESULT = "tool_call", "tool_response"


def has_markup(text: str) -> bool:
    return ("<" in text and _MARKUP.search(text) is not None) or text.startswith("[TOOL_CALLS]")


def with_written_calls(messages: Any) -> Any:
    """Hermes's `<tool_call>{...}</tool_call>` becomes a call, where the next message shows that it was run."""
    if not isinstance(messages, list):
        return messages
    lifted: list[Any] = []
    for message in messages:
        reply = _lifted(lifted[-1]) if lifted else None
        if reply and (results := _results_in(message)):
            lifted[-1:] = [reply, *results]
        else:
            lifted.append(message)
    return lifted


def calls_gap_in(messages: Any) -> str:
    """Why the calls that `tell` finds in these messages may not be all."""
    called = False  # by the last reply
    for message in mappings(messages):
        role, kind = _role(message), to_str(message.get("type"))
        if role in AGENT_ROLES:
            # The Responses API spreads a reply over several items.
            called = _has_calls(message) or (called and kind == "message")
            if not called and (key := _key_with_calls(message)):
                return f"a reply has calls under {key}, which none of the three dialects has"
            if not called and has_markup(text_in(message)):
                return CALL_IN_TEXT_GAP
        elif not role and kind.endswith("_call"):
            called = True
        elif role not in RESULT_ROLES and CALL_NAME.fullmatch(role):
            return f"it has calls as messages of the role {role}, which none of the three dialects has"
        elif not called and _is_result(message, role, kind):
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
    fields = mapping(message, "additional_kwargs") | message
    held = (key for key, value in fields.items() if value and isinstance(value, list | dict))
    return next(filter(CALL_NAME.search, held), "") or (
        "additional_kwargs" if mapping(message, "additional_kwargs").get("tool_calls") else ""
    )


def _tagged(text: str, tag: str) -> tuple[list[str], str]:
    """What each pair of tags holds, and the text around them. A last tag may be left open, as by a stop sequence."""
    first, *pieces = text.split(f"<{tag}>")
    parts = [piece.partition(f"</{tag}>") for piece in pieces]
    return [inside.strip() for inside, _, _ in parts], "".join([first, *(after for _, _, after in parts)]).strip()


def _lifted(message: Any) -> dict[str, Any] | None:
    text = mapping(message).get("content")
    if not (isinstance(text, str) and f"<{_CALL}>" in text and _role(message) in AGENT_ROLES) or _has_calls(message):
        return None
    thought, end, said = text.rpartition("</think>")  # a call that was only thought of was not made
    written, rest = _tagged(said, _CALL)
    try:
        calls = [mapping(parse_json(one.encode(errors="replace"))) for one in written]
    except Corrupt:
        return None
    is_plain = all(isinstance(call.get("name"), str) and call.keys() <= {"name", "arguments", "args"} for call in calls)
    if not (calls and is_plain) or has_markup(rest):
        return None
    return {**message, "content": (thought + end + rest).strip(), "tool_calls": calls}


def _results_in(message: Any) -> list[Any]:
    text = mapping(message).get("content")
    if isinstance(text, str) and text.lstrip().startswith(f"<{_RESULT}>") and _role(message) not in AGENT_ROLES:
        results, rest = _tagged(text, _RESULT)
        return [*({"role": "tool", "content": one} for one in results), *[{**message, "content": rest}] * bool(rest)]
    return [message] if _role(message) in RESULT_ROLES else []
