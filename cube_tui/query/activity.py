"""What has happened since the watching began, followed by the last of what had happened before."""

import time
from collections import deque
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from msgspec import structs

from cube_tui.model.episode import FAILING
from cube_tui.model.run import QUIET_SECONDS, RunState, split_key
from cube_tui.protocol.answers import Activity, Event
from cube_tui.protocol.requests import Query
from cube_tui.query.event_text import ending, failure_event, rescoring_text, start_text
from cube_tui.query.queries import Queries
from cube_tui.query.runs import RunProgress
from cube_tui.query.selection import Selection
from cube_tui.query.totals import GroupTotals, movement
from cube_tui.settings.folders import is_within_any
from cube_tui.store.arrays import Array
from cube_tui.store.store import Store

_MOST_EVENTS = 1000  # of failures, and as many of the rest, so that a burst of one kind spares the other
_MOST_GONE_RUNS = 10_000


class _Entry(NamedTuple):
    path: str  # empty if it concerns all
    event: Event


def _is_recorded(run: RunProgress) -> bool:
    """Otherwise it looks finished after every episode, and its end cannot be told."""
    return bool(run.plan.record.state or run.plan.record.planned)


def _is_a_start(run: RunProgress, before: RunState | None) -> bool:
    return run.state == "running" or (before is None and not _is_recorded(run))


class ActivityLog:
    def __init__(self, store: Store, queries: Queries) -> None:
        self._store, self._queries = store, queries
        self._arrivals = store.arrivals
        self._failures: deque[_Entry] = deque(maxlen=_MOST_EVENTS)
        self._others: deque[_Entry] = deque(maxlen=_MOST_EVENTS)
        self._number = self._new_failures = 0
        self._states: dict[str, RunState] = {}  # by key, also of the runs that have gone and may be back
        self._unchecked = True  # whether a root has yet to be read once
        self.checked_roots: Sequence[str] = ()  # on this machine
        self._checked_on_hosts: Sequence[str] = ()
        self._complete, self._complete_on_hosts = False, True
        self._checked_at = np.inf
        self._change: int | None = None

    def set_roots(self, checked: Sequence[str], complete: bool) -> None:
        """From now on, what changes below these is news. Unless they are `complete`, others are being read."""
        self.checked_roots, self._complete = checked, complete
        self._take_roots()

    def set_roots_on_hosts(self, checked: Sequence[str], complete: bool) -> None:
        self._checked_on_hosts, self._complete_on_hosts = checked, complete
        self._take_roots()

    def _take_roots(self) -> None:
        self._queries.note_watching()
        checked = (*self.checked_roots, *self._checked_on_hosts)
        if not set(checked) <= set(self._arrivals.roots):
            self._checked_at, self._unchecked, self._change = time.time(), True, None
            self._catch_up()
        self._arrivals.roots, self._unchecked = checked, not (self._complete and self._complete_on_hosts)

    def update(self) -> None:
        if self._arrivals.roots:
            self._catch_up()

    def _catch_up(self) -> None:
        if self._change != self._store.change:
            self._change = self._store.change
            queries = self._queries.unfrozen()
            everything = queries.select(Query())
            changes = list(self._run_changes(everything))[-_MOST_EVENTS:]
            self._add_run_events(queries, [change for change in changes if _is_a_start(*change)])
            self._add_failures(everything)
            self._add_run_events(queries, [change for change in changes if not _is_a_start(*change)])

    def _add(self, entries: deque[_Entry], path: str, event: Event) -> None:
        event.number = self._number = self._number + 1
        entries.append(_Entry(path, event))

    def _add_failures(self, everything: Selection) -> None:
        rows = self._arrivals.take_failures(
            everything.frame, everything.scope.counted, everything.scope.attempts.replaced
        )
        if len(rows):
            listed, now = _latest(everything, rows, _MOST_EVENTS)[0][::-1], time.time()
            self._new_failures += len(rows)
            self._number += len(rows) - len(listed)
            for row in everything.fetch(listed):
                self._add(self._failures, row.path, failure_event(row, now))

    def _run_changes(self, everything: Selection) -> Iterator[tuple[RunProgress, RunState | None]]:
        """Each run whose state is news, and the state that it had."""
        known, runs = self._states, {run.key: run for run in everything.runs.standings.values()}
        checked = set(self._arrivals.roots)
        gone = [key for key in known if key not in runs]
        for key in gone[:-_MOST_GONE_RUNS]:
            del known[key]
        # Before its first episode, a run may not say its model and agent, and so has another key.
        awaited = {split_key(key)[0] for key in gone if known.get(key) == "running" and "" in split_key(key)}
        for key, run in runs.items():
            if (before := known.get(key)) == run.state:
                continue
            path = split_key(key)[0]
            if before is None and not (run.done or _is_recorded(run)) and self._store.is_half_written(path):
                continue  # a stand-in, until the file can say which run it is of
            known[key] = run.state
            if self._unchecked and not is_within_any(path, checked):
                continue
            before = before or ("running" if path in awaited else None)
            if before != run.state and (before is None or run.state == "silent" or _is_recorded(run)):
                yield run, before

    def _add_run_events(self, queries: Queries, changes: list[tuple[RunProgress, RunState | None]]) -> None:
        suites, now = queries.suites() if changes else {}, time.time()
        for run, before in changes:
            path = split_key(run.key)[0]
            if _is_a_start(run, before):
                event = Event(number=0, time=now, kind="started", text=start_text(run, before), run_key=run.key)
            else:
                event = ending(run, suites.get(path), now)
            self._add(self._others, path, event)

    def note_rescoring(self, what: str) -> None:
        """Once it has ended. `what` was saved."""
        self.update()
        everything = self._queries.unfrozen().select(Query())
        frame, rows = everything.frame, everything.counted
        codes, keys = frame.runs
        runs = np.unique(codes[rows & frame.moved()])
        rows &= np.isin(codes, runs)
        mean = GroupTotals(everything.scope, rows, np.zeros(np.count_nonzero(rows), np.uint8), 1, False).totals().mean
        text = rescoring_text(what, movement(frame, rows, False), mean, len(runs), self._store.pinned)
        key = keys[runs[0]] if len(runs) == 1 else ""
        self._add(self._others, "", Event(number=0, time=time.time(), kind="rescored", text=text, run_key=key))

    def activity(self, query: Query, roots: set[str], most: int) -> Activity:
        """`roots` are the real paths that the query covers."""
        self.update()
        queries = self._queries.unfrozen()
        selection = queries.select(Query(paths=query.paths))
        runs, suites = {run.key: run for run in selection.runs.standings.values()}, queries.suites()
        events = [
            event
            for path, event in (*self._failures, *self._others)
            if not path or is_within_any(path, roots) or (event.kind != "failure" and event.run_key in runs)
        ]
        events.sort(key=lambda event: -event.number)
        told: set[str] = set()
        for event in events:
            if event.kind not in ("failure", "rescored") and event.run_key not in told:
                told.add(event.run_key)
                # A run's last episodes can be read after the record of its end.
                if event.kind == "ended" and (run := runs.get(event.run_key)) and run.state == "finished":
                    current = ending(run, suites.get(split_key(run.key)[0]), event.time)
                    event.text, event.status = current.text, current.status
        if (room := most - len(events)) > 0:
            ended = [run for run in runs.values() if run.key not in told and _has_ended(run)]
            ended.sort(key=_end_time, reverse=True)
            past = [ending(run, suites.get(split_key(run.key)[0]), _end_time(run)) for run in ended[:room]]
            past += self._past_failures(selection, events, room)
            events += sorted(past, key=lambda event: -event.time)
        names = selection.runs.names
        named = [structs.replace(event, run_name=names.get(event.run_key, event.run_name)) for event in events[:most]]
        elsewhere = sum(not is_within_any(path, roots) for path, _ in self._failures)
        return Activity(events=named, new_failures=self._new_failures - elsewhere)

    def _past_failures(self, selection: Selection, listed: list[Event], most: int) -> list[Event]:
        told = {event.row for event in listed if event.row}
        failing = np.flatnonzero(selection.counted & selection.frame.has_status(*FAILING))
        rows, times = _latest(selection, failing, most + len(told))
        return [
            failure_event(row, min(when, self._checked_at))  # a file that grows has a later time than its episodes
            for row, when in zip(selection.fetch(rows), times.tolist(), strict=True)
            if row.key not in told
        ]


def _has_ended(run: RunProgress) -> bool:
    is_over = _is_recorded(run) or time.time() - run.updated > QUIET_SECONDS
    return run.state != "running" and run.updated > 0 and is_over


def _end_time(run: RunProgress) -> float:
    return run.updated + QUIET_SECONDS * (run.state == "silent")


def _latest(selection: Selection, rows: Array, most: int) -> tuple[Array, Array]:
    """Those that ended last, the very last first, and when. Where that is not recorded, their file's time does."""
    times = selection.frame.floats("ended")[rows]
    if (undated := ~(times > 0)).any():
        times[undated] = np.nan_to_num(selection.frame.floats("updated")[rows[undated]])
    if len(rows) > most:
        late = times >= np.partition(times, -most)[-most]
        rows, times = rows[late], times[late]
    order = np.argsort(times, kind="stable")[::-1][:most]
    return rows[order], times[order]
