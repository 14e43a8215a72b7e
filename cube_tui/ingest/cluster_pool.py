"""A pool whose workers are those of a Dask cluster, which see the files under the same paths."""

import os
import pickle
from collections.abc import Sequence
from typing import Any, NamedTuple

from cube_tui.cluster import ClusterError
from cube_tui.cluster.worker_set import Member, WorkerSet
from cube_tui.ingest.cluster_reader import Likeness, ReaderSession, ReaderSettings, likeness, readers
from cube_tui.ingest.read import JobResult, ReadJob
from cube_tui.ingest.scoring_config import ScoringConfig
from cube_tui.ingest.workers import ReaderPool, Worker, failed_outcome
from cube_tui.protocol.answers import Notice
from cube_tui.text import shorten

_TURN_SECONDS = 0.05
_JOBS_A_THREAD = 2  # one waits while the other's result travels


class _Share(NamedTuple):
    job: ReadJob
    scoring_config: ScoringConfig
    seen: dict[str, Likeness]


class ClusterPool(ReaderPool):
    is_remote = True

    def __init__(self, address: str, timeout: float, roots: Sequence[str]) -> None:
        """Returns when the workers that are there have been looked at, and some are ready."""
        super().__init__(may_fork=False)
        settings = ReaderSettings(os.getcwd(), [root for root in roots if likeness(root) is not None])
        self._cluster: WorkerSet[_Share] = WorkerSet(address, timeout, ReaderSession, settings, self)
        self._out: list[_Share] = []
        self._finished: list[tuple[ReadJob, JobResult]] = []
        self._pickled: tuple[ScoringConfig | None, bytes] = None, b""
        self._growing: set[str] = set()
        self._notices: list[Notice] = []
        self._scorer_troubles: dict[str, str] = {}  # by worker
        try:
            while not self._cluster.is_ready() or self._cluster.members("checking"):
                self._take_turn(_TURN_SECONDS)
                if self._notices and self._cluster.has_no_worker:
                    faults = "; ".join(f"{notice.path}: {notice.message}" for notice in self._notices)
                    raise ClusterError(f"no worker of {address} can be used: {shorten(faults, 2000)}")
        except BaseException:
            self.close()
            raise

    @property
    def notices(self) -> list[Notice]:
        """What is wrong with a scorer everywhere is told as a local run tells it."""
        scoring_config, troubles = self._pickled[0], self._scorer_troubles
        path = scoring_config.scorer.path if scoring_config and scoring_config.scorer else ""
        told = [f"on worker {name}: {trouble}" for name, trouble in sorted(troubles.items()) if trouble]
        if told and len(alike := set(troubles.values())) == 1:
            told = list(alike)
        return [*(Notice("error", path, trouble) for trouble in told), *self._notices]

    def _take_turn(self, seconds: float) -> None:
        cluster = self._cluster
        cluster.listen(seconds)
        cluster.require_a_worker()
        for member in cluster.members("checked"):
            unseen, other = member.facts["unseen"], {*map(tuple, member.facts["readers"])} ^ {*readers()}
            self._notices += [Notice("error", root, f"worker {member.name} cannot see it") for root in unseen]
            if other and not unseen:
                self.on_unfit(member, f"its readers differ from ours: {', '.join(sorted({name for name, _ in other}))}")
            (cluster.exclude if unseen or other else cluster.start_session)(member)
        self.size = max(1, _JOBS_A_THREAD * cluster.threads)

    def free_places(self) -> list[Worker | None]:
        return [None] * (self.size - len(self._out))

    def submit(self, worker: Worker | None, scoring_config: ScoringConfig, job: ReadJob) -> None:
        if self._pickled[0] is not scoring_config:
            self._pickled = scoring_config, pickle.dumps(scoring_config)
        share = _Share(
            job, scoring_config, {path: None if path in self._growing else likeness(path) for path in job.paths}
        )
        self._out.append(share)
        self._cluster.submit(share, pickle.dumps((self._pickled[1], job, [share.seen[path] for path in job.paths])))
        job.traces = {}
        self.in_flight.update(job.paths)

    def collect(self, timeout: float, also: Sequence[Any] = ()) -> list[tuple[ReadJob, JobResult]]:
        self._take_turn(timeout)
        finished, self._finished = self._finished, []
        return finished

    def _finish(self, share: _Share, result: JobResult) -> None:
        self._out = [other for other in self._out if other is not share]
        self._finished.append((share.job, result))

    def on_done(self, share: _Share, member: Member, pickled: bytes) -> None:
        result, differing, trouble = pickle.loads(pickled)
        if differing:
            result = self._after_a_difference(share, member, differing)
        elif result is None:
            result = self._result_after_death(share.job.paths, share.scoring_config)
        else:
            self._clear_suspicion(share.job)
            self._scorer_troubles[member.name] = trouble or self._scorer_troubles.get(member.name, "")
            # Of a path that was not compared, a reader takes it that what it cannot find was deleted.
            unseen = [path for path in result.vanished if share.seen[path] is None and os.path.lexists(path)]
            self._notices += [Notice("error", path, f"worker {member.name} cannot see it") for path in unseen]
        self._finish(share, result)

    def _after_a_difference(self, share: _Share, member: Member, differing: dict[str, Likeness]) -> JobResult:
        """A file that has changed here too is being written, and is read as the worker finds it."""
        faults = {}
        for path, there in differing.items():
            if likeness(path) != share.seen[path]:
                self._growing.add(path)
            else:
                faults[path] = f"worker {member.name} {'sees something else there' if there else 'cannot see it'}"
        result = failed_outcome(faults, share.scoring_config)
        result.undone = [path for path in share.job.paths if path not in faults]
        return result

    def on_given_up(self, share: _Share, why: str) -> None:
        self._finish(share, failed_outcome(dict.fromkeys(share.job.paths, why), share.scoring_config))

    def on_unfit(self, member: Member, why: str) -> None:
        self._notices.append(Notice("warning", f"worker {member.name}", f"not used, as {why}"))

    def on_said(self, member: Member, data: bytes) -> None:
        member.state = "ready"

    def on_gone(self, member: Member, had_started: bool) -> None:
        """The others read its files, and the output is the same."""

    def on_interrupted(self, share: _Share, member: Member) -> None:
        pass

    def abandon(self) -> list[str]:
        for share in self._out:
            self._cluster.withdraw(share)
        self._out, self._finished = [], []
        return super().abandon()

    def close(self) -> None:
        self._cluster.close()
