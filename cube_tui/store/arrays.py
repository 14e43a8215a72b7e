"""Counting and adding up by group, over a million rows, in little memory."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Mask = NDArray[np.bool_]

_CHUNK = 2**15  # rows. Their temporary arrays stay in the processor's cache, and need no fresh pages


def chunks(size: int) -> Iterator[slice]:
    return (slice(start, start + _CHUNK) for start in range(0, size, _CHUNK))


def indexer(rows: Mask) -> Array | slice:
    """The quickest way to take those entries from several columns."""
    number = np.count_nonzero(rows)
    return slice(None) if number == len(rows) else np.flatnonzero(rows) if 8 * number < len(rows) else rows


def accumulate(sums: Array, groups: Array, values: Array | int = 1) -> None:
    if len(sums) == 1:
        sums += len(groups) if isinstance(values, int) else values.sum()
    elif len(sums) <= _CHUNK // 4:
        sums += np.bincount(groups, None if isinstance(values, int) else values, len(sums))
    else:
        np.add.at(sums, groups, sums.dtype.type(values) if isinstance(values, int) else values)


def sum_by_group(groups: Array, size: int, values: Array | None = None) -> Array:
    """With no values, it counts."""
    sums = np.zeros(size, np.int64 if values is None else np.float64)
    for chunk in chunks(len(groups)):
        accumulate(sums, groups[chunk], 1 if values is None else values[chunk].astype(np.float64, copy=False))
    return sums


class ExactSums:
    """The same whatever the order of the rows: the leading bits add up with no rounding, and the rest are tiny."""

    def __init__(self, size: int, largest: float) -> None:
        self._shift = 1.5 * 2.0 ** min(1000, math.frexp(largest)[1] + 26)
        self._leading, self._rest = np.zeros(size), np.zeros(size)

    def add(self, groups: Array, values: Array) -> None:
        leading = (values + self._shift) - self._shift
        accumulate(self._leading, groups, leading)
        if (rest := values - leading).any():
            accumulate(self._rest, groups, rest)

    @property
    def totals(self) -> Array:
        return self._leading + self._rest


def max_magnitude(values: Array) -> float:
    """NaN is left out."""
    return float(max(np.fmax.reduce(values, initial=0), -np.fmin.reduce(values, initial=0)))


def factorize(values: Array) -> tuple[Array, int]:
    """Each value's place among the distinct ones, and how many there are. It takes a third of `np.unique`'s memory."""
    order = np.argsort(values)
    codes, size = np.empty(len(values), np.int32), 0
    last = None
    for chunk in chunks(len(values)):
        ordered = values[order[chunk]]
        is_new = np.concatenate([[last is None or ordered[0] != last], ordered[1:] != ordered[:-1]])
        places = np.cumsum(is_new, dtype=np.int32) + (size - 1)
        codes[order[chunk]], size, last = places, int(places[-1]) + 1, ordered[-1]
    return codes, size


def duplicates(values: Array) -> Array:
    """Return the values other than 0 that occur more than once."""
    ordered = np.sort(values)
    found: Array = ordered[1:][(ordered[1:] == ordered[:-1]) & (ordered[1:] != 0)]
    return found


def renumber(codes: Array, size: int) -> tuple[Array, int]:
    """Codes below `size` as 0, 1, 2... in the same order, and how many there are."""
    if size > 4 * len(codes) + 1000:
        return factorize(codes)
    used = np.zeros(size, np.bool_)
    for chunk in chunks(len(codes)):
        used[codes[chunk]] = True
    number = int(np.count_nonzero(used))
    return codes if number == size else look_up(np.cumsum(used, dtype=np.int32) - 1, codes), number


def look_up(table: Array, codes: Array) -> Array:
    found = np.empty(len(codes), table.dtype)
    for chunk in chunks(len(codes)):
        found[chunk] = table.take(codes[chunk])
    return found


def split_by(keys: Array, values: Array) -> Iterator[tuple[int, Array]]:
    """Yield each distinct key, in ascending order, with the values that have it."""
    order = np.argsort(keys, kind="stable")
    distinct, starts = np.unique(keys[order], return_index=True)
    return zip(distinct.tolist(), np.split(values[order], starts[1:]), strict=False)


def pair_up(first: Array, first_size: int, second: Array, second_size: int) -> tuple[Array, int]:
    """A code for each distinct pair, in the order of the first and then the second."""
    if second_size <= 1 or first_size <= 1:
        return renumber(first, first_size) if second_size <= 1 else renumber(second, second_size)
    pairs: Array = first.astype(np.int32 if first_size * second_size < 2**31 else np.int64)
    pairs *= second_size
    pairs += second
    return renumber(pairs, first_size * second_size)


def clusters(groups: Array, size: int, members: Array, number: int) -> tuple[Array, Array]:
    """A code for each row's pair of group and member, and the group of each code."""
    group_of = np.zeros(number, np.int32)
    if size == 1:
        return members, group_of
    _note_groups(group_of, members, groups)
    if all(np.array_equal(group_of.take(members[chunk]), groups[chunk]) for chunk in chunks(len(groups))):
        return members, group_of  # no member is in two groups
    pairs, number = pair_up(groups, size, members, number)
    _note_groups(group_of := np.zeros(number, np.int32), pairs, groups)
    return pairs, group_of


def _note_groups(group_of: Array, members: Array, groups: Array) -> None:
    for chunk in chunks(len(groups)):
        group_of[members[chunk]] = groups[chunk]
