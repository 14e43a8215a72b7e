"""Every file that has been read, each live in exactly one segment."""

import bisect
from collections import OrderedDict
from collections.abc import Callable, Container, Iterator, Sequence

import numpy as np

from cube_tui.model.episode import Status
from cube_tui.store.arrays import Array, Mask
from cube_tui.store.baseline import carry_over
from cube_tui.store.segment import Segment, merge
from cube_tui.store.values import HALF_WRITTEN, HAS_ERRORS, IS_UNREADABLE, STATUSES

_FULL_SEGMENT = 8192  # rows
_SMALL_SEGMENT = 2048
_MOST_SMALL_SEGMENTS, _MOST_WHILE_BUSY = 8, 48
_MOST_DEPARTED = 500
_LOOKUPS_TO_A_LISTING = 16  # one binary search costs as much as listing this many paths
# The segments with earlier readings of a new one's files, and those files' numbers there and in the new one.
Replaced = Sequence[tuple[Segment, Array, Array]]


class Table:
    def __init__(self) -> None:
        self.segments: list[Segment] = []
        self.change = 0
        self.pinned = False
        self.mirrors: list[Table] = []  # of other machines' files, which only a `JoinedTable` shows
        self.hidden: tuple[str, ...] = ()  # paths that no query sees
        self.outdated_in_store: set[Segment] = set()  # stored segments with files that have since gone
        self.admits: Callable[[Segment], Mask | bool] = lambda _: True  # which of its files are still wanted
        self.on_added: Callable[[Segment, Replaced], None] = lambda *_: None
        self.on_dropped: Callable[[Segment, Array], None] = lambda *_: None
        # A file that is saved by rename is gone for a moment, and must not lose its baseline.
        self._departed: OrderedDict[str, tuple[Segment, int]] = OrderedDict()

    @property
    def has_unconfirmed(self) -> bool:
        """Whether any row is from the stored index, and not known to hold still."""
        return any((segment.live & ~segment.state["confirmed"]).any() for segment in self.segments)

    def find(self, path: str) -> tuple[Segment, int] | None:
        return next(((segment, int(files[0])) for segment, files, _ in self.locate([path])), None)

    def locate(self, paths: Sequence[str]) -> Iterator[tuple[Segment, Array, Array]]:
        """For sorted paths: each segment with its live files among them, and their places in `paths`."""
        for segment in list(self.segments) if paths else ():
            if paths[0] > segment.last_path or paths[-1] < segment.first_path:
                continue
            start, stop = bisect.bisect_left(paths, segment.first_path), bisect.bisect_right(paths, segment.last_path)
            if start < stop:
                files = files_at(segment, paths[start:stop])
                places = np.flatnonzero((files >= 0) & segment.live[files])
                if len(places):
                    yield segment, files[places], places + start

    def restore(self, segment: Segment) -> None:
        """Adds a stored segment, whose files give way to any that are here already."""
        if any(one.first_path <= segment.last_path and segment.first_path <= one.last_path for one in self.segments):
            for _, _, places in self.locate(segment.paths.values()):
                segment.live[places] = False
        if segment.live.any():
            self.segments.append(segment)
            self.change += 1

    def add(self, new: Segment, beside: Container[Segment] = ()) -> None:
        """Add the live files of what has just been read, in place of their earlier readings.

        The pieces that are `beside` it stay.
        """
        paths = new.paths.values()
        offered = new.live.copy()
        new.state["confirmed"], new.state["live"] = True, offered & self.admits(new)
        held = [
            (old, files[offered[places]], places[offered[places]])
            for old, files, places in self.locate(paths)
            if old not in beside
        ]
        keeps_old_rows = _keep_rows_of_half_written(held, new)
        earlier = []
        for path in self._departed.keys() & paths if self._departed else ():
            place = np.array([bisect.bisect_left(paths, path)])
            if offered[place[0]] and not new.state["flags"][place[0]] & (HAS_ERRORS | HALF_WRITTEN):
                old, file = self._departed.pop(path)
                carry_over(old, np.array([file]), new, place, self.pinned)
        for old, files, places in held:
            replaced = ~keeps_old_rows[places]
            files, places = files[replaced], places[replaced]
            earlier.append((old, files, places))
            new.state["steps_wanted"][places] = old.state["steps_wanted"][files]
            confirmed = old.state["confirmed"][files]
            carry_over(old, files[confirmed], new, places[confirmed], self.pinned)
            self._remember(old, files[new.state["flags"][places] & HAS_ERRORS != 0])
            # What was only scored another way still serves the sessions that score that way.
            rescored = (old.packed.scoring, old.packed.book) != (new.packed.scoring, new.packed.book)
            changed = old.state["stamp"][files] != new.state["stamp"][places]
            self._retire(old, files, gone=changed | (not rescored))
        if new.live.any():
            self.segments.append(new)
            self.on_added(new, earlier)
        self.change += 1

    def drop(self, segment: Segment, files: Array) -> None:
        self.on_dropped(segment, files)
        self._remember(segment, files)
        self._retire(segment, files, gone=True)
        self.change += 1

    def keep_only(self, roots: Sequence[str]) -> None:
        """The stored index keeps the rest, for when they are wanted again."""
        for segment in list(self.segments):
            self._retire(segment, np.flatnonzero(~segment.within_any(roots)), gone=False)
        self.change += 1

    def _remember(self, segment: Segment, files: Array) -> None:
        good = segment.state["confirmed"][files] & (segment.state["flags"][files] & HAS_ERRORS == 0)
        for file in files[good][-_MOST_DEPARTED:].tolist():
            self._departed[segment.paths[file]] = segment, file
        while len(self._departed) > _MOST_DEPARTED:
            self._departed.popitem(last=False)

    def _retire(self, segment: Segment, files: Array, gone: Mask | bool) -> None:
        segment.live[files] = False
        segment.state["gone"][files] |= gone
        if segment.stored_id is not None and np.any(gone):
            self.outdated_in_store.add(segment)
        if not segment.live.any():
            self.segments.remove(segment)

    def reset_baseline(self) -> None:
        """Measures changes from how things stand now."""
        for segment in self.segments:
            segment.baseline = None
        self._departed.clear()
        self.change += 1
        for mirror in self.mirrors:
            mirror.reset_baseline()

    def compact(self, *, busy: bool) -> bool:
        """Merges some small or mostly dead segments, if there are enough. Returns whether it did."""
        by_scoring: dict[str, list[Segment]] = {}
        for segment in self.segments:
            # While much is being read, a segment that is dying will soon be dead.
            if is_small(segment) or (not busy and 2 * segment.live_weight < segment.weight):
                by_scoring.setdefault(segment.packed.scoring, []).append(segment)
        for candidates in by_scoring.values():
            chosen, weight = [], 0
            for segment in sorted(candidates, key=lambda segment: segment.first_path):
                if weight < _FULL_SEGMENT:
                    chosen.append(segment)
                    weight += segment.live_weight
            crowded = len(candidates) > (_MOST_WHILE_BUSY if busy else _MOST_SMALL_SEGMENTS)
            if crowded or weight >= _FULL_SEGMENT or not all(map(is_small, chosen)):
                merged = merge(chosen)
                for segment in chosen:
                    self._retire(segment, np.flatnonzero(segment.live), gone=True)
                self.segments.append(merged)
                return True
        return False


class JoinedTable(Table):
    """A table with its mirrors, for queries. Files are added and dropped only in those."""

    def __init__(self, own: Table) -> None:
        self._own = own
        self._other_changes = 0
        self.on_added, self.on_dropped = own.on_added, own.on_dropped
        self._listen_to(own)

    def _listen_to(self, part: Table) -> None:
        part.on_added = lambda new, replaced: self.on_added(new, replaced)
        part.on_dropped = lambda segment, files: self.on_dropped(segment, files)

    def join(self, mirror: Table) -> None:
        self._own.mirrors.append(mirror)
        self._listen_to(mirror)

    def leave(self, mirror: Table) -> None:
        self._own.mirrors.remove(mirror)
        self._other_changes += mirror.change + 1

    @property
    def segments(self) -> list[Segment]:  # type: ignore[override]
        return [segment for part in (self._own, *self._own.mirrors) for segment in part.segments]

    @property
    def change(self) -> int:
        return self._own.change + self._other_changes + sum(mirror.change for mirror in self._own.mirrors)

    @change.setter
    def change(self, number: int) -> None:
        self._other_changes += number - self.change

    @property
    def pinned(self) -> bool:  # type: ignore[override]
        return self._own.pinned

    @property
    def hidden(self) -> tuple[str, ...]:
        return self._own.hidden

    @hidden.setter
    def hidden(self, paths: tuple[str, ...]) -> None:
        self._own.hidden = paths


def is_small(segment: Segment) -> bool:
    return segment.weight < _SMALL_SEGMENT and not segment.is_piece


def files_at(segment: Segment, paths: Sequence[str]) -> Array:
    """The number of each of these sorted paths in the segment, or -1."""
    known = segment.paths
    start, stop = known.place(paths[0]), min(known.place(paths[-1]) + 1, segment.files.size)
    if len(paths) * _LOOKUPS_TO_A_LISTING < stop - start:
        return np.array([-1 if (file := known.code_of(path)) is None else file for path in paths])
    listed = known.values(start, stop)
    if listed == paths:
        return np.arange(start, stop)
    numbers = dict(zip(listed, range(start, stop), strict=True))
    return np.array([numbers.get(path, -1) for path in paths])


def _keep_rows_of_half_written(held: Replaced, new: Segment) -> Mask:
    """Let each file that is being rewritten keep its last good rows, marked as stale. Return the new files that do.

    A growing file's rows lie in several segments, and it keeps all of them or none.
    """
    kept = np.zeros(new.files.size, np.bool_)
    half_written = new.state["flags"] & HALF_WRITTEN != 0
    if not half_written.any():
        return kept
    for old, files, places in held:
        if (candidates := half_written[places] & old.state["confirmed"][files]).any():
            kept[places] |= candidates & _have_good_rows(old)[files]
    for old, files, places in held:
        stale, latest = files[kept[places]], new.state[places[kept[places]]]
        latest["digest"], latest["stale"] = old.state["digest"][stale], True
        latest["steps_wanted"] = old.state["steps_wanted"][stale]
        old.state[stale] = latest
    new.live[kept] = False
    return kept


def _have_good_rows(segment: Segment) -> Mask:
    rows = segment.rows
    begun = (rows.integers("#status") != STATUSES.index(Status.INCOMPLETE)) | (rows.floats("steps") > 0)
    good = begun & (rows.integers("#flags") & IS_UNREADABLE == 0)
    return np.bincount(segment.file_of[good], minlength=segment.files.size) > 0
