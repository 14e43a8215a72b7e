"""An `.eval` log: a zip of JSON files, with a short summary of each sample beside the samples."""

import re
import struct
import zlib
from collections.abc import Iterator
from functools import cached_property
from typing import IO, Any

from cube_tui.formats.inspect.chunks import chunked_samples, join_chunks
from cube_tui.formats.io.decoding import MOST_BYTES, Corrupt, CutShort, parse_json, too_large, unzstd
from cube_tui.formats.io.values import mapping

_ZSTANDARD = 93
_STEP_BYTES = 2**14
_FLUSH = re.compile(r"_journal/summaries/\d+\.json")
_SAMPLE = re.compile(r"samples/.*_epoch_\d+\.json", re.DOTALL)
_BESIDE_THE_SAMPLES = ("header.json", "summaries.json", "results.json", "reductions.json", "_journal/")


def is_archive(path: str, head: bytes) -> bool:
    members = (b"_journal/start.json", b"header.json")
    return head.startswith(b"PK") and (path.endswith(".eval") or head[30:].startswith(members) or members[0] in head)


def member_of(sample_id: Any, epoch: Any) -> str:
    return f"samples/{sample_id}_epoch_{epoch}.json"


class JsonZip:
    def __init__(self, file: IO[bytes]) -> None:
        from cube_tui.zstd import zipfile_module

        self._file, self._zipfile = file, zipfile_module()
        try:
            self._zip = self._zipfile.ZipFile(file)
        except (self._zipfile.BadZipFile, NotImplementedError, OSError, ValueError):
            raise CutShort("the zip directory is missing") from None
        self.names = set(self._zip.namelist())

    def size_of(self, name: str) -> int:
        return int(self._zip.getinfo(name).file_size)

    def json(self, name: str) -> Any:
        from cube_tui.zstd import ZstdError

        if name not in self.names:
            raise Corrupt(f"{name}: is missing")
        try:
            return parse_json(self._member(name))
        except (Corrupt, self._zipfile.BadZipFile, zlib.error, ZstdError, EOFError, RuntimeError, ValueError) as error:
            raise Corrupt(f"{name}: {error}") from None

    def _member(self, name: str) -> bytes:
        member = self._zip.getinfo(name)
        if max(member.file_size, member.compress_size) > MOST_BYTES:
            raise too_large("its decompressed size", MOST_BYTES)
        with self._zip.open(member) as stream:
            try:  # in small steps: some versions of zipfile expand all that they read, whatever the size declared
                return b"".join(iter(lambda: stream.read(_STEP_BYTES), b""))
            except self._zipfile.BadZipFile:
                if member.compress_type != _ZSTANDARD:
                    raise
        return self._frames(member)

    def _frames(self, member: Any) -> bytes:
        """Inspect writes a large member as several Zstandard frames, and zipfile stops after the first."""
        self._file.seek(member.header_offset + 26)
        self._file.seek(sum(struct.unpack("<HH", self._file.read(4))), 1)
        data = unzstd(self._file.read(member.compress_size))
        if (len(data), zlib.crc32(data)) != (member.file_size, member.CRC):
            raise Corrupt("the size or the checksum does not match")
        return data


class Archive(JsonZip):
    def __init__(self, file: IO[bytes]) -> None:
        super().__init__(file)
        # A log that is running, or was killed, has only what was written at its start.
        self.header = mapping(self.json("header.json" if "header.json" in self.names else "_journal/start.json"))

    @cached_property
    def _chunked(self) -> dict[str, list[str]]:
        return chunked_samples(self.names)

    @cached_property
    def members(self) -> set[str]:
        """Each sample goes by the name that it has as a single file, however it is stored."""
        return set(filter(_SAMPLE.fullmatch, self.names)) | self._chunked.keys()

    def has(self, member: str) -> bool:
        return member in self.names or member in self._chunked

    def sample(self, member: str) -> Any:
        if member not in self.names and member in self._chunked:
            return join_chunks(member, self._chunked[member], self.json)
        return self.json(member)

    def unknown_layout(self, lacks_samples: bool) -> str:
        """Say why samples cannot be read, if the archive has files that seem to hold them in another way."""
        suspects = [name for name in self.names - self.members if not name.startswith(_BESIDE_THE_SAMPLES)]
        chunks = {f"{member.removesuffix('.json')}/{file}" for member, files in self._chunked.items() for file in files}
        unknown = [
            name
            for name in suspects
            if name not in chunks and not name.endswith("/") and (lacks_samples or name.startswith("samples/"))
        ]
        return f"{min(unknown)}: samples are stored in a layout that cube-tui does not know" if unknown else ""

    def listing(self) -> dict[str, dict[str, Any] | None]:
        """Each sample's member, with its summary if it has one."""
        flushes = ["summaries.json"] if "summaries.json" in self.names else list(filter(_FLUSH.fullmatch, self.names))
        found: dict[str, dict[str, Any] | None] = {}
        for name in sorted(flushes, key=lambda name: (len(name), name)):
            rows = self.json(name)
            for row in rows if isinstance(rows, list) else ():
                if isinstance(row, dict):  # the samples themselves make up for a bad row
                    found[member_of(row.get("id"), row.get("epoch", 1))] = row
        found.update(dict.fromkeys(sorted(self.members - found.keys())))
        return found

    def summaries(self) -> Iterator[Any]:
        return (summary or self.sample(member) for member, summary in self.listing().items())
