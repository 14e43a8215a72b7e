"""A table is a list of columns. The dashboard, printed text, Markdown and HTML all lay out this one type."""

import math
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Generic, TypeVar

from cube_tui.model.natural_order import natural_key
from cube_tui.render.lines import Line, Span, cells, fit, fit_spans, link, width_of
from cube_tui.text import clean

Item = TypeVar("Item")
Outer = TypeVar("Outer")
_LEADING_NUMBER = re.compile(r"[ $±<>]*([-+]?\d*\.?\d+)")
_GAP = "  "


class Drawing:
    """A drawing is a cell that is a picture, such as a bar, and fills whatever width its column has.

    It is no `ABC`, since every cell of a table is tested against it, and `isinstance` is slow for those.
    """

    def spans(self, width: int) -> list[Span]:
        raise NotImplementedError


Cell = str | Span | list[Span] | Drawing


@dataclass(frozen=True)
class Column(Generic[Item]):
    """A column has a title and makes a cell of each item. The widths matter only on a terminal."""

    title: str
    cell: Callable[[Item], Cell]
    width: int = 0  # It is never narrower than this. With 0, `sized` takes the width from the contents.
    right: bool = False  # It is aligned to the right.
    max_width: int = 0  # It may grow this wide.
    preferred_width: int = 0  # It grows this wide before less important columns are shown.
    drop_order: int = 0  # Where room is short, the column with the highest number is dropped first.
    keep_end: bool = False  # A text that is too long is cut in its middle.
    sort: str = ""  # A click on the title sorts by this field.

    def of(self, get_item: Callable[[Outer], Item | None], **changes: Any) -> "Column[Outer]":
        """Return this column for a table whose items each hold one of its items. None gives an empty cell."""

        def cell(outer: Outer) -> Cell:
            item = get_item(outer)
            return "" if item is None else self.cell(item)

        column: Column[Any] = self
        return replace(column, cell=cell, **changes)

    def span(self, item: Item) -> Span:
        """Return the item's cell as one span, at its full length."""
        cell = self.cell(item)
        if isinstance(cell, tuple):
            return cell
        if isinstance(cell, str):
            return cell, ""
        spans = cell.spans(self.width) if isinstance(cell, Drawing) else cell
        return "".join([text for text, _ in spans]), ""

    def fitted(self, item: Item) -> list[Span]:
        """Return the item's cell, padded or cut to the column's width."""
        cell = self.cell(item)
        if isinstance(cell, Drawing):
            return fit_spans(cell.spans(self.width), self.width)
        if not isinstance(cell, list):
            text, role = (cell, "") if isinstance(cell, str) else cell
            return [(fit(text, self.width, right=self.right, keep_end=self.keep_end), role)]
        if not self.keep_end:
            return fit_spans(cell, self.width)
        *marks, (text, role) = cell
        return [*marks, (fit(text, self.width - width_of(marks), keep_end=True), role)]

    def content_width(self, items: Iterable[Item]) -> int:
        distinct_texts = {self.span(item)[0] for item in items}
        return max((cells(clean(text)) for text in distinct_texts), default=0)

    def widened_for(self, items: Iterable[Item]) -> "Column[Item]":
        """Return this column wide enough for every item. Numbers must never be cut."""
        return replace(self, width=max(self.width, cells(self.title), self.content_width(items)))

    def flexible(self, items: Iterable[Item], narrowest: int, preferred: int = 0, widest: int = 1000) -> "Column[Item]":
        """Return this column with those three widths, but with none that is more than its contents need."""
        needed = max(cells(self.title), self.content_width(items))
        return replace(
            self, width=min(narrowest, needed), preferred_width=min(preferred, needed), max_width=min(widest, needed)
        )

    def sorted_by_title(self) -> "Column[Item]":
        return replace(self, sort=self.title)

    def sort_key(self, item: Item) -> tuple[float, str]:
        """Return a key that sorts items as they are shown: by the number that the cell starts with, then by text."""
        text = self.span(item)[0]
        number = _LEADING_NUMBER.match(text.replace(",", ""))
        return float(number[1]) if number else -math.inf, natural_key(text)


def sized(columns: Iterable[Column[Item]], items: Sequence[Item]) -> list[Column[Item]]:
    """Make each column that has no width as wide as its contents, and leave it out if it has no contents."""
    kept = []
    for column in columns:
        if column.width:
            kept.append(column)
        elif content_width := column.content_width(items):
            kept.append(replace(column, width=max(content_width, cells(column.title))))
    return kept


def _spare_width(columns: Sequence[Column[Item]], width: int) -> int:
    return width - sum(column.width for column in columns) - len(_GAP) * (len(columns) - 1)


def _reserved_width(columns: Sequence[Column[Item]], drop_order: int) -> int:
    """Return the room that more important columns want before one of this order is shown. Order 1 does not wait."""
    if drop_order <= 1:
        return 0
    return sum(max(0, column.preferred_width - column.width) for column in columns if column.drop_order < drop_order)


def _columns_that_fit(columns: Sequence[Column[Item]], width: int) -> list[Column[Item]]:
    kept = list(columns)
    while len(kept) > 1:
        least_important = max(reversed(kept), key=lambda column: column.drop_order)
        if _spare_width(kept, width) >= _reserved_width(kept, least_important.drop_order):
            break
        kept.remove(least_important)
    # Dropping a wide column may have made room for a narrow one that was dropped before it.
    for dropped in sorted((column for column in columns if column not in kept), key=lambda column: column.drop_order):
        if dropped.width + len(_GAP) <= _spare_width(kept, width) - _reserved_width(kept, dropped.drop_order):
            kept = [column for column in columns if column in kept or column is dropped]
    return kept


def arrange(columns: Sequence[Column[Item]], width: int) -> list[Column[Item]]:
    """Drop the least important columns until the others fit the width, and share out the room that is left."""
    kept = _columns_that_fit(columns, width)
    widths = [column.width for column in kept]
    room = _spare_width(kept, width)
    for limits in ([column.preferred_width for column in kept], [column.max_width for column in kept]):
        while room > 0:
            growing = [index for index, limit in enumerate(limits) if widths[index] < limit][:room]
            if not growing:
                break
            share = min(room // len(growing), *(limits[index] - widths[index] for index in growing))
            for index in growing:
                widths[index] += share
            room -= share * len(growing)
    return [replace(column, width=size) for column, size in zip(kept, widths, strict=True)]


def header(columns: Sequence[Column[Item]], sort: str = "", descending: bool = False) -> Line:
    """Return the line of titles, with an arrow at the column that the table is sorted by."""
    arrow = "↓" if descending else "↑"
    spans = []
    for number, column in enumerate(columns):
        title, role, gap = column.title, "muted", (_GAP, "")
        if sort and column.sort == sort:
            role = "accent"
            # The arrow goes inside the column where it can, since the last column has no gap to hold it.
            if not column.right and len(title) < column.width:
                title += arrow
            else:
                gap = (f"{arrow} ", "accent")
        label = fit(title, column.width, right=column.right), role
        spans += [link(label, f"choose_column({number})") if column.sort else label, gap]
    return Line(spans[:-1] if spans and spans[-1] == (_GAP, "") else spans)


def row_line(columns: Sequence[Column[Item]], item: Item) -> Line:
    spans = [span for column in columns for span in (*column.fitted(item), (_GAP, ""))]
    return Line(spans[:-1], item)


def whole_table(columns: Sequence[Column[Item]], items: Sequence[Item], width: int | None = None) -> Iterator[Line]:
    """Yield a table to print. With a terminal's `width` it is arranged to fit, and otherwise nothing is cut."""
    if width is None:
        widths = [column.content_width(items) for column in columns]
        shown = [
            replace(column, width=max(content_width, cells(column.title)))
            for column, content_width in zip(columns, widths, strict=True)
            if content_width
        ]
    else:
        shown = arrange(columns, width)
    yield header(shown)
    yield from (row_line(shown, item) for item in items)
