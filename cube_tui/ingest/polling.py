"""When to read a live recording again if a part of it lies where no event comes from, as Inspect's buffer does."""

import json
import time
from typing import NamedTuple

from cube_tui.formats.io.source import MISSING, current_stamp
from cube_tui.ingest.roots import Roots

_SHARE_OF_A_CORE = 0.1
_LONGEST_PAUSE_SECONDS = 8.0
_UNCHANGED_SECONDS = 10.0  # a process can die with no file changing


class _Polled(NamedTuple):
    stamps: list[tuple[str, int]]
    read_at: float
    cost: float  # in seconds: the less of its last two reads, since one may have waited for a worker to start


class Polling:
    def __init__(self, roots: Roots) -> None:
        self._roots = roots
        self._polled: dict[str, _Polled] = {}
        self._last_costs: dict[str, float] = {}
        self._begun: dict[str, float] = {}  # by the first path of a job

    def begin_job(self, paths: list[str]) -> None:
        self._begun[paths[0]] = time.monotonic()

    def end_job(self, paths: list[str], done: list[str]) -> float:
        """Of a job. Returns what each path has cost."""
        for path in self._polled.keys() & done:
            del self._polled[path]
        now = time.monotonic()
        return (now - self._begun.pop(paths[0], now)) / max(1, len(done))

    def add(self, path: str, needs: str, cost: float) -> None:
        stamps = [(needed, stamp) for needed, stamp in json.loads(needs) if not self._roots.covers(needed)]
        if any(needed.endswith(".db") for needed, _ in stamps):
            self._polled[path] = _Polled(stamps, time.monotonic(), min(cost, self._last_costs.get(path, 0.0)))
            self._last_costs[path] = cost

    def is_due(self, path: str) -> bool:
        """Any other volatile path always is."""
        if (polled := self._polled.get(path)) is None:
            return True
        changed = [now for needed, stamp in polled.stamps if (now := current_stamp(needed)) != stamp]
        pause = min(polled.cost * len(self._polled) / _SHARE_OF_A_CORE, _LONGEST_PAUSE_SECONDS) + polled.cost
        waited = time.monotonic() - polled.read_at
        return MISSING in changed or waited >= pause + (0 if changed else _UNCHANGED_SECONDS)
