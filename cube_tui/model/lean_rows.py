"""A screen's list gets its rows without what no column shows."""

from typing import Any

from msgspec import structs

from cube_tui.model.row import Row
from cube_tui.text import shorten

_LONGEST_VALUE = 400  # A recorded text is cut to this many characters.


def lean(row: Row) -> Row:
    """Return the row without what no column shows, which can be far the larger part."""
    before = row.before and structs.replace(lean(row.before), metadata=None, metrics=None, tools=None)
    metadata, metrics = _shortened(row.metadata), _shortened(row.metrics)
    return structs.replace(
        row, arguments="", classes="", findings="", identity="", metadata=metadata, metrics=metrics, before=before
    )


def _shortened(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _shortened(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_shortened, value[:_LONGEST_VALUE]))
    return shorten(value, _LONGEST_VALUE) if isinstance(value, str) else value
