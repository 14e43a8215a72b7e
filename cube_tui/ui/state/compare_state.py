"""What Compare is asked to show: which sides, by which field, and narrowed to what."""

import os
from typing import Any

from msgspec import structs

from cube_tui.compare.messages import Side, Sides
from cube_tui.model.natural_order import natural_key
from cube_tui.model.run import Run
from cube_tui.protocol.requests import Match, Query
from cube_tui.ui.state.overview_rows import OverviewRows


class CompareState:
    """A side is known by its run's key, or by its value of the field that is compared across."""

    def __init__(self, board: OverviewRows) -> None:
        self._board = board
        self.across, self.filter = "run", ""
        self.by: tuple[str, ...] = ()  # none: the field that splits the difference most
        self.within: tuple[Any, ...] | None = None  # the group whose tasks are listed
        self.choosing = False  # the leaderboard was asked for, though there may be only two
        self._marked_values: list[Any] = []

    @property
    def marked(self) -> list[Any]:
        if self.across != "run":
            return self._marked_values
        known = {run.key for run in self._board.runs} if self._board.marked else set()
        return [key for key in self._board.marked if key in known]

    def mark(self, keys: list[Any]) -> None:
        if self.across == "run":
            self._board.marked = keys
        else:
            self._marked_values = keys

    def toggle_mark(self, key: Any) -> None:
        marked = self.marked
        self.mark([] if marked == [key] else [*marked, key] if len(marked) == 1 else [key])

    def compare_across(self, field: str) -> None:
        self.across, self._marked_values, self.choosing, self._board.marked = field, [], False, []

    def key_of(self, side: Side) -> Any:
        return side.runs[0] if self.across == "run" else side.value

    @property
    def is_a_leaderboard(self) -> bool:
        """Even if there are two sides."""
        return len(self.marked) == 1 or (self.choosing and not self.marked)

    @property
    def query(self) -> Query:
        return structs.replace(self._board.query, filters=(self.filter,) * bool(self.filter))

    @property
    def sides(self) -> Sides:
        chosen = tuple(self.marked) if len(self.marked) == 2 else ()
        if self.across != "run":
            query = structs.replace(self.query, paths=tuple(self._board.paths) or self.query.paths)
            return Sides(query=query, across=self.across, values=chosen)
        runs = sorted(self._board.runs, key=self._place) if not chosen else []
        return Sides(query=self.query, runs=chosen or tuple(run.key for run in runs))

    def _place(self, run: Run) -> tuple[float, int, str]:
        """The earlier first; with no times, as they were named on the command line."""
        named = [os.path.join(os.path.abspath(path), "") for path in self._board.query.paths]
        below = (place for place, path in enumerate(named) if os.path.join(run.path, "").startswith(path))
        return run.started or 0, next(below, len(named)), natural_key(run.name)

    def match(self, sides: list[Side]) -> Match:
        """Their episodes."""
        return Match("run_key" if self.across == "run" else self.across, tuple(map(self.key_of, sides)))
