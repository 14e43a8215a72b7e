"""The thread that keeps the readings current: it watches, hands out work, and reloads the rubrics."""

import contextlib
import dataclasses
import os
import queue
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence

from cube_tui.formats import registry
from cube_tui.live.cache import Cache
from cube_tui.live.grading import Depth, Grading, GradingFiles
from cube_tui.live.pool import Pool
from cube_tui.live.tracker import Tracker
from cube_tui.live.walker import Walker
from cube_tui.live.watcher import Watcher
from cube_tui.model.row import Reading
from cube_tui.scoring.rubric_files import rubric_warnings

_TICK_SECONDS = 0.04
_ROUTINE_SWEEP_SECONDS = 5.0


@dataclasses.dataclass(frozen=True)
class EngineState:
    mode: str = "events"
    watching: bool = False  # whether a change made now will be noticed promptly
    busy: bool = True
    waiting: int = 0
    grading: Grading = dataclasses.field(default_factory=Grading)
    grading_errors: dict[str, str] = dataclasses.field(default_factory=dict)
    warnings: tuple[str, ...] = ()
    links: dict[str, str] = dataclasses.field(default_factory=dict)
    save: int = 0  # counts the saves that start a fresh comparison
    crash: BaseException | None = None


class Chore:
    """Work that comes round again after a rest that grows with what it cost."""

    def __init__(self, least_rest: float, rest_factor: float = 20) -> None:
        self._least_rest, self._rest_factor = least_rest, rest_factor
        self._next = self._last_cost = 0.0

    def run(self, work: Callable[[], object]) -> None:
        started = time.monotonic()
        if started >= self._next:
            work()
            cost = time.monotonic() - started
            # By the lower of two, as one costly round, such as loading a rubric, says nothing about the next.
            self._next = time.monotonic() + max(self._least_rest, min(cost, self._last_cost) * self._rest_factor)
            self._last_cost = cost


class Engine:
    def __init__(self, roots: Sequence[str], files: GradingFiles, *, poll: bool = False) -> None:
        self.roots = list(dict.fromkeys(roots))
        self.visible: Sequence[str] = ()  # paths to rescore first
        self.wake: Callable[[], None] = lambda: None
        self._files, self._watcher = files, Watcher(poll)
        self._state = EngineState(mode=self._watcher.mode)
        self._outbox: dict[str, Reading | None] = {}
        self._taken: list[tuple[str, Reading | None]] = []  # newest first; only the taker touches it
        self._lock = threading.Lock()
        self._requests: queue.SimpleQueue[Callable[[], object]] = queue.SimpleQueue()
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name="engine", daemon=True)
        self._depth = Depth.LIST
        self._stamps: list[dict[str, int] | None] = [None, None]  # of the grading files: as loaded, as last seen
        self._watched: dict[str, int] = {"": 0}  # by folder, its inode; as yet, none that exists
        self._sweep: Iterator[bool] | None = None
        self._sweep_has_work = False
        self._sweep_wanted = self._first_sweep = True
        self._sweep_cost = self._swept_at = 0.0
        self._rescoring = self._warnings_outdated = self._news = False

    def start(self) -> None:
        self._walker = Walker()
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        if self._thread.is_alive():
            self._thread.join(2)

    def take(self, most: int) -> tuple[EngineState, list[tuple[str, Reading | None]]]:
        """The state and some changes; None is a path that has gone. Changes that are not taken coalesce."""
        with self._lock:
            if not self._taken:
                self._taken, self._outbox = list(reversed(self._outbox.items())), {}
            changes, self._taken[-most:] = self._taken[: -most - 1 : -1], []
            return dataclasses.replace(self._state, busy=self._state.busy or bool(self._outbox or self._taken)), changes

    def look_at(self, path: str) -> None:
        self._requests.put(lambda: self._hint(path))

    def add_rubric(self, path: str) -> None:
        self._requests.put(lambda: self._files.paths.append(path))

    def read_all_calls(self) -> None:
        """From now on, reads the steps of every episode, as a filter by tool needs."""
        if self._depth is not Depth.CALLS:
            self._depth = Depth.CALLS
            self._requests.put(lambda: self._regrade(dataclasses.replace(self._tracker.grading, depth=Depth.CALLS)))

    def _publish(self, changes: Mapping[str, Reading | None]) -> None:
        if changes:
            with self._lock:
                self._outbox.update(changes)
            self._news = self._warnings_outdated = True

    def _set(self, **fields: object) -> None:
        if any(getattr(self._state, name) != value for name, value in fields.items()):
            with self._lock:
                self._state = dataclasses.replace(self._state, **fields)  # type: ignore[arg-type]
            self._news = True

    def _run(self) -> None:
        cache = Cache.open(self.roots)
        self._pool = Pool(cache)
        self._tracker = Tracker(cache, self._publish)
        self._tracker.roots = self.roots
        self._tracker.in_flight = lambda path: path in self._pool.in_flight
        try:
            self._loop()
        except Exception as error:
            self._set(crash=error)
            self.wake()
        finally:
            self._pool.abandon()
            self._watcher.stop()
            self._walker.stop()
            cache.close()

    def _loop(self) -> None:
        tracker, pool = self._tracker, self._pool
        chores = [
            (Chore(_TICK_SECONDS), self._check_grading_files),
            (Chore(0.1), self._check_roots),
            (Chore(0.18), lambda: self._recheck(suites=True)),
            (Chore(1.0, rest_factor=2000), lambda: self._recheck(suites=False)),  # marking is a sliver of the cost
        ]
        warnings = Chore(0.2)
        while not self._stopping.is_set():
            while not self._requests.empty():
                self._requests.get()()
            for chore, work in chores:
                chore.run(work)
            paths, gap = self._watcher.changes()
            self._sweep_wanted |= gap or tracker.second_looks()
            for path in paths:
                self._hint(path)
            self._advance_sweep()
            self._dispatch()
            for reading in pool.collect(
                0 if self._sweep_has_work else _TICK_SECONDS, [*self._watcher.connections, *self._walker.connections]
            ):
                if tracker.grading.is_current(reading) or reading.half_written:
                    tracker.accept(reading)
                else:  # scored by a rubric that has since been saved again
                    tracker.mark(reading.path)
            self._dispatch()
            waiting = sum(path not in tracker.unsettled for path in pool.in_flight) + len(tracker.dirty)
            busy = self._first_sweep or bool(waiting)
            self._rescoring &= busy
            if not busy and self._warnings_outdated:
                warnings.run(self._update_warnings)
            watching = bool(self._watcher.polling or self._watcher.ready_since or not self._watched)
            self._set(mode=self._watcher.mode, watching=watching, busy=busy, waiting=waiting, links=tracker.links)
            if self._news:
                self._news = False
                self.wake()

    def _hint(self, path: str) -> None:
        self._sweep_wanted |= self._tracker.hint(path)
        if path in self._watched:  # it may have been made again under the same inode number
            self._watched[path] = -1

    def _dispatch(self) -> None:
        dirty, pool = self._tracker.dirty, self._pool
        held: list[str] = []
        while dirty and pool.has_room():
            batch: list[str] = []
            # One at a time under a scorer, so that its hang holds up no other file.
            for _ in range(1 if self._tracker.grading.scorer else pool.batch_size(len(dirty))):
                path = dirty.popitem(last=False)[0]
                (held if path in pool.in_flight else batch).append(path)
            if batch:
                pool.submit(self._tracker.grading, batch)
        for path in held:  # one read of a path at a time, so that an older one cannot land last
            self._tracker.mark(path, urgent=True)

    def _advance_sweep(self) -> None:
        now = time.monotonic()
        if self._sweep is None:
            polling = bool(self._watcher.polling)
            rest = max(0.5, 5 * self._sweep_cost) if polling else max(_ROUTINE_SWEEP_SECONDS, 50 * self._sweep_cost)
            if now - self._swept_at < (self._sweep_cost if self._sweep_wanted else rest):
                return
            routine = not self._sweep_wanted
            self._sweep = self._tracker.sweep(self._walker, self._watcher.expect_event if routine else lambda _: None)
            self._sweep_wanted, self._swept_at = False, now
        for has_work in self._sweep:
            self._sweep_has_work = has_work
            if not has_work or time.monotonic() - now > 0.01:
                return
        self._sweep, self._first_sweep, self._sweep_has_work = None, False, False
        self._sweep_cost, self._swept_at = time.monotonic() - self._swept_at, time.monotonic()
        self._pool.warm_up(1)

    def _check_roots(self) -> None:
        self._tracker.polled_roots()
        folders = {}
        for root in (*self.roots, *self._tracker.links.values()):
            with contextlib.suppress(OSError):
                if os.path.isdir(root):
                    folders[root] = os.stat(root).st_ino
        # Setting the watches walks the tree too, so it waits for the first table.
        if folders != self._watched and not self._first_sweep:
            self._watched, self._sweep_wanted = folders, True
            self._watcher.watch(list(folders))

    def _recheck(self, suites: bool) -> None:
        for path in self._tracker.unsettled:
            if (self._tracker.readings[path].suite is not None) == suites and path not in self._pool.in_flight:
                self._tracker.mark(path)

    def _check_grading_files(self) -> None:
        loaded, seen = self._stamps
        self._stamps[1] = stamps = self._files.stamps()
        # Wait for one quiet tick: an editor may save in several moves.
        if stamps == loaded or (loaded is not None and stamps != seen):
            return
        self._stamps[0] = stamps
        old, new = self._tracker.grading, self._files.load(self._depth)
        self._set(grading_errors=self._files.errors)
        if (old.book.rubrics, old.scorer) != (new.book.rubrics, new.scorer):
            if loaded is not None and not self._rescoring:
                self._set(save=self._state.save + 1)
            self._rescoring = loaded is not None
            self._regrade(new)
        self._warnings_outdated = True

    def _regrade(self, grading: Grading) -> None:
        tracker = self._tracker
        if tracker.grading.scorer and self._pool.busy:
            for path in self._pool.abandon():
                tracker.mark(path)
        tracker.grading = grading
        self._set(grading=grading, busy=True)
        for path, reading in tracker.readings.items():
            if not grading.is_current(reading):
                tracker.mark(path)
        for path in reversed(self.visible):
            if path in tracker.dirty:
                tracker.mark(path, urgent=True)

    def _update_warnings(self) -> None:
        self._warnings_outdated = False
        rows = (row for reading in self._tracker.readings.values() for row in reading.rows)
        self._set(warnings=(*registry.installed()[1], *rubric_warnings(self._tracker.grading.book, rows)))
