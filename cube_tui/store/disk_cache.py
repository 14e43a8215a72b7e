"""Keeps segments and traces between sessions, in SQLite. Disposable: whatever goes wrong with it costs only time."""

import secrets
import sqlite3
import time
import zlib
from collections.abc import Collection, Iterable, Iterator, Sequence

import numpy as np

from cube_tui.model import wire
from cube_tui.store.arrays import Mask
from cube_tui.store.database import Database
from cube_tui.store.packing import PackedSegment
from cube_tui.store.schema import DAY, UNUSED_SECONDS, path_key, span_below
from cube_tui.store.segment import Segment
from cube_tui.store.values import NEVER_STORED

_EVICTED_AT_ONCE = 200


def with_checksum(data: bytes) -> bytes:
    return data + zlib.crc32(data).to_bytes(4, "little")


def verify_checksum(blob: object) -> memoryview | None:
    if isinstance(blob, bytes) and zlib.crc32(memoryview(blob)[:-4]).to_bytes(4, "little") == blob[-4:]:
        return memoryview(blob)[:-4]
    return None


def _bits(blob: object, size: int) -> Mask:
    return np.unpackbits(np.frombuffer(blob if isinstance(blob, bytes) else b"", np.uint8), count=size).view(np.bool_)


class DiskCache:
    def __init__(self, database: Database, megabytes: float) -> None:
        self._database, self._most_bytes = database, megabytes * 1e6

    @property
    def available(self) -> bool:
        return self._database.available

    def close(self) -> None:
        self._database.close()

    def segments(self, roots: Sequence[str], scoring: str, rubrics: Collection[str]) -> Iterator[Segment]:
        """Those that may hold files below the roots, scored by no rubric but these. The newest comes first."""
        spans = [span_below(root) for root in roots]
        wanted = []
        with self._database.transaction() as db:
            query = "SELECT id, first, last, rubrics, used FROM segments WHERE scoring = ? ORDER BY written DESC"
            for number, first, last, used_rubrics, used in db.execute(query, [scoring]) if db else ():
                overlaps = any(first < end and start <= last for start, end in spans)
                if overlaps and all(rubric in rubrics for rubric in used_rubrics.split()):
                    wanted.append((number, used))
        for number, _ in wanted:
            if segment := self._segment(number):
                yield segment
        if unmarked := [(time.time(), number) for number, used in wanted if used < time.time() - DAY / 24]:
            with self._database.transaction(write=True) as db:
                if db:
                    db.executemany("UPDATE segments SET used = ? WHERE id = ?", unmarked)

    def _segment(self, number: int) -> Segment | None:
        found = None
        with self._database.transaction() as db:
            query = "SELECT gone, blob FROM segments JOIN contents USING (id) WHERE id = ?"
            found = db.execute(query, [number]).fetchone() if db else None
        if found is None:
            return None
        try:
            segment = Segment(wire.decode(verify_checksum(found[1]) or b"", PackedSegment))
        except wire.WireError:
            with self._database.transaction(write=True) as db:
                if db:
                    _delete(db, [number])
            return None
        segment.cache_id = number
        segment.state["gone"] = _bits(found[0], segment.files.size)
        segment.state["live"] = ~segment.state["gone"]
        return segment

    def cached_calls(self, paths: Sequence[str], most_bytes: int) -> tuple[dict[str, bytes], int]:
        """Those of the first paths, up to about that size, and how many paths that covers."""
        found: dict[str, bytes] = {}
        with self._database.transaction() as db:
            ends = path_key(min(paths)), path_key(max(paths))
            if db and db.execute("SELECT 1 FROM traces WHERE path BETWEEN ? AND ? LIMIT 1", ends).fetchone():
                for number, path in enumerate(paths):
                    if most_bytes <= 0:
                        return found, number
                    row = db.execute("SELECT blob FROM traces WHERE path = ?", [path_key(path)]).fetchone()
                    if row and (trace := verify_checksum(row[0])):
                        found[path] = bytes(trace)
                        most_bytes -= len(trace)
        return found, len(paths)

    def save(
        self,
        new: Sequence[Segment],
        outdated: Iterable[Segment],
        traces: Sequence[tuple[str, bytes]],
        deleted: Sequence[str],
    ) -> bool:
        """Returns whether it could."""
        numbers, now = {}, time.time()
        with self._database.transaction(write=True) as db:
            if db is None:
                return False
            for segment in outdated:
                _mark_gone(db, segment)
            db.executemany("DELETE FROM traces WHERE path = ?", [(path_key(path),) for path in deleted])
            db.executemany(
                "INSERT OR REPLACE INTO traces VALUES (?, ?, ?)",
                [
                    (path_key(path), now, with_checksum(trace))
                    for path, trace in traces
                    if len(trace) < self._most_bytes / 4
                ],
            )
            numbers = {segment: _insert(db, segment, now) for segment in new}
            self._make_room(db, now)
        for segment, number in numbers.items() if self._database.committed else ():
            segment.cache_id = number
        return self._database.committed

    def _make_room(self, db: sqlite3.Connection, now: float) -> None:
        long_ago = now - UNUSED_SECONDS
        _delete(db, [number for (number,) in db.execute("SELECT id FROM segments WHERE used < ?", [long_ago])])
        oldest_traces = f"SELECT rowid FROM traces ORDER BY rowid LIMIT {_EVICTED_AT_ONCE}"
        while db.execute(f"DELETE FROM traces WHERE rowid IN ({oldest_traces}) AND written < ?", [long_ago]).rowcount:
            pass
        delete_texts(db, [number for (number,) in db.execute("SELECT id FROM texts WHERE used < ?", [long_ago])])
        while size_of(db) > self._most_bytes:
            # Text only speeds a search up, and takes the most room.
            if oldest_text := db.execute("SELECT id FROM texts ORDER BY used LIMIT 1").fetchone():
                delete_texts(db, oldest_text)
                continue
            # Traces only spare a read when a rubric changes, so they go first, unless segments crowd them out.
            crowded = db.execute("SELECT total(size) FROM segments").fetchone()[0] > self._most_bytes / 2
            oldest = [number for (number,) in db.execute("SELECT id FROM segments ORDER BY used, written LIMIT 1")]
            unused = db.execute("SELECT min(used) FROM segments").fetchone()[0] or now
            if (crowded and unused < now - DAY) or not db.execute(
                f"DELETE FROM traces WHERE rowid IN ({oldest_traces})"
            ).rowcount:
                if not oldest:
                    return
                _delete(db, oldest)


def size_of(db: sqlite3.Connection) -> int:
    pages, free, size = (
        db.execute(f"PRAGMA {name}").fetchone()[0] for name in ("page_count", "freelist_count", "page_size")
    )
    return int((pages - free) * size)


def _insert(db: sqlite3.Connection, segment: Segment, now: float) -> int:
    number = secrets.randbits(62)
    gone = segment.state["gone"] | ~segment.live | (segment.state["flags"] & NEVER_STORED != 0)
    if not gone.all():
        blob = with_checksum(wire.encode(segment.packed))
        rubrics = " ".join(segment.rows.unkept_texts("rubric").values())
        ends = path_key(segment.first_path), path_key(segment.last_path)
        facts = [number, *ends, segment.packed.scoring, rubrics, now, now, len(blob), np.packbits(gone).tobytes()]
        db.execute("INSERT INTO segments VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", facts)
        db.execute("INSERT INTO contents VALUES (?, ?)", [number, blob])
    return number


def _mark_gone(db: sqlite3.Connection, segment: Segment) -> None:
    """Adds to what other sessions have marked."""
    for (marked,) in db.execute("SELECT gone FROM segments WHERE id = ?", [segment.cache_id]).fetchall():
        gone = _bits(marked, segment.files.size) | segment.state["gone"]
        if gone.all():
            _delete(db, [segment.cache_id])
        else:
            db.execute("UPDATE segments SET gone = ? WHERE id = ?", [np.packbits(gone).tobytes(), segment.cache_id])


def delete_texts(db: sqlite3.Connection, numbers: Sequence[int]) -> None:
    _delete(db, numbers, ("texts", "text_parts"))


def _delete(
    db: sqlite3.Connection, numbers: Sequence[int | None], tables: Sequence[str] = ("segments", "contents")
) -> None:
    for table in tables:
        db.executemany(f"DELETE FROM {table} WHERE id = ?", [(number,) for number in numbers])
