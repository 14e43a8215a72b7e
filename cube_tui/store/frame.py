"""The table at one moment, as columns that run through all its segments."""

import bisect
import time
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from functools import cached_property

import numpy as np

from cube_tui.model.episode import Status
from cube_tui.model.file_result import measure_and_scorer
from cube_tui.model.measure import Measure
from cube_tui.model.natural_order import naturally_sorted
from cube_tui.model.row import Row, RowKey
from cube_tui.model.run import QUIET_SECONDS, split_key
from cube_tui.store.arrays import Array, Mask, look_up, number_distinct
from cube_tui.store.overlay import fetch_annotated
from cube_tui.store.scales import in_off_scale_runs, take_off_scale_status
from cube_tui.store.segment import Segment
from cube_tui.store.table import Table, files_at
from cube_tui.store.values import IS_UNREADABLE, STATUSES, column_text


def status_table(statuses: Iterable[Status]) -> Mask:
    """To look a column of statuses up in."""
    wanted = set(statuses)
    return np.array([status in wanted for status in STATUSES])


class Frame:
    def __init__(self, table: Table) -> None:
        self.change, self.now = table.change, time.time()
        shown = {segment: segment.live.copy() for segment in table.segments}
        parts = {
            part
            for segment in table.segments
            for file, remarks in segment.packed.remarks.items()
            if remarks.parts and segment.live[file]
            for part in remarks.parts
        }
        for segment, files, _ in table.locate(sorted({*parts, *table.hidden})):
            shown[segment][files] = False
        self.segments = list(shown)
        self.shown_files: list[Mask] = list(shown.values())
        self.offsets = np.cumsum([0, *(segment.rows.size for segment in self.segments)])
        self.size = int(self.offsets[-1])

    def freeze(self) -> None:
        self.segments = [segment.snapshot() for segment in self.segments]

    def gather(self, column: Callable[[Segment], Array], dtype: type = np.bool_) -> Array:
        whole: Array = np.empty(self.size, dtype)
        for segment, span in self.spans():
            whole[span] = column(segment)
        return whole

    def spans(self) -> Iterator[tuple[Segment, slice]]:
        """Each segment that has rows, and where they lie."""
        bounds = self.offsets.tolist()
        spans = zip(self.segments, map(slice, bounds, bounds[1:]), strict=True)
        return ((segment, span) for segment, span in spans if segment.rows.size)

    def rows_of(self, files: list[Mask]) -> Mask:
        by_segment = dict(zip(self.segments, files, strict=True))
        return self.gather(lambda segment: segment.per_row(by_segment[segment]))

    def has_numbers(self, name: str) -> bool:
        return any(segment.rows.has_numbers(name) for segment in self.segments)

    def has_texts(self, name: str) -> bool:
        return any(segment.rows.has_texts(name) for segment in self.segments)

    def floats(self, name: str) -> Array:
        if name == "change":
            changes: Array = np.round(self.scores - self.before("score", np.nan), 12)
            return changes
        return self.gather(lambda segment: segment.rows.floats(name), np.float64)

    def integers(self, name: str, dtype: type = np.int64) -> Array:
        return self.gather(lambda segment: segment.rows.integers(name), dtype)

    def before(self, name: str, otherwise: float) -> Array:
        """That part of each row's baseline, where it has moved."""

        def column(segment: Segment) -> Array:
            if segment.baseline is None:
                return np.full(segment.rows.size, otherwise)
            return np.where(segment.baseline["moved"], segment.baseline[name], np.array(otherwise))

        return self.gather(column, type(otherwise))

    def present(self, name: str) -> Mask:
        return self.gather(lambda one: ~one.texts(name).equals("") if name in one.rows.overlay else one.present(name))

    def equals(self, name: str, text: str) -> Mask:
        if name == "status":
            return self.has_status(*(status for status in Status if status == text))
        return self.gather(lambda segment: segment.texts(name).equals(text))

    def has_status(self, *statuses: Status) -> Mask:
        found = np.zeros(self.size, np.bool_)
        for status in statuses:
            found |= self.statuses == STATUSES.index(status)
        return found

    def activity(self, word: str) -> Mask:
        """The incomplete episodes that are queued, running, paused or stale, as `Row.state` has it."""
        incomplete: Mask = self.statuses == STATUSES.index(Status.INCOMPLETE)
        if not incomplete.any():
            return incomplete
        found = self.equals("#activity", word)
        if word in ("running", "stale"):
            recent = self.now - self.floats("updated") < QUIET_SECONDS
            found |= self.equals("#activity", "") & (recent == (word == "running"))
        return found & incomplete

    @cached_property
    def running(self) -> Mask:
        """Or paused."""
        return self.activity("running") | self.activity("paused")

    @cached_property
    def statuses(self) -> Array:
        statuses = self.integers("#status", np.uint8)
        if (rows := self.off_scale) is not None:
            statuses[rows] = self.integers("#off_scale_status", np.uint8)[rows] - 1
        return statuses

    @cached_property
    def off_scale(self) -> Mask | None:
        """The rows that take their `off_scale_status`, or None if every run is scored from 0 to 1."""
        if not self.has_numbers("#off_scale"):
            return None
        evidence = self.integers("#off_scale", np.bool_) & self.rows_of(self.shown_files)
        depends_on_scale = self.integers("#off_scale_status", np.uint8) != 0
        rows: Mask = in_off_scale_runs(*self.runs, evidence, self.measure) & depends_on_scale
        return rows

    @cached_property
    def flags(self) -> Array:
        return self.integers("#flags", np.uint8)

    @cached_property
    def readable(self) -> Mask:
        readable: Mask = self.flags & IS_UNREADABLE == 0
        return readable

    @cached_property
    def measure(self) -> Measure:
        """The measure that the rows were scored by. It stays the same for a whole session."""
        return measure_and_scorer(self.segments[0].packed.scoring)[0] if self.segments else Measure()

    @cached_property
    def scores(self) -> Array:
        return self.floats("score")

    @cached_property
    def tasks(self) -> tuple[Array, int]:
        """A number for each row's task, and how many there are."""
        # Logs of one benchmark hold the same tasks, so there is far less to sort than a hash for each row.
        sets = list(dict.fromkeys(segment.tasks[1] for segment, _ in self.spans()))
        numbers, size = number_distinct(np.frombuffer(b"".join(sets), np.int64))
        tables = dict(
            zip(sets, np.split(numbers, np.cumsum([len(one) // 8 for one in sets], dtype=np.intp)), strict=False)
        )
        return self.gather(lambda segment: tables[segment.tasks[1]].take(segment.tasks[0]), np.int32), size

    @cached_property
    def costs(self) -> Array:
        return self.floats("cost")

    @cached_property
    def spend(self) -> Array:
        """Each row's cost, with that of the earlier attempts that are recorded inside it."""
        if not self.has_numbers("#earlier_cost"):
            return self.costs
        earlier = self.floats("#earlier_cost")
        return np.where(np.isnan(earlier), self.costs, np.nan_to_num(self.costs) + earlier)

    @property
    def agents(self) -> Array:
        """A number for each row's model and agent."""
        codes, keys = self.runs
        numbers: dict[tuple[str, str], int] = {}
        return look_up(
            np.array([numbers.setdefault(split_key(key)[1:], len(numbers)) for key in keys], np.int32), codes
        )

    @cached_property
    def runs(self) -> tuple[Array, list[str]]:
        return self.codes("#run")

    def codes(self, name: str) -> tuple[Array, list[str]]:
        """For a column of text: each row's place among the distinct values, and those in natural order."""
        if name == "status":  # A segment does not know the scale of its runs.
            words = sorted(status.value for status in STATUSES)
            return look_up(np.array([words.index(status) for status in STATUSES], np.int32), self.statuses), words
        # Logs of one benchmark hold the same tasks, so many segments have the same values.
        values: dict[Hashable, list[str]] = {}
        for segment in self.segments:
            if (texts := segment.texts(name)).identity not in values:
                values[texts.identity] = texts.values()
        distinct = naturally_sorted(set[str]().union(*values.values()))
        places = dict(zip(distinct, range(len(distinct)), strict=True))
        tables = {key: np.fromiter(map(places.__getitem__, some), np.int32) for key, some in values.items()}
        return self.gather(lambda one: tables[one.texts(name).identity].take(one.texts(name).codes), np.int32), distinct

    def split(self, rows: Array) -> Iterator[tuple[Segment, Array]]:
        """For rows in ascending order: each segment, with its own numbers for those that it holds."""
        bounds = np.searchsorted(rows, self.offsets).tolist()
        for segment, offset, start, stop in zip(self.segments, self.offsets, bounds, bounds[1:], strict=False):
            if start < stop:
                yield segment, rows[start:stop] - offset

    def fetch(self, rows: Array) -> list[Row]:
        # In the order in which they lie, so that each block is unpacked once.
        ascending = np.sort(rows)
        found = [row for segment, own in self.split(ascending) for row in fetch_annotated(segment, own)]
        if self.off_scale is not None:
            for place in np.flatnonzero(self.off_scale[ascending]).tolist():
                take_off_scale_status(found[place])
        return [found[place] for place in np.searchsorted(ascending, rows).tolist()]

    def locate(self, paths: Sequence[str]) -> Iterator[tuple[Segment, Array, int]]:
        """For sorted paths: each segment, with its shown files among them and the number of its first row."""
        for segment, shown, offset in zip(self.segments, self.shown_files, self.offsets.tolist(), strict=False):
            start, stop = bisect.bisect_left(paths, segment.first_path), bisect.bisect_right(paths, segment.last_path)
            if start < stop:
                files = files_at(segment, paths[start:stop])
                yield segment, files[(files >= 0) & shown[files]], offset

    def varies(self, name: str, rows: Mask) -> bool:
        """Whether a column of text has several values there."""
        seen: set[str] = set()
        for segment, span in self.spans():
            texts = segment.texts(name)
            if len(codes := texts.codes[rows[span]]):
                seen.update((texts[int(codes.min())], texts[int(codes.max())]))
            if len(seen) > 1:
                return True
        return False

    def count_distinct(self, name: str, rows: Mask) -> int:
        """By their hashes, which spares sorting what may be a million texts."""
        hashes = [np.zeros(0, np.int64)]
        for segment, span in self.spans():
            texts, own = segment.texts(name), rows[span]
            if own.all():
                hashes.append(texts.hashes)
            elif own.any():
                hashes.append(texts.hashes[np.flatnonzero(np.bincount(texts.codes[own]))])
        return number_distinct(np.concatenate(hashes))[1]

    def find(self, key: RowKey) -> int | None:
        path, episode_id = key
        for segment, shown, offset in zip(self.segments, self.shown_files, self.offsets, strict=False):
            file = segment.paths.code_of(path) if segment.first_path <= path <= segment.last_path else None
            if file is not None and shown[file]:
                ids, rows = segment.texts("id"), segment.rows_of(np.array([file]))
                if len(found := rows[ids.equals(column_text(episode_id))[rows]]):
                    return int(found[0] + offset)
        return None
