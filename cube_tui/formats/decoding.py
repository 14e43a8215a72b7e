"""Bytes to values, within limits, telling a file that is cut short from one that is broken."""

import codecs
import json
import re
import zlib
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import IO, Any

import msgspec

from cube_tui.documents import encoding_of
from cube_tui.model.episode import finite
from cube_tui.text import literal

MOST_BYTES = 2**30  # of a file read whole, or of anything decompressed
MOST_LINE_BYTES = 2**28
_CHUNK = 2**24
_GZIP = b"\x1f\x8b"
_CUT_TOKEN = re.compile(r"\\?[\w.+-]{0,12}(\\\w{0,5})?\s*")


class Corrupt(Exception):
    """The place and the cause. The caller adds the file."""


class CutShort(Corrupt):
    """Ends early, as a file does while it is written."""


class UnknownFormat(Corrupt):
    """No reader's. A reader raises it too, when the whole file shows that its first look was wrong."""

    def __init__(self, half_written: bool = False, why: str = "no known format") -> None:
        super().__init__(why)
        self.half_written = half_written


def too_large(what: str, limit: int) -> Corrupt:
    return Corrupt(f"{what} is over the limit of {limit >> 20:,} MiB")


def to_utf8(data: bytes, peek: int = 0) -> bytes:
    """Undoes gzip, UTF-16 and a byte-order mark. With `peek`, only that much is wanted and nothing is checked."""
    if data.startswith(_GZIP):
        data = _gunzip(data, peek)
    encoding = encoding_of(data)
    if encoding == "utf-8-sig":
        data = data.removeprefix(codecs.BOM_UTF8)
        if peek or data.isascii():
            return data
        encoding = "utf-8"
    try:  # incremental, so that a character cut in half at the end is dropped
        return codecs.getincrementaldecoder(encoding)("replace" if peek else "strict").decode(data).encode()
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise Corrupt(f"line {line}: is not valid {encoding.upper()}; save the file as UTF-8") from None


def _gunzip(data: bytes, peek: int) -> bytes:
    parts, size = [], 0
    stream = zlib.decompressobj(wbits=31)
    try:
        while True:
            parts.append(stream.decompress(data, peek or _CHUNK))
            size += len(parts[-1])
            if size > MOST_BYTES:
                raise too_large("its decompressed size", MOST_BYTES)
            if peek or (stream.eof and not stream.unused_data.strip(b"\0")):
                return b"".join(parts)
            if stream.eof:
                data, stream = stream.unused_data, zlib.decompressobj(wbits=31)
            elif not parts[-1]:
                raise CutShort("the gzip stream ends early")
            else:
                data = stream.unconsumed_tail
    except zlib.error as error:
        raise Corrupt(f"the gzip stream is damaged: {error}") from None


def unzstd(data: bytes) -> bytes:
    import zstandard

    try:
        return read_bounded(zstandard.ZstdDecompressor().stream_reader(data, read_across_frames=True))
    except zstandard.ZstdError as error:
        raise Corrupt(f"the Zstandard stream is damaged: {error}") from None


def read_bounded(stream: IO[bytes]) -> bytes:
    parts, size = [], 0
    while chunk := stream.read(2**18):
        parts.append(chunk)
        size += len(chunk)
        if size > MOST_BYTES:
            raise too_large("its decompressed size", MOST_BYTES)
    return b"".join(parts)


def parse_json(data: bytes, first_line: int = 1) -> Any:
    try:
        try:
            return msgspec.json.decode(data)
        except (msgspec.DecodeError, UnicodeDecodeError):
            return json.loads(data.decode())  # takes NaN and lone surrogates, and places its errors
    except json.JSONDecodeError as error:
        cause = f"line {first_line + error.lineno - 1}: not valid JSON: {error.msg.removesuffix(' at')}"
        ends_early = error.msg.startswith("Unterminated") or _CUT_TOKEN.fullmatch(error.doc, error.pos)
        if ends_early and error.msg != "Extra data" and error.doc.lstrip()[:1] in "{[":
            raise CutShort(f"line {first_line + error.lineno - 1}: the JSON ends early") from None
        hint = "; lines must end in LF or CRLF" if re.search(r"\r[^\n]", error.doc) else ""
        raise Corrupt(f"{cause} at column {error.colno}{hint}") from None
    except RecursionError:
        raise Corrupt(f"line {first_line}: the JSON is nested too deeply") from None
    except ValueError as error:
        raise Corrupt(f"line {first_line}: {error}") from None


def json_lines(data: bytes, quick: "msgspec.json.Decoder[Any] | None" = None) -> Iterator[tuple[int, Any]]:
    """Numbered records. A cut last line is dropped. `quick` is tried first, and may skip what is not needed."""
    lines = data.split(b"\n")
    for number, line in enumerate(lines, 1):
        if len(line) > MOST_LINE_BYTES:
            raise too_large(f"line {number}", MOST_LINE_BYTES)
        if quick is not None:
            try:
                yield number, quick.decode(line)
                continue
            except (msgspec.DecodeError, RecursionError):
                pass
        if not line.strip():
            continue
        try:
            record = parse_json(line, number)
        except CutShort as error:
            if number == len(lines):
                return
            raise Corrupt(str(error)) from None
        if not isinstance(record, dict):
            raise Corrupt(f"line {number}: a record must be a JSON object")
        yield number, record


def mapping(value: Any, *keys: str) -> dict[str, Any]:
    """The mapping at those keys. For labels and details; a verdict's fields are checked, not defaulted."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, dict) else {}


def mappings(value: Any) -> list[dict[str, Any]]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def label(value: Any) -> str:
    return "" if value is None else str(value)


def whole(value: Any) -> int | None:
    number = finite(value)
    return None if number is None else int(number)


def sum_known(*values: Any) -> float | None:
    known = [number for number in map(finite, values) if number is not None]
    return sum(known) if known else None


def reward_from(value: Any, place: str) -> float | None:
    """None where there is no reward, or it is NaN or infinite."""
    if not isinstance(value, int | float | None):
        raise Corrupt(f"{place}: {literal(value)} is not a number")
    return float(value) if isinstance(value, bool) else finite(value)


def arguments_from(value: Any) -> dict[str, Any]:
    if isinstance(value, dict):
        return value
    return {} if value is None else {"arguments": value}


def elapsed(start: Any, end: Any) -> float | None:
    """Seconds between two Unix times or two ISO times."""
    try:
        if isinstance(start, str):
            times = [datetime.fromisoformat(text) for text in (start, end)]
            start, end = (time.replace(tzinfo=time.tzinfo or UTC).timestamp() for time in times)
        seconds = finite(end - start)
    except (TypeError, ValueError, OverflowError):
        return None
    return seconds if seconds is not None and seconds >= 0 else None
