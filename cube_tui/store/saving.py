"""Writes to the stored index, in few, short transactions."""

import time
from collections.abc import Sequence

from cube_tui.ingest.scoring_config import ScoringConfig
from cube_tui.store.arrays import Array
from cube_tui.store.disk_cache import DiskCache
from cube_tui.store.segment import Segment
from cube_tui.store.table import Table, is_small
from cube_tui.store.values import NEVER_STORED

_REST_SECONDS = 2.0
_MOST_PENDING_BYTES = 2**22
_MOST_PENDING_PATHS = 10_000


class Saver:
    def __init__(self, table: Table, store: DiskCache) -> None:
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

    def save(self, scoring_config: ScoringConfig, *, busy: bool, last: bool = False) -> None:
        """While much is being read, small segments wait to be merged."""
        rested = time.monotonic() - self._saved_at > _REST_SECONDS and self._saved_change != self._table.change
        if not (last or rested or self._pending_bytes > _MOST_PENDING_BYTES):
            return
        new = [
            segment
            for segment in self._table.segments
            # A scorer may depend on anything, so its results are not kept.
            if segment.stored_id is None and not scoring_config.scorer and not (busy and not last and is_small(segment))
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
