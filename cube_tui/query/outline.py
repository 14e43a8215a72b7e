"""A list with a heading above each group. Its places count the headings too."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from cube_tui.model.episode import FAILING
from cube_tui.model.fields import field_named
from cube_tui.model.row import UNREADABLE, Row
from cube_tui.model.totals import Totals
from cube_tui.protocol.answers import UNREADABLE_HEADING, GroupHeading
from cube_tui.protocol.requests import Outline
from cube_tui.query.selection import Selection
from cube_tui.query.totals import GroupTotals
from cube_tui.store.arrays import Array, Mask, indexer, look_up, sum_by_group
from cube_tui.store.ordering import Key, NumberKey, Order
from cube_tui.store.values import RUN_KEY

_UNREADABLE_TITLE = "unreadable files"


class Grouping:
    """The groups of the listed rows, numbered in the order in which they are shown."""

    def __init__(self, selection: Selection, name: str, failing_first: bool) -> None:
        self.selection, self.name = selection, name
        frame, listed = selection.frame, selection.listed
        readable = listed & frame.readable
        groups, size = selection.group_numbers([name], readable)
        sizes, examples = sum_by_group(groups, size), np.zeros(size, np.intp)
        examples[groups] = np.flatnonzero(readable)
        if failing_first:
            order = np.argsort(
                sum_by_group(groups[frame.has_status(*FAILING)[indexer(readable)]], size) == 0, kind="stable"
            )
            if (np.diff(order) < 0).any():
                groups, sizes, examples = (
                    look_up(np.argsort(order).astype(np.int32), groups),
                    sizes[order],
                    examples[order],
                )
        if len(unreadable := np.flatnonzero(listed & ~readable)):
            groups, sizes, examples = groups + 1, np.append(len(unreadable), sizes), np.append(unreadable[0], examples)
        self.of_row = np.zeros(frame.size, np.int32)
        self.of_row[indexer(readable)] = groups
        self.sizes, self._examples = sizes, examples
        self._totals: dict[int, Totals] = {}

    def _keys(self, groups: Array) -> list[str]:
        frame, kind = self.selection.frame, field_named(self.name).kind
        examples = self._examples[groups]
        keys = [""] * len(groups)
        if kind != "number":
            keys = frame.texts(RUN_KEY if self.name == "run" else self.name, examples)
        if kind in ("number", "any"):  # the number 3 is not the text "3"
            numbers = (frame.floats(self.name)[examples] + 0.0).tolist()
            keys = [
                key or (f"\0{number!r}" if number == number else "") for key, number in zip(keys, numbers, strict=True)
            ]
        return [
            key if readable else UNREADABLE_HEADING
            for key, readable in zip(keys, frame.readable[examples], strict=True)
        ]

    @cached_property
    def by_key(self) -> dict[str, int]:
        return {key: group for group, key in enumerate(self._keys(np.arange(len(self.sizes))))}

    def rows_in(self, groups: Mask) -> Mask:
        return self.selection.listed & look_up(groups, self.of_row) if not groups.all() else self.selection.listed

    def _add_totals(self, groups: list[int]) -> None:
        selection, numbers = self.selection, np.full(len(self.sizes), -1, np.int32)
        numbers[groups] = np.arange(len(groups))
        rows = self.rows_in(numbers >= 0) & selection.scope.billed
        own = look_up(numbers, self.of_row[rows])
        tally = GroupTotals(selection.scope, rows, own, len(groups), selection.include_errors)
        shortfalls = selection.runs.shortfalls(rows, own)
        for number, group in enumerate(groups):
            self._totals[group] = tally.totals(number)
            self._totals[group].partial = shortfalls.get(number)

    def describe(self, groups: Array) -> list[tuple[str, str, Totals]]:
        """Each one's key, title and totals."""
        if missing := [group for group in groups.tolist() if group not in self._totals]:
            self._add_totals(missing)
        titles = map(self._title, self.selection.fetch(self._examples[groups]))
        return list(zip(self._keys(groups), titles, map(self._totals.__getitem__, groups.tolist()), strict=True))

    def _title(self, row: Row) -> str:
        return _UNREADABLE_TITLE if row.format == UNREADABLE else field_named(self.name).text(row)

    def order(self, keys: Sequence[Key], descending: bool) -> Order:
        """The groups keep their order either way."""
        return Order(self.selection.frame, [NumberKey(-self.of_row if descending else self.of_row), *keys], descending)


class OutlinePositions:
    """Where each heading and row lies, given which groups are closed."""

    def __init__(self, grouping: Grouping, outline: Outline, order: Order) -> None:
        self._grouping, self._order = grouping, order
        self._open = np.full(len(grouping.sizes), not outline.closed)
        self._open[[grouping.by_key[key] for key in outline.toggled if key in grouping.by_key]] = outline.closed
        lengths = 1 + grouping.sizes * self._open
        self._places = np.cumsum(lengths) - lengths  # of the headings
        self.size = int(lengths.sum())

    def place_of_heading(self, key: str) -> int | None:
        group = self._grouping.by_key.get(key)
        return None if group is None else int(self._places[group])

    def place_of_row(self, row: int) -> int:
        group = int(self._grouping.of_row[row])
        if not self._open[group]:
            return int(self._places[group])
        return int(self._places[group]) + 1 + self._order.place(self._open_rows(group, group + 1), row)

    def _open_rows(self, first: int, stop: int) -> Array:
        groups = np.zeros(len(self._open), np.bool_)
        groups[first:stop] = self._open[first:stop]
        return np.flatnonzero(self._grouping.rows_in(groups))

    def window(self, start: int, stop: int) -> tuple[Array, list[GroupHeading]]:
        """The rows at these places, and the headings of their groups. The first heading may lie before `start`."""
        stop = min(stop, self.size)
        if start >= stop:
            return np.zeros(0, np.intp), []
        first, end = int(np.searchsorted(self._places, start, "right")) - 1, int(np.searchsorted(self._places, stop))
        groups = np.arange(first, end)
        headings = [
            GroupHeading(
                key, title, int(self._places[group]), totals, not self._open[group], int(self._grouping.sizes[group])
            )
            for group, (key, title, totals) in zip(groups, self._grouping.describe(groups), strict=True)
        ]
        skipped = max(0, start - headings[0].place - 1)
        shown = stop - start - sum(heading.place >= start for heading in headings)
        return self._order.window(self._open_rows(first, end), skipped, skipped + shown), headings
