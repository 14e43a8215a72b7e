"""An n-gram filter tells which pages of a block may hold a text, without opening any of them.

It has a row for each hash of five bytes, and in that row a bit for each page. The rows lie in chunks that are
checksummed one by one, so a search reads only a few kilobytes of it. It never leaves out a page that holds the text.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, Protocol

import numpy as np

from cube_tui.store.arrays import Array
from cube_tui.store.disk_cache import verify_checksum, with_checksum

_NGRAM_BYTES = 5
# An n-gram is read as eight bytes. The multiplier is shifted so that the three further bytes do not count.
_HASH_MULTIPLIER = np.uint64((0x9E3779B97F4A7C15 << 8 * (8 - _NGRAM_BYTES)) % 2**64)
_HASH_BITS = 17
_CHUNKS = 256
_ROWS_IN_A_CHUNK = 2**_HASH_BITS // _CHUNKS
# While too few bits are set, the filter is halved by merging neighbouring rows.
_MAX_HALVINGS = 6
_LEAST_FILL = 0.12
_HASHED_AT_ONCE = 2**16
_MAX_PROBES = 24
EVERY_PAGE = -1


class Blob(Protocol):
    """A blob holds bytes that are read only where they are sliced."""

    def __len__(self) -> int: ...
    def __getitem__(self, span: slice, /) -> Any: ...  # It returns bytes, but SQLite's stubs say otherwise.


class Damaged(Exception):
    """A stored block of text is missing, or does not match its checksum."""


def verified(data: bytes) -> memoryview:
    """Return the data without its checksum, or raise Damaged if that does not match."""
    content = verify_checksum(data)
    if content is None:
        raise Damaged
    return content


def _hashes(data: bytes) -> Array:
    """Return the hash of the n-gram that starts at each byte."""
    number = max(0, len(data) - _NGRAM_BYTES + 1)
    padded = data + bytes(8 - _NGRAM_BYTES)
    hashes: Array = np.ndarray(number, "<u8", buffer=padded, strides=(1,)) * _HASH_MULTIPLIER
    hashes >>= np.uint64(64 - _HASH_BITS)
    return hashes.view(np.int64)


def build_filter(pages: Sequence[bytes]) -> bytes:
    bits = np.zeros((len(pages), 2**_HASH_BITS), np.bool_)
    for page_bits, page in zip(bits, pages, strict=True):
        for start in range(0, len(page), _HASHED_AT_ONCE):
            page_bits[_hashes(page[start : start + _HASHED_AT_ONCE + _NGRAM_BYTES - 1])] = True
    halvings = 0
    while halvings < _MAX_HALVINGS and np.count_nonzero(bits) < _LEAST_FILL * bits.size:
        bits = bits.view(np.uint16) != 0
        halvings += 1
    chunks = np.packbits(bits.T.reshape(_CHUNKS, -1), axis=1, bitorder="little")
    return b"".join([with_checksum(bytes([halvings]) + chunk.tobytes()) for chunk in chunks])


@lru_cache(maxsize=8)
def _probes(needle: bytes) -> list[tuple[int, int]]:
    """Return the chunk and the row of each n-gram to look up.

    Neighbouring n-grams tell much the same, so those that do not overlap come first.
    """
    hashes = _hashes(needle).tolist()
    distinct = dict.fromkeys(one for start in range(_NGRAM_BYTES) for one in hashes[start::_NGRAM_BYTES])
    return [divmod(one, _ROWS_IN_A_CHUNK) for one in distinct][:_MAX_PROBES]


def candidate_pages(ngram_filter: Blob, needle: bytes) -> int:
    """Return an integer with a bit set for each page that may hold the needle. Raise Damaged for a bad chunk."""
    chunk_size = len(ngram_filter) // _CHUNKS
    if not chunk_size:  # A block of one page has no filter.
        return EVERY_PAGE
    candidates = EVERY_PAGE
    for number, row in _probes(needle):
        chunk = verified(ngram_filter[number * chunk_size : (number + 1) * chunk_size])
        halvings, rows = chunk[0], chunk[1:]
        pages = len(rows) * 8 // (_ROWS_IN_A_CHUNK >> halvings)
        start, skipped_bits = divmod((row >> halvings) * pages, 8)
        bits = int.from_bytes(rows[start : start + pages // 8 + 2], "little") >> skipped_bits
        candidates &= bits & ((1 << pages) - 1)
        if not candidates:
            break
    return candidates
