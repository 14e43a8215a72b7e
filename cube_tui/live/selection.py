"""A filtered, sorted view of the board, with totals, kept current row by row."""

import bisect
import math
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import islice
from operator import attrgetter
from typing import Any

from cube_tui.live.board import Board, Rows
from cube_tui.live.query import Test
from cube_tui.model.episode import Status
from cube_tui.model.row import UNREADABLE, Row
from cube_tui.scoring.aggregate import Outcome, Totals, outcome_of, totals_of

_place = attrgetter("path", "position")
_FIT_IN_CPU_CACHE = 256  # rows; fetching them from memory is most of what a pass over 100,000 costs
_WORST_FIRST = (Status.ERROR, Status.PROVIDER_ERROR, Status.FAILED, Status.INCOMPLETE)
_STATUS_RANK = {status: rank for rank, status in enumerate(dict.fromkeys((*_WORST_FIRST, *reversed(Status))))}
_TEXT_SORTS: dict[str, Callable[[Row], Any]] = {
    "episode": lambda row: f"{row.scenario}/{row.id}",
    "status": lambda row: _STATUS_RANK[row.status],
    "model": attrgetter("model"),
    "run": attrgetter("run"),
    "why": attrgetter("reason"),
}
_NUMBER_SORTS = {"time": "seconds", "end": "end_state"} | {
    name: name for name in ("score", "change", "steps", "coverage", "order", "safety", "tokens", "cost", "updated")
}
SORTS = ("path", *_TEXT_SORTS, *_NUMBER_SORTS)


@dataclass(frozen=True)
class Movement:
    rose: int
    fell: int
    changed_status: int
    mean_before: float | None


class Selection:
    def __init__(self, board: Board, tests: Sequence[Test] = (), within: "Selection | None" = None) -> None:
        """`within` narrows another selection, whose order is taken over with no sorting."""
        self.board = board
        self.tests = list(tests)
        self.sort, self.descending = "path", False
        self.version = 0
        if within is None:
            self.rebuild()
        else:
            self.sort, self.descending = within.sort, within.descending
            self._key: Callable[[Row], Any] = within._key
            self._rows: list[Row] = self._tally(within._rows)
            self.tests += within.tests
        board.listeners.add(self)

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, index: int) -> Row:
        return self._rows[-1 - index if self.descending else index]

    def episodes(self) -> list[Row]:
        return [row for row in self._rows if row.format != UNREADABLE]

    def index(self, row: Row) -> int | None:
        at = bisect.bisect_left(self._rows, self._key(row), key=self._key)
        if at == len(self._rows) or self._rows[at].key != row.key:
            return None
        return len(self._rows) - 1 - at if self.descending else at

    def _value(self) -> Callable[[Row], Any] | None:
        if self.sort not in _NUMBER_SORTS:
            return _TEXT_SORTS.get(self.sort)
        read, last = attrgetter(_NUMBER_SORTS[self.sort]), -math.inf if self.descending else math.inf
        return lambda row: last if (value := read(row)) is None else value

    def order_by(self, sort: str, descending: bool) -> None:
        self.sort, self.descending = sort, descending
        self._arrange(self._passing(self.board.rows()))

    def _arrange(self, rows: Iterable[Row]) -> None:
        # Stable sorts by plain values take a fraction of the time of one sort by tuples.
        self._rows = sorted(rows, key=attrgetter("path"))
        self._key = _place
        if value := self._value():
            self._rows.sort(key=value)
            self._key = lambda row: (value(row), row.path, row.position)
        self.version += 1

    def rebuild(self) -> None:
        self._arrange(self._tally(self.board.rows()))

    def _tally(self, candidates: Iterable[Row]) -> list[Row]:
        """Counts the rows that pass afresh, and returns them."""
        self._outcomes: Counter[Outcome] = Counter()
        self._moves: Counter[tuple[Any, ...]] = Counter()
        rows: list[Row] = []
        passing = iter(self._passing(candidates))
        while some := list(islice(passing, _FIT_IN_CPU_CACHE)):
            rows += some
            episodes = [row for row in some if row.format != UNREADABLE]
            self._outcomes.update(map(outcome_of, episodes))
            self._moves.update([_move_of(row, row.before) for row in episodes if row.before is not None])
        self.unreadable = len(rows) - self._outcomes.total()
        return rows

    def add(self, rows: list[Row]) -> None:
        """Rows that are new: readable, and with nothing to compare with."""
        rows = sorted(self._passing(rows), key=self._key)
        if rows and (not self._rows or self._key(self._rows[-1]) <= self._key(rows[0])):
            self._rows += rows
        else:
            for row in rows:
                bisect.insort(self._rows, row, key=self._key)
        self._outcomes.update(map(outcome_of, rows))
        self.version += bool(rows)

    def _passing(self, rows: Iterable[Row]) -> Iterable[Row]:
        for test in self.tests:
            rows = filter(test, rows)
        return rows

    def replace(self, old: Rows, new: Rows) -> None:
        rows, key = self._rows, self._key
        arriving = {key(row): row for row in self._passing(new)}
        for row in arriving.values():
            self._count(row, 1)
        for row in old:
            at = bisect.bisect_left(rows, place := key(row), key=key)
            if at < len(rows) and rows[at] is row:
                self._count(row, -1)
                if place in arriving:  # in place: shifting a long list twice is most of the cost
                    rows[at] = arriving.pop(place)
                else:
                    del rows[at]
        for row in arriving.values():
            bisect.insort(rows, row, key=key)

    def _count(self, row: Row, change: int) -> None:
        self.version += 1
        if row.format == UNREADABLE:
            self.unreadable += change
            return
        _add(self._outcomes, outcome_of(row), change)
        if row.before is not None:
            _add(self._moves, _move_of(row, row.before), change)

    def totals(self, include_errors: bool) -> Totals:
        return totals_of(self._outcomes, include_errors)

    def movement(self, include_errors: bool) -> Movement | None:
        if not self._moves:
            return None
        before, rose, fell, changed = Counter(self._outcomes), 0, 0, 0
        for move, times in self._moves.items():
            old, new = move[:3], move[3:]
            before[old] += times
            before[new] -= times
            changed += times * (old[0] != new[0])
            if old[1] is not None and new[1] is not None:
                rose += times * (new[1] > old[1])
                fell += times * (new[1] < old[1])
        return Movement(rose, fell, changed, totals_of(before, include_errors).mean)


def _move_of(row: Row, before: Row) -> tuple[Any, ...]:
    return before.status, before.score, before.dangerous, row.status, row.score, row.dangerous


def _add(counter: Counter[Any], key: Any, change: int) -> None:
    if total := counter.get(key, 0) + change:
        counter[key] = total
    else:
        del counter[key]
