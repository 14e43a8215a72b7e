"""These helpers serve the readers of both `results.jsonl` and `traces.jsonl`."""

import hashlib
import json
from collections.abc import Iterable
from typing import Any

from cube_tui.formats.common.run_settings import shown_settings
from cube_tui.model.episode import Role, Step, finite
from cube_tui.text import as_text

_MAX_FIELD_LENGTH = 200


def short_hash(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:8]


def variant_of(arguments: dict[str, Any]) -> str:
    """Return an environment's arguments as a variant's name. A long one is cut, and a hash keeps it distinct."""
    text = ", ".join(f"{name}={as_text(value)}" for name, value in sorted(shown_settings(arguments).items()))
    return text if len(text) <= _MAX_FIELD_LENGTH else f"{text[:_MAX_FIELD_LENGTH]}… {short_hash(text)}"


def short_fields(fields: dict[str, Any]) -> dict[str, Any]:
    """Return the fields that one might filter or group by. A task's data may also hold documents and test suites."""
    return {name: value for name, value in fields.items() if _is_short(value)}


def _is_short(value: Any) -> bool:
    if isinstance(value, str):
        return len(value) <= _MAX_FIELD_LENGTH
    return isinstance(value, bool) or finite(value) is not None


def numeric_fields(fields: dict[str, Any]) -> dict[str, Any]:
    numbers = {}
    for name, value in fields.items():
        number = finite(value)
        if number is not None:
            numbers[name] = number
    return numbers


def reassign_replies(steps: Iterable[Step], role: Role) -> None:
    """Give another role to replies that are not the agent's own, such as a prompt's examples.

    They are still shown, but their calls are not scored.
    """
    for step in steps:
        if step.role == "agent":
            step.kind = "message"
            step.role = role
