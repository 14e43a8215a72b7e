"""Notice a call that was rejected for its name or arguments. CUBE reports wrong arguments as an ordinary result."""

import re
from collections.abc import Iterable
from typing import Any

from .values import Event

STOP_ACTION = "final_step"  # Every tool of cube-standard has this action.
_COMPLAINT = r"(?i)invalid|unknown|unexpected|missing|required|error"


def _attribute(value: Any, name: str) -> Any:
    return value.get(name) if isinstance(value, dict) else getattr(value, name, None)


def schemas(action_set: Any) -> dict[str, Any]:
    """Return the parameters of each tool on offer, by the tool's name."""
    tools = action_set if isinstance(action_set, list | tuple) else ()
    named = ((_attribute(tool, "name"), tool) for tool in tools)
    return {name: _attribute(tool, "parameters") for name, tool in named if isinstance(name, str)}


def texts_of(observation: Any) -> list[str]:
    contents = getattr(observation, "contents", None)
    if isinstance(contents, list):
        parts = [getattr(content, "data", None) for content in contents]
    else:
        parts = list(observation.values()) if isinstance(observation, dict) else [observation]
    return [part[:600] for part in parts if isinstance(part, str)]


def _nearest(name: str, known: Iterable[str]) -> str:
    import difflib

    nearest = difflib.get_close_matches(name, sorted(known), n=1, cutoff=0.55)
    return f" (did you mean {nearest[0]}?)" if nearest else ""


def schema_violation(name: str, arguments: Any, offered: dict[str, Any]) -> str:
    """Describe how the call departs from the schemas, or return an empty string if it fits."""
    if name not in offered:
        return f"the task has no tool {name}{_nearest(name, offered)}"
    schema = offered[name]
    if not (isinstance(schema, dict) and isinstance(schema.get("properties"), dict) and isinstance(arguments, dict)):
        return ""
    known = schema["properties"]
    if "kwargs" in known or schema.get("additionalProperties"):
        return ""
    if unknown := [key for key in arguments if key not in known]:
        return f"{name} has no argument {unknown[0]}{_nearest(unknown[0], set(known) - set(arguments))}"
    required = schema.get("required")
    missing = [str(key) for key in required if key not in arguments] if isinstance(required, list) else []
    return f"{name} needs the argument {missing[0]}" if missing else ""


def rejections(actions: list[Event], offered: dict[str, Any], answers: list[str]) -> list[str]:
    """Return for each action why it was rejected, or an empty string.

    A schema can be wrong, so the answer must confirm it.
    """
    found = []
    for action in actions:
        name = action["name"]
        why = schema_violation(name, action["arguments"], offered) if offered and name != STOP_ACTION else ""
        refusal = next((text for text in answers if text.startswith(f"Invalid arguments for {name}:")), "")
        if why and name in offered and not any(re.search(_COMPLAINT, text) for text in answers):
            why = ""
        alone = sum(other["name"] == name for other in actions) == 1
        found.append(why or (refusal if alone else ""))
    return found
