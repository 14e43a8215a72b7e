"""Remembers what was read. Disposable: whatever goes wrong with it costs only time."""

import contextlib
import glob
import os
import sqlite3
import zlib
from collections.abc import Iterable, Iterator
from typing import Any, Generic, TypeVar

import msgspec

from cube_tui import __version__
from cube_tui.formats import registry
from cube_tui.model.episode import Episode
from cube_tui.model.row import Reading
from cube_tui.settings.folders import cache_folder, is_within
from cube_tui.spawn import PACKAGE

Kept = TypeVar("Kept")
_CRC_OF_ANY_WHOLE_BLOB = 0x2144DF1C  # CRC-32 of data followed by its own CRC-32
_PAGE = 3000
_FILE = "readings.sqlite"


class Trace(msgspec.Struct, array_like=True):
    """A reading before it is scored, with just the calls: enough to score it again under another rubric."""

    reading: Reading
    episodes: list[Episode]
    modified: float


class Table(Generic[Kept]):
    def __init__(self, name: str, kind: type[Kept]) -> None:
        self.name = name
        self._decoder = msgspec.msgpack.Decoder(kind)
        self._encoder = msgspec.msgpack.Encoder()

    def pack(self, value: Kept) -> bytes | None:
        """None for the little that MessagePack cannot hold, such as a lone surrogate."""
        try:
            data = self._encoder.encode(value)
        except (OverflowError, RecursionError, TypeError, ValueError):
            return None
        return data + zlib.crc32(data).to_bytes(4, "little")

    def unpack(self, blob: Any) -> Kept | None:
        try:
            return self._decoder.decode(blob[:-4]) if zlib.crc32(blob) == _CRC_OF_ANY_WHOLE_BLOB else None
        except (msgspec.DecodeError, TypeError):
            return None


READINGS = Table("readings", Reading)
TRACES = Table("traces", Trace)


def _by_path(blobs: list[tuple[bytes]]) -> dict[str, Reading]:
    return {reading.path: reading for (blob,) in blobs if (reading := READINGS.unpack(blob))}


def _generation() -> str:
    """Changes with our code and with any reader's version."""
    parts = ("formats", "scoring", "model", "runner", "live")
    files = [path for part in parts for path in glob.glob(f"{glob.escape(PACKAGE)}/{part}/**/*.py", recursive=True)]
    code = sorted((status.st_size, status.st_mtime_ns) for status in map(os.stat, files))
    readers = [(reader.name, reader.version) for reader in registry.installed()[0]]
    return f"{__version__} {readers} {zlib.crc32(repr(code).encode())}"


class Cache:
    def __init__(self, path: str = "", generation: str = "") -> None:
        """With no path, a cache that keeps nothing."""
        self.path, self.generation = path, generation
        self._db: sqlite3.Connection | None = None
        if path:
            with self._guard():
                self._db = sqlite3.connect(path, timeout=1.0)
                self._db.execute("PRAGMA synchronous = OFF")

    @classmethod
    def open(cls, roots: Iterable[str]) -> "Cache":
        folder = cache_folder()
        if any(is_within(folder, root) for root in roots):  # nothing is written into a watched folder
            return cls()
        path = os.path.join(folder, _FILE)
        with contextlib.suppress(OSError):
            os.makedirs(folder, mode=0o700, exist_ok=True)
        for _ in range(2):  # a damaged file is deleted by the first try
            cache = cls(path, _generation())
            cache._prepare()
            if cache._db:
                return cache
            if os.path.exists(path):
                break
        return cls()

    def _prepare(self) -> None:
        if db := self._db:
            with self._guard():
                db.execute("PRAGMA journal_mode = WAL")
                db.execute("CREATE TABLE IF NOT EXISTS generation (value TEXT)")
                if not self._is_ours(db):
                    db.executescript(
                        "PRAGMA secure_delete = OFF;"  # some builds would overwrite every page that is dropped
                        "BEGIN IMMEDIATE; DELETE FROM generation;"
                        "DROP TABLE IF EXISTS readings; DROP TABLE IF EXISTS traces;"
                        "CREATE TABLE readings (path TEXT PRIMARY KEY, blob BLOB) WITHOUT ROWID;"
                        "CREATE TABLE traces (path TEXT PRIMARY KEY, blob BLOB);"
                    )
                    db.execute("INSERT INTO generation VALUES (?)", [self.generation])
                    db.commit()

    def _is_ours(self, db: sqlite3.Connection) -> bool:
        """Another version of cube-tui may take the cache over while we run."""
        return db.execute("SELECT value FROM generation").fetchall() == [(self.generation,)]

    @contextlib.contextmanager
    def _guard(self) -> Iterator[None]:
        try:
            yield
        except UnicodeError:
            pass  # a file name that is not UTF-8 is never cached
        except sqlite3.Error as error:
            self.close()
            if getattr(error, "sqlite_errorname", "").startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB", "SQLITE_ERROR")):
                for ending in ("", "-wal", "-shm"):
                    with contextlib.suppress(OSError):
                        os.remove(self.path + ending)

    def close(self) -> None:
        if self._db:
            with contextlib.suppress(sqlite3.Error):
                self._db.close()
        self._db = None

    def readings_below(self, root: str) -> Iterator[dict[str, Reading]]:
        """By path, some thousands at a time. Each query stands alone, so that none holds a lock for long."""
        query = "SELECT blob FROM readings WHERE path > ? AND path < ? ORDER BY path LIMIT ?"
        after, end = root.rstrip("/") + "/", root.rstrip("/") + "0"
        with self._guard():
            if (db := self._db) and self._is_ours(db):
                blobs = db.execute("SELECT blob FROM readings WHERE path = ?", [root]).fetchall()
                yield _by_path(blobs)
                while found := _by_path(db.execute(query, [after, end, _PAGE]).fetchall()):
                    yield found
                    after = next(reversed(found))

    def traces(self, paths: list[str]) -> dict[str, bytes]:
        with self._guard():
            if self._db and self._is_ours(self._db):
                query = f"SELECT path, blob FROM traces WHERE path IN ({','.join('?' * len(paths))})"
                return dict(self._db.execute(query, paths))
        return {}

    def store(self, readings: list[tuple[str, bytes]], traces: list[tuple[str, bytes]]) -> None:
        if (db := self._db) and (readings or traces):
            with self._guard(), db:
                db.execute("BEGIN IMMEDIATE")
                if self._is_ours(db):
                    db.executemany("INSERT OR REPLACE INTO readings VALUES (?, ?)", readings)
                    db.executemany("INSERT OR REPLACE INTO traces VALUES (?, ?)", traces)

    def forget(self, paths: Iterable[str]) -> None:
        if (db := self._db) and (rows := [(path,) for path in paths]):
            with self._guard(), db:
                db.executemany("DELETE FROM readings WHERE path = ?", rows)
                db.executemany("DELETE FROM traces WHERE path = ?", rows)
