"""The table of episodes: every row there is, and how each has moved."""

import os
import weakref
from collections import Counter, OrderedDict
from collections.abc import Iterable, Iterator
from itertools import chain
from operator import attrgetter
from typing import Protocol

from msgspec import structs

from cube_tui.live.grader import VANISHED
from cube_tui.model.episode import Status
from cube_tui.model.row import UNREADABLE, Reading, Row
from cube_tui.model.suite import SuiteRun

Rows = tuple[Row, ...]
_verdict = attrgetter("status", "score", "coverage", "order", "end_state", "safety", "classes")
_MOST_DEPARTED = 500


class Listener(Protocol):
    def replace(self, old: Rows, new: Rows) -> None: ...

    def add(self, rows: list[Row]) -> None: ...

    def rebuild(self) -> None: ...


class Board:
    def __init__(self) -> None:
        self.readings: dict[str, Reading] = {}
        self.shown: dict[str, Rows] = {}
        self.suites: dict[str, SuiteRun] = {}
        self.passed_over: dict[str, str] = {}
        self.notes: dict[str, tuple[str, ...]] = {}
        self.pinned = False
        self.version = 0
        self.listeners: weakref.WeakSet[Listener] = weakref.WeakSet()
        self._absorbed: Counter[str] = Counter()
        self._departed: OrderedDict[str, Rows] = OrderedDict()  # a file saved by rename is gone for a moment

    def rows(self) -> Iterator[Row]:
        return chain.from_iterable(self.shown.values())

    def current(self, row: Row) -> Row | None:
        rows = self.shown.get(row.path, ())
        return next((one for one in (*rows[row.position : row.position + 1], *rows) if one.id == row.id), None)

    def apply_all(self, changes: Iterable[tuple[str, Reading | None]]) -> None:
        """New files with nothing but rows go in together, several times faster than one by one."""
        added: list[Row] = []
        others = []
        readings, shown, special = self.readings, self.shown, {*self._absorbed, *self._departed}
        for path, new in changes:
            if (
                new is None
                or path in readings
                or path in special
                or not new.rows
                or new.errors
                or new.notes
                or new.suite
                or new.absorbs
            ):
                others.append((path, new))
            else:
                readings[path], shown[path] = new, new.rows
                added += new.rows
        if added:
            self.version += 1
            for listener in self.listeners:
                listener.add(added)
        for path, new in others:
            self.apply(path, new)

    def apply(self, path: str, reading: Reading | None) -> None:
        self.version += 1
        old = self.readings.pop(path, None)
        if old is not None:
            for table in (self.suites, self.passed_over, self.notes):
                table.pop(path, None)
        if reading is not None:
            self.readings[path] = reading
            if reading.suite:
                self.suites[path] = reading.suite
            if reading.notes or reading.errors:
                self.notes[path] = reading.errors + reading.notes
        regraded = bool(old and reading and old.scorer != reading.scorer)
        self._show(path, regraded)
        if reading and reading.passed_over not in ("", VANISHED) and path not in self.shown:
            self.passed_over[path] = reading.passed_over
        if (old and old.absorbs) or (reading and reading.absorbs):
            gone, come = old.absorbs if old else (), reading.absorbs if reading else ()
            if reading and reading.half_written:
                self.readings[path], come = structs.replace(reading, absorbs=gone), gone
            self._absorbed += Counter(come)
            self._absorbed -= Counter(gone)
            for part in {*gone, *come}:
                self._show(part, regraded=False)

    def _show(self, path: str, regraded: bool) -> None:
        reading, old = self.readings.get(path), self.shown.get(path, ())
        new: Rows = ()
        if reading and path not in self._absorbed:
            new = reading.rows
            if reading.half_written and any(row.status is not Status.INCOMPLETE or row.steps for row in old):
                new = tuple(structs.replace(row, stale=True) for row in old)
            elif reading.errors:
                new += tuple(_unreadable(reading))
        if earlier := old or self._departed.pop(path, ()):
            new = self._compared(earlier, new, regraded)
            if not new or new[-1].format == UNREADABLE:
                self._departed[path] = self._departed.get(path, earlier)
                if len(self._departed) > _MOST_DEPARTED:
                    self._departed.popitem(last=False)
        if new:
            self.shown[path] = new
        else:
            self.shown.pop(path, None)
        for listener in self.listeners if old or new else ():
            listener.replace(old, new)

    def _compared(self, old: Rows, new: Rows, regraded: bool) -> Rows:
        if new and old[-1].format == UNREADABLE and new[-1].format != UNREADABLE:
            old = self._departed.pop(new[0].path, old)
        by_id = {row.id: row for row in old}
        compared = []
        for row in new:
            # A file that holds one episode keeps its place in the comparison even if the id inside changes.
            last = old[0] if len(old) == len(new) == 1 else by_id.get(row.id)
            if last is not None and UNREADABLE not in (last.format, row.format):
                before = last.before
                if last.status is not Status.INCOMPLETE and _verdict(last) != _verdict(row):
                    keep = before is not None and (self.pinned or regraded or last.rubric != row.rubric)
                    before = before if keep else structs.replace(last, before=None)
                if before is not None:
                    row = structs.replace(row, before=None if _verdict(before) == _verdict(row) else before)
            compared.append(row)
        return tuple(compared)

    def reset_baseline(self) -> None:
        """Measures differences from how things stand now."""
        moved = [row for row in self.rows() if row.before is not None]
        for row in moved:
            row.before = None
        if moved:
            self.version += 1
            for listener in self.listeners:
                listener.rebuild()


def _unreadable(reading: Reading) -> Iterator[Row]:
    marked = {f"{row.id}: {row.reason}" for row in reading.rows}
    name = os.sep.join(reading.path.split(os.sep)[-2:])
    for number, error in enumerate(error for error in reading.errors if error not in marked):
        position = len(reading.rows) + number
        row = Row(reading.path, f"{name} ({number + 1})" if position else name, Status.ERROR, position, UNREADABLE)
        row.reason, row.cause = error, "the file could not be read"
        yield row
