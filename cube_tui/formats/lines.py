"""Reads a file of lines from where the last read stopped, so that an append costs what was appended."""

import codecs
import os
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

from cube_tui.formats.decoding import MOST_BYTES, to_utf8, too_large
from cube_tui.formats.source import Source, stamp_of

_CHECKED_WHOLE_BYTES = 2**17
_END_BYTES = 2**13
_PROBES, _PROBE_BYTES = 64, 256


class Fold(Protocol):
    """Takes in a file's lines, some at a time."""

    def add_lines(self, data: bytes, first_line: int) -> None:
        """`data` is UTF-8. Only a last line that `is_whole` can lack its line break."""

    def is_whole(self, line: bytes) -> bool:
        """Whether a last line with no line break is whole. If not, it is left for the next read."""


Folded = TypeVar("Folded", bound=Fold)


@dataclass
class Bookmark:
    fold: Any
    size: int  # of the file, at that time
    offset: int  # just past the last line that was taken
    lines: int
    stamp: int = 0
    inode: int = 0
    checksum: int = 0


def fold_lines(source: Source, path: str, start: Callable[[], Folded]) -> Folded:
    """The fold, with all of the file's lines added. It is the one of the last read, if the file has only grown.

    So a reader must hand out copies of whatever it or its caller will change.
    """
    bookmark: Bookmark | None = source.bookmarks.pop(path, None) if source.bookmarks else None
    if bookmark is not None and (appended := _appended(source, path, bookmark)) is not None:
        fold: Folded = bookmark.fold
        data, offset, lines = appended, bookmark.offset, bookmark.lines
        source.resumed = resumable = True
    else:
        fold, stored = start(), source.raw(path)
        with source.within(path):
            data = to_utf8(stored)
        offset, lines = len(codecs.BOM_UTF8) if stored.startswith(codecs.BOM_UTF8) else 0, 0
        resumable = source.bookmarks is not None and len(stored) == offset + len(data) and stored.endswith(data)
    size, ended = offset + len(data), data.rfind(b"\n") + 1
    if ended < len(data) and fold.is_whole(data[ended:]):
        resumable = False  # what is written next may yet spoil that line
    else:
        data = data[:ended]
    with source.within(path):
        fold.add_lines(data, lines + 1)
    if resumable:
        _leave_bookmark(source, path, Bookmark(fold, size, offset + len(data), lines + data.count(b"\n")))
    return fold


def _leave_bookmark(source: Source, path: str, bookmark: Bookmark) -> None:
    with source.open(path) as file:
        bookmark.checksum = _checksum(file.fileno(), bookmark.offset)
        status = os.fstat(file.fileno())
    bookmark.stamp, bookmark.inode = stamp_of(status), status.st_ino
    # If it was written meanwhile and has not grown, the checksum may be of other bytes than were read.
    if source.bookmarks is not None and (bookmark.stamp == source.stamps[path] or status.st_size > bookmark.size):
        source.bookmarks[path] = bookmark


def _appended(source: Source, path: str, bookmark: Bookmark) -> bytes | None:
    """What follows the bookmark, or None if the file was replaced, cut or rewritten."""
    with source.open(path) as file:
        status = os.fstat(file.fileno())
        untouched = stamp_of(status) == bookmark.stamp
        if status.st_ino != bookmark.inode or (status.st_size <= bookmark.size and not untouched):
            return None
        if status.st_size > MOST_BYTES:
            raise too_large("the file", MOST_BYTES)
        if _checksum(file.fileno(), bookmark.offset) != bookmark.checksum:
            return None
        file.seek(bookmark.offset)
        data = file.read()
    try:
        codecs.getincrementaldecoder("utf-8")().decode(data)
    except UnicodeDecodeError:
        return None  # a whole read says where
    return data


def _checksum(descriptor: int, size: int) -> int:
    """Of the first `size` bytes; where they are many, of both ends and of samples between them."""
    spans = [(0, size)]
    if size > _CHECKED_WHOLE_BYTES:
        probes = [(size * number // (_PROBES + 1), _PROBE_BYTES) for number in range(1, _PROBES + 1)]
        spans = [(0, _END_BYTES), *probes, (size - _END_BYTES, _END_BYTES)]
    return zlib.crc32(b"".join([os.pread(descriptor, length, start) for start, length in spans]))
