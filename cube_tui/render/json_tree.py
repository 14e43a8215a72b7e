"""Values as highlighted JSON that folds, produced a line at a time."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from cube_tui.render.lines import Line, Span, line, text_lines
from cube_tui.text import as_text, count

Path = tuple[str | int, ...]
_MOST_DEPTH = 40
_PARSE_UP_TO = 2**20
_INLINE = 60


@dataclass
class Folds:
    closed: bool = False  # how everything below the top starts out
    toggled: set[Path] = field(default_factory=set)

    def is_closed(self, path: Path) -> bool:
        return len(path) > _MOST_DEPTH or (self.closed and len(path) > 1) != (path in self.toggled)


def value_lines(value: Any, name: str, folds: Folds, indent: str = "  ") -> Iterator[Line]:
    """Text as text, and JSON as a tree even where it was recorded as a string."""
    if isinstance(value, str) and len(value) < _PARSE_UP_TO and value.lstrip()[:1] in ("{", "["):
        try:
            value = json.loads(value)
        except (ValueError, RecursionError):
            value = str(value)
    if isinstance(value, str):
        return text_lines(value, indent=indent) if value else iter([line((f"{indent}(empty)", "muted"))])
    lines = _node(value, (name,), [], folds)
    return lines if indent else (Line([(one.spans[0][0][2:], ""), *one.spans[1:]]) for one in lines)


def is_large(value: Any, most: int) -> bool:
    """Whether it would take more than about that many characters. It looks no further."""
    waiting = [value]
    while waiting and most >= 0:
        value = waiting.pop()
        if isinstance(value, dict | list):
            most -= 8 * len(value)
            waiting += () if most < 0 else value.values() if isinstance(value, dict) else value
        elif isinstance(value, str):
            most -= len(value)
    return most < 0


def holds(value: Any, search_term: str) -> bool:
    """Whether any key or leaf, however deep, has that lower-case text in it."""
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
    """A small container of scalars reads better on one line."""
    items = (
        list(value.items())
        if isinstance(value, dict) and len(value) < 8
        else [(None, v) for v in value[:16]]
        if isinstance(value, list)
        else None
    )
    if (
        items is None
        or len(items) < len(value)
        or any(isinstance(v, dict | list) or (isinstance(v, str) and len(v) > _INLINE) for _, v in items)
    ):
        return None
    spans: list[Span] = []
    for key, item in items:
        spans += [(", ", "muted"), *([] if key is None else [(f"{key}: ", "accent")]), _scalar(item)]
    opening, closing = "{}" if isinstance(value, dict) else "[]"
    return (
        [(opening, "muted"), *spans[1:], (closing, "muted")] if sum(len(text) for text, _ in spans) <= _INLINE else None
    )


def _node(value: Any, path: Path, label: list[Span], folds: Folds) -> Iterator[Line]:
    indent = "  " * len(path)
    if isinstance(value, str) and "\n" in value.rstrip("\n"):
        closed = folds.is_closed(path)
        size = count(value.count("\n") + 1, "line")
        yield line(indent[2:], ("▸ " if closed else "▾ ", "muted"), *label, (size, "muted"), target=path)
        yield from () if closed else text_lines(value, "", indent + "  ")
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
