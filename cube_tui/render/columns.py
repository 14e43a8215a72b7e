"""Tables: columns that share out a width, and drop the least important when it is short."""

import math
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Generic, TypeVar

from cube_tui.model.natural_order import natural_key
from cube_tui.render.lines import Line, Span, cells, fit, fit_spans, link
from cube_tui.text import clean

Item = TypeVar("Item")
_LEADING_NUMBER = re.compile(r"[ $±<>]*([-+]?\d*\.?\d+)")
_GAP = "  "


@dataclass(frozen=True)
class Column(Generic[Item]):
    title: str
    width: int
    cell: Callable[[Item], Span | str | list[Span]]
    right: bool = False
    most: int = 0  # how wide it may grow
    wish: int = 0  # how wide it would be before less important columns are shown
    rank: int = 0  # higher ranks are dropped first
    keep_end: bool = False
    sort: str = ""

    def span(self, item: Item) -> Span:
        found = self.cell(item)
        if isinstance(found, list):
            return "".join(text for text, _ in found), ""
        return (found, "") if isinstance(found, str) else found

    def widened_for(self, items: Iterable[Item]) -> "Column[Item]":
        """For numbers, which must never be cut."""
        return replace(self, width=max([self.width, *(cells(self.span(item)[0]) for item in items)]))

    def sorted_by_title(self) -> "Column[Item]":
        return replace(self, sort=self.title)

    def sort_key(self, item: Item) -> tuple[float, str]:
        """For a table that is sorted as it is shown: by the first number in the cell, if it leads with one."""
        text = self.span(item)[0]
        number = _LEADING_NUMBER.match(text.replace(",", ""))
        return float(number[1]) if number else -math.inf, natural_key(text)

    def fitted(self, item: Item) -> list[Span]:
        found = self.cell(item)
        if isinstance(found, list):
            return fit_spans(found, self.width)
        text, role = (found, "") if isinstance(found, str) else found
        return [(fit(text, self.width, right=self.right, keep_end=self.keep_end), role)]


def arrange(columns: Sequence[Column[Item]], width: int) -> list[Column[Item]]:
    kept = list(columns)

    def spare() -> int:
        return width - sum(column.width for column in kept) - len(_GAP) * (len(kept) - 1)

    def owed(rank: int) -> int:
        """The room that more important columns would like first. Rank 1 gives way only to what they must have."""
        return sum(max(0, column.wish - column.width) for column in kept if column.rank < rank > 1)

    while len(kept) > 1 and spare() < owed((least := max(reversed(kept), key=lambda column: column.rank)).rank):
        kept.remove(least)
    for dropped in sorted((column for column in columns if column not in kept), key=lambda column: column.rank):
        if dropped.width + len(_GAP) <= spare() - owed(dropped.rank):  # dropping a wide one may have made room
            kept = [column for column in columns if column in kept or column is dropped]
    widths, room = [column.width for column in kept], spare()
    for limits in ([column.wish for column in kept], [column.most for column in kept]):
        while room > 0 and (growing := [index for index, limit in enumerate(limits) if widths[index] < limit][:room]):
            share = min(room // len(growing), *(limits[index] - widths[index] for index in growing))
            for index in growing:
                widths[index] += share
            room -= share * len(growing)
    return [replace(column, width=size) for column, size in zip(kept, widths, strict=True)]


def header(columns: Sequence[Column[Item]], sort: str = "", descending: bool = False) -> Line:
    spans = []
    for number, column in enumerate(columns):
        chosen = bool(sort) and column.sort == sort
        arrow = ("↓" if descending else "↑") * chosen
        inside = not column.right and len(column.title) < column.width  # the last column has no gap to hold it
        title = fit(column.title + arrow * inside, column.width, right=column.right)
        label = title, "accent" if chosen else "muted"
        spans += [
            link(label, f"choose_column({number})") if column.sort else label,
            (f"{arrow} ", "accent") if arrow and not inside else (_GAP, ""),
        ]
    return Line(spans[:-1] if spans and spans[-1] == (_GAP, "") else spans)


def row_line(columns: Sequence[Column[Item]], item: Item) -> Line:
    spans = [span for column in columns for span in (*column.fitted(item), (_GAP, ""))]
    return Line(spans[:-1], item)


def whole_table(columns: Sequence[Column[Item]], items: Sequence[Item]) -> Iterator[Line]:
    """Each column as wide as its contents, and empty ones left out, for output that is printed."""
    widths = [max((cells(clean(column.span(item)[0])) for item in items), default=0) for column in columns]
    sized = [
        replace(column, width=max(width, len(column.title)))
        for column, width in zip(columns, widths, strict=True)
        if width
    ]
    yield header(sized)
    yield from (row_line(sized, item) for item in items)
