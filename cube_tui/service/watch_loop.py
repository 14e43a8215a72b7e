"""Keeps a service current: takes file events, sweeps the disk, and reloads the rubrics."""

import contextlib
import itertools
import os
import time
from collections.abc import Callable, Iterator, Sequence
from operator import attrgetter
from typing import Any

from cube_tui.ingest.file_events import Watcher
from cube_tui.ingest.walk import WalkBatch, WalkProcess
from cube_tui.protocol.answers import State
from cube_tui.search.indexing import Indexing
from cube_tui.service.service import Service

_TICK_SECONDS, _RUBRIC_TICK_SECONDS = 0.125, 0.03
_SUITE_SECONDS = 0.25
_AGEING_SECONDS = 60.0
_SLICE_SECONDS = 0.01  # of a sweep, between answers
_VOLATILE_FILES_A_SECOND = 200


class Periodic:
    """Work that comes round again after a rest, which grows with what it cost."""

    def __init__(self, work: Callable[[], object], least_rest: Callable[[], float] | float) -> None:
        self._work, self._least_rest = work, least_rest
        self._next = self._last_cost = 0.0

    def run_if_due(self) -> None:
        started = time.monotonic()
        if started >= self._next:
            self._work()
            cost = time.monotonic() - started
            least = self._least_rest() if callable(self._least_rest) else self._least_rest
            # By the lower of two, as one costly round, such as loading a rubric, says nothing about the next.
            self._next = time.monotonic() + max(least, 20 * min(cost, self._last_cost))
            self._last_cost = cost


class WatchLoop:
    def __init__(self, service: Service, walker: WalkProcess, first_walk: Iterator[WalkBatch | None]) -> None:
        self._service, self._pipeline, self._roots = service, service.pipeline, service.roots
        self._changes = changes = service.pipeline.changes
        self._watcher = Watcher(service.sources.poll)
        self._watched: dict[str, int] | None = None  # by folder, its inode
        self._walker = walker
        self._sweep: Iterator[bool] | None = changes.sweep(first_walk)
        self._look: Iterator[bool] | None = None
        changes.sweep_wanted = False
        self._swept_at, self._sweep_cost = time.monotonic(), 0.0
        self._aged_at = time.monotonic()
        self._swept_once = self._checked = False
        self._rescoring = ""  # for what was saved
        service.on_other_roots = self._sweep_afresh
        self._scheme_stamps_seen = service.scoring_stamps
        pipeline = self._pipeline
        self._indexing = Indexing(pipeline.searcher, lambda: service.queries.frame)
        self._periodic = [
            Periodic(self._check_scheme_files, _RUBRIC_TICK_SECONDS),
            Periodic(self._check_roots, _TICK_SECONDS - 0.01),
            Periodic(lambda: pipeline.reread_volatile(suites=True), _SUITE_SECONDS - 0.01),
            Periodic(
                lambda: pipeline.reread_volatile(suites=False),
                lambda: max(1.0, len(pipeline.volatile) / _VOLATILE_FILES_A_SECOND),
            ),
            Periodic(pipeline.verify_quiet, 1.0),
            Periodic(pipeline.pool.shrink, 1.0),
            Periodic(pipeline.searcher.shrink, 1.0),
            Periodic(self._note_time_passing, 1.0),
            Periodic(service.feed.update, 1.0),
        ]
        self.state = State(mode=self._watcher.mode)
        self._update_state()

    def close(self) -> None:
        self._watcher.stop()

    def turn(self, wake_on: Sequence[Any]) -> None:
        """Does a little of what there is to do, or waits a moment for something. `wake_on` ends the wait."""
        pipeline = self._pipeline
        for periodic in self._periodic:
            periodic.run_if_due()
        paths, gap = self._watcher.changes()
        self._changes.sweep_wanted |= gap
        on_a_clock = {path for path, is_suite in pipeline.volatile.items() if is_suite} if paths else ()
        hints = [path for path in paths if os.path.dirname(path) not in on_a_clock]
        for path in hints:
            self._changes.hint(path, on_a_clock)
            if self._watched and path in self._watched:  # it may have been made again under the same inode number
                self._watched[path] = -1
        has_work = self._advance_looks() | self._advance_sweep()
        pipeline.dispatch()
        has_work |= pipeline.tidy(self.state.busy) | self._service.hosts.turn()
        has_work |= self._service.review.update()
        is_listed = self._checked and not (pipeline.backlog.new or pipeline.backlog.any_due)
        if is_listed:
            has_work |= self._indexing.turn(self._roots.all, self._service.hosts.table.change, self.state.busy)
        has_work |= pipeline.searcher.turn(in_background=is_listed)
        has_work |= self.state.change != self._service.queries.change  # there is news to tell
        # A live suite's events are many and say nothing new, so after those the next can wait for the tick.
        events = [] if paths and not hints else self._watcher.connections
        connections = [
            *events,
            *self._walker.connections,
            *self._service.hosts.connections,
            *pipeline.searcher.connections,
            *wake_on,
        ]
        tick = _RUBRIC_TICK_SECONDS if self._service.scoring_stamps else _TICK_SECONDS
        pipeline.collect(0 if has_work else tick, connections)
        pipeline.dispatch()
        self._update_state()

    def _update_state(self) -> None:
        waiting = self._pipeline.waiting
        busy = not self._swept_once or bool(waiting) or self._service.hosts.busy
        if self._rescoring and not busy:
            self._pipeline.table.change += 1
            self._service.feed.note_rescoring(self._rescoring)
            self._rescoring = ""
        self._checked = self._checked or (self._swept_once and not (busy and self._pipeline.table.has_unconfirmed))
        queries, feed = self._service.queries, self._service.feed
        if self._checked and feed.checked_roots != self._roots.all and self._has_read_each_file():
            feed.set_roots(self._roots.all, complete=True)
        queries.still_reading = busy
        self.state = State(
            change=queries.change,
            checked=self._checked,
            busy=busy,
            waiting=waiting,
            mode=self._watcher.mode,
            watching=self._watched is not None
            and bool(self._watcher.polling or self._watcher.ready_since or not self._watched),
            folders=self._roots.all,
            scoring_errors=self._service.scoring_files.errors,
            scored=self._service.scoring_files.scorer_progress(waiting, len(self._pipeline.pool.in_flight)),
        )

    def _has_read_each_file(self) -> bool:
        """At least once. Files that are written all the time can keep it busy for ever."""
        pipeline = self._pipeline
        waiting = itertools.chain(pipeline.pool.in_flight, pipeline.backlog.urgent)
        return not pipeline.backlog.new and all(map(pipeline.table.find, waiting))

    def _advance_looks(self) -> bool:
        deadline = time.monotonic() + _SLICE_SECONDS
        while time.monotonic() < deadline:
            self._look = self._look or self._changes.next_look()
            if self._look is None:
                return False
            if next(self._look, None) is None:
                self._look = None
        return True

    def _advance_sweep(self) -> bool:
        """Returns whether it has more at hand."""
        if self._sweep is None and not self._start_sweep():
            return False
        deadline = time.monotonic() + _SLICE_SECONDS
        for has_work in self._sweep or ():
            if not has_work or time.monotonic() > deadline:
                return has_work
        self._sweep, self._swept_once = None, True
        self._sweep_cost, self._swept_at = time.monotonic() - self._swept_at, time.monotonic()
        return True

    def _start_sweep(self) -> bool:
        changes, cost = self._changes, self._sweep_cost
        routine_rest = self._service.sources.sweep_seconds
        rest = max(0.5, 5 * cost) if self._watcher.polling else max(routine_rest, 10 * routine_rest * cost)
        # A sweep would find all that still waits to be read as new again.
        if self._pipeline.backlog.new or time.monotonic() - self._swept_at < (cost if changes.sweep_wanted else rest):
            return False
        on_missed = None if changes.sweep_wanted else self._watcher.expect_event
        changes.sweep_wanted, self._swept_at = False, time.monotonic()
        self._sweep = changes.sweep(self._walker.walk(self._roots.real), on_missed=on_missed)
        return True

    def _sweep_afresh(self) -> None:
        self._sweep, self._sweep_cost = None, 0.0
        self._swept_once = self._checked = False
        feed = self._service.feed
        feed.set_roots([root for root in feed.checked_roots if self._roots.covers(root)], complete=False)
        self._update_state()

    def _check_roots(self) -> None:
        if self._roots.follow_links():
            self._service.start_over(self._roots.real)
        if self._roots.left:
            volatile = self._pipeline.volatile
            for path in [path for path in volatile if not self._roots.covers(path)]:
                del volatile[path]
        # Setting the watches walks the tree too, so it waits for the first table.
        if not self._swept_once:
            return
        self._changes.poll_single_files()
        folders = {}
        for root in self._roots.all:
            with contextlib.suppress(OSError):
                if os.path.isdir(root):
                    folders[root] = os.stat(root).st_ino
        if folders != self._watched:
            self._changes.sweep_wanted |= self._watched is not None
            self._watched = folders
            self._watcher.watch(list(folders))
            self._pipeline.pool.warm_up(1)

    def _note_time_passing(self) -> None:
        """What was running turns silent with no file changing."""
        if time.monotonic() - self._aged_at > _AGEING_SECONDS:
            self._aged_at = time.monotonic()
            self._pipeline.table.change += 1

    def _check_scheme_files(self) -> None:
        service, pipeline = self._service, self._pipeline
        stamps, seen = service.scoring_files.stamps(), self._scheme_stamps_seen
        self._scheme_stamps_seen = stamps
        # Wait for one quiet tick: an editor may save in several moves.
        if stamps == service.scoring_stamps or stamps != seen:
            return
        service.scoring_stamps = stamps
        old, new = pipeline.scoring_config, service.scoring_files.load()
        pipeline.table.change += 1
        parts = {"rubric": "book.rubrics", "scorer": "scorer", "layout": "layouts"}
        if saved := [what for what, part in parts.items() if attrgetter(part)(old) != attrgetter(part)(new)]:
            if not (self._rescoring or pipeline.table.pinned):
                pipeline.table.reset_baseline()
            self._rescoring = saved[0]
            pipeline.rescore(new)
