"""A table holds the files of one machine, in segments. Each file is live in one segment, apart from its pieces.

A new reading of a file replaces its rows, except that a file which is being rewritten keeps its last good ones.
"""

import bisect
from collections import OrderedDict
from collections.abc import Container, Iterator, Sequence
from typing import Protocol

import numpy as np

from cube_tui.model.episode import Status
from cube_tui.store.arrays import Array, Mask
from cube_tui.store.baseline import carry_over
from cube_tui.store.segment import Segment, merge
from cube_tui.store.values import HALF_WRITTEN, HAS_ERRORS, IS_UNREADABLE, STATUSES

_FULL_SEGMENT_ROWS = 8192
_SMALL_SEGMENT_ROWS = 2048
_MAX_SMALL_SEGMENTS = 8
_MAX_SMALL_SEGMENTS_WHILE_BUSY = 48
_MAX_DEPARTED = 500
_LOOKUPS_TO_A_LISTING = 16  # One binary search costs as much as listing this many paths.

# Each entry has a segment with earlier results for a new segment's files, their numbers there, and their new numbers.
Replaced = Sequence[tuple[Segment, Array, Array]]


class TableListener(Protocol):
    def note_added(self, new: Segment, replaced: Replaced) -> None: ...

    def note_dropped(self, segment: Segment, files: Array) -> None: ...


class Table:
    def __init__(self, listeners: Sequence[TableListener]) -> None:
        self._listeners = listeners
        self.segments: list[Segment] = []
        self.change = 0
        self.pinned = False
        self.outdated_on_disk: set[Segment] = set()  # These are cached, and some of their files have since gone.
        # A file that is saved by rename is gone for a moment, and must not lose its baseline.
        self._departed: OrderedDict[str, tuple[Segment, int]] = OrderedDict()

    def find(self, path: str) -> tuple[Segment, int] | None:
        return next(((segment, int(files[0])) for segment, files, _ in self.locate([path])), None)

    def locate(self, paths: Sequence[str]) -> Iterator[tuple[Segment, Array, Array]]:
        """Yield each segment that holds some of the sorted paths, with those files and their places in `paths`."""
        if not paths:
            return
        for segment in list(self.segments):
            if paths[0] > segment.last_path or paths[-1] < segment.first_path:
                continue
            start, stop = bisect.bisect_left(paths, segment.first_path), bisect.bisect_right(paths, segment.last_path)
            if start < stop:
                files = files_at(segment, paths[start:stop])
                places = np.flatnonzero((files >= 0) & segment.live[files])
                if len(places):
                    yield segment, files[places], places + start

    def restore(self, segment: Segment) -> None:
        """Add a segment from the disk cache. Its files give way to any that are here already."""
        if any(one.first_path <= segment.last_path and segment.first_path <= one.last_path for one in self.segments):
            for _, _, places in self.locate(segment.paths.values()):
                segment.live[places] = False
        if segment.live.any():
            self.segments.append(segment)
            self.change += 1

    def add(self, new: Segment, beside: Container[Segment] = ()) -> None:
        """Add the live files of a segment that has just been read, in place of their earlier results.

        The pieces in `beside` stay.
        """
        paths = new.paths.values()
        new.state["confirmed"] = True
        earlier = [
            (old, files[new.live[places]], places[new.live[places]])
            for old, files, places in self.locate(paths)
            if old not in beside
        ]
        self._recover_baselines(new, paths)
        keeps_old_rows = _keep_rows_of_half_written(earlier, new)
        replaced = [
            (old, files[~keeps_old_rows[places]], places[~keeps_old_rows[places]]) for old, files, places in earlier
        ]
        for old, files, places in replaced:
            self._replace(old, files, new, places)
        if new.live.any():
            self.segments.append(new)
            for listener in self._listeners:
                listener.note_added(new, replaced)
        self.change += 1

    def _recover_baselines(self, new: Segment, paths: list[str]) -> None:
        """Give each file that was gone or unreadable for a while the baseline that it had before."""
        if not self._departed:
            return
        for path in self._departed.keys() & paths:
            place = bisect.bisect_left(paths, path)
            if new.live[place] and not new.state["flags"][place] & (HAS_ERRORS | HALF_WRITTEN):
                old, file = self._departed.pop(path)
                carry_over(old, np.array([file]), new, np.array([place]), self.pinned)

    def _replace(self, old: Segment, files: Array, new: Segment, places: Array) -> None:
        new.state["steps_wanted"][places] = old.state["steps_wanted"][files]
        confirmed = old.state["confirmed"][files]
        carry_over(old, files[confirmed], new, places[confirmed], self.pinned)
        self._remember_departed(old, files[new.state["flags"][places] & HAS_ERRORS != 0])
        # A result that was only scored another way still serves the sessions that score that way.
        rescored = (old.packed.scoring, old.packed.book) != (new.packed.scoring, new.packed.book)
        changed = old.state["stamp"][files] != new.state["stamp"][places]
        self._retire(old, files, gone=changed if rescored else True)

    def drop(self, segment: Segment, files: Array) -> None:
        for listener in self._listeners:
            listener.note_dropped(segment, files)
        self._remember_departed(segment, files)
        self._retire(segment, files, gone=True)
        self.change += 1

    def keep_only(self, roots: Sequence[str]) -> None:
        """Unload the files that lie below none of the roots. The disk cache keeps them."""
        for segment in list(self.segments):
            self._retire(segment, np.flatnonzero(~segment.within_any(roots)), gone=False)
        self.change += 1

    def _remember_departed(self, segment: Segment, files: Array) -> None:
        good = segment.state["confirmed"][files] & (segment.state["flags"][files] & HAS_ERRORS == 0)
        for file in files[good][-_MAX_DEPARTED:].tolist():
            self._departed[segment.paths[file]] = segment, file
        while len(self._departed) > _MAX_DEPARTED:
            self._departed.popitem(last=False)

    def _retire(self, segment: Segment, files: Array, gone: Mask | bool) -> None:
        segment.live[files] = False
        segment.state["gone"][files] |= gone
        if segment.cache_id is not None and np.any(gone):
            self.outdated_on_disk.add(segment)
        if not segment.live.any():
            self.segments.remove(segment)

    def reset_baseline(self) -> None:
        """Measure changes from how things stand now."""
        for segment in self.segments:
            segment.baseline = None
        self._departed.clear()
        self.change += 1

    def compact(self, *, busy: bool) -> bool:
        """Merge some small or mostly dead segments, if there are enough. Return whether any were merged."""
        by_scoring: dict[str, list[Segment]] = {}
        for segment in self.segments:
            # While much is being read, a segment that is dying will soon be dead.
            if is_small(segment) or (not busy and 2 * segment.live_weight < segment.weight):
                by_scoring.setdefault(segment.packed.scoring, []).append(segment)
        for candidates in by_scoring.values():
            chosen, weight = [], 0
            for segment in sorted(candidates, key=lambda segment: segment.first_path):
                if weight < _FULL_SEGMENT_ROWS:
                    chosen.append(segment)
                    weight += segment.live_weight
            crowded = len(candidates) > (_MAX_SMALL_SEGMENTS_WHILE_BUSY if busy else _MAX_SMALL_SEGMENTS)
            if crowded or weight >= _FULL_SEGMENT_ROWS or not all(map(is_small, chosen)):
                merged = merge(chosen)
                for segment in chosen:
                    self._retire(segment, np.flatnonzero(segment.live), gone=True)
                self.segments.append(merged)
                return True
        return False


class JoinedTable:
    """A joined table shows queries this machine's table and those of the hosts as one."""

    def __init__(self, local: Table, hidden: tuple[str, ...]) -> None:
        self.parts = [local]
        self.hidden = hidden  # No query sees these paths.
        self._other_changes = 0

    @property
    def segments(self) -> list[Segment]:
        return [segment for part in self.parts for segment in part.segments]

    @property
    def change(self) -> int:
        return self._other_changes + sum(part.change for part in self.parts)

    def note_change(self) -> None:
        self._other_changes += 1

    def remove(self, part: Table) -> None:
        self.parts.remove(part)
        self._other_changes += part.change + 1  # The change number must never go back.

    def locate(self, paths: Sequence[str]) -> Iterator[tuple[Segment, Array, Array]]:
        for part in self.parts:
            yield from part.locate(paths)


def is_small(segment: Segment) -> bool:
    return segment.weight < _SMALL_SEGMENT_ROWS and not segment.is_piece


def files_at(segment: Segment, paths: Sequence[str]) -> Array:
    """Return the number that each of these sorted paths has in the segment, or -1."""
    known = segment.paths
    start, stop = known.place(paths[0]), min(known.place(paths[-1]) + 1, segment.files.size)
    if len(paths) * _LOOKUPS_TO_A_LISTING < stop - start:
        return np.array([-1 if file is None else file for file in map(known.code_of, paths)])
    listed = known.values(start, stop)
    if listed == paths:
        return np.arange(start, stop)
    numbers = dict(zip(listed, range(start, stop), strict=True))
    return np.array([numbers.get(path, -1) for path in paths])


def _keep_rows_of_half_written(earlier: Replaced, new: Segment) -> Mask:
    """Let each file that is being rewritten keep its last good rows, marked as stale. Return the new files that do.

    A growing file's rows lie in several segments, and it keeps all of them or none.
    """
    kept = np.zeros(new.files.size, np.bool_)
    half_written = new.state["flags"] & HALF_WRITTEN != 0
    if not half_written.any():
        return kept
    for old, files, places in earlier:
        candidates = half_written[places] & old.state["confirmed"][files]
        if candidates.any():
            kept[places] |= candidates & _have_good_rows(old)[files]
    for old, files, places in earlier:
        stale = files[kept[places]]
        latest = new.state[places[kept[places]]]
        latest["stale"] = True
        for name in ("digest", "steps_wanted"):
            latest[name] = old.state[name][stale]
        old.state[stale] = latest
    new.live[kept] = False
    return kept


def _have_good_rows(segment: Segment) -> Mask:
    rows = segment.rows
    begun = (rows.integers("#status") != STATUSES.index(Status.INCOMPLETE)) | (rows.floats("steps") > 0)
    good = begun & (rows.integers("#flags") & IS_UNREADABLE == 0)
    return np.bincount(segment.file_of[good], minlength=segment.files.size) > 0
