"""This module keeps each run's totals from one frame to the next, since only the few live runs change."""

from typing import NamedTuple

import numpy as np

from cube_tui.model.totals import Totals
from cube_tui.query.scope import QueryScope
from cube_tui.query.totals import GroupTotals
from cube_tui.store.arrays import Array, Mask, look_up, sum_by_group
from cube_tui.store.row_moves import RowMoves, RowNumbering


class _Inputs(NamedTuple):
    """These are the columns that the totals were made from, apart from those which never change for a row."""

    numbering: RowNumbering
    run_codes: Array
    run_keys: list[str]
    rows: Mask
    running: Mask
    statuses: Array
    replaced_spend: Array | None

    def runs_of(self, rows: Mask) -> set[str]:
        counts = sum_by_group(self.run_codes[rows], len(self.run_keys))
        return {self.run_keys[code] for code in np.flatnonzero(counts).tolist()}


class RunTotals:
    def __init__(self, include_errors: bool) -> None:
        self.include_errors = include_errors
        self._totals: dict[str, Totals] = {}
        self._inputs: _Inputs | None = None

    def by_run(self, scope: QueryScope, rows: Mask) -> dict[str, Totals]:
        """Return the totals of these rows by the key of their run. They are shared, and must not be changed."""
        frame = scope.frame
        codes, keys = frame.runs
        inputs = _Inputs(frame.numbering, codes, keys, rows, rows & frame.running, frame.statuses, scope.replaced_spend)
        outdated = _changed_runs(self._inputs, inputs) if self._inputs else set(keys)
        totals = {key: kept for key, kept in self._totals.items() if key not in outdated}
        if outdated:
            wanted = np.array([key in outdated for key in keys], np.bool_)
            wanted_rows = rows & look_up(wanted, codes)
            groups = look_up(np.cumsum(wanted, dtype=np.int32) - 1, codes[wanted_rows])
            group_totals = GroupTotals(scope, wanted_rows, groups, max(1, int(wanted.sum())), self.include_errors)
            for group, run in enumerate(np.flatnonzero(wanted).tolist()):
                run_totals = group_totals.totals(group)
                if run_totals.n or run_totals.excluded:
                    totals[keys[run]] = run_totals
        self._totals = totals
        self._inputs = inputs
        return totals


def _changed_runs(earlier: _Inputs, later: _Inputs) -> set[str]:
    """Return the keys of the runs whose inputs differ."""
    moves = RowMoves(earlier.numbering, later.numbering)
    values_differ = moves.carry(earlier.statuses) != later.statuses
    if earlier.replaced_spend is not None or later.replaced_spend is not None:
        spend_before = 0.0 if earlier.replaced_spend is None else moves.carry(earlier.replaced_spend)
        spend_now = 0.0 if later.replaced_spend is None else later.replaced_spend
        values_differ |= spend_before != spend_now
    changed = values_differ & later.rows
    changed |= moves.carry(earlier.rows) ^ later.rows
    changed |= moves.carry(earlier.running) ^ later.running
    return later.runs_of(changed) | earlier.runs_of(earlier.rows & moves.removed)
