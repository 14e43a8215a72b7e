"""Read files on the workers of a Dask cluster, which see them under the same paths.

Dask starts and replaces these workers, so this shares only `ReaderPool`'s handling of files that kill a reader.
"""

import os
import pickle
from collections.abc import Sequence
from typing import Any, NamedTuple

from cube_tui.cluster import ClusterError
from cube_tui.cluster.worker_set import ClusterWorker, WorkerSet
from cube_tui.ingest.cluster_reader import FileSignature, ReaderSession, ReaderSettings, file_signature, readers
from cube_tui.ingest.read import JobResult, ReadJob
from cube_tui.ingest.scoring_config import ScoringConfig
from cube_tui.ingest.workers import ReaderPool, Worker, failed_job_result
from cube_tui.protocol.answers import Notice
from cube_tui.text import shorten

_POLL_SECONDS = 0.05
_JOBS_PER_THREAD = 2  # One job waits while the other's result travels.


class _SubmittedJob(NamedTuple):
    job: ReadJob
    scoring_config: ScoringConfig
    signatures: dict[str, FileSignature]


class ClusterPool(ReaderPool):
    is_remote = True

    def __init__(self, address: str, timeout: float, roots: Sequence[str]) -> None:
        """Connect, and wait until the workers that are there have been checked and some are ready."""
        super().__init__(may_fork=False)
        settings = ReaderSettings(os.getcwd(), [root for root in roots if file_signature(root) is not None])
        self._cluster: WorkerSet[_SubmittedJob] = WorkerSet(address, timeout, ReaderSession, settings, self)
        self._in_progress: list[_SubmittedJob] = []
        self._finished: list[tuple[ReadJob, JobResult]] = []
        self._pickled: tuple[ScoringConfig | None, bytes] = None, b""
        self._growing: set[str] = set()
        self._notices: list[Notice] = []
        self._scorer_problems: dict[str, str] = {}  # The keys are the workers' names.
        try:
            while not self._cluster.is_ready() or self._cluster.members("checking"):
                self._poll(_POLL_SECONDS)
                if self._notices and self._cluster.has_no_worker:
                    errors = "; ".join(f"{notice.path}: {notice.message}" for notice in self._notices)
                    raise ClusterError(f"no worker of {address} can be used: {shorten(errors, 2000)}")
        except BaseException:
            self.close()
            raise

    @property
    def notices(self) -> list[Notice]:
        """Return the workers' problems.

        A scorer's problem that every worker has is reported once, as in a local run.
        """
        scoring_config = self._pickled[0]
        problems = self._scorer_problems
        path = scoring_config.scorer.path if scoring_config and scoring_config.scorer else ""
        messages = [f"on worker {name}: {problem}" for name, problem in sorted(problems.items()) if problem]
        distinct = set(problems.values())
        if messages and len(distinct) == 1:
            messages = list(distinct)
        return [*(Notice("error", path, problem) for problem in messages), *self._notices]

    def _poll(self, seconds: float) -> None:
        cluster = self._cluster
        cluster.listen(seconds)
        cluster.require_a_worker()
        for member in cluster.members("checked"):
            unseen = member.check_result["unseen"]
            other = set(map(tuple, member.check_result["readers"])) ^ set(readers())
            self._notices += [Notice("error", root, f"worker {member.name} cannot see it") for root in unseen]
            if other and not unseen:
                self.on_unusable(
                    member, f"its readers differ from ours: {', '.join(sorted({name for name, _ in other}))}"
                )
            if unseen or other:
                cluster.exclude(member)
            else:
                cluster.start_session(member)
        self.size = max(1, _JOBS_PER_THREAD * cluster.threads)

    def free_workers(self) -> list[Worker | None]:
        return [None] * (self.size - len(self._in_progress))

    def submit(self, worker: Worker | None, scoring_config: ScoringConfig, job: ReadJob) -> None:
        if self._pickled[0] is not scoring_config:
            self._pickled = scoring_config, pickle.dumps(scoring_config)
        submitted = _SubmittedJob(
            job, scoring_config, {path: None if path in self._growing else file_signature(path) for path in job.paths}
        )
        self._in_progress.append(submitted)
        self._cluster.submit(
            submitted, pickle.dumps((self._pickled[1], job, [submitted.signatures[path] for path in job.paths]))
        )
        job.cached_calls = {}
        self.in_flight.update(job.paths)

    def collect(self, timeout: float, also: Sequence[Any] = ()) -> list[tuple[ReadJob, JobResult]]:
        self._poll(timeout)
        finished = self._finished
        self._finished = []
        return finished

    def _finish(self, submitted: _SubmittedJob, result: JobResult) -> None:
        self._in_progress = [other for other in self._in_progress if other is not submitted]
        self._finished.append((submitted.job, result))

    def on_done(self, submitted: _SubmittedJob, member: ClusterWorker, pickled: bytes) -> None:
        result, differing, problem = pickle.loads(pickled)
        if differing:
            result = self._result_after_mismatch(submitted, member, differing)
        elif result is None:
            result = self._result_after_death(submitted.job.paths, submitted.scoring_config)
        else:
            self._clear_suspicion(submitted.job)
            self._scorer_problems[member.name] = problem or self._scorer_problems.get(member.name, "")
            # Of a path that was not compared, a reader takes it that what it cannot find was deleted.
            unseen = [path for path in result.vanished if submitted.signatures[path] is None and os.path.lexists(path)]
            self._notices += [Notice("error", path, f"worker {member.name} cannot see it") for path in unseen]
        self._finish(submitted, result)

    def _result_after_mismatch(
        self, submitted: _SubmittedJob, member: ClusterWorker, differing: dict[str, FileSignature]
    ) -> JobResult:
        """Fail the files that a worker sees differently.

        One that has changed here too is being written, and is read again as the worker finds it.
        """
        errors = {}
        for path, there in differing.items():
            if file_signature(path) != submitted.signatures[path]:
                self._growing.add(path)
            else:
                errors[path] = f"worker {member.name} {'sees something else there' if there else 'cannot see it'}"
        result = failed_job_result(errors, submitted.scoring_config)
        result.undone = [path for path in submitted.job.paths if path not in errors]
        return result

    def on_given_up(self, submitted: _SubmittedJob, why: str) -> None:
        self._finish(submitted, failed_job_result(dict.fromkeys(submitted.job.paths, why), submitted.scoring_config))

    def on_unusable(self, member: ClusterWorker, why: str) -> None:
        self._notices.append(Notice("warning", f"worker {member.name}", f"not used, as {why}"))

    def on_message(self, member: ClusterWorker, data: bytes) -> None:
        member.state = "ready"

    def on_lost(self, member: ClusterWorker, had_started: bool) -> None:
        """Do nothing, since the other workers read its files and the output is the same."""

    def on_interrupted(self, submitted: _SubmittedJob, member: ClusterWorker) -> None:
        pass

    def abandon(self) -> list[str]:
        for submitted in self._in_progress:
            self._cluster.withdraw(submitted)
        self._in_progress = []
        self._finished = []
        return super().abandon()

    def close(self) -> None:
        self._cluster.close()
