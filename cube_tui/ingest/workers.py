"""Worker processes that read and score, so that neither a huge file nor a user's scorer can stall the service."""

import contextlib
import gc
import os
import time
from collections.abc import Sequence
from multiprocessing.connection import wait
from typing import Any

from cube_tui.ingest.read import FileReader, JobResult, ReadJob, failed_reading
from cube_tui.ingest.scoring_config import ScoringConfig
from cube_tui.processes.helper import WORKER_NICENESS, Helper, parent_connection
from cube_tui.protocol.answers import Notice
from cube_tui.store.packing import pack_segment

WORTH_WORKERS = 300  # files
FEWEST_IN_A_JOB, MOST_IN_A_JOB = 40, 400
_MOST_WORKERS = 8
_IDLE_SECONDS = 3.0
_LONG_JOB_SECONDS = 1.0


class Worker(Helper):
    def __init__(self, may_fork: bool, folder: str | None = None) -> None:
        super().__init__(__name__, nice=WORKER_NICENESS, may_fork=may_fork, folder=folder)
        self.scoring_config: ScoringConfig | None = None
        self.job: ReadJob | None = None
        self.since = time.monotonic()  # when its last job began or ended
        self.following: set[str] = set()

    def begin(self, scoring_config: ScoringConfig, job: ReadJob) -> None:
        self.send((None if self.scoring_config is scoring_config else scoring_config, job))
        job.traces = {}
        self.scoring_config, self.job, self.since = scoring_config, job, time.monotonic()


def failed_outcome(errors: dict[str, str], scoring_config: ScoringConfig) -> JobResult:
    readings = [failed_reading(path, error) for path, error in errors.items()]
    return JobResult(pack_segment(readings, scoring_config.scoring_key, scoring_config.book_key) if readings else None)


class ReaderPool:
    is_remote = False  # then no file is read in this process

    def __init__(self, may_fork: bool) -> None:
        self._may_fork = may_fork
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        self.size = max(2, min(_MOST_WORKERS, cores))
        self._workers: list[Worker] = []
        self.in_flight: set[str] = set()
        self.suspects: dict[str, int] = {}  # their worker died, so each is tried alone; with how often it then did

    @property
    def notices(self) -> list[Notice]:
        """What went wrong with the workers, and shows in no row."""
        return []

    @property
    def busy(self) -> bool:
        return bool(self.in_flight)

    def warm_up(self, workers: int) -> None:
        while len(self._workers) < min(workers, self.size):
            self._workers.append(Worker(self._may_fork))

    def free_places(self) -> list[Worker | None]:
        """None stands for a worker that can yet be started."""
        idle: list[Worker | None] = [worker for worker in self._workers if worker.job is None]
        return idle + [None] * (self.size - len(self._workers))

    def is_followed_elsewhere(self, path: str, worker: Worker | None) -> bool:
        """Whether it had better wait for the worker that can go on from a bookmark."""
        if worker and path in worker.following:  # two that both follow it would wait for each other for ever
            return False
        now = time.monotonic()
        return any(
            other is not worker and path in other.following and (not other.job or now - other.since < _LONG_JOB_SECONDS)
            for other in self._workers
        )

    def submit(self, worker: Worker | None, scoring_config: ScoringConfig, job: ReadJob) -> None:
        if worker is None:
            self._workers.append(worker := Worker(self._may_fork))
        worker.begin(scoring_config, job)
        self.in_flight.update(job.paths)

    def collect(self, timeout: float, also: Sequence[Any] = ()) -> list[tuple[ReadJob, JobResult]]:
        """What has come in. Returns early if one of `also` can be read."""
        ready = wait([*(worker.connection for worker in self._workers), *also], timeout)
        finished = []
        for worker in [worker for worker in self._workers if worker.connection in ready]:
            job, outcome = worker.job, worker.receive()
            if outcome is None:
                outcome = self._replace(worker)
            elif job:
                self._clear_suspicion(job)
            worker.job, worker.since, worker.following = None, time.monotonic(), outcome.following
            if job:
                finished.append((job, outcome))
        return finished

    def _clear_suspicion(self, job: ReadJob) -> None:
        for path in job.paths if self.suspects else ():
            self.suspects.pop(path, None)

    def _replace(self, dead: Worker) -> JobResult:
        dead.kill()
        self._workers.remove(dead)
        return (
            self._after_a_death(dead.job.paths, dead.scoring_config)
            if dead.job and dead.scoring_config
            else JobResult()
        )

    def _after_a_death(self, paths: list[str], scoring_config: ScoringConfig) -> JobResult:
        """Its files are read again. Only one that kills a worker twice is given up."""
        self.suspects |= {path: self.suspects.get(path, 0) + (len(paths) == 1) for path in paths}
        if len(paths) == 1 and self.suspects[paths[0]] == 2:
            del self.suspects[paths[0]]
            return failed_outcome(
                {paths[0]: "the process that read it died twice, perhaps for lack of memory"}, scoring_config
            )
        return JobResult(undone=paths)

    def shrink(self) -> None:
        """An idle worker only holds memory, unless it follows a file. One stays, for the next write."""
        for worker in self._workers[1:]:
            if not (worker.job or worker.following) and time.monotonic() - worker.since > _IDLE_SECONDS:
                worker.kill()
                self._workers.remove(worker)

    def abandon(self) -> list[str]:
        """Stops all work, and returns the paths that are left undone."""
        undone = list(self.in_flight)
        for worker in self._workers:
            worker.kill()
        self._workers, self.in_flight = [], set()
        return undone

    def close(self) -> None:
        self.abandon()


def main(descriptor: str) -> None:
    gc.freeze()
    gc.set_threshold(20_000)
    parent, reader = parent_connection(descriptor), FileReader(ScoringConfig())
    with contextlib.suppress(EOFError, OSError):
        while True:
            scoring_config, job = parent.recv()
            if scoring_config is not None:
                reader.use(scoring_config)
            parent.send(reader.do(job))
