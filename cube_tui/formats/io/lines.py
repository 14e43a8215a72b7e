"""Reads a file of lines from where the last read stopped, so that an append costs what was appended."""

import codecs
import functools
import os
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

from cube_tui.formats.io.decoding import MOST_BYTES, to_utf8, too_large
from cube_tui.formats.io.source import Source, stamp_of

_CHECKED_WHOLE_BYTES = 2**17
_END_BYTES = 2**13
_PROBES, _PROBE_BYTES = 32, 256
_TELLING_BYTES = 4  # fewer do not say whether a file is compressed, or how it is encoded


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
    purpose: tuple[type, bool, str | None]  # a fold is of use only to the same reader, asked for the same
    stamp: int = 0
    inode: int = 0
    size: int = 0  # of the file, at that time
    offset: int = 0  # just past the last line that was taken
    lines: int = 0  # the line breaks before that
    in_line: bool = False  # that line had no line break yet
    checksum: int = 0  # of what lies before the offset
    weight: int | None = None  # about how many bytes the fold holds, if far fewer than the file


def fold_lines(source: Source, path: str, start: Callable[[], Folded]) -> Folded:
    """The fold, with all of the file's lines added. It is the one of the last read, if the file has only grown.

    So a fold must not keep `source`, and a reader must hand out copies of whatever it or its caller will change.
    """
    fold = start()
    purpose = (type(fold), source.full, source.only)
    bookmark: Bookmark | None = source.bookmarks.pop(path, None) if source.bookmarks else None
    if bookmark is not None and bookmark.purpose == purpose and _go_on(source, path, bookmark):
        fold, source.resumed = bookmark.fold, True
    elif path == source.path:
        bookmark = _read_all(source, path, Bookmark(fold, purpose), source.raw())
    else:
        stored = source.raw(path)
        with source.within(path):
            bookmark = _read_all(source, path, Bookmark(fold, purpose), stored)
    if bookmark is not None and source.bookmarks is not None:
        source.bookmarks[path] = bookmark
    return fold


def _whole_lines(fold: Fold, data: bytes) -> bytes:
    ended = data.rfind(b"\n") + 1
    return data if ended == len(data) or fold.is_whole(data[ended:]) else data[:ended]


def _read_all(source: Source, path: str, bookmark: Bookmark, stored: bytes) -> Bookmark | None:
    """Gives no bookmark if none is wanted, or if the lines are not the file's own bytes."""
    data = _whole_lines(bookmark.fold, to_utf8(stored))
    bookmark.fold.add_lines(data, 1)
    start = len(codecs.BOM_UTF8) if stored.startswith(codecs.BOM_UTF8) else 0
    if source.bookmarks is None or len(data) < _TELLING_BYTES or not stored.startswith(data, start):
        return None
    if (status := source.stat(path)) is None:
        return None
    bookmark.stamp, bookmark.inode, bookmark.size = source.stamps[path], status.st_ino, len(stored)
    bookmark.offset, bookmark.lines, bookmark.in_line = start + len(data), data.count(b"\n"), data[-1:] != b"\n"
    bookmark.checksum = checksum(lambda length, at: stored[at : at + length], bookmark.offset)
    return bookmark


def has_only_grown(bookmark: Bookmark, status: os.stat_result) -> bool:
    """As far as its status tells."""
    untouched = stamp_of(status) == bookmark.stamp
    return status.st_ino == bookmark.inode and (untouched or status.st_size > bookmark.size)


def _go_on(source: Source, path: str, bookmark: Bookmark) -> bool:
    """Adds what follows the bookmark, and moves it. False if the file was replaced, cut or rewritten."""
    with source.open(path) as file:
        status = os.fstat(file.fileno())
        if not has_only_grown(bookmark, status):
            return False
        if status.st_size > MOST_BYTES:
            raise too_large("the file", MOST_BYTES)
        file.seek(bookmark.offset)
        stored = file.read()
        try:  # incremental, so that a character cut in half at the end is dropped
            appended = codecs.getincrementaldecoder("utf-8")().decode(stored).encode()
        except UnicodeDecodeError:
            return False  # a whole read says where
        line_break = b""
        if bookmark.in_line and appended:
            line_break = appended[: appended.find(b"\n") + 1]
            if line_break not in (b"\n", b"\r\n"):
                return False  # the line that was taken for whole goes on
        data = _whole_lines(bookmark.fold, appended[len(line_break) :])
        offset = bookmark.offset + len(line_break) + len(data)
        # The old checksum is tested last, so that it also catches a rewrite during this read.
        read = functools.partial(os.pread, file.fileno())
        new_checksum = checksum(read, offset)
        if checksum(read, bookmark.offset) != bookmark.checksum:
            return False
        first_line = bookmark.lines + bool(line_break) + 1
        bookmark.fold.add_lines(data, first_line)
    if taken := line_break + data:
        bookmark.in_line = taken[-1:] != b"\n"
    bookmark.stamp, bookmark.size = stamp_of(status), bookmark.offset + len(stored)
    bookmark.offset, bookmark.lines, bookmark.checksum = offset, bookmark.lines + taken.count(b"\n"), new_checksum
    return True


def checksum(read: Callable[[int, int], bytes], size: int, whole_up_to: int = _CHECKED_WHOLE_BYTES) -> int:
    """Of the first `size` bytes; where they are many, of both ends and of samples between them."""
    spans = [(0, size)]
    if size > whole_up_to:
        probes = [(size * number // (_PROBES + 1), _PROBE_BYTES) for number in range(1, _PROBES + 1)]
        spans = [(0, _END_BYTES), *probes, (size - _END_BYTES, _END_BYTES)]
    return zlib.crc32(b"".join([read(length, start) for start, length in spans]))
