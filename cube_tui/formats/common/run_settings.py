"""Prepare a run's settings for being shown and exported."""

import re
from typing import Any

from cube_tui.formats.io.values import plain_fields

_SECRET = re.compile(
    r"(api|access)_?key|secret|password|credential|authori[sz]ation|(token|headers|^env)$", re.IGNORECASE
)


def shown_settings(fields: Any) -> dict[str, Any]:
    """Return the settings without those whose names suggest a credential."""
    shown: dict[str, Any] = _without_secrets(plain_fields(fields))
    return shown


def _without_secrets(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_secrets(inner) for key, inner in value.items() if not _SECRET.search(key)}
    return [_without_secrets(item) for item in value] if isinstance(value, list) else value
