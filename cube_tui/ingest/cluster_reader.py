"""Inside a Dask worker: has files read and scored by the same worker processes as a local run uses."""

import os
import pickle
import stat
import threading
import zlib
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

from cube_tui.cluster.worker_session import POLL_SECONDS, WorkerSession
from cube_tui.formats import registry
from cube_tui.ingest.read import JobResult
from cube_tui.ingest.scoring_config import ScoringConfig
from cube_tui.ingest.workers import Worker
from cube_tui.scorers.pool import ScorerPool

Likeness = tuple[int, ...] | None


class ReaderSettings(NamedTuple):
    folder: str  # the submitter's, against which a scorer's own paths are meant
    roots: list[str]


class ReaderResult(NamedTuple):
    outcome: JobResult | None  # none if any path differs, or if the process that read them died
    differing: dict[str, Likeness]  # the paths that are not as the submitter sees them
    scorer_trouble: str = ""


def likeness(path: str) -> Likeness:
    """What a path has alike on all machines that share it. None if it cannot be seen."""
    try:
        status = os.lstat(path)
        if stat.S_ISDIR(status.st_mode):
            return (zlib.crc32(os.fsencode("/".join(sorted(os.listdir(path))))),)
    except OSError:
        return None
    return status.st_size, int(status.st_mtime)


def readers() -> list[tuple[str, int]]:
    return [(reader.name, reader.version) for reader in registry.installed()[0]]


class ReaderSession(WorkerSession):
    @staticmethod
    def check(settings: ReaderSettings) -> dict[str, Any]:
        return {"unseen": [root for root in settings.roots if likeness(root) is None], "readers": readers()}

    def __init__(self, settings: ReaderSettings, say: Callable[[bytes], None]) -> None:
        super().__init__(settings, say)
        self._folder = settings.folder if os.path.isdir(settings.folder) else None
        self._idle: list[Worker] = []
        self._schemes: dict[bytes, ScoringConfig] = {}
        self._scorers: dict[str, ScorerPool] = {}  # by address
        self._lock, self._gone = threading.Lock(), threading.Event()
        self._has_spoken = False

    def serve(self) -> bool:
        if not self._has_spoken:
            self._has_spoken = True
            self.say(b"ready")
        return not self._gone.wait(POLL_SECONDS)

    def _scoring_config(self, pickled: bytes) -> ScoringConfig:
        """With a scorer that runs here, shared by this worker's threads."""
        if pickled not in self._schemes:
            scoring_config: ScoringConfig = pickle.loads(pickled)
            if scoring_config.scorer:
                pool = ScorerPool(scoring_config.scorer, self._folder)
                self._scorers[pool.address] = pool
                scoring_config = replace(scoring_config, scorer_address=pool.address)
            self._schemes[pickled] = scoring_config
        return self._schemes[pickled]

    def do(self, ticket: int, work: bytes, is_wanted: Callable[[], bool]) -> bytes | None:
        pickled, job, expected = pickle.loads(work)
        found = zip(job.paths, map(likeness, job.paths), expected, strict=True)
        if differing := {path: here for path, here, there in found if there is not None and here != there}:
            return pickle.dumps(ReaderResult(None, differing))
        with self._lock:
            if self._gone.is_set():
                return None
            scoring_config = self._scoring_config(pickled)
            worker = self._idle.pop() if self._idle else Worker(may_fork=False, folder=self._folder)
        worker.begin(scoring_config, job)
        while not worker.connection.poll(POLL_SECONDS):
            if self._gone.is_set() or not is_wanted():
                worker.kill()
                return None
        outcome = worker.receive()
        with self._lock:
            if outcome is None or self._gone.is_set():
                worker.kill()
            else:
                self._idle.append(worker)
            if self._gone.is_set():  # its scorer was stopped under it
                return None
            trouble = self._scorers[scoring_config.scorer_address].trouble if scoring_config.scorer else ""
        return pickle.dumps(ReaderResult(outcome, {}, trouble))

    def leave(self) -> None:
        with self._lock:
            self._gone.set()
            for worker in self._idle:
                worker.kill()
            for pool in self._scorers.values():
                pool.close()
