"""Some of a folder's names, as a thing that a reading depends on.

To depend on the whole folder would have a run's every file read again each time the run adds one.
"""

import functools
import os
import re
import time
import zlib

SEPARATOR = "\0"  # between the folder and the pattern, in the key that stands for a listing among paths
_SETTLED_SECONDS = 0.02
_COARSE_SECONDS = 2.0


def matching(stamps: dict[str, int], folder: str, pattern: str) -> tuple[str, ...]:
    """The names that match, in order. The listing is added to a source's `stamps`."""
    names, stamp = _listing(folder, pattern)
    stamps.setdefault(folder + SEPARATOR + pattern, stamp)
    return names


def listing_stamp(key: str) -> int:
    folder, _, pattern = key.partition(SEPARATOR)
    return _listing(folder, pattern)[1]


def _listing(folder: str, pattern: str) -> tuple[tuple[str, ...], int]:
    try:
        status = os.stat(folder)
        # A second change within one tick of the file system's clock would leave the times as they are.
        tick = _SETTLED_SECONDS if status.st_ctime_ns % 10**9 else _COARSE_SECONDS
        lister = _listed.__wrapped__ if abs(time.time() - status.st_ctime) < tick else _listed
        return lister(folder, pattern, (status.st_ino, status.st_ctime_ns))
    except (OSError, ValueError):
        return (), 0


@functools.lru_cache(maxsize=2048)
def _listed(folder: str, pattern: str, edition: tuple[int, int]) -> tuple[tuple[str, ...], int]:
    names = tuple(sorted(filter(re.compile(pattern).fullmatch, os.listdir(folder))))
    return names, zlib.crc32(os.fsencode("/".join(names)))
