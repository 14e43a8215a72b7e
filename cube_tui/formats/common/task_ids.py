"""A task's id, as text."""

from typing import Any


def task_id(value: Any) -> str:
    """Empty if it is none. A table with a gap in its column of ids saves 7 as 7.0."""
    if isinstance(value, float):
        return str(int(value)) if value.is_integer() else ""
    return str(value) if isinstance(value, int | str) else ""
