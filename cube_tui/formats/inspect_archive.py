"""Gets at the parts of an Inspect log, zipped or plain, without parsing more than is asked for."""

import re
import struct
import zlib
from typing import IO, Any

import msgspec

from cube_tui.formats.decoding import MOST_BYTES, Corrupt, CutShort, parse_json, read_bounded, too_large, unzstd

_ZSTANDARD = 93
_OPENING_ID = re.compile(rb'\{\s*"id"\s*:\s*(?:"([\w ./-]+)"|(\d+)),')


class Archive:
    def __init__(self, file: IO[bytes]) -> None:
        import zipfile

        self._file = file
        try:
            self._zip = zipfile.ZipFile(file)
        except (zipfile.BadZipFile, OSError, ValueError):
            raise CutShort("the zip directory is missing") from None
        self.names = list(dict.fromkeys(self._zip.namelist()))

    def json(self, name: str) -> Any:
        import zipfile

        try:
            return parse_json(self._member(name))
        except (Corrupt, zipfile.BadZipFile, zlib.error, struct.error, EOFError, KeyError, RuntimeError) as error:
            raise Corrupt(f"{name}: {error}") from None

    def _member(self, name: str) -> bytes:
        member = self._zip.getinfo(name)
        if max(member.file_size, member.compress_size) > MOST_BYTES:
            raise too_large("its decompressed size", MOST_BYTES)
        if member.compress_type != _ZSTANDARD:
            with self._zip.open(member) as stream:
                return read_bounded(stream)
        # zipfile lists this method but cannot read it before Python 3.14.
        self._file.seek(member.header_offset + 26)
        self._file.seek(sum(struct.unpack("<HH", self._file.read(4))), 1)
        data = unzstd(self._file.read(member.compress_size))
        if zlib.crc32(data) != member.CRC:
            raise Corrupt("the checksum does not match")
        return data


class _Outline(msgspec.Struct):
    status: Any = None
    eval: msgspec.Raw = msgspec.Raw(b"null")
    error: Any = None
    samples: list[msgspec.Raw] | None = None


def split_json_log(data: bytes) -> tuple[dict[str, Any], list[Any]]:
    """The header, and each sample still unparsed: parsed all at once, a large log takes ten times its size."""
    # msgspec refuses NaN, which Inspect writes. Stand-ins of equal length keep every offset as it is.
    masked = data.replace(b"NaN", b"1e0").replace(b"Infinity", b"1e000000")
    try:
        outline = msgspec.json.decode(masked, type=_Outline)
    except (msgspec.DecodeError, RecursionError) as error:
        if "truncated" in str(error):
            raise CutShort("the JSON ends early") from None
        log = parse_json(data)
        if not isinstance(log, dict) or not isinstance(log.get("samples") or [], list):
            raise Corrupt("samples must be a list") from None
        return log, log.get("samples") or []

    def original(part: msgspec.Raw, after: int = 0) -> tuple[memoryview, int]:
        start = masked.find(memoryview(part), after)
        return memoryview(data)[start : start + len(part)], start + len(part)

    samples, position = [], 0
    for part in outline.samples or ():
        sample, position = original(part, position)
        samples.append(sample)
    about = parse_json(bytes(original(outline.eval)[0]))
    return {"status": outline.status, "eval": about, "error": outline.error}, samples


def may_be(sample: memoryview, episode_id: str) -> bool:
    """False if the sample opens with another id, which spares parsing it."""
    found = _OPENING_ID.match(bytes(sample[:512]))
    return found is None or episode_id.startswith(f"{(found[1] or found[2]).decode()}@")
