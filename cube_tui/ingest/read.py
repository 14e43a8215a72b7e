"""Reads paths and scores what they hold. Nothing that a file contains makes this raise."""

import os
import stat
import time
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

from msgspec import structs

from cube_tui.formats import registry
from cube_tui.formats.io.decoding import CutShort, UnknownFormat
from cube_tui.formats.io.source import MISSING, Source, current_stamp
from cube_tui.ingest.cached_calls import CachedCalls, calls_only, pack_calls, unpack_calls
from cube_tui.ingest.digests import TrackedSource, digest_of
from cube_tui.ingest.following import MOST_LAST_ROWS, Followed, Following, LastRows
from cube_tui.ingest.rows import RowMaker, plain_data, unreadable_rows
from cube_tui.ingest.scoring_config import ScoringConfig
from cube_tui.ingest.temporary_files import USUAL_ENDINGS, why_a_copy
from cube_tui.model import wire
from cube_tui.model.episode import Episode, Status
from cube_tui.model.file_result import BARELY_BEGUN, EMPTY, NO_NOTES, FileNotes, FileResult
from cube_tui.model.row import UNREADABLE, Row
from cube_tui.settings.folders import is_within
from cube_tui.store.results import PackedResults, Pieces, pack_results

STILL_WRITTEN_SECONDS = 60.0
_JOB_SECONDS, _JOB_ROWS = 0.25, 4000  # what is not begun by then is handed back
_WORTH_FOLLOWING_BYTES = 2**17
_TOO_SHORT_TO_TELL_BYTES, _FEWEST_BYTES = 2**12, 16
_LARGE_BYTES = 2**22  # a file of many lines that is this large keeps no trace


@dataclass
class ReadJob:
    paths: list[str]
    traces: dict[str, bytes] = field(default_factory=dict)
    named: Collection[str] = ()  # by the user, so they are read whatever they are called
    steps_wanted: Collection[str] = ()
    afresh: Collection[str] = ()  # to be read from their start
    had_many: Collection[str] = ()  # these held several episodes when they were last read
    watching: bool = False
    just_written: bool = False
    keep_traces: bool = False
    may_fork: bool = True  # to share a large file out


@dataclass
class JobResult:
    packed: PackedResults | None = None
    traces: list[tuple[str, bytes]] = field(default_factory=list)
    vanished: list[str] = field(default_factory=list)  # gone, or no longer a recording of their own
    undone: list[str] = field(default_factory=list)
    following: set[str] = field(default_factory=set)
    pieces: dict[str, Pieces] = field(default_factory=dict)


class _StepsNeeded(Exception):
    pass


class _WholeReadNeeded(Exception):
    pass


def failed_reading(path: str, error: str) -> FileResult:
    return FileResult(path, current_stamp(path), list(unreadable_rows(path, [], (error,))), remarks=FileNotes((error,)))


class FileReader:
    def __init__(self, scoring_config: ScoringConfig) -> None:
        self._scoring_config, self._rows = scoring_config, RowMaker(scoring_config)
        self._following = Following()

    def use(self, scoring_config: ScoringConfig) -> None:
        self.close()
        self._following.forget_rows()
        self._scoring_config, self._rows = scoring_config, RowMaker(scoring_config)

    def close(self) -> None:
        self._rows.close()

    def do(self, job: ReadJob) -> JobResult:
        self._job, self._outcome = job, JobResult()
        self._plain_folders: dict[str, bool] = {}
        self._must_stay_alone = False
        readings: list[FileResult] = []
        rows, deadline = 0, time.monotonic() + _JOB_SECONDS
        for number, path in enumerate(job.paths):
            late = number and time.monotonic() > deadline and not self._rows.scorer_has_room
            if rows > _JOB_ROWS or self._must_stay_alone or late:
                self._outcome.undone = job.paths[number:]
                break
            self._is_alone = not readings
            if reading := self._from_trace(path) or self._from_disk(path):
                readings.append(reading)
                rows += len(reading.rows)
            else:
                self._outcome.vanished.append(path)
        if readings:
            self._outcome.packed = self._packed([self._settled(reading) for reading in readings])
        self._outcome.following = self._following.paths()
        return self._outcome

    def _settled(self, reading: FileResult) -> FileResult:
        if errors := self._rows.settle(reading.path):
            remarks = reading.remarks or NO_NOTES
            remarks = structs.replace(remarks, errors=tuple(dict.fromkeys((*remarks.errors, *errors))))
            return structs.replace(reading, remarks=remarks)
        return reading

    def _packed(self, readings: list[FileResult]) -> PackedResults:
        return pack_results(readings, self._scoring_config.scoring_key, self._scoring_config.book_key)

    def _from_trace(self, path: str) -> FileResult | None:
        if path not in self._job.traces:
            return None
        source = Source(path)
        try:
            trace = unpack_calls(self._job.traces[path])
            if trace.layouts != self._scoring_config.layout_key or not trace.is_unchanged():
                return None
            source.modified, source.full = trace.modified, trace.steps_read
            rows = self._score(source, trace.episodes(), None, None)
        except (_StepsNeeded, wire.WireError):
            return None
        return None if source.errors else structs.replace(trace.reading, rows=rows)

    def _from_disk(self, path: str) -> FileResult | None:
        followed = self._following.take(path)
        lacks_steps = followed and followed.last_rows and path in self._job.steps_wanted and not followed.has_calls
        followed = None if path in self._job.afresh or lacks_steps else followed
        reading = self._read(path, followed)
        # A resumed read takes the start of the file on trust, which will do for progress but not for a verdict.
        # A file of many episodes is the exception: it has verdicts all along, and is read whole once it is quiet.
        has_many = path in self._outcome.pieces or (followed and followed.last_rows)
        if reading and reading.resumed and not has_many and not _is_unfinished(reading):
            self._following.take(path)
            return self._read(path, None)
        return reading

    def _read(self, path: str, followed: Followed | None) -> FileResult | None:
        job = self._job
        source = TrackedSource(path, full=self._scoring_config.scorer is not None, layouts=self._scoring_config.layouts)
        source.may_fork, source.counts_calls = job.may_fork, self._scoring_config.count_steps
        self._outcome.pieces.pop(path, None)  # those of a read that this one replaces
        source.needs_calls = bool(self._scoring_config.book.rubrics) or path in job.steps_wanted
        try:
            status = os.lstat(path)
            source.take_status(status)
            if why := _nothing_to_read(source, status.st_mode):
                return self._reading(source, passed_over=why)
            if why := why_a_copy(source):
                named = path in job.named
                reading = self._read_episodes(source, None, False) if named else self._reading(source, passed_over=why)
                return structs.replace(reading, is_a_copy=True)
            if not source.is_folder and path not in job.named and not self._stands_alone(path):
                return None
            if path in job.had_many and _has_barely_begun(source, status) and self._still_written(source):
                return self._reading(source, passed_over="it is being written again", half_written=True)
            if job.watching and (job.just_written or status.st_size >= _WORTH_FOLLOWING_BYTES):
                followed = followed or Followed()
            return self._read_episodes(source, followed, job.keep_traces and not self._scoring_config.scorer)
        except _WholeReadNeeded:
            return self._read(path, None)
        except UnknownFormat as unknown:
            if source.is_folder:
                return None
            fresh = unknown.half_written and self._still_written(source)
            if unknown.half_written and not fresh:
                _note_lost_recording(source)
            why = str(unknown)
            if unknown.half_written and _is_too_short_to_tell(source):
                why = BARELY_BEGUN if source.size else EMPTY
            return self._reading(source, passed_over="" if source.errors else why, half_written=fresh)
        except CutShort as error:
            if self._still_written(source):
                row = Row(path, os.path.basename(path), Status.INCOMPLETE, format=source.format, run=path)
                row.reason, row.updated, row.tools = f"being written: {error}", source.modified, ""
                source.notes.append(row.reason)
                return self._reading(source, [row], half_written=True)
            source.errors.append(f"{error}, and it is no longer being written")
        except Exception as error:
            if _is_gone(path):
                return None
            source.errors.append(registry.cause_of(error))
        source.runs, source.suite = [], None
        return self._reading(source)

    def _stands_alone(self, path: str) -> bool:
        """Since it was found, its folder may have become a recording, or been replaced by a link."""
        folder = os.path.dirname(path)
        if folder not in self._plain_folders:
            self._plain_folders[folder] = os.path.realpath(folder) == folder and registry.recording_of(path) == path
        return self._plain_folders[folder]

    @staticmethod
    def _still_written(source: Source) -> bool:
        fresh = abs(time.time() - source.modified) < STILL_WRITTEN_SECONDS
        source.volatile |= fresh
        return fresh

    def _read_episodes(self, source: TrackedSource, followed: Followed | None, keeps_trace: bool) -> FileResult:
        packed: list[bytes] | None = [] if keeps_trace else None
        if followed:
            source.bookmarks, source.full = followed.bookmarks, source.full or followed.full
            source.takes_appends = True
        failures = self._rows.failures
        try:
            rows = self._score(source, registry.read_episodes(source), followed, packed)
            opened = source.opened
        except _StepsNeeded:
            opened = source.opened.copy()  # a folder's digest must not depend on whether its steps were wanted
            packed = [] if keeps_trace else None
            rows = self._score_with_steps(source, followed, packed)
        if followed and source.goes_by_appends:  # its rows may be packed at once
            source.errors += self._rows.settle(source.path)
        goes_on = source.goes_by_appends and self._rows.failures == failures
        if (
            followed
            and followed.last_rows
            and source.appended
            and not (goes_on and followed.last_rows.can_take(rows, source.replaced))
        ):
            raise _WholeReadNeeded
        if followed:
            followed.last_rows = (followed.last_rows if source.appended else LastRows()) if goes_on else None
        if followed and followed.last_rows:
            rows = self._last_of(rows, followed.last_rows, source)
        reading = self._reading(source, rows)
        if followed and followed.last_rows and source.path in self._outcome.pieces:
            for unreadable in reading.rows[len(rows) :]:
                unreadable.position += followed.last_rows.earlier
        if any(row.format != UNREADABLE for row in rows):
            reading.digest = digest_of(source, opened, followed.hashed if followed else {})
        if followed and followed.bookmarks and (goes_on or (_is_unfinished(reading) and not source.goes_by_appends)):
            followed.full, followed.has_calls = source.full, source.full or source.path in self._job.steps_wanted
            self._following.keep(source.path, followed)
        if packed and len(packed) == len(rows) and not (source.volatile or source.errors or source.resumed):
            trace = CachedCalls(
                structs.replace(reading, rows=[]), source.modified, source.full, packed, self._scoring_config.layout_key
            )
            self._outcome.traces.append((source.path, pack_calls(trace)))
        return reading

    def _last_of(self, rows: list[Row], last: LastRows, source: Source) -> list[Row]:
        """Those for the reading. The others are in the table already, or go there as a piece."""
        pieces, stamp = Pieces(last.earlier, last.stamp, last.was_whole), source.stamps[source.path]
        last.stamp = stamp
        # Only a whole reading is stored. With a segment of its own and no errors to take back, it can become a piece.
        settled = abs(time.time() - source.modified) > STILL_WRITTEN_SECONDS and not source.appended
        last.was_whole = settled and not source.errors and len(rows) > MOST_LAST_ROWS
        if last.was_whole:
            last.earlier, self._must_stay_alone = len(rows), self._is_alone
            return rows
        done, rows = last.add(rows, source.replaced)
        for row in rows:
            row.updated = source.modified
        if done:
            pieces.new.append(self._packed([FileResult(source.path, stamp, done, resumed=True)]))
        if last.earlier:
            # Either its errors or this keep it from being stored. This also has it read whole once it is quiet.
            self._outcome.pieces[source.path], source.resumed = pieces, not settled
        return rows

    def _score_with_steps(self, source: Source, followed: Followed | None, packed: list[bytes] | None) -> list[Row]:
        """If the steps are damaged, the episodes stay as the cheap files have them, and the damage is reported."""
        source.forget_findings()
        source.full = True
        try:
            return self._score(source, registry.read_episodes(source), followed, packed)
        except CutShort:
            raise
        except Exception as error:
            source.forget_findings()
            source.full = False
            listed = list(registry.read_episodes(source))
            source.full = True
            source.errors.append(registry.cause_of(error))
            return self._score(source, listed, None, None)

    def _score(
        self, source: Source, episodes: Iterable[Episode], followed: Followed | None, packed: list[bytes] | None
    ) -> list[Row]:
        """One episode at a time: a whole log's steps need not fit in memory."""
        rows: list[Row] = []
        for episode in episodes:
            if not (source.full or episode.steps_loaded) and (
                source.path in self._job.steps_wanted or self._scoring_config.needs_steps(episode)
            ):
                raise _StepsNeeded
            if packed is not None and not (source.resumed or (source.place and source.size > _LARGE_BYTES)):
                try:
                    packed.append(wire.encode(calls_only(episode)))
                except (wire.WireError, AttributeError, TypeError):
                    packed = None
            progress = followed.progress[episode.id] if followed and episode.status is Status.INCOMPLETE else None
            if row := self._rows.row(episode, len(rows), source, progress):
                rows.append(row)
        return rows

    @staticmethod
    def _reading(
        source: Source, rows: list[Row] | None = None, passed_over: str = "", half_written: bool = False
    ) -> FileResult:
        path, rows = source.path, rows or []
        needs = tuple((needed, stamp) for needed, stamp in source.stamps.items() if needed != path)
        remarks = None
        if needs or source.errors or source.notes or source.parts or source.runs or source.suite:
            remarks = _remarks(source, needs)
            rows = [*rows, *unreadable_rows(path, rows, remarks.errors)] if remarks.errors else rows
        return FileResult(
            path=path,
            stamp=source.stamps.get(path, MISSING),
            rows=rows,
            needs=needs,
            remarks=None if remarks == NO_NOTES else remarks,
            passed_over=passed_over,
            half_written=half_written,
            volatile=source.volatile,
            resumed=source.resumed,
        )


def _has_barely_begun(source: Source, status: os.stat_result) -> bool:
    """Return whether a file is too short to hold an episode. It would be taken for one run that has just begun."""
    return not source.is_folder and status.st_size < _FEWEST_BYTES and b"\n" not in source.head()


def _nothing_to_read(source: Source, mode: int) -> str:
    if stat.S_ISLNK(mode):
        source.stamps[source.path] = MISSING
        try:
            os.stat(source.path)
        except PermissionError:
            raise
        except OSError:
            pass
        return "a link that leads nowhere or round in a loop"
    return "" if stat.S_ISREG(mode) or stat.S_ISDIR(mode) else "not a regular file"


def _is_too_short_to_tell(source: Source) -> bool:
    return source.path.endswith(USUAL_ENDINGS) and source.size < _TOO_SHORT_TO_TELL_BYTES


def _note_lost_recording(source: Source) -> None:
    """A writer that died, or a full disk, leaves too little to tell the format by."""
    if source.path.endswith(".eval") and not source.size:
        source.errors.append("is empty, and it is no longer being written")
    elif _is_too_short_to_tell(source):
        state = "ends before its format can be told" if source.size else "is empty"
        source.notes.append(f"it {state}, and is no longer being written; it may have been meant to hold results")


def _remarks(source: Source, needs: tuple[tuple[str, int], ...]) -> FileNotes:
    remarks = FileNotes(
        errors=tuple(dict.fromkeys(map(str, source.errors))),
        notes=tuple(dict.fromkeys(map(str, source.notes))),
        parts=tuple(dict.fromkeys(source.parts)),
        neighbours=tuple(needed for needed, _ in needs if not is_within(needed, source.path)),
    )
    if not (source.runs or source.suite):
        return remarks
    for record in source.runs:
        record.settings, record.updated = plain_data(record.settings), record.updated or source.modified
    try:
        return wire.decode(
            wire.encode(structs.replace(remarks, runs=tuple(source.runs), suite=source.suite)), FileNotes
        )
    except wire.WireError as error:
        return structs.replace(remarks, errors=(*remarks.errors, f"what it says of its run has a wrong type: {error}"))


def _is_unfinished(reading: FileResult) -> bool:
    suite = reading.remarks and reading.remarks.suite
    return suite.live if suite else any(row.status is Status.INCOMPLETE for row in reading.rows)


def _is_gone(path: str) -> bool:
    """What cannot be looked at, as in a folder that cannot be entered, is not gone."""
    try:
        os.lstat(path)
    except OSError as error:
        return isinstance(error, FileNotFoundError | NotADirectoryError)
    return False
