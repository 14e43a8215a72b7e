"""This module shows values as highlighted JSON that folds. It produces one line at a time."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from cube_tui.render.lines import Line, Span, line, text_lines
from cube_tui.text import as_text, count

Path = tuple[str | int, ...]
_MAX_DEPTH = 40
_PARSE_UP_TO = 2**20
_MAX_INLINE_WIDTH = 60


@dataclass
class Folds:
    closed: bool = False  # Everything below the top starts out closed.
    toggled: set[Path] = field(default_factory=set)

    def is_closed(self, path: Path) -> bool:
        return len(path) > _MAX_DEPTH or (self.closed and len(path) > 1) != (path in self.toggled)


def value_lines(value: Any, name: str, folds: Folds, indent: str = "  ") -> Iterator[Line]:
    """Show text as text, and JSON as a tree, even where it was recorded as a string."""
    if isinstance(value, str) and len(value) < _PARSE_UP_TO and value.lstrip()[:1] in ("{", "["):
        try:
            value = json.loads(value)
        except (ValueError, RecursionError):
            value = str(value)
    if isinstance(value, str):
        return text_lines(value, indent=indent) if value else iter([line((f"{indent}(empty)", "muted"))])
    lines = _node(value, (name,), [], folds)
    return lines if indent else (Line([(node_line.spans[0][0][2:], ""), *node_line.spans[1:]]) for node_line in lines)


def is_large(value: Any, limit: int) -> bool:
    """Tell whether the value would take more than about that many characters, without looking any further."""
    waiting = [value]
    while waiting:
        value = waiting.pop()
        if isinstance(value, str):
            limit -= len(value)
        elif isinstance(value, dict | list):
            limit -= 8 * len(value)
            if limit >= 0:
                waiting += value.values() if isinstance(value, dict) else value
        if limit < 0:
            return True
    return False


def contains_text(value: Any, search_term: str) -> bool:
    """Tell whether any key or leaf, however deep, has that lower-case text in it."""
    waiting = [value]
    while waiting:
        value = waiting.pop()
        if isinstance(value, dict):
            waiting += [*map(str, value), *value.values()]
        elif isinstance(value, list):
            waiting += value
        elif search_term in as_text(value).lower():
            return True
    return False


def _scalar(value: Any) -> Span:
    return (json.dumps(value, ensure_ascii=False), "") if isinstance(value, str) else (as_text(value), "info")


def _inline(value: dict[str, Any] | list[Any]) -> list[Span] | None:
    """Return a small container of scalars on one line, where it reads better. Return None for any other."""
    if len(value) > (7 if isinstance(value, dict) else 16):
        return None
    items = value.items() if isinstance(value, dict) else [(None, item) for item in value]
    spans: list[Span] = []
    for key, item in items:
        if isinstance(item, dict | list) or (isinstance(item, str) and len(item) > _MAX_INLINE_WIDTH):
            return None
        spans.append((", ", "muted"))
        if key is not None:
            spans.append((f"{key}: ", "accent"))
        spans.append(_scalar(item))
    if sum(len(text) for text, _ in spans) > _MAX_INLINE_WIDTH:
        return None
    opening, closing = "{}" if isinstance(value, dict) else "[]"
    return [(opening, "muted"), *spans[1:], (closing, "muted")]


def _node(value: Any, path: Path, label: list[Span], folds: Folds) -> Iterator[Line]:
    indent = "  " * len(path)
    if isinstance(value, str) and "\n" in value.rstrip("\n"):
        closed = folds.is_closed(path)
        size = count(value.count("\n") + 1, "line")
        yield line(indent[2:], ("▸ " if closed else "▾ ", "muted"), *label, (size, "muted"), target=path)
        if not closed:
            yield from text_lines(value, "", indent + "  ")
    elif not isinstance(value, dict | list):
        yield line(indent, *label, _scalar(value))
    elif inline := _inline(value):
        yield line(indent, *label, *inline)
    else:
        opening, closing = "{}" if isinstance(value, dict) else "[]"
        if folds.is_closed(path):
            size = count(len(value), "key" if isinstance(value, dict) else "item")
            yield line(indent[2:], ("▸ ", "muted"), *label, (f"{opening}… {size}{closing}", "muted"), target=path)
            return
        yield line(indent[2:], ("▾ ", "muted"), *label, (opening, "muted"), target=path)
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _node(item, (*path, key), [(f"{key}: ", "accent")] if isinstance(value, dict) else [], folds)
        yield line(indent, (closing, "muted"))
