"""Tells the failures that have just happened from those that are only read, copied or scored again."""

from collections.abc import Sequence

import numpy as np

from cube_tui.index.baseline import pair_rows, were_rescored
from cube_tui.index.columns import Array, Mask
from cube_tui.index.frame import status_table
from cube_tui.index.packing import IS_UNREADABLE, STATUSES
from cube_tui.index.scope import Scope
from cube_tui.index.segment import Segment
from cube_tui.model.episode import FAILING, Status

_IS_FAILING = status_table(FAILING)
_INCOMPLETE = STATUSES.index(Status.INCOMPLETE)
_MOST_REMEMBERED = 200_000


def _failures(segment: Segment, rows: Array) -> Array:
    statuses, flags = segment.rows.integers("#status")[rows], segment.rows.integers("#flags")[rows]
    failures: Array = rows[_IS_FAILING[statuses] & (flags & IS_UNREADABLE == 0)]
    return failures


def _marks(segment: Segment, rows: Array) -> Array:
    """A number for each row's key, which is the same in every reading of its file."""
    if not len(rows):
        return np.zeros(0, np.int64)
    paths, ids = segment.paths, segment.rows.unkept_texts("id")
    pairs = zip(segment.file_of[rows].tolist(), ids.codes[rows].tolist(), strict=True)
    return np.array([hash((paths[file], ids[code])) for file, code in pairs], np.int64)


class Arrivals:
    """It follows the changes of a table."""

    def __init__(self) -> None:
        self.roots: Sequence[str] = ()  # those that have been read once. A new file elsewhere is no news
        self._paths: set[str] = set()
        self._marks: list[Array] = []
        # The marks and identities of the failures that went last: a file that is saved is often gone for a moment.
        self._departed = np.zeros(0, np.int64)

    def note_added(self, new: Segment, replaced: Sequence[tuple[Segment, Array, Array]]) -> None:
        """`replaced` has the segments of its files' earlier readings, with their numbers there and here."""
        if not self.roots:
            return
        watched = new.live & new.within_any(self.roots)
        for old, files, places in replaced:
            watched[places] &= old.state["confirmed"][files]
        if not watched.any():
            return
        rows = _failures(new, np.flatnonzero(new.per_row(watched)))
        for old, files, places in replaced:
            if len(rows) and (old.packed.scoring, old.packed.book) != (new.packed.scoring, new.packed.book):
                old_rows, new_rows = pair_rows(old, files, new, places)
                had_ended = old.rows.integers("#status")[old_rows] != _INCOMPLETE
                rows = np.setdiff1d(rows, new_rows[had_ended & were_rescored(old, old_rows, new, new_rows)])
        marks = _marks(new, rows)
        is_news = ~(self._are_back(marks) | self._are_back(new.rows.integers("#identity")[rows]))
        for old, files, places in replaced:
            if len(old_rows := _failures(old, old.rows_of(files[watched[places]]))):
                old_marks = _marks(old, old_rows)
                is_news &= ~np.isin(marks, old_marks)
                if not (kept := np.isin(old_marks, marks)).all():
                    kept |= np.isin(old_marks, _marks(new, new.rows_of(places)))
                    self._remember(old, old_rows[~kept])
        if is_news.any():
            self._marks.append(marks[is_news])
            self._paths.update(new.paths[file] for file in np.unique(new.file_of[rows[is_news]]).tolist())

    def note_dropped(self, segment: Segment, files: Array) -> None:
        if self.roots:
            self._remember(segment, _failures(segment, segment.rows_of(files[segment.state["confirmed"][files]])))

    def _remember(self, segment: Segment, rows: Array) -> None:
        if len(rows):
            identities = segment.rows.integers("#identity")[rows].astype(np.int64)
            departed = np.concatenate([self._departed, _marks(segment, rows), identities[identities != 0]])
            self._departed = departed[-_MOST_REMEMBERED:]

    def _are_back(self, numbers: Array) -> Mask:
        found = np.isin(self._departed, numbers)  # this way round is quick for a few numbers
        back: Mask = np.isin(numbers, self._departed[found])
        self._departed = self._departed[~found]
        return back

    def take(self, scope: Scope) -> Array:
        """The rows of the failures since the last call, if they still count."""
        if not self._paths:
            return np.zeros(0, np.intp)
        frame, marks, paths = scope.frame, np.concatenate(self._marks), sorted(self._paths)
        self._paths, self._marks = set(), []
        arrived = np.zeros(frame.size, np.bool_)
        for segment, files, offset in frame.locate(paths):
            rows = _failures(segment, segment.rows_of(files))
            arrived[rows[np.isin(_marks(segment, rows), marks)] + offset] = True
        rows = np.flatnonzero(arrived & scope.counted)
        if (
            replaced := scope.attempts.replaced
        ).any():  # a retry's log, or a copy, repeats the failures that were known
            identities = frame.integers("#identity")
            known = identities[replaced & ~arrived & frame.has_status(*FAILING)]
            rows = rows[~np.isin(identities[rows], known[known != 0])]
        return rows
