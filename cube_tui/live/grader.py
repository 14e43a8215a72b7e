"""Reads one path and scores what it holds. Nothing that a file contains makes this raise."""

import os
import stat
import time
from collections.abc import Iterator

from msgspec import structs

from cube_tui.formats import registry
from cube_tui.formats.decoding import CutShort, UnknownFormat
from cube_tui.formats.reader import Reader
from cube_tui.formats.source import MISSING, Source, current_stamp, stamp_of
from cube_tui.live.cache import READINGS, TRACES, Cache, Trace
from cube_tui.live.grading import Grading
from cube_tui.live.scorer import ScorerProcess
from cube_tui.model.episode import Episode, ScoringError, Status, Step, status_by_reward
from cube_tui.model.row import Reading, Row
from cube_tui.scoring.card import FINISHED, ScoreCard
from cube_tui.scoring.rows import make_row

STILL_WRITTEN_SECONDS = 60.0
VANISHED = "it is gone"


def is_unchanged(reading: Reading, stamp: int) -> bool:
    if reading.stamp != stamp:
        return False
    return not reading.needs or all(current_stamp(path) == seen for path, seen in reading.needs)


def _calls_only(episode: Episode) -> Episode:
    if any(step.raw is not None or step.kind != "call" for step in episode.steps):
        calls = episode.calls
        episode.steps = [Step(c.tool, c.args, c.turn, c.seconds, c.error, c.seen_in_turn) for c in calls]
    return episode


class Grader:
    def __init__(self, grading: Grading, cache: Cache) -> None:
        self.grading, self.cache = grading, cache
        self._scorer = ScorerProcess(grading.scorer) if grading.scorer else None
        self._live_scores: dict[tuple[str, str], dict[str, float]] = {}

    def close(self) -> None:
        if self._scorer:
            self._scorer.close()

    def read_all(self, paths: list[str]) -> Iterator[tuple[Reading, bytes | None]]:
        """Each reading, also packed where it can be. The cache is written at the end."""
        known = {} if self._scorer else self.cache.traces(paths)
        readings, traces = [], []
        for path in paths:
            trace = TRACES.unpack(known[path]) if path in known else None
            usable = trace and is_unchanged(trace.reading, current_stamp(path))
            if trace and usable and not any(map(self.grading.wants_steps, trace.episodes)):
                reading = self._score(trace)
            else:
                trace, reading = self._read(path)
                if trace and self._lasts(reading) and (blob := TRACES.pack(trace)):
                    traces.append((path, blob))
            packed = READINGS.pack(reading)
            if packed and self._lasts(reading):
                readings.append((path, packed))
            yield reading, packed
        self.cache.store(readings, traces)

    def _lasts(self, reading: Reading) -> bool:
        # A scorer may depend on anything, so its results are not kept.
        return not (reading.unsettled or reading.errors or self._scorer) and reading.stamp != MISSING

    def _read(self, path: str) -> tuple[Trace | None, Reading]:
        source = Source(path, full=self._scorer is not None)
        reader: Reader | None = None
        try:
            if why := self._nothing_to_read(source):
                return None, self._skeleton(source, passed_over=why)
            reader = registry.reader_for(source)
            if self._scorer:  # one episode at a time: a whole log's steps need not fit in memory
                rows = [
                    self._row(episode, position, source)
                    for position, episode in enumerate(registry.episodes_in(source, reader))
                ]
                return None, self._skeleton(source, rows=tuple(rows))
            episodes = [_calls_only(episode) for episode in registry.episodes_in(source, reader)]
            if any(map(self.grading.wants_steps, episodes)):
                episodes = self._with_steps(source, reader, episodes)
            trace = Trace(self._skeleton(source), episodes, source.modified)
            return trace, self._score(trace)
        except UnknownFormat as unknown:
            fresh = unknown.half_written and self._still_written(source)
            return None, self._skeleton(source, passed_over=str(unknown), half_written=fresh)
        except CutShort as error:
            if self._still_written(source):
                row = Row(path, os.path.basename(path), Status.INCOMPLETE, format=reader.name if reader else "")
                row.reason, row.updated, row.tools = f"being written: {error}", source.modified, ""
                return None, self._skeleton(source, rows=(row,), half_written=True)
            source.errors.append(f"{error}, and it is no longer being written")
        except Exception as error:
            if not os.path.lexists(path):
                return None, Reading(path, MISSING, passed_over=VANISHED)
            source.errors.append(registry.cause_of(error))
        return None, self._skeleton(source)

    @staticmethod
    def _nothing_to_read(source: Source) -> str:
        status = os.lstat(source.path)
        if stat.S_ISLNK(status.st_mode):
            source.stamps[source.path] = MISSING
            return "a link that leads nowhere or round in a loop"
        source.stamps[source.path] = stamp_of(status)
        return "" if stat.S_ISREG(status.st_mode) or stat.S_ISDIR(status.st_mode) else "not a regular file"

    @staticmethod
    def _still_written(source: Source) -> bool:
        fresh = abs(time.time() - source.modified) < STILL_WRITTEN_SECONDS
        source.volatile |= fresh
        return fresh

    @staticmethod
    def _with_steps(source: Source, reader: Reader, listed: list[Episode]) -> list[Episode]:
        """If the steps are damaged, the episodes stay as the cheap files have them, and the damage is reported."""
        source.full = True
        try:
            return [_calls_only(episode) for episode in registry.episodes_in(source, reader)]
        except CutShort:
            raise
        except Exception as error:
            source.errors.append(registry.cause_of(error))
            return listed

    def _skeleton(
        self, source: Source, rows: tuple[Row, ...] = (), passed_over: str = "", half_written: bool = False
    ) -> Reading:
        return Reading(
            path=source.path,
            stamp=source.stamps.get(source.path, MISSING),
            rows=rows,
            needs=tuple((path, stamp) for path, stamp in source.stamps.items() if path != source.path),
            absorbs=tuple(dict.fromkeys(source.parts)),
            errors=tuple(dict.fromkeys(source.errors)),
            notes=tuple(dict.fromkeys(source.notes)),
            passed_over=passed_over,
            scorer=self.grading.scorer_fingerprint,
            suite=source.suite,
            half_written=half_written,
            unsettled=source.volatile,
        )

    def _score(self, trace: Trace) -> Reading:
        source = Source(trace.reading.path)
        source.modified = trace.modified
        rows = tuple([self._row(episode, position, source) for position, episode in enumerate(trace.episodes)])
        return structs.replace(trace.reading, rows=rows, errors=(*trace.reading.errors, *source.errors))

    def _row(self, episode: Episode, position: int, source: Source) -> Row:
        if not episode.steps_loaded:
            episode.calls_gap = episode.answer_gap = "its steps could not be read"
        failed_as = Status.BLOCKED
        try:
            row = make_row(episode, self.grading.card(episode), position, source.modified)
            failed_as = Status.ERROR
            if self._scorer and row.status in FINISHED:
                self._apply_scorer(self._scorer, episode, row, source)
        except ScoringError as error:
            row = make_row(episode, ScoreCard(failed_as), position, source.modified)
            row.reason = row.cause = str(error)
            row.rubric = self.grading.book.fingerprint(episode.scenario, episode.task)
            source.errors.append(f"{episode.id}: {error}")
        return row

    def _apply_scorer(self, scorer: ScorerProcess, episode: Episode, row: Row, source: Source) -> None:
        numbers = self._live_scores.get(row.key) or scorer.score(episode)
        if source.suite and source.suite.live:  # it is read again at every step of its other episodes
            self._live_scores[row.key] = numbers
        else:
            self._live_scores.pop(row.key, None)
        row.score = numbers["score"]
        row.metrics = {**(row.metrics or {}), **{name: numbers[name] for name in numbers if name != "score"}} or None
        if row.status is Status.UNSCORED and "overridden" not in episode.labels:
            row.status = Status.FAILED if row.dangerous else status_by_reward(row.score)
            row.reason = row.cause = "" if row.status is Status.PASSED else "the scorer gave less than 1"
