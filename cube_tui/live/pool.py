"""Worker processes that read and score, so that neither a huge file nor a user's scorer can stall the caller."""

import contextlib
import gc
import os
import time
from multiprocessing.connection import wait
from typing import Any

from cube_tui.formats.source import current_stamp
from cube_tui.live.cache import READINGS, Cache
from cube_tui.live.grader import Grader
from cube_tui.live.grading import Grading
from cube_tui.live.helper import Helper, parent_connection
from cube_tui.model.row import Reading

MOST_IN_A_BATCH = 200
_MOST_WORKERS = 8
_REPORT_SECONDS = 0.06


class _Worker(Helper):
    def __init__(self, cache: Cache) -> None:
        super().__init__(__name__)
        self.send((cache.path, cache.generation))
        self.grading: Grading | None = None
        self.paths: list[str] = []
        self.busy = False


class Pool:
    def __init__(self, cache: Cache) -> None:
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        self.size = max(2, min(_MOST_WORKERS, cores))
        self._cache = cache
        self._workers: list[_Worker] = []
        self._suspects: list[str] = []  # were in a batch whose worker died; each is tried alone
        self.in_flight: set[str] = set()

    def warm_up(self, workers: int) -> None:
        while len(self._workers) < min(workers, self.size):
            self._workers.append(_Worker(self._cache))

    def has_room(self) -> bool:
        return sum(worker.busy for worker in self._workers) < self.size

    def batch_size(self, waiting: int) -> int:
        return max(1, min(MOST_IN_A_BATCH, waiting // (2 * self.size)))

    def submit(self, grading: Grading, paths: list[str]) -> None:
        if all(worker.busy for worker in self._workers):
            self._workers.append(_Worker(self._cache))
        worker = next(worker for worker in self._workers if not worker.busy)
        worker.send((None if worker.grading is grading else grading, paths))
        worker.grading, worker.paths, worker.busy = grading, paths, True
        self.in_flight.update(paths)

    def collect(self, timeout: float, also: list[Any] | None = None) -> list[Reading]:
        """What has come in. Returns early if one of `also` can be read."""
        ready = wait([*(worker.connection for worker in self._workers), *(also or ())], timeout)
        readings = []
        for worker in [worker for worker in self._workers if worker.connection in ready]:
            message = worker.receive()
            if message is None:
                readings += self._bury(worker)
            else:
                results, worker.busy = message
                readings += [_unpacked(path, result) for path, result in zip(worker.paths, results, strict=False)]
                worker.paths = worker.paths[len(results) :]
            if self._suspects and worker.grading and self.has_room():
                self.submit(worker.grading, [self._suspects.pop()])
        self.in_flight.difference_update(reading.path for reading in readings)
        return readings

    def _bury(self, worker: _Worker) -> list[Reading]:
        worker.kill()
        self._workers.remove(worker)
        if len(worker.paths) == 1:
            error = "the process that read it died, perhaps for lack of memory"
            return [Reading(worker.paths[0], current_stamp(worker.paths[0]), errors=(error,))]
        self._suspects += worker.paths
        return []

    def abandon(self) -> list[str]:
        """Stops all work, and returns the paths that are left undone."""
        undone = list(self.in_flight)
        for worker in self._workers:
            worker.kill()
        self._workers, self._suspects, self.in_flight = [], [], set()
        return undone

    @property
    def busy(self) -> bool:
        return any(worker.busy for worker in self._workers)


def _unpacked(path: str, result: Reading | bytes) -> Reading:
    reading = READINGS.unpack(result) if isinstance(result, bytes) else result
    return reading or Reading(path, current_stamp(path), errors=("its reader gave a field of the wrong type",))


def main(descriptor: str) -> None:
    os.nice(10)  # the dashboard, and the runs that it watches, come first
    gc.set_threshold(20_000)
    parent = parent_connection(descriptor)
    with contextlib.suppress(EOFError, OSError):
        cache = Cache(*parent.recv())
        grader = Grader(Grading(), cache)
        while True:
            grading, paths = parent.recv()
            if grading is not None:
                grader.close()
                grader = Grader(grading, cache)
            results: list[Reading | bytes] = []
            reported = time.monotonic()
            for reading, packed in grader.read_all(paths):
                results.append(packed or reading)
                if time.monotonic() - reported > _REPORT_SECONDS:
                    parent.send((results, True))
                    results, reported = [], time.monotonic()
            parent.send((results, False))
