"""A reader can depend on just those names in a folder that match a pattern.

If it depended on the whole folder, every file of a run would be read again each time the run added one.
"""

import functools
import os
import re
import time
import zlib

SEPARATOR = "\0"  # Among a source's paths, a listing has the key FOLDER + SEPARATOR + PATTERN.
_FINE_TICK_SECONDS = 0.02
_COARSE_TICK_SECONDS = 2.0


def matching(stat_hashes: dict[str, int], folder: str, pattern: str) -> tuple[str, ...]:
    """Return the folder's names that match, sorted, and add the listing to a source's `stat_hashes`."""
    names, stat_hash = _listing(folder, pattern)
    stat_hashes.setdefault(folder + SEPARATOR + pattern, stat_hash)
    return names


def listing_hash(key: str) -> int:
    """Return a number that changes whenever the listing with this key does."""
    folder, _, pattern = key.partition(SEPARATOR)
    return _listing(folder, pattern)[1]


def changed_within_a_tick(status: os.stat_result) -> bool:
    """Return whether the last change is so recent that a second one could leave the file's times as they are."""
    tick = _FINE_TICK_SECONDS if status.st_ctime_ns % 10**9 else _COARSE_TICK_SECONDS
    return abs(time.time() - status.st_ctime) < tick


def _listing(folder: str, pattern: str) -> tuple[tuple[str, ...], int]:
    try:
        status = os.stat(folder)
        if changed_within_a_tick(status):
            return _list(folder, pattern)
        return _cached_list(folder, pattern, (status.st_ino, status.st_ctime_ns))
    except (OSError, ValueError):
        return (), 0


@functools.lru_cache(maxsize=2048)
def _cached_list(folder: str, pattern: str, version: tuple[int, int]) -> tuple[tuple[str, ...], int]:
    return _list(folder, pattern)


def _list(folder: str, pattern: str) -> tuple[tuple[str, ...], int]:
    names = tuple(sorted(filter(re.compile(pattern).fullmatch, os.listdir(folder))))
    return names, zlib.crc32(os.fsencode("/".join(names)))
