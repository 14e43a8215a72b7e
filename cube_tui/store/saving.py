"""The saver gathers changes, and writes them to the disk cache in few, short transactions."""

import time
from collections.abc import Collection, Sequence

from cube_tui.store.disk_cache import DiskCache
from cube_tui.store.segment import Segment
from cube_tui.store.table import Table, is_small
from cube_tui.store.values import NEVER_STORED

_REST_SECONDS = 2.0
_MAX_PENDING_BYTES = 2**22
_MAX_PENDING_PATHS = 10_000


class Saver:
    def __init__(self, cache: DiskCache) -> None:
        self._cache = cache
        self._calls: list[tuple[str, bytes]] = []
        self._deleted: list[str] = []
        self._pending_bytes = 0
        self._saved_at = 0.0
        self._saved_change = -1

    def add_calls(self, calls: Sequence[tuple[str, bytes]]) -> None:
        self._calls += calls
        self._pending_bytes += sum(len(packed) for _, packed in calls)

    def forget_calls(self, paths: list[str]) -> None:
        self._deleted += paths
        if len(self._deleted) > _MAX_PENDING_PATHS:
            self._write([], [])

    def save(self, table: Table, *, with_rows: bool, busy: bool, last: bool) -> None:
        rested = time.monotonic() - self._saved_at > _REST_SECONDS and self._saved_change != table.change
        if not (last or rested or self._pending_bytes > _MAX_PENDING_BYTES):
            return
        new = list(filter(_needs_saving, table.segments)) if with_rows else []
        if busy and not last:  # While much is being read, small segments wait to be merged.
            new = [segment for segment in new if not is_small(segment)]
        outdated = table.outdated_on_disk
        table.outdated_on_disk = set()
        if self._write(new, outdated) and not busy:
            self._saved_change = table.change
        self._saved_at = time.monotonic()

    def _write(self, new: list[Segment], outdated: Collection[Segment]) -> bool:
        """Write the segments and all that is pending. Return False if it is worth trying again later."""
        calls, deleted = self._calls, self._deleted
        self._calls = []
        self._deleted = []
        self._pending_bytes = 0
        if not (new or outdated or calls or deleted):
            return True
        return self._cache.save(new, outdated, calls, deleted) or not self._cache.available


def _needs_saving(segment: Segment) -> bool:
    return segment.cache_id is None and bool((segment.live & (segment.state["flags"] & NEVER_STORED == 0)).any())
