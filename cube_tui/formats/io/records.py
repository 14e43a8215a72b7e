"""The records of a JSON file, one at a time: its lines, the items of an array, or its one object."""

import codecs
import io
import json
import os
from collections.abc import Callable, Iterator
from typing import IO, Any, NamedTuple

from cube_tui.formats.io.decoding import MOST_LINE_BYTES, Corrupt, CutShort, parse_json, too_large
from cube_tui.formats.io.json_stream import JsonStream, text_chunks
from cube_tui.formats.io.shape import shape_of
from cube_tui.formats.io.source import Source

MAX_ERRORS = 20  # of one file. The rest are counted
KEY = "$key"  # holds the name of a record that lies in a mapping, not in a list
_BUFFER_BYTES = 2**20
_CUT_SHORT = "is cut short, and is left out until it is whole"


class Record(NamedTuple):
    value: Any
    number: int  # the line's in JSON Lines, else the item's, from 1
    line: int = 0  # where it starts, if known
    location: tuple[int, int, int] | None = None  # by which its line can be read alone
    checked: bool = False  # its episode came from another process, so the types of its fields have been checked

    @property
    def place(self) -> str:
        return f"line {self.line}" if self.line else f"item {self.number}"


class RecordErrors:
    """Reports a file's bad records, up to a number that can be read."""

    def __init__(self, most: int = MAX_ERRORS, rest: str = "cannot be read") -> None:
        self._most, self._rest = most, rest
        self.first: list[str] = []
        self.more = 0

    def add(self, cause: str) -> None:
        if len(self.first) < self._most:
            self.first.append(cause)
        else:
            self.more += 1

    def extend(self, first: list[str], more: int) -> None:
        for cause in first:
            self.add(cause)
        self.more += more

    @property
    def messages(self) -> list[str]:
        return self.first + [f"{self.more:,} more records {self._rest}"] * bool(self.more)


def records(source: Source, under: str = "", rest: dict[str, Any] | None = None) -> Iterator[Record]:
    """In a file that is one object, `under` gives the dotted keys of the array; all else there is put into `rest`.

    A bad line goes to `source.errors`, and a cut last line is left out. Damage to a document raises.
    """
    shape = shape_of(source)
    if shape is not None and shape.form == "lines":
        yield from _line_records(source)
    elif shape is not None and shape.is_complete and not (under and shape.form == "object"):
        yield from (Record(value, number) for number, value in enumerate(shape.values, 1))
    else:
        with source.open() as file:
            stream = JsonStream(text_chunks(file))
            keys = under.split(".") if under else []
            for number, (line, value) in enumerate(_values(stream, keys, {} if rest is None else rest), 1):
                yield Record(value, number, line)
            stream.finish()


def beside(source: Source, under: str) -> dict[str, Any]:
    """All of the file's object but that array, wherever in the file it lies."""
    rest: dict[str, Any] = {}
    for _ in records(source, under, rest):
        pass
    return rest


def _values(stream: JsonStream, keys: list[str], rest: dict[str, Any]) -> Iterator[tuple[int, Any]]:
    if stream.peek() == "[":
        for _ in stream.items():
            yield stream.line, stream.take()
    elif keys:
        yield from _values_under(stream, keys, rest)
    else:
        yield stream.line, stream.take()
        while stream.peek() == "{":
            yield stream.line, stream.take()


def _values_under(stream: JsonStream, keys: list[str], rest: dict[str, Any]) -> Iterator[tuple[int, Any]]:
    found = False
    for key in stream.members():
        if key != keys[0]:
            rest[key] = stream.take()
        elif not stream.peek():
            stream.take()  # says that it ends early
        elif stream.peek() not in ("{" if keys[1:] else "{["):
            raise Corrupt(f"line {stream.line}: {key} must be {'an object' if keys[1:] else 'a list'}")
        elif stream.peek() == "{" and not keys[1:]:
            found = True
            for name in stream.members():
                yield stream.line, with_key(name, stream.take())
        else:
            found = True
            yield from _values(stream, keys[1:], rest.setdefault(key, {}) if keys[1:] else {})
    if not found:
        raise Corrupt(f"line {stream.line}: {keys[0]} is missing")


def with_key(name: str, record: Any) -> Any:
    return {KEY: name, **record} if isinstance(record, dict) else record


def _line_records(source: Source) -> Iterator[Record]:
    faults = RecordErrors()
    with source.open() as file:
        for number, line in enumerate(lines_of(file)[0], 1):
            try:
                if (value := line_value(line, number)) is not None:
                    yield Record(value, number, number)
            except CutShort:
                source.notes.append(cut_note(number))
            except Corrupt as error:
                faults.add(str(error))
    source.errors += faults.messages


def cut_note(number: int) -> str:
    return f"line {number} {_CUT_SHORT}"


def is_cut_note(note: str) -> bool:
    return note.endswith(_CUT_SHORT)


def line_value(line: bytes, number: int, parse: Callable[[bytes, int], Any] = parse_json) -> Any:
    """None for a blank line. Only a last line, with no line break, raises CutShort."""
    if len(line) > MOST_LINE_BYTES:
        raise Corrupt(f"{too_large(f'line {number}', MOST_LINE_BYTES)}, and nothing after it is read")
    if line.isspace():
        return None
    try:
        value = parse(line, number)
    except Corrupt:
        ended = line.endswith(b"\n")
        try:  # again, so that the line break is not taken for the fault
            value = parse_json(line.rstrip(b"\r\n") if ended else _without_cut_character(line), number)
        except CutShort as error:
            raise Corrupt(str(error)) if ended else error from None
    if not isinstance(value, (dict, list)):
        raise Corrupt(f"line {number}: a record must be a JSON object")
    return value


def _without_cut_character(line: bytes) -> bytes:
    try:
        return line[: codecs.utf_8_decode(line, "strict", False)[1]]
    except UnicodeDecodeError:
        return line


def lines_of(file: IO[bytes], offset: int = 0, buffered: int = _BUFFER_BYTES) -> tuple[Iterator[bytes], int | None]:
    """The lines as UTF-8, and the offset of the first. That is None where they are not the file's own bytes."""
    opening = os.pread(file.fileno(), 4, 0)
    if opening.startswith(b"\x1f\x8b") or not json.detect_encoding(opening).startswith("utf-8"):
        return _lines(io.BufferedReader(_Recoded(text_chunks(file)), _BUFFER_BYTES)), None
    offset = file.seek(offset or len(codecs.BOM_UTF8) * opening.startswith(codecs.BOM_UTF8))
    return _lines(open(file.fileno(), "rb", buffered, closefd=False)), offset


def _lines(stream: IO[bytes]) -> Iterator[bytes]:
    with stream:
        while line := stream.readline(MOST_LINE_BYTES + 1):
            yield line
            if not line.endswith(b"\n"):  # what a writer adds now is the rest of that line
                return


class _Recoded(io.RawIOBase):
    def __init__(self, chunks: Iterator[str]) -> None:
        self._chunks, self._held = filter(None, chunks), io.BytesIO()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if not (size := self._held.readinto(buffer)):
            self._held = io.BytesIO(next(self._chunks, "").encode())
            size = self._held.readinto(buffer)
        return size
