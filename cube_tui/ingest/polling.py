"""Polling decides when to read a live recording again if a part of it sends no events, as with Inspect's buffer."""

import json
import time
from typing import NamedTuple

from cube_tui.formats.io.source import MISSING, current_stat_hash
from cube_tui.ingest.roots import Roots

_SHARE_OF_A_CORE = 0.1
_LONGEST_PAUSE_SECONDS = 8.0
_UNCHANGED_SECONDS = 10.0  # A process can die with no file changing.


class _Polled(NamedTuple):
    stat_hashes: list[tuple[str, int]]
    read_at: float
    cost: float  # This is the seconds of the quicker of two reads, since one may have waited for a worker to start.


class Polling:
    def __init__(self, roots: Roots) -> None:
        self._roots = roots
        self._polled: dict[str, _Polled] = {}
        self._last_costs: dict[str, float] = {}
        self._begun: dict[str, float] = {}  # The keys are the first path of each job.

    def begin_job(self, paths: list[str]) -> None:
        self._begun[paths[0]] = time.monotonic()

    def end_job(self, paths: list[str], done: list[str]) -> float:
        """Stop polling the paths that a job has read, and return the seconds that each has cost."""
        for path in self._polled.keys() & done:
            del self._polled[path]
        now = time.monotonic()
        return (now - self._begun.pop(paths[0], now)) / max(1, len(done))

    def add(self, path: str, dependencies: str, cost: float) -> None:
        stat_hashes = [(other, stamp) for other, stamp in json.loads(dependencies) if not self._roots.covers(other)]
        if any(other.endswith(".db") for other, _ in stat_hashes):
            self._polled[path] = _Polled(stat_hashes, time.monotonic(), min(cost, self._last_costs.get(path, 0.0)))
            self._last_costs[path] = cost

    def is_due(self, path: str) -> bool:
        """Return whether the path should be read again. A path that is not polled always should."""
        polled = self._polled.get(path)
        if polled is None:
            return True
        current = [(current_stat_hash(other), stamp) for other, stamp in polled.stat_hashes]
        changed = [now for now, before in current if now != before]
        pause = min(polled.cost * len(self._polled) / _SHARE_OF_A_CORE, _LONGEST_PAUSE_SECONDS) + polled.cost
        waited = time.monotonic() - polled.read_at
        return MISSING in changed or waited >= pause + (0 if changed else _UNCHANGED_SECONDS)
