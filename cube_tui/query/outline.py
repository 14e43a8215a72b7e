"""An outline is a list with a heading above each group. A place in it counts the headings as well as the rows."""

import math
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
from cube_tui.store.ordering import NumberKey, Order, SortKey
from cube_tui.store.values import RUN_KEY

_UNREADABLE_TITLE = "unreadable files"


class Grouping:
    """A grouping divides the listed rows by one field, and numbers the groups in the order in which they are shown."""

    def __init__(self, selection: Selection, name: str, failing_first: bool) -> None:
        self.selection = selection
        self.name = name
        frame, listed = selection.frame, selection.listed
        readable = listed & frame.readable
        groups, size = selection.group_numbers([name], readable)
        sizes = sum_by_group(groups, size)
        examples = np.zeros(size, np.intp)  # This holds one row of each group.
        examples[groups] = np.flatnonzero(readable)
        if failing_first:
            failures = sum_by_group(groups[frame.has_status(*FAILING)[indexer(readable)]], size)
            order = np.argsort(failures == 0, kind="stable")
            if (np.diff(order) < 0).any():
                groups = look_up(np.argsort(order).astype(np.int32), groups)
                sizes, examples = sizes[order], examples[order]
        unreadable = np.flatnonzero(listed & ~readable)
        if len(unreadable):  # These make a group of their own, which comes first.
            groups = groups + 1
            sizes = np.append(len(unreadable), sizes)
            examples = np.append(unreadable[0], examples)
        self.of_row = np.zeros(frame.size, np.int32)
        self.of_row[indexer(readable)] = groups
        self.sizes = sizes
        self._examples = examples
        self._totals: dict[int, Totals] = {}

    def _keys(self, groups: Array) -> list[str]:
        """Return for each group a text that names it in every frame."""
        frame = self.selection.frame
        kind = field_named(self.name).kind
        examples = self._examples[groups]
        keys = [""] * len(groups)
        if kind != "number":
            keys = frame.texts(RUN_KEY if self.name == "run" else self.name, examples)
        if kind in ("number", "any"):  # The NUL keeps the number 3 apart from the text "3".
            numbers = (frame.floats(self.name)[examples] + 0.0).tolist()
            number_keys = ["" if math.isnan(number) else f"\0{number!r}" for number in numbers]
            keys = [key or number_key for key, number_key in zip(keys, number_keys, strict=True)]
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
        selection = self.selection
        numbers = np.full(len(self.sizes), -1, np.int32)
        numbers[groups] = np.arange(len(groups))
        rows = self.rows_in(numbers >= 0) & selection.scope.counted_or_excluded
        own = look_up(numbers, self.of_row[rows])
        group_totals = GroupTotals(selection.scope, rows, own, len(groups), selection.include_errors)
        shortfalls = selection.runs.shortfalls(rows, own)
        for number, group in enumerate(groups):
            self._totals[group] = group_totals.totals(number)
            self._totals[group].partial = shortfalls.get(number)

    def describe(self, groups: Array) -> list[tuple[str, str, Totals]]:
        """Return the key, the title and the totals of each of these groups."""
        missing = [group for group in groups.tolist() if group not in self._totals]
        if missing:
            self._add_totals(missing)
        titles = map(self._title, self.selection.fetch(self._examples[groups]))
        return list(zip(self._keys(groups), titles, map(self._totals.__getitem__, groups.tolist()), strict=True))

    def _title(self, row: Row) -> str:
        return _UNREADABLE_TITLE if row.format == UNREADABLE else field_named(self.name).text(row)

    def order(self, keys: Sequence[SortKey], descending: bool) -> Order:
        """Return an order that sorts within each group. The groups keep their own order in either direction."""
        return Order(self.selection.frame, [NumberKey(-self.of_row if descending else self.of_row), *keys], descending)


class OutlinePositions:
    """This class works out the place of each heading and row, given which groups are closed."""

    def __init__(self, grouping: Grouping, outline: Outline, order: Order) -> None:
        self._grouping = grouping
        self._order = order
        self._open = np.full(len(grouping.sizes), not outline.closed)
        self._open[[grouping.by_key[key] for key in outline.toggled if key in grouping.by_key]] = outline.closed
        lengths = 1 + np.where(self._open, grouping.sizes, 0)
        self._heading_places = np.cumsum(lengths) - lengths
        self.size = int(lengths.sum())

    def place_of_heading(self, key: str) -> int | None:
        group = self._grouping.by_key.get(key)
        return None if group is None else int(self._heading_places[group])

    def place_of_row(self, row: int) -> int:
        group = int(self._grouping.of_row[row])
        if not self._open[group]:
            return int(self._heading_places[group])
        return int(self._heading_places[group]) + 1 + self._order.place(self._open_rows(group, group + 1), row)

    def _open_rows(self, first: int, stop: int) -> Array:
        groups = np.zeros(len(self._open), np.bool_)
        groups[first:stop] = self._open[first:stop]
        return np.flatnonzero(self._grouping.rows_in(groups))

    def window(self, start: int, stop: int) -> tuple[Array, list[GroupHeading]]:
        """Return the rows at these places, and their groups' headings. The first heading may lie before `start`."""
        stop = min(stop, self.size)
        if start >= stop:
            return np.zeros(0, np.intp), []
        first = int(np.searchsorted(self._heading_places, start, "right")) - 1
        end = int(np.searchsorted(self._heading_places, stop))
        groups = np.arange(first, end)
        headings = [
            GroupHeading(
                key,
                title,
                int(self._heading_places[group]),
                totals,
                not self._open[group],
                int(self._grouping.sizes[group]),
            )
            for group, (key, title, totals) in zip(groups, self._grouping.describe(groups), strict=True)
        ]
        skipped = max(0, start - headings[0].place - 1)
        shown = stop - start - sum(heading.place >= start for heading in headings)
        return self._order.window(self._open_rows(first, end), skipped, skipped + shown), headings
