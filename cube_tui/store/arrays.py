"""This module counts and sums by group over a million rows, in little memory.

Groups are given as an array of codes, each below the `size` that comes with it.
"""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Mask = NDArray[np.bool_]

# The temporary arrays for this many rows stay in the processor's cache, and need no fresh pages of memory.
_CHUNK = 2**15


def chunks(size: int) -> Iterator[slice]:
    return (slice(start, start + _CHUNK) for start in range(0, size, _CHUNK))


def indexer(rows: Mask) -> Array | slice:
    """Return the index that takes these entries from several columns most quickly."""
    count = np.count_nonzero(rows)
    if count == len(rows):
        return slice(None)
    return np.flatnonzero(rows) if 8 * count < len(rows) else rows


def accumulate(sums: Array, groups: Array, values: Array | int = 1) -> None:
    """Add each value, or else 1, to the sum of its group, in the way that is quickest for so many groups."""
    if len(sums) == 1:
        sums += len(groups) if isinstance(values, int) else values.sum()
    elif len(sums) <= _CHUNK // 4:
        sums += np.bincount(groups, None if isinstance(values, int) else values, len(sums))
    else:
        np.add.at(sums, groups, sums.dtype.type(values) if isinstance(values, int) else values)


def sum_by_group(groups: Array, size: int, values: Array | None = None) -> Array:
    """Return the sum of each group's values, or the number of its entries if there are no values."""
    sums = np.zeros(size, np.int64 if values is None else np.float64)
    for chunk in chunks(len(groups)):
        accumulate(sums, groups[chunk], 1 if values is None else values[chunk].astype(np.float64, copy=False))
    return sums


class ExactSums:
    """These sums by group come out the same whatever the order of the rows.

    Each value is split in two. The leading bits add up with no rounding, and the remainders are tiny.
    """

    def __init__(self, size: int, largest: float) -> None:
        self._shift = 1.5 * 2.0 ** min(1000, math.frexp(largest)[1] + 26)
        self._leading = np.zeros(size)
        self._rest = np.zeros(size)

    def add(self, groups: Array, values: Array) -> None:
        leading = (values + self._shift) - self._shift
        accumulate(self._leading, groups, leading)
        rest = values - leading
        if rest.any():
            accumulate(self._rest, groups, rest)

    @property
    def totals(self) -> Array:
        return self._leading + self._rest


def max_magnitude(values: Array) -> float:
    """Return the largest absolute value, ignoring NaN."""
    return float(max(np.fmax.reduce(values, initial=0), -np.fmin.reduce(values, initial=0)))


def factorize(values: Array) -> tuple[Array, int]:
    """Return each value's place among the distinct values, and how many of those there are.

    This takes a third of the memory that `np.unique` does.
    """
    order = np.argsort(values)
    codes = np.empty(len(values), np.int32)
    size = 0
    last = None
    for chunk in chunks(len(values)):
        ordered = values[order[chunk]]
        is_new = np.concatenate([[last is None or ordered[0] != last], ordered[1:] != ordered[:-1]])
        places = np.cumsum(is_new, dtype=np.int32) + (size - 1)
        codes[order[chunk]] = places
        size = int(places[-1]) + 1
        last = ordered[-1]
    return codes, size


def duplicates(values: Array) -> Array:
    """Return the values other than 0 that occur more than once."""
    ordered = np.sort(values)
    found: Array = ordered[1:][(ordered[1:] == ordered[:-1]) & (ordered[1:] != 0)]
    return found


def renumber(codes: Array, size: int) -> tuple[Array, int]:
    """Close the gaps between the codes that are used. Return the new codes, in the same order, and their number."""
    if size > 4 * len(codes) + 1000:
        return factorize(codes)
    used = np.zeros(size, np.bool_)
    for chunk in chunks(len(codes)):
        used[codes[chunk]] = True
    number = int(np.count_nonzero(used))
    if number == size:
        return codes, number
    return look_up(np.cumsum(used, dtype=np.int32) - 1, codes), number


def look_up(table: Array, codes: Array) -> Array:
    """Return `table[codes]`, without NumPy's temporary copy of the codes at eight bytes each."""
    found = np.empty(len(codes), table.dtype)
    for chunk in chunks(len(codes)):
        found[chunk] = table.take(codes[chunk])
    return found


def split_by(keys: Array, values: Array) -> Iterator[tuple[int, Array]]:
    """Yield each distinct key, in ascending order, with the values that have it."""
    order = np.argsort(keys, kind="stable")
    distinct, starts = np.unique(keys[order], return_index=True)
    return zip(distinct.tolist(), np.split(values[order], starts[1:]), strict=False)


def combine_codes(first: Array, first_size: int, second: Array, second_size: int) -> tuple[Array, int]:
    """Return a code for each distinct pair of codes, ordered by the first and then the second, and their number."""
    if second_size <= 1:
        return renumber(first, first_size)
    if first_size <= 1:
        return renumber(second, second_size)
    pairs: Array = first.astype(np.int32 if first_size * second_size < 2**31 else np.int64)
    pairs *= second_size
    pairs += second
    return renumber(pairs, first_size * second_size)


def clusters(groups: Array, size: int, members: Array, member_count: int) -> tuple[Array, Array]:
    """Return a code for each row's pair of group and member, and the group of each code."""
    group_of = np.zeros(member_count, np.int32)
    if size == 1:
        return members, group_of
    _note_groups(group_of, members, groups)
    if all(np.array_equal(group_of.take(members[chunk]), groups[chunk]) for chunk in chunks(len(groups))):
        return members, group_of  # No member is in two groups.
    pairs, number = combine_codes(groups, size, members, member_count)
    group_of = np.zeros(number, np.int32)
    _note_groups(group_of, pairs, groups)
    return pairs, group_of


def _note_groups(group_of: Array, members: Array, groups: Array) -> None:
    for chunk in chunks(len(groups)):
        group_of[members[chunk]] = groups[chunk]
