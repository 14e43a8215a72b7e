"""What both of its layouts need."""

import hashlib
import json
from collections.abc import Iterable
from typing import Any

from cube_tui.formats.common.run_settings import shown_settings
from cube_tui.model.episode import Role, Step, finite
from cube_tui.text import as_text

_LONGEST_FIELD = 200


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:8]


def variant_of(arguments: dict[str, Any]) -> str:
    text = ", ".join(f"{name}={as_text(value)}" for name, value in sorted(shown_settings(arguments).items()))
    return text if len(text) <= _LONGEST_FIELD else f"{text[:_LONGEST_FIELD]}… {digest(text)}"


def short_fields(fields: dict[str, Any]) -> dict[str, Any]:
    """Those that one might filter or group by. A task's data may also hold whole documents and test suites."""
    return {
        name: value
        for name, value in fields.items()
        if (
            len(value) <= _LONGEST_FIELD
            if isinstance(value, str)
            else isinstance(value, bool) or finite(value) is not None
        )
    }


def numbers(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: number for name, value in fields.items() if (number := finite(value)) is not None}


def disown(steps: Iterable[Step], role: Role) -> None:
    """Shows replies that are not the agent's own, such as a prompt's examples, without their calls being scored."""
    for step in steps:
        if step.role == "agent":
            step.kind, step.role = "message", role
