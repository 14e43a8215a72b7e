"""Brings the table up to date with the files: restores what is stored, hands out reading, and takes in the results."""

import time
from collections.abc import Sequence
from typing import Any

import numpy as np

from cube_tui.ingest.backlog import Backlog
from cube_tui.ingest.changes import ChangeDetector
from cube_tui.ingest.polling import Polling
from cube_tui.ingest.read import FileReader, JobResult, ReadJob
from cube_tui.ingest.scoring_config import ScoringConfig
from cube_tui.ingest.workers import FEWEST_IN_A_JOB, MOST_IN_A_JOB, Worker
from cube_tui.search.coordinator import SearchCoordinator
from cube_tui.search.text_store import TextStore
from cube_tui.service.startup import ServiceStartup
from cube_tui.store.disk_cache import DEFAULT_MEGABYTES, DiskCache
from cube_tui.store.outdated import read_too_little, scored_otherwise
from cube_tui.store.pieces import add_with_pieces
from cube_tui.store.saving import Saver
from cube_tui.store.segment import Segment
from cube_tui.store.table import Table
from cube_tui.store.values import RESUMED, VOLATILE

_MOST_TRACE_BYTES = 2**22
_QUIET_SECONDS = 60.0


class Pipeline:
    def __init__(self, startup: ServiceStartup) -> None:
        sources, roots = startup.sources, startup.roots
        self._watching, self._roots, self.scoring_config = sources.watch, roots, startup.scoring_config
        self.table = Table()
        self.backlog = Backlog(self.table)
        self.pool, self._may_fork = startup.pool, startup.may_fork
        megabytes = sources.index_megabytes or DEFAULT_MEGABYTES
        self._store = DiskCache(startup.database, megabytes)
        scanners = self.pool.size if sources.watch or startup.may_fork else 0
        self.searcher = SearchCoordinator(TextStore(startup.database, megabytes), scanners, sources.watch)
        self.searcher.read_under(self.scoring_config)
        self._saver = Saver(self.table, self._store)
        self.changes = ChangeDetector(self.table, self.backlog, roots)
        self.changes.in_flight = lambda: self.pool.in_flight
        self.changes.on_new_roots, self.changes.on_gone = self.restore, self._saver.forget
        self.volatile: dict[str, bool] = {}  # by path: whether it is a live suite
        self._polling = Polling(roots)
        self._resumed: dict[str, float] = {}  # by path: when it was last read on from a bookmark
        self._afresh: set[str] = set()
        self._tidied: tuple[int, bool] | None = None

    def close(self) -> None:
        self.pool.abandon()
        self.searcher.close()
        self._saver.save(self.scoring_config, busy=False, last=True)
        self._store.close()

    def restore(self, roots: Sequence[str]) -> None:
        scoring_config = self.scoring_config
        for segment in self._store.segments(roots, scoring_config.scoring_key, scoring_config.book_key.split()):
            within = np.logical_or.reduce([segment.within(root) for root in roots])
            segment.state["live"] &= within & ~scored_otherwise(segment, scoring_config)
            self.table.restore(segment)
            self._take_note_of(segment)

    def rescore(self, scoring_config: ScoringConfig) -> None:
        if self.scoring_config.scorer and self.pool.busy:  # it may hang
            self.backlog.put_back(self.pool.abandon())
        self.scoring_config = scoring_config
        self.searcher.read_under(scoring_config)
        for segment in self.table.segments:
            self._mark_outdated(segment)

    def _mark_outdated(self, segment: Segment) -> None:
        outdated = scored_otherwise(segment, self.scoring_config) | read_too_little(segment, self.scoring_config)
        if outdated.any():
            segment.state["due"] |= outdated
            self.backlog.any_due = True

    def _take_note_of(self, segment: Segment) -> None:
        self._mark_outdated(segment)
        self.changes.take_note_of(segment)

    @property
    def waiting(self) -> int:
        """Files. Those that are only read again on a clock are left out."""
        at_once = (self.pool.in_flight | self.backlog.urgent.keys()) - self.volatile.keys() - self._afresh
        return len(at_once) + self.backlog.due + self.backlog.new

    def reread_volatile(self, suites: bool) -> None:
        for path, is_suite in self.volatile.items():
            if is_suite == suites and path not in self.pool.in_flight and self._polling.is_due(path):
                self.backlog.urgent.setdefault(path)

    def verify_quiet(self) -> None:
        """What was read on from a bookmark is read whole once it has gone quiet, in case its start was rewritten."""
        for path in [path for path, when in self._resumed.items() if time.monotonic() - when > _QUIET_SECONDS]:
            del self._resumed[path]
            self._afresh.add(path)
            self.backlog.urgent.setdefault(path)

    def _next_job(self, worker: Worker | None, most: int) -> ReadJob | None:
        backlog, pool = self.backlog, self.pool
        most = 1 if pool.suspects else most

        def can_go(path: str) -> bool:
            # One read of a path at a time, so that an older one cannot land last.
            return path not in pool.in_flight and not pool.is_followed_elsewhere(path, worker)

        job = ReadJob(backlog.take_urgent(most, can_go), watching=self._watching, keep_traces=self._store.available)
        job.just_written = bool(job.paths)
        while not job.paths and (taken := backlog.take(most)):
            job.paths = [path for path in taken if path not in pool.in_flight]
            backlog.urgent.update(dict.fromkeys(pool.in_flight.intersection(taken)))
        if not job.paths:
            return None
        if not (job.just_written or self.scoring_config.scorer):
            job.traces, covered = self._store.traces(job.paths, _MOST_TRACE_BYTES)
            backlog.put_back(job.paths[covered:])
            del job.paths[covered:]
        self._polling.begin(job.paths)
        job.named, job.afresh = set(self._roots.all).intersection(job.paths), self._afresh.intersection(job.paths)
        steps_wanted, had_many = set[str](), set[str]()
        for segment, files, _ in self.table.locate(sorted(job.paths)):
            steps_wanted.update(segment.paths.pick(files[segment.state["steps_wanted"][files]]))
            had_many.update(segment.paths.pick(files[segment.row_counts[files] > 1]))
        job.steps_wanted, job.had_many = steps_wanted, had_many if self._watching else ()
        return job

    def dispatch(self) -> None:
        backlog = self.backlog
        if not (backlog.urgent or backlog.new or backlog.any_due):
            return
        for worker in self.pool.free_places():
            # Shares shrink towards the end, so that the workers finish together.
            each = (len(backlog.urgent) + backlog.new + backlog.due) // self.pool.size
            share = max(1, min(each, FEWEST_IN_A_JOB), min(each // 2, MOST_IN_A_JOB))
            # Under a scorer, no more than keep it busy, so that its hang holds up few other files.
            if job := self._next_job(
                worker, self.scoring_config.scored_at_once if self.scoring_config.scorer else share
            ):
                self.pool.submit(worker, self.scoring_config, job)

    def collect(self, timeout: float, also: Sequence[Any] = ()) -> None:
        finished = self.pool.collect(timeout, also)
        if finished and self.backlog.new:
            self.dispatch()  # so that no worker waits while its results are taken in
        for job, outcome in finished:
            self.pool.in_flight.difference_update(job.paths)
            self._take_in(job, outcome)

    def read_here(self) -> None:
        """One job, in this process."""
        if job := self._next_job(None, MOST_IN_A_JOB):
            job.may_fork = self._may_fork
            self._take_in(job, FileReader(self.scoring_config).do(job))

    def _take_in(self, job: ReadJob, outcome: JobResult) -> None:
        if job.just_written:
            self.backlog.urgent.update(dict.fromkeys(outcome.undone))
        else:
            self.backlog.put_back(outcome.undone)
        done = job.paths[: len(job.paths) - len(outcome.undone)]
        self._afresh.difference_update(done)
        for path in self._resumed.keys() & done:
            del self._resumed[path]
        for path in self.volatile.keys() & done:
            del self.volatile[path]
        cost = self._polling.end(job.paths, done)
        self._saver.add_traces(outcome.traces)
        for segment, files, _ in self.table.locate(sorted(outcome.vanished)):
            self.changes.drop(segment, files)
        for path in outcome.vanished if self._watching else ():
            self.changes.after_vanishing(path)
        if outcome.segment is None:
            return
        segment = Segment(outcome.segment)
        segment.state["seen"] = self.changes.sweep_number
        for file in np.flatnonzero(segment.state["flags"] & (VOLATILE | RESUMED)).tolist() if self._watching else ():
            path, remarks = segment.paths[file], segment.packed.remarks.get(file)
            if segment.state["flags"][file] & VOLATILE:
                self.volatile[path] = bool(remarks and remarks.suite)
                if remarks and remarks.neighbours and not remarks.suite:
                    self._polling.add(path, segment.files.unkept_texts("needs").at(file), cost)
            if segment.state["flags"][file] & RESUMED:
                self._resumed[path] = time.monotonic()
        added, lost = add_with_pieces(self.table, segment, outcome.pieces)
        for one in added:
            self._take_note_of(one)
        self._afresh.update(lost)
        self.backlog.urgent.update(dict.fromkeys(lost))

    def tidy(self, busy: bool) -> bool:
        """Merges and saves a little. Returns whether there may be more to do."""
        merged = self._tidied != (self.table.change, busy) and self.table.compact(busy=busy)
        if not merged:
            self._tidied = self.table.change, busy
            self._saver.save(self.scoring_config, busy=busy)
        return merged
