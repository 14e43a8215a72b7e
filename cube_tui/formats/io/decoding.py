"""Bytes to values, within limits, telling a file that is cut short from one that is broken."""

import codecs
import io
import json
import os
import re
import zlib
from collections.abc import Iterator
from typing import IO, Any

import msgspec

MOST_BYTES = 2**30  # of a file read whole, or of anything decompressed
MOST_LINE_BYTES = 2**28
LAYOUT_ADVICE = "`cube-tui layout FILE` drafts a layout for it"
LFS_POINTER = b"version https://git-lfs.github.com/spec/"
LFS_ADVICE = "is a Git LFS pointer, not the file itself; `git lfs pull` fetches it"
_CHUNK = 2**18
_GZIP = b"\x1f\x8b"
_CUT_TOKEN = re.compile(r"\\?[\w.+-]{0,12}(\\\w{0,5})?\s*")
_SPACE = re.compile(rb"\s*")


class Corrupt(Exception):
    """The place and the cause. The caller adds the file."""


class CutShort(Corrupt):
    """Ends early, as a file does while it is written."""


class UnknownFormat(Corrupt):
    """No reader's. A reader raises it too, when the whole file shows that its first look was wrong."""

    def __init__(self, half_written: bool = False, why: str = "no known format") -> None:
        super().__init__(why)
        self.half_written = half_written


def cause_of(error: Exception) -> str:
    if isinstance(error, Corrupt):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        return error.strerror + (f" ({os.path.basename(error.filename)})" if isinstance(error.filename, str) else "")
    if isinstance(error, RecursionError):
        return "is nested too deeply"
    return f"has a shape that its reader does not expect ({type(error).__name__}: {error})"


def too_large(what: str, limit: int) -> Corrupt:
    return Corrupt(f"{what} is over the limit of {limit >> 20:,} MiB")


def not_decodable(error: UnicodeDecodeError, first_line: int = 1) -> Corrupt:
    line = first_line + error.object.count(b"\n", 0, error.start)
    return Corrupt(f"line {line}: is not valid {error.encoding.upper()}; save the file as UTF-8")


def to_utf8(data: bytes, peek: int = 0) -> bytes:
    """Return the file's text as UTF-8. With `peek`, only that much is wanted and nothing is checked."""
    data = decompressed(data, peek)
    encoding = json.detect_encoding(data)
    if encoding == "utf-8" and (peek or data.isascii()):
        return data
    try:
        # An incremental decoder leaves out a last character that is only half written.
        return codecs.getincrementaldecoder(encoding)("replace" if peek else "strict").decode(data).encode()
    except UnicodeDecodeError as error:
        raise not_decodable(error) from None


def decompressed(data: bytes, peek: int = 0) -> bytes:
    """Undoes gzip, if it is that."""
    if not data.startswith(_GZIP):
        return data
    import gzip

    stream, start = gzip.GzipFile(fileobj=io.BytesIO(data)), b""
    try:
        if not peek:
            return read_bounded(stream)
        while len(start) < peek and (chunk := stream.read1(peek - len(start))):
            start += chunk
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        # Half of the next member's magic number is reported as a wrong one.
        ends_early = isinstance(error, EOFError) or str(error).endswith(f"({_GZIP[:1]!r})")
        if ends_early and not peek:
            raise CutShort("the gzip stream ends early") from None
        if not ends_early and not start:
            raise Corrupt(f"the gzip stream is damaged: {error}") from None
    return start


def unzstd(data: bytes) -> bytes:
    from cube_tui.zstd import ZstdError, ZstdFile

    try:
        return read_bounded(ZstdFile(io.BytesIO(data)))
    except EOFError:
        raise CutShort("the Zstandard stream ends early") from None
    except ZstdError as error:
        raise Corrupt(f"the Zstandard stream is damaged: {error}") from None


def read_bounded(stream: IO[bytes] | io.BufferedIOBase) -> bytes:
    kept = io.BytesIO()
    while chunk := stream.read(_CHUNK):
        if kept.tell() + len(chunk) > MOST_BYTES:
            raise too_large("its decompressed size", MOST_BYTES)
        kept.write(chunk)
    return kept.getvalue()


def wrapping_at(text: str) -> str:
    """What stands at the start of the text, if it is something that people put around JSON."""
    if text.startswith(("```", "~~~")):
        return "a Markdown fence, which is not JSON; remove it"
    return "a comment, which JSON does not allow; remove it" if text.startswith(("#", "//", "/*", "<!--")) else ""


def parse_json(data: bytes, first_line: int = 1) -> Any:
    try:
        try:
            return msgspec.json.decode(data)
        except (msgspec.DecodeError, UnicodeDecodeError):
            return json.loads(data.decode())  # takes NaN and lone surrogates, and places its errors
    except UnicodeDecodeError as error:
        raise not_decodable(error, first_line) from None
    except json.JSONDecodeError as error:
        if data.startswith(LFS_POINTER):
            raise Corrupt(LFS_ADVICE) from None
        cause = f"line {first_line + error.lineno - 1}: not valid JSON: {error.msg.removesuffix(' at')}"
        ends_early = error.msg.startswith("Unterminated") or _CUT_TOKEN.fullmatch(error.doc, error.pos)
        if ends_early and error.msg != "Extra data" and error.doc.lstrip()[:1] in "{[":
            raise CutShort(f"line {first_line + error.lineno - 1}: the JSON ends early") from None
        if found := wrapping_at(error.doc[error.pos : error.pos + 4]):
            raise Corrupt(f"line {first_line + error.lineno - 1}: has {found}") from None
        hint = "; lines must end in LF or CRLF" if re.search(r"\r[^\n]", error.doc) else ""
        raise Corrupt(f"{cause} at column {error.colno}{hint}") from None
    except RecursionError:
        raise Corrupt(f"line {first_line}: the JSON is nested too deeply") from None
    except ValueError as error:
        raise Corrupt(f"line {first_line}: {error}") from None


def numbered_lines(data: bytes, first_line: int = 1) -> Iterator[tuple[int, bytes]]:
    """The lines that are not blank, each with its line break. A run of blank lines is skipped in one move."""
    stream, number = io.BytesIO(data), first_line
    while line := stream.readline(MOST_LINE_BYTES + 1):
        if len(line) > MOST_LINE_BYTES:
            raise too_large(f"line {number}", MOST_LINE_BYTES)
        if line.isspace():
            start = stream.tell() - len(line)
            space = _SPACE.match(data, start)
            end = data.rfind(b"\n", start, space.end() if space else start) + 1 or len(data)
            number += data.count(b"\n", start, end)
            stream.seek(end)
        else:
            yield number, line
            number += 1


def json_lines(
    data: bytes, quick: "msgspec.json.Decoder[Any] | None" = None, first_line: int = 1
) -> Iterator[tuple[int, Any]]:
    """Numbered records. A cut last line is dropped. `quick` is tried first, and may skip what is not needed."""
    for number, line in numbered_lines(data, first_line):
        if quick is not None:
            try:
                yield number, quick.decode(line)
                continue
            except (msgspec.DecodeError, RecursionError):
                pass
        try:
            record = parse_json(line.removesuffix(b"\n"), number)
        except CutShort as error:
            if not line.endswith(b"\n"):
                return
            raise Corrupt(str(error)) from None
        if not isinstance(record, dict):
            raise Corrupt(f"line {number}: a record must be a JSON object")
        yield number, record


def is_whole_json(line: bytes) -> bool:
    """Whether a last line is more than the start of a record. One that is damaged is whole: reading it says so."""
    if len(line) > MOST_LINE_BYTES:
        return True
    try:
        parse_json(line)
    except Corrupt as error:
        return not isinstance(error, CutShort)
    return True


def without_gz(path: str) -> str:
    return path[:-3] if path.lower().endswith(".gz") else path


def stem(path: str) -> str:
    return os.path.splitext(without_gz(os.path.basename(path)))[0]


def mapping(value: Any, *keys: str) -> dict[str, Any]:
    """Return the mapping that the keys lead to, or an empty one.

    Use this for labels and details. The fields of a verdict must be checked, and never given a default.
    """
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, dict) else {}


def mappings(value: Any) -> list[dict[str, Any]]:
    """Return the items of a list that are mappings. Any other value has none."""
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def arguments_from(value: Any) -> dict[str, Any]:
    """Return a call's arguments as a mapping. A value of any other type goes under the key `arguments`."""
    if isinstance(value, dict):
        return value
    return {} if value is None else {"arguments": value}
