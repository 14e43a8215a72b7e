"""Tells the failures that have just happened from those that are only read, copied or scored again."""

from collections.abc import Iterable, Sequence
from itertools import compress, starmap

import numpy as np

from cube_tui.model.episode import FAILING, Status
from cube_tui.store.arrays import Array, Mask
from cube_tui.store.frame import Frame, status_table
from cube_tui.store.segment import Segment
from cube_tui.store.table import Replaced
from cube_tui.store.values import HAS_NEEDS, IS_UNREADABLE, STATUSES, VOLATILE

_IS_FAILING = status_table(FAILING)
_INCOMPLETE = STATUSES.index(Status.INCOMPLETE)
_MOST_REMEMBERED = 200_000
Part = tuple[Segment, Array]  # and some of its rows


def _failures(segment: Segment, rows: Array) -> Array:
    statuses, flags = segment.rows.integers("#status")[rows], segment.rows.integers("#flags")[rows]
    failures: Array = rows[_IS_FAILING[statuses] & (flags & IS_UNREADABLE == 0)]
    return failures


def _marks(segment: Segment, rows: Array) -> Array:
    """A number for each row's key, which is the same in every reading of its file."""
    if not len(rows):
        return np.zeros(0, np.int64)
    ids = segment.rows.unkept_texts("id")
    keys = zip(segment.paths.pick(segment.file_of[rows]), ids.pick(ids.codes[rows]), strict=True)
    return np.fromiter(map(hash, keys), np.int64)


def _identities(segment: Segment, rows: Array) -> Array:
    identities: Array = segment.rows.integers("#identity")[rows]
    return identities


def _joined(arrays: Iterable[Array]) -> Array:
    return np.concatenate([np.zeros(0, np.int64), *arrays])


def _scored_by(segment: Segment, rows: Array) -> Array:
    """A number for what each row was scored by."""
    rubrics = segment.rows.unkept_texts("rubric")
    numbers: Array = rubrics.hashes[rubrics.codes[rows]] ^ hash(segment.packed.scoring)
    return numbers


def _are_rescored(marks: Array, new: list[Part], old: list[Part]) -> Mask:
    """Which of the new rows, which have these marks, had ended before and were then scored another way."""
    if len({(segment.packed.scoring, segment.packed.book) for segment, _ in (*new, *old)}) == 1:
        return np.zeros(len(marks), np.bool_)
    ended = [(segment, rows[segment.rows.integers("#status")[rows] != _INCOMPLETE]) for segment, rows in old]
    old_marks, old_ways, ways = (
        _joined(starmap(*one)) for one in ((_marks, ended), (_scored_by, ended), (_scored_by, new))
    )
    return np.isin(marks, old_marks) & ~np.isin(marks ^ ways, old_marks ^ old_ways)


class Arrivals:
    """It follows the changes of a table."""

    def __init__(self) -> None:
        self.roots: Sequence[str] = ()  # those that have been read once. A new file elsewhere is no news
        self._added: list[tuple[Segment, Replaced]] = []  # pieces, until their file's last rows come
        # Of the failures that have yet to be taken: their files, their marks, and the segments that came with them.
        self._paths: set[str] = set()
        self._marks: list[Array] = []
        self._tokens: set[object] = set()
        # The marks and identities of the failures that went last: a file that is saved is often gone for a moment.
        self._departed = np.zeros(0, np.int64)

    def note_added(self, new: Segment, replaced: Replaced) -> None:
        self._added += [(new, replaced)] if self.roots else []
        if new.is_piece:
            return
        added, self._added = self._added, []
        changed = [self._changed_files(*one) for one in added]
        unchanged = {
            one.first_path for (one, _), files in zip(added, changed, strict=True) if one.is_piece and not files[0]
        }
        new_parts, old_parts = list[Part](), list[Part]()
        for (segment, earlier), files in zip(added, changed, strict=True):
            files &= ~segment.within_any(unchanged)
            if files.any():
                new_parts.append((segment, np.flatnonzero(segment.per_row(files))))
                old_parts += [(old, old.rows_of(its_files[files[places]])) for old, its_files, places in earlier]
        if new_parts:
            self._compare(new_parts, old_parts)
        if self._paths:
            self._tokens.update(segment.token for segment, _ in added)

    def _changed_files(self, new: Segment, replaced: Replaced) -> Mask:
        """Those that may have changed on disk since the watching began."""
        changed = new.live & new.within_any(self.roots)
        for old, files, places in replaced:
            was, now = old.state[files], new.state[places]
            may_differ = (was["stamp"] != now["stamp"]) | ((was["flags"] | now["flags"]) & (HAS_NEEDS | VOLATILE) != 0)
            changed[places] &= was["confirmed"] & may_differ
        return changed

    def _compare(self, new: list[Part], old: list[Part]) -> None:
        failures, old_failures = ([(one, _failures(one, rows)) for one, rows in parts] for parts in (new, old))
        marks, old_marks = _joined(starmap(_marks, failures)), _joined(starmap(_marks, old_failures))
        if len(marks):
            back = self._are_back(marks) | self._are_back(_joined(starmap(_identities, failures)))
            is_news = ~(back | np.isin(marks, old_marks) | _are_rescored(marks, failures, old))
            if is_news.any():
                self._marks.append(marks[is_news])
                paths = [path for one, rows in failures for path in one.paths.pick(one.file_of[rows])]
                self._paths.update(compress(paths, is_news))
        if not np.isin(old_marks, marks).all():
            gone = ~np.isin(old_marks, _joined(starmap(_marks, new)))
            self._remember(old_marks[gone], _joined(starmap(_identities, old_failures))[gone])

    def note_dropped(self, segment: Segment, files: Array) -> None:
        if self.roots:
            rows = _failures(segment, segment.rows_of(files[segment.state["confirmed"][files]]))
            self._remember(_marks(segment, rows), _identities(segment, rows))

    def _remember(self, marks: Array, identities: Array) -> None:
        self._departed = _joined([self._departed, marks, identities[identities != 0]])[-_MOST_REMEMBERED:]

    def _are_back(self, numbers: Array) -> Mask:
        found = np.isin(self._departed, numbers)  # this way round is quick for a few numbers
        back: Mask = np.isin(numbers, self._departed[found])
        self._departed = self._departed[~found]
        return back

    def take_failures(self, frame: Frame, counted: Mask, replaced: Mask) -> Array:
        """The rows of the failures since the last call, if they still count."""
        if not self._paths:
            return np.zeros(0, np.intp)
        marks, paths = np.concatenate(self._marks), sorted(self._paths)
        arrived = np.zeros(frame.size, np.bool_)
        for segment, files, offset in frame.locate(paths):
            if not segment.is_piece or segment.token in self._tokens:
                rows = _failures(segment, segment.rows_of(files))
                arrived[rows[np.isin(_marks(segment, rows), marks)] + offset] = True
        self._paths, self._marks, self._tokens = set(), [], set()
        rows = np.flatnonzero(arrived & counted & frame.has_status(*FAILING))
        if replaced.any():  # a retry's log, or a copy, repeats the failures that were known
            identities = frame.integers("#identity")
            known = identities[replaced & ~arrived & frame.has_status(*FAILING)]
            rows = rows[~np.isin(identities[rows], known[known != 0])]
        return rows
