"""Walks a JSON document of any size, holding one value at a time. It takes NaN, which streaming libraries refuse."""

import codecs
import itertools
import json
import re
import zlib
from collections.abc import Iterator
from typing import IO, Any

from cube_tui.formats.io.decoding import MOST_BYTES, Corrupt, CutShort, not_decodable, too_large, wrapping_at

_CHUNK = 2**20
_LONGEST_TOKEN = 32
_SPACE = re.compile(r"[ \t\r\n]*")
_CUT_TOKEN = re.compile(r"[^\s,:\[\]{}]{0,32}\s*")
_decode = json.JSONDecoder().raw_decode


def text_chunks(file: IO[bytes]) -> Iterator[str]:
    """Yield the file's text from its start, a piece at a time."""
    file.seek(0)
    zipped = file.read(2) == b"\x1f\x8b"
    file.seek(0)
    chunks = _unzipped(file) if zipped else iter(lambda: file.read(_CHUNK), b"")
    first, line = next(chunks, b""), 1
    decoder = codecs.getincrementaldecoder(json.detect_encoding(first))()
    try:
        for text in map(decoder.decode, itertools.chain([first], chunks)):
            line += text.count("\n")
            yield text
    except UnicodeDecodeError as error:
        raise not_decodable(error, line) from None


def _unzipped(file: IO[bytes]) -> Iterator[bytes]:
    import gzip

    stream = gzip.GzipFile(fileobj=file, mode="rb")
    try:
        while data := stream.read(_CHUNK):
            if stream.tell() > MOST_BYTES:
                raise too_large("its decompressed size", MOST_BYTES)
            yield data
    except EOFError:
        raise CutShort("the gzip stream ends early") from None
    except (gzip.BadGzipFile, zlib.error) as error:
        raise Corrupt(f"the gzip stream is damaged: {error}") from None


class JsonStream:
    """After each key of `members` and each turn of `items`, the caller takes, skips or walks into one value."""

    def __init__(self, chunks: Iterator[str]) -> None:
        self._chunks = chunks
        self._text, self._at = "", 0
        self._line, self._column = 1, 0  # of the start of `_text`
        self._last_size = 0
        self._counted = 0, 1  # a place in `_text`, and its line

    def peek(self) -> str:
        """The next character that is no space. Nothing at the end."""
        while True:
            self._at = _SPACE.match(self._text, self._at).end()  # type: ignore[union-attr]
            if self._at < len(self._text) or not self._read(1):
                return self._text[self._at : self._at + 1]

    @property
    def line(self) -> int:
        """That of the next value."""
        self.peek()
        return self.line_reached

    @property
    def line_reached(self) -> int:
        at, line = self._counted
        self._counted = self._at, line + self._text.count("\n", at, self._at)
        return self._counted[1]

    def take(self) -> Any:
        self.peek()
        # Neighbours tend to be alike in size, and a value that runs past the text at hand is parsed twice.
        if len(self._text) - self._at < self._last_size:
            self._read(self._last_size)
        while True:
            try:
                value, end = _decode(self._text, self._at)
            except json.JSONDecodeError as error:
                cut = error.msg.startswith("Unterminated") or bool(_CUT_TOKEN.fullmatch(self._text, error.pos))
                message, at = error.msg.removesuffix(" at"), error.pos
            except RecursionError:
                raise Corrupt(f"line {self._place(self._at)[0]}: the JSON is nested too deeply") from None
            except ValueError as error:
                raise Corrupt(f"line {self._place(self._at)[0]}: {error}") from None
            else:
                # A number at the very end may go on.
                if len(self._text) - end > _LONGEST_TOKEN or not isinstance(value, int | float) or not self._read(1):
                    self._last_size, self._at = end - self._at, end
                    return value
                continue
            if not cut or not self._read(len(self._text) - self._at):
                raise self._fault(message, at, cut)

    def skip(self, depth: int = 0) -> None:
        """Passes a value. Down to that depth, its parts are held one at a time."""
        opening = self.peek()
        if depth and opening in ("{", "["):
            for _ in self.members() if opening == "{" else self.items():
                self.skip(depth - 1)
        else:
            self.take()

    def members(self) -> Iterator[str]:
        for _ in self._parts("{", "}"):
            if self.peek() != '"':
                raise self._unexpected("a name in double quotes")
            key = self.take()
            self._expect(":")
            yield key

    def items(self) -> Iterator[None]:
        return self._parts("[", "]")

    def finish(self) -> None:
        if self.peek():
            raise self._fault("Extra data", self._at, cut=False)

    def _parts(self, opening: str, closing: str) -> Iterator[None]:
        self._expect(opening)
        if self.peek() != closing:
            yield
            while self.peek() != closing:
                self._expect(",")
                yield
        self._at += 1

    def _expect(self, character: str) -> None:
        if self.peek() != character:
            raise self._unexpected(f"'{character}'")
        self._at += 1

    def _read(self, size: int) -> bool:
        """Drops what was taken and adds that much text, or what there is. At the end it changes nothing."""
        if len(self._text) - self._at > MOST_BYTES:
            raise too_large(f"the value at line {self._place(self._at)[0]}", MOST_BYTES)
        parts = []
        for chunk in filter(None, self._chunks):
            parts.append(chunk)
            size -= len(chunk)
            if size <= 0:
                break
        if parts:
            self._line, self._column = self._place(self._at)
            self._text, self._at = "".join([self._text[self._at :], *parts]), 0
            self._counted = 0, self._line
        return bool(parts)

    def _place(self, at: int) -> tuple[int, int]:
        breaks = self._text.count("\n", 0, at)
        return self._line + breaks, at - self._text.rfind("\n", 0, at) - 1 if breaks else self._column + at

    def _unexpected(self, wanted: str) -> Corrupt:
        cut = bool(_CUT_TOKEN.fullmatch(self._text, self._at)) and not any(self._chunks)
        return self._fault(f"Expecting {wanted}", self._at, cut)

    def _fault(self, message: str, at: int, cut: bool) -> Corrupt:
        line, column = self._place(at)
        if found := wrapping_at(self._text[at : at + 4]):
            return Corrupt(f"line {line}: has {found}")
        if cut:
            return CutShort(f"line {line}: the JSON ends early")
        return Corrupt(f"line {line}: not valid JSON: {message} at column {column + 1}")
