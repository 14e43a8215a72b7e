"""A filtered, sorted view of the board, with totals, kept current row by row."""

import bisect
import math
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import Any

from cube_tui.live.board import Board, Rows
from cube_tui.live.query import Test
from cube_tui.model.episode import Status
from cube_tui.model.row import UNREADABLE, Row
from cube_tui.scoring.aggregate import Outcome, Totals, outcome_of, totals_of

_place = attrgetter("path", "position")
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
    rows: int
    mean_before: float | None


class Selection:
    def __init__(self, board: Board, tests: Sequence[Test] = ()) -> None:
        self.board = board
        self.tests = list(tests)
        self.sort, self.descending = "path", False
        self.version = 0
        self.rebuild()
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

    def rebuild(self) -> None:
        rows: Iterable[Row] = self.board.rows()
        for test in self.tests:
            rows = filter(test, rows)
        # Stable sorts by plain values take a fraction of the time of one sort by tuples.
        self._rows = sorted(rows, key=attrgetter("path"))
        self._key: Callable[[Row], Any] = _place
        if value := self._value():
            self._rows.sort(key=value)
            self._key = lambda row: (value(row), row.path, row.position)
        episodes = self.episodes()
        self.unreadable = len(self._rows) - len(episodes)
        self._outcomes: Counter[Outcome] = Counter(map(outcome_of, episodes))
        self._moves = Counter((outcome_of(row.before), outcome_of(row)) for row in episodes if row.before is not None)
        self.version += 1

    def replace(self, old: Rows, new: Rows) -> None:
        rows, key = self._rows, self._key
        for row in old:
            at = bisect.bisect_left(rows, key(row), key=key)
            if at < len(rows) and rows[at] is row:
                del rows[at]
                self._count(row, -1)
        for row in new:
            for test in self.tests:
                if not test(row):
                    break
            else:
                if not rows or key(rows[-1]) <= key(row):
                    rows.append(row)
                else:
                    bisect.insort(rows, row, key=key)
                self._count(row, 1)

    def _count(self, row: Row, change: int) -> None:
        self.version += 1
        if row.format == UNREADABLE:
            self.unreadable += change
            return
        _add(self._outcomes, outcome_of(row), change)
        if row.before is not None:
            _add(self._moves, (outcome_of(row.before), outcome_of(row)), change)

    def totals(self, include_errors: bool) -> Totals:
        return totals_of(self._outcomes, include_errors)

    def movement(self, include_errors: bool) -> Movement | None:
        if not self._moves:
            return None
        before, rose, fell, changed = Counter(self._outcomes), 0, 0, 0
        for (old, new), times in self._moves.items():
            before[old] += times
            before[new] -= times
            changed += times * (old[0] != new[0])
            if old[1] is not None and new[1] is not None:
                rose += times * (new[1] > old[1])
                fell += times * (new[1] < old[1])
        return Movement(rose, fell, changed, self._moves.total(), totals_of(before, include_errors).mean)


def _add(counter: Counter[Any], key: Any, change: int) -> None:
    if total := counter.get(key, 0) + change:
        counter[key] = total
    else:
        del counter[key]
