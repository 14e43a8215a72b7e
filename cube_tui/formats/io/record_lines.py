"""A file of JSON Lines of any size: read on from where the last read stopped, or one line by its place."""

import codecs
import contextlib
import functools
import io
import os
import zlib
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import IO, Any

import msgspec

from cube_tui.formats.io.decoding import Corrupt, CutShort, parse_json
from cube_tui.formats.io.lines import Bookmark, checksum, has_only_grown
from cube_tui.formats.io.records import Record, RecordErrors, line_value, lines_of
from cube_tui.formats.io.side_by_side import Block
from cube_tui.formats.io.source import Source, stamp_of

LineParser = Callable[[bytes, int], Any]
Tree = dict[str, "Tree"]
_CHECKED_WHOLE_BYTES = 2**23  # a rewrite of a file up to this size is noticed at once, whatever it changes
_END_BYTES = 128
_SEARCHED_BYTES = 2**16
_BYTES_KEPT_FOR_AN_EPISODE = 300
_members = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode
_objects = msgspec.json.Decoder(list[dict[str, msgspec.Raw]]).decode
_LIST, _OBJECT = b"[{"
_decode = msgspec.json.Decoder().decode


def partial_parser(left_out: Collection[str] = (), left_raw: Collection[str] = ()) -> LineParser:
    """Parses a line without the top-level keys `left_out`, and with the lists at the dotted keys `left_raw` unparsed.

    Those are `msgspec.Raw`. A list of objects on the way to one stands for each of its items.
    """
    tree: Tree = {}
    for path in left_raw:
        functools.reduce(lambda branch, key: branch.setdefault(key, {}), path.split("."), tree)

    def skimmed(members: dict[str, Any], branch: Tree) -> dict[str, Any]:
        for key, raw in members.items():
            if key not in branch:
                members[key] = _decode(raw)
            elif (opening := memoryview(raw)[0]) == _LIST:
                members[key] = [skimmed(item, branch[key]) for item in _objects(raw)] if branch[key] else raw
            else:
                members[key] = skimmed(_members(raw), branch[key]) if opening == _OBJECT else _decode(raw)
        return members

    def skim(line: bytes, number: int) -> Any:
        try:
            members = _members(line)
            for key in left_out:
                members.pop(key, None)
            return skimmed(members, tree)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
            return parse_json(line, number)

    return skim


def _mark(line: bytes) -> int:
    return zlib.crc32(line[:_END_BYTES] + line[-_END_BYTES:], len(line))


class LineFile:
    def __init__(self, source: Source, file: IO[bytes]) -> None:
        self._source, self._file = source, file
        self._read = functools.partial(os.pread, file.fileno())
        self.offset: int | None = 0  # just past the last line that was taken. None if the file is recoded
        self.line_count = 0
        self._in_line = False  # that line had no line break yet
        self.cut_line = 0  # the number of a last line that is not whole
        self._status = os.fstat(file.fileno())

    def record_at(self, place: tuple[int, int, int]) -> Record | None:
        """None if another line lies there now."""
        offset, number, mark = place
        line = next(lines_of(self._file, offset, buffered=2**16)[0], b"")
        return Record(line_value(line, number), number, number, place) if line and _mark(line) == mark else None

    def records_before(self, end: int, text: str) -> Iterator[Record]:
        """Those of the lines before that offset that hold the text, the nearest first. Their numbers are not known."""
        wanted, size = text.encode(errors="replace"), _SEARCHED_BYTES
        while end:
            start = max(0, end - size)
            data = self._read(end - start, start)
            whole_from = data.find(b"\n", 0, -1) + 1 if start else 0
            if start and not whole_from:
                size *= 2
                continue
            for line in reversed(io.BytesIO(data[whole_from:]).readlines()) if wanted in data else ():
                end -= len(line)
                with contextlib.suppress(Corrupt):  # the listing reports it
                    if wanted in line:
                        yield Record(line_value(line.removeprefix(codecs.BOM_UTF8), 0), 0, 0, (end, 0, _mark(line)))
            end = start + whole_from

    def resume(self, purpose: tuple[type, bool, str | None], still_holds: Callable[[Any], bool]) -> Any:
        """What was kept with the place, if the file has only grown since. `records` then gives only the new ones."""
        source = self._source
        old: Bookmark | None = source.bookmarks.pop(source.path, None) if source.bookmarks else None
        if old is None or old.purpose != purpose or not has_only_grown(old, self._status) or not still_holds(old.fold):
            return None
        following = self._read(2, old.offset) if old.in_line else b""
        line_break = following[: following.find(b"\n") + 1]
        if following and line_break not in (b"\n", b"\r\n"):
            return None
        if checksum(self._read, old.offset, _CHECKED_WHOLE_BYTES) != old.checksum:
            return None
        self.offset, self.line_count = old.offset + len(line_break), old.lines
        self._in_line = old.in_line and not line_break
        source.resumed = source.appended = True
        return old.fold

    def records(self, faults: RecordErrors, skim: LineParser | None) -> Iterator[Record]:
        """The caller may stop after any of them, and ask again."""
        if not self._in_line:
            lines, self.offset = lines_of(self._file, self.offset or 0)
            yield from self._records(lines, faults, skim)

    def records_in(self, block: Block, faults: RecordErrors, skim: LineParser | None) -> Iterator[Record]:
        self.offset, self.line_count = block.offset, block.lines_before
        return self._records(block.lines, faults, skim)

    def _records(self, lines: Iterable[bytes], faults: RecordErrors, skim: LineParser | None) -> Iterator[Record]:
        parse = skim or parse_json
        for number, line in enumerate(lines, self.line_count + 1):
            offset, value = self.offset, None
            try:
                value = line_value(line, number, parse)
            except CutShort:
                self.cut_line = number
                return
            except Corrupt as error:
                faults.add(str(error))
            self.line_count, self._in_line = number, not line.endswith(b"\n")
            if offset is not None:
                self.offset = offset + len(line)
            if value is not None:
                yield Record(value, number, number, None if offset is None else (offset, number, _mark(line)))

    def save_bookmark(self, purpose: tuple[type, bool, str | None], kept: Any, episodes: int) -> None:
        source, status, offset = self._source, self._status, self.offset
        if source.bookmarks is None or not source.takes_appends or not offset:
            return
        # What changed during the read without growing was rewritten, perhaps behind the reader.
        now = os.fstat(self._file.fileno())
        if now.st_size <= status.st_size and stamp_of(now) != stamp_of(status):
            return
        mark = Bookmark(kept, purpose, stamp_of(status), status.st_ino, status.st_size, offset, self.line_count)
        mark.in_line, mark.checksum = self._in_line, checksum(self._read, offset, _CHECKED_WHOLE_BYTES)
        mark.weight = episodes * _BYTES_KEPT_FOR_AN_EPISODE
        source.bookmarks[source.path], source.goes_by_appends = mark, True
