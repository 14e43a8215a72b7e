"""Tells which pages of a block may hold a text, with none of them opened.

A sieve has a row for each hash of five bytes, and in it a bit for each page. The rows lie on shelves that are sealed
one by one, so a search reads only a few kilobytes of it. It never leaves out a page that holds the text.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, Protocol

import numpy as np

from cube_tui.store.arrays import Array
from cube_tui.store.disk_cache import verify_checksum, with_checksum

_GRAM = 5
_SPREAD = np.uint64((0x9E3779B97F4A7C15 << 8 * (8 - _GRAM)) % 2**64)  # shifted, so that further bytes do not count
_POWER = 17  # of two, in rows
_SHELVES = 256
_ROWS_ON_A_SHELF = 2**_POWER // _SHELVES
_MOST_HALVINGS, _LEAST_FILL = 6, 0.12
_HASHED_AT_ONCE = 2**16
_MOST_PROBES = 24
EVERY_PAGE = -1


class Stored(Protocol):
    """Bytes that are read only where they are sliced."""

    def __len__(self) -> int: ...
    def __getitem__(self, span: slice, /) -> Any: ...  # bytes, but SQLite's stubs say otherwise


class Damaged(Exception):
    pass


def checked(data: bytes) -> memoryview:
    if (whole := verify_checksum(data)) is None:
        raise Damaged
    return whole


def _hashes(data: bytes) -> Array:
    grams: Array = np.ndarray(max(0, len(data) - _GRAM + 1), "<u8", data + bytes(8 - _GRAM), 0, (1,)) * _SPREAD
    grams >>= np.uint64(64 - _POWER)
    return grams.view(np.int64)


def sieve_of(pages: Sequence[bytes]) -> bytes:
    bits, halvings = np.zeros((len(pages), 2**_POWER), np.bool_), 0
    for own, page in zip(bits, pages, strict=True):
        for start in range(0, len(page), _HASHED_AT_ONCE):
            own[_hashes(page[start : start + _HASHED_AT_ONCE + _GRAM - 1])] = True
    while halvings < _MOST_HALVINGS and np.count_nonzero(bits) < _LEAST_FILL * bits.size:
        bits, halvings = bits.view(np.uint16) != 0, halvings + 1
    shelves = np.packbits(bits.T.reshape(_SHELVES, -1), axis=1, bitorder="little")
    return b"".join([with_checksum(bytes([halvings]) + shelf.tobytes()) for shelf in shelves])


@lru_cache(maxsize=8)
def _probes(needle: bytes) -> list[tuple[int, int]]:
    """Shelves and rows. Neighbouring grams tell much the same, so those that do not overlap come first."""
    hashes = _hashes(needle).tolist()
    spread = dict.fromkeys(one for start in range(_GRAM) for one in hashes[start::_GRAM])
    return [divmod(one, _ROWS_ON_A_SHELF) for one in spread][:_MOST_PROBES]


def sift(sieve: Stored, needle: bytes) -> int:
    """A bit for each page that may hold it. Raises Damaged."""
    found, size = EVERY_PAGE, len(sieve) // _SHELVES
    for number, row in _probes(needle) if size else ():
        shelf = checked(sieve[number * size : (number + 1) * size])
        halvings, rows = shelf[0], shelf[1:]
        pages = len(rows) * 8 // (_ROWS_ON_A_SHELF >> halvings)
        start, skipped = divmod((row >> halvings) * pages, 8)
        found &= int.from_bytes(rows[start : start + pages // 8 + 2], "little") >> skipped & (1 << pages) - 1
        if not found:
            break
    return found
