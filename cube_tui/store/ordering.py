"""This module finds a window of a sorted list of rows without sorting the list.

Pivots from a random sample cut away what lies before and after the window, so a query costs a few passes over the
columns, however the rows have changed since the last one.
"""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from cube_tui.model.natural_order import natural_key, naturally_sorted
from cube_tui.store.arrays import Array, Mask
from cube_tui.store.frame import Frame

_SAMPLE_SIZE = 600
_FEW_ENOUGH_TO_SORT = 1000
_MAX_TO_SORT_AS_TUPLES = 2000


class SortKey(Protocol):
    """A sort key gives one value for each row. Its methods take rows in ascending order of their numbers."""

    def comparable(self, rows: Array) -> list[Any]:
        """Return values that Python sorts as the rows are to be sorted."""

    def compare(self, rows: Array, value: Any) -> tuple[Mask, Mask]:
        """Return a mask of the rows that are less than the value, and one of those that equal it."""

    def ranks(self, rows: Array) -> Array:
        """Return numbers that sort as the rows' values do."""


class NumberKey:
    def __init__(self, numbers: Array | None) -> None:
        """Sort by `numbers`. If it is None, sort by the rows' own numbers, which follow their order in their file."""
        self._numbers = numbers

    def ranks(self, rows: Array) -> Array:
        return rows if self._numbers is None else self._numbers[rows]

    def comparable(self, rows: Array) -> list[Any]:
        return list(self.ranks(rows).tolist())

    def compare(self, rows: Array, value: Any) -> tuple[Mask, Mask]:
        numbers = self.ranks(rows)
        return numbers < value, numbers == value


class TextKey:
    """This key sorts a column of text in natural order, so that `task-2` comes before `task-10`."""

    def __init__(self, frame: Frame, name: str) -> None:
        self._frame = frame
        self._name = name

    @cached_property
    def _doubled_ranks(self) -> Array:
        """Return twice each row's rank in its own segment. That leaves odd numbers for texts that the segment lacks."""
        return 2 * self._frame.gather(lambda segment: segment.texts(self._name).natural_ranks(), np.int32)

    def ranks(self, rows: Array) -> Array:
        if 8 * len(rows) < self._frame.size:  # This spares sorting the texts of all the other rows.
            texts = self._frame.texts(self._name, rows)
            places = {text: place for place, text in enumerate(naturally_sorted(set(texts)))}
            return np.fromiter(map(places.__getitem__, texts), np.int32)
        ranks: Array = self._frame.codes(self._name)[0][rows]
        return ranks

    def comparable(self, rows: Array) -> list[Any]:
        texts = self._frame.texts(self._name, rows)
        keys = {text: natural_key(text) for text in set(texts)}
        return [keys[text] for text in texts]

    def compare(self, rows: Array, value: Any) -> tuple[Mask, Mask]:
        counts = np.diff(np.searchsorted(rows, self._frame.offsets))
        places = np.zeros(len(counts), np.int32)
        for number in np.flatnonzero(counts).tolist():
            place, is_there = self._frame.segments[number].texts(self._name).natural_place(value)
            places[number] = 2 * place if is_there else 2 * place - 1
        ranks, pivots = self._doubled_ranks[rows], np.repeat(places, counts)
        return ranks < pivots, ranks == pivots


class Order:
    """An order sorts rows by some keys. Ties go by path, and then by place in the file."""

    def __init__(self, frame: Frame, keys: Sequence[SortKey], descending: bool) -> None:
        self._keys = [*keys, TextKey(frame, "path"), NumberKey(None)]
        self._descending = descending

    def _sorted(self, rows: Array) -> list[tuple[Any, ...]]:
        """Return the rows' tuples of keys, sorted. The last key is the row's number."""
        return sorted(zip(*(key.comparable(rows) for key in self._keys), strict=True))

    def _precede(self, rows: Array, pivot: tuple[Any, ...], depth: int = 0) -> Mask:
        """Return a mask of the rows whose keys sort before the pivot's."""
        less, equal = self._keys[depth].compare(rows, pivot[depth])
        if depth + 1 < len(self._keys) and equal.any():
            tied = np.flatnonzero(equal)
            less[tied] = self._precede(rows[tied], pivot, depth + 1)
        return less

    def place(self, rows: Array, row: int) -> int:
        """Return how many of the rows are listed before that one, which need not be among them."""
        less = int(np.count_nonzero(self._precede(rows, self._sorted(np.array([row]))[0])))
        if not self._descending:
            return less
        others = len(rows) - 1 if contains(rows, row) else len(rows)
        return others - less

    def window(self, rows: Array, start: int, stop: int) -> Array:
        """Return the rows that are listed from place `start` up to place `stop`."""
        stop = min(stop, len(rows))
        if start >= stop:
            return rows[:0]
        if stop - start > _MAX_TO_SORT_AS_TUPLES:
            return self.sort(rows)[start:stop]
        if self._descending:
            return self._ascending_window(rows, len(rows) - stop, len(rows) - start)[::-1]
        return self._ascending_window(rows, start, stop)

    def _ascending_window(self, rows: Array, start: int, stop: int) -> Array:
        random = np.random.default_rng(0)
        while len(rows) > _FEW_ENOUGH_TO_SORT + 3 * (stop - start):
            sample = self._sorted(rows[np.unique(random.integers(len(rows), size=_SAMPLE_SIZE))])
            scale = len(sample) / len(rows)
            margin = math.sqrt(len(sample))
            low = math.floor(start * scale - margin)
            high = math.ceil(stop * scale + margin)
            # A pivot that proves to lie inside the window is not used, and the next round draws another.
            if high < len(sample):
                kept = self._precede(rows, sample[high])
                if np.count_nonzero(kept) >= stop:
                    rows = rows[kept]
            if low > 0:
                before = self._precede(rows, sample[low])
                skipped = int(np.count_nonzero(before))
                if skipped <= start:
                    rows = rows[~before]
                    start -= skipped
                    stop -= skipped
        return np.array([keys[-1] for keys in self._sorted(rows)[start:stop]], np.intp)

    def sort(self, rows: Array) -> Array:
        ordered: Array = rows[np.lexsort([key.ranks(rows) for key in reversed(self._keys)])]
        return ordered[::-1] if self._descending else ordered


def contains(rows: Array, row: int) -> bool:
    """Return whether the row is among these ascending rows."""
    place = np.searchsorted(rows, row)
    return bool(place < len(rows) and rows[place] == row)
