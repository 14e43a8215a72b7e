"""Opens the stored index, and writes to it in few, short transactions."""

import contextlib
import glob
import os
import re
import time
import zlib
from collections.abc import Iterable, Sequence

from cube_tui import __version__
from cube_tui.formats import registry
from cube_tui.index.columns import Array
from cube_tui.index.database import Database
from cube_tui.index.packing import NEVER_STORED
from cube_tui.index.segment import Segment
from cube_tui.index.store import DEFAULT_MEGABYTES, TABLES, UNUSED_SECONDS, Store
from cube_tui.index.table import Table, is_small
from cube_tui.ingest.scheme import Scheme
from cube_tui.settings.folders import cache_folder, is_within, network_file_system
from cube_tui.spawn import PACKAGE

_REST_SECONDS = 2.0
_MOST_PENDING_BYTES = 2**22
_MOST_PENDING_PATHS = 10_000


def _generation() -> str:
    """Changes with our code and with any reader's version."""
    parts = ("formats", "scoring", "model", "runner", "index", "ingest")
    files = [path for part in parts for path in glob.glob(f"{glob.escape(PACKAGE)}/{part}/**/*.py", recursive=True)]
    code = sorted((status.st_size, status.st_mtime_ns) for status in map(os.stat, files))
    readers = [(reader.name, reader.version) for reader in registry.installed()[0]]
    return f"{__version__} {readers} {zlib.crc32(repr(code).encode())}"


def open_store(roots: Iterable[str], megabytes: float | None) -> Store:
    folder = cache_folder()
    if megabytes == 0 or any(is_within(folder, root) for root in roots):  # nothing is written into a watched folder
        return Store(Database())
    # Locks need not work between the machines that share a home folder, so each has a file of its own.
    host = "-" + re.sub(r"[^\w.]", "_", os.uname().nodename) if network_file_system(folder) else ""
    with contextlib.suppress(OSError):
        os.makedirs(folder, mode=0o700, exist_ok=True)
        _remove_abandoned(folder, f"index{host}.sqlite")
    database = Database(os.path.join(folder, f"index{host}.sqlite"), _generation(), TABLES)
    return Store(database, megabytes or DEFAULT_MEGABYTES)


def _remove_abandoned(folder: str, ours: str) -> None:
    """The cache of version 0.1, and the indexes of machines that have not been here for long."""
    for entry in os.scandir(folder):
        if re.match(r"(readings|index.*)\.sqlite", entry.name) and not entry.name.startswith(ours):
            with contextlib.suppress(OSError):
                if entry.name.startswith("readings") or entry.stat().st_mtime < time.time() - UNUSED_SECONDS:
                    os.remove(entry.path)


class Saver:
    def __init__(self, table: Table, store: Store) -> None:
        self._table, self._store = table, store
        self._traces: list[tuple[str, bytes]] = []
        self._deleted: list[str] = []
        self._pending_bytes = 0
        self._saved_at, self._saved_change = 0.0, -1

    def add_traces(self, traces: Sequence[tuple[str, bytes]]) -> None:
        self._traces += traces
        self._pending_bytes += sum(len(trace) for _, trace in traces)

    def forget(self, segment: Segment, files: Array) -> None:
        self._deleted += [segment.paths[file] for file in files.tolist()]
        if len(self._deleted) > _MOST_PENDING_PATHS:
            self._write([])

    def save(self, scheme: Scheme, *, busy: bool, last: bool = False) -> None:
        """While much is being read, small segments wait to be merged."""
        rested = time.monotonic() - self._saved_at > _REST_SECONDS and self._saved_change != self._table.change
        if not (last or rested or self._pending_bytes > _MOST_PENDING_BYTES):
            return
        new = [
            segment
            for segment in self._table.segments
            # A scorer may depend on anything, so its results are not kept.
            if segment.stored_id is None and not scheme.scorer and not (busy and not last and is_small(segment))
            if (segment.live & (segment.state["flags"] & NEVER_STORED == 0)).any()
        ]
        if self._write(new) and not busy:
            self._saved_change = self._table.change
        self._saved_at = time.monotonic()

    def _write(self, new: list[Segment]) -> bool:
        outdated, traces, deleted = self._table.outdated_in_store, self._traces, self._deleted
        self._table.outdated_in_store, self._traces, self._deleted, self._pending_bytes = set(), [], [], 0
        if not (new or outdated or traces or deleted):
            return True
        return self._store.save(new, outdated, traces, deleted) or not self._store.available
