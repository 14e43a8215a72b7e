"""Describe where two observations differ, in the words of `cube.testing`."""

import json
from collections.abc import Iterator
from typing import Any

_MAX_CHARACTERS = 120


def format_observation_diff(obs_a: object, obs_b: object) -> str:
    """Return each key path at which the two differ, with both values, or an empty string if they are equal."""
    first, second = (one.model_dump() if hasattr(one, "model_dump") else one for one in (obs_a, obs_b))
    entries = [f"{path}\n  first:  {a}\n  second: {b}" for path, a, b in _mismatches(first, second, "")]
    return "\n\n".join(["Observation differences", *entries]) if entries else ""


def _mismatches(first: Any, second: Any, path: str) -> Iterator[tuple[str, str, str]]:
    prefix = f"{path}." if path else ""
    if isinstance(first, dict) and isinstance(second, dict):
        for key in sorted(first.keys() | second.keys(), key=lambda key: (isinstance(key, str), key)):
            if key in first and key in second:
                yield from _mismatches(first[key], second[key], f"{prefix}{key}")
            else:
                a, b = (_preview(side[key]) if key in side else "<missing>" for side in (first, second))
                yield f"{prefix}{key}", a, b
    elif isinstance(first, list | tuple) and isinstance(second, list | tuple):
        if len(first) != len(second):
            yield f"{prefix}__len__", f"len={len(first)}", f"len={len(second)}"
        for index, (one, other) in enumerate(zip(first, second, strict=False)):
            yield from _mismatches(one, other, f"{path}[{index}]")
    elif first is not second and first != second:
        yield path or "<observation>", _preview(first), _preview(second)


def _preview(value: Any) -> str:
    if isinstance(value, bool | dict | list | tuple | None):
        text = json.dumps(value, sort_keys=True, default=str)
    else:
        text = value if isinstance(value, str) else repr(value)
    excess = len(text) - _MAX_CHARACTERS
    return f"{text[:_MAX_CHARACTERS]}… (+{excess} chars)" if excess > 0 else text
