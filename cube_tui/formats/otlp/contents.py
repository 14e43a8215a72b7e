"""What was said to a model and by it. Each instrumentation has its own way to put messages into a span."""

import re
from typing import Any

from msgspec import Struct

from cube_tui.formats.chat.steps import Call
from cube_tui.formats.io.decoding import Corrupt, parse_json
from cube_tui.formats.io.values import mapping, mappings, to_str
from cube_tui.formats.otlp.exports import Attributes, Exported
from cube_tui.text import as_text

_ABSENT = (None, "", "__REDACTED__", "[REDACTED]", "<REDACTED>")
_ADK_REQUEST = "gcp.vertex.agent.llm_request"
_PROMPT_EVENT = re.compile(r"gen_ai\.(system|user|assistant|tool)\.message")
_ROLES = {"model": "assistant", "ai": "assistant", "human": "user", "developer": "system", "function": "tool"}
_CALLS = ("function_call", "functionCall", "toolUse")
_RESULTS = ("function_response", "functionResponse", "toolResult")
_CALL_TYPES = ("tool_call", "tool-call", "tool_use", "function_call", "server_tool_call")
_RESULT_TYPES = ("tool_call_response", "tool-result", "tool_result", "server_tool_call_response")
_OF_A_PART = frozenset({"type", "text", "message_content", *_CALLS, *_RESULTS})
_DEEPEST_KEY = 12


class Said(Struct):
    role: str
    text: str = ""
    reasoning: str = ""
    calls: list[Call] = []
    results: list[tuple[str, Any]] = []  # each with its call's id


def parsed(value: Any) -> Any:
    """An attribute cannot be nested, so a structure is JSON in a string. One that was cut to a limit stays text."""
    if not (isinstance(value, str) and value.startswith(("{", "["))):
        return value
    try:
        return parse_json(value.encode(errors="replace"))
    except Corrupt:
        return value


def first_of(fields: dict[str, Any], *names: str) -> Any:
    for name in names:
        if name in fields and (value := fields[name]) not in _ABSENT:
            return value
    return None


def _instructions(span: Exported) -> Any:
    given = parsed(span.attributes.get("gen_ai.system_instructions"))
    return given or mapping(parsed(span.attributes.get(_ADK_REQUEST)), "config").get("system_instruction")


def prompt_of(span: Exported) -> list[Said]:
    system = _instructions(span)
    messages = [{"role": "system", "parts": system}] * bool(system) + _prompt(span)
    return [_said(message, "user") for message in messages]


def calls_answered(span: Exported) -> list[Said]:
    """Of the prompt, only the ids of the results that follow the model's last reply. Empty only if the prompt is."""
    results: list[tuple[str, Any]] = []
    for message in reversed(messages := _prompt(span)):
        said = _said(message, "user")
        results += [(call_id, None) for call_id, _ in reversed(said.results)]
        if said.role == "assistant":
            break
    return [Said("tool", results=results[::-1])] if messages or _instructions(span) else []


def _prompt(span: Exported) -> list[dict[str, Any]]:
    names = ("gen_ai.input.messages", "llm.input_messages", "gen_ai.prompt", "ai.prompt.messages")
    return (
        _messages(span.attributes, *names)
        or mappings(mapping(parsed(span.attributes.get(_ADK_REQUEST))).get("contents"))
        or [{"role": found[1], **body} for name, body in _events(span) if (found := _PROMPT_EVENT.fullmatch(name))]
    )


def reply_of(span: Exported) -> Said | None:
    """The first choice, if the model's output was recorded."""
    attributes = span.attributes
    messages = _messages(attributes, "gen_ai.output.messages", "llm.output_messages", "gen_ai.completion")
    if not messages and (content := mapping(parsed(attributes.get("gcp.vertex.agent.llm_response")), "content")):
        messages = [content]
    if not messages and first_of(attributes, "ai.response.text", "ai.response.toolCalls"):
        messages = [
            {"content": attributes.get("ai.response.text"), "tool_calls": attributes.get("ai.response.toolCalls")}
        ]
    for name, body in () if messages else _events(span):
        if name == "gen_ai.choice":
            message = parsed(body.get("message"))
            messages = [message if isinstance(message, dict) else {"content": message}]
    if not messages:
        return None
    # The Responses API's reasoning, words and calls are listed as messages of their own. Choices each have an ending.
    said = [_said(message, "assistant") for message in (messages[:1] if "finish_reason" in messages[0] else messages)]
    return Said(
        "assistant",
        "\n".join(filter(None, (one.text for one in said))),
        "\n".join(filter(None, (one.reasoning for one in said))),
        [call for one in said for call in one.calls],
        [result for one in said for result in one.results],
    )


def _events(span: Exported) -> list[tuple[str, Attributes]]:
    inline = mappings(parsed(span.attributes.get("events")))
    return span.events + [(to_str(event.get("event.name")), event) for event in inline]


def _messages(attributes: Attributes, *names: str) -> list[dict[str, Any]]:
    for name in names:
        value = parsed(first_of(attributes, name)) or _unflattened(attributes, f"{name}.")
        if isinstance(value, str) and name in ("gen_ai.prompt", "gen_ai.completion"):
            return [{"content": value}]
        if messages := mappings(_listed(value)):
            return [mapping(message, "message") or message for message in messages]
    return []


def _unflattened(attributes: Attributes, prefix: str) -> dict[str, Any]:
    tree: dict[str, Any] = {}
    for key in [key for key in attributes if key.startswith(prefix)]:
        *path, last = key.removeprefix(prefix).split(".", _DEEPEST_KEY)
        branch = tree
        for name in path:
            if not isinstance(branch.get(name), dict):
                branch[name] = {}
            branch = branch[name]
        branch.setdefault(last, attributes[key])
    return tree


def _listed(value: Any) -> list[Any]:
    """A list, or the mapping by position that flattening makes of one."""
    if isinstance(value, dict):
        return [value[key] for key in sorted(filter(str.isdecimal, value), key=lambda key: (len(key), key))]
    return value if isinstance(value, list) else []


def _said(message: dict[str, Any], role: str) -> Said:
    role = to_str(message.get("role")).lower().removeprefix("messagerole.") or role
    said = Said(_ROLES.get(role, role))
    content = first_of(message, "parts", "contents", "content")
    blocks = _listed(parsed(content))
    if not (blocks and all(map(_is_part, blocks))):
        blocks = [] if content in (None, []) else [{"text": as_text(content)}]
    for block in blocks:
        _add_part(said, mapping(block, "message_content") or block)
    if "tool_calls" in message or "function_call_name" in message:
        _add_listed_calls(said, message)
    if (said.role == "tool" or message.get("tool_call_id")) and not said.results and not said.calls:
        said.results, said.text = [(to_str(first_of(message, "tool_call_id", "id")), said.text)], ""
    return said


def _add_listed_calls(said: Said, message: dict[str, Any]) -> None:
    calls = [mapping(parsed(call)) for call in _listed(parsed(message.get("tool_calls")))]
    if name := message.get("function_call_name"):
        calls.append({"name": name, "arguments": message.get("function_call_arguments_json")})
    known = {call.id for call in said.calls if call.id}  # some record a call both ways
    said.calls += [call for call in (_call(mapping(one, "tool_call") or one) for one in calls) if call.id not in known]


def _is_part(block: Any) -> bool:
    return isinstance(block, dict) and not _OF_A_PART.isdisjoint(block)


def _add_part(said: Said, part: dict[str, Any]) -> None:
    kind = part.get("type")
    if call := mapping(first_of(part, *_CALLS)) or (part if kind in _CALL_TYPES else {}):
        said.calls += [_call(call)] if first_of(call, "name", "toolName", "function") else []
    elif result := mapping(first_of(part, *_RESULTS)) or (part if kind in _RESULT_TYPES else {}):
        call_id = first_of(result, "id", "tool_use_id", "toolUseId", "toolCallId")
        said.results.append((to_str(call_id), first_of(result, "response", "result", "content", "output")))
    elif isinstance(text := first_of(part, "text", "content", "thinking"), str) and kind not in ("blob", "binary"):
        if kind in ("reasoning", "thinking") or part.get("thought") is True:
            said.reasoning = f"{said.reasoning}\n{text}" if said.reasoning else text
        else:
            said.text = f"{said.text}\n{text}" if said.text else text


def _call(call: dict[str, Any]) -> Call:
    inner = mapping(call, "function") or call
    return Call(
        to_str(first_of(call, "id", "call_id", "toolUseId", "toolCallId")),
        to_str(first_of(inner, "name", "toolName")),
        parsed(first_of(inner, "arguments", "args", "input")),
    )
