"""Each run's totals, kept from one frame to the next: while a few runs are live, most do not change."""

from typing import NamedTuple

import numpy as np

from cube_tui.model.totals import Totals
from cube_tui.query.scope import Scope
from cube_tui.query.totals import GroupTotals
from cube_tui.store.arrays import Array, Mask, look_up
from cube_tui.store.columns import Texts


class _Inputs(NamedTuple):
    """What a segment's rows add to the totals, apart from their own columns, which never change."""

    runs: Texts
    rows: Mask
    running: Mask
    statuses: Array
    replaced_spend: Array | float

    def differences(self, other: "_Inputs") -> Mask:
        changed = (self.statuses != other.statuses) | (self.replaced_spend != other.replaced_spend)
        differences: Mask = (self.rows ^ other.rows) | (self.running ^ other.running) | (changed & self.rows)
        return differences


class RunTotals:
    def __init__(self, include_errors: bool) -> None:
        self.include_errors = include_errors
        self._totals: dict[str, Totals] = {}
        self._inputs: dict[object, _Inputs] = {}  # by segment

    def of(self, scope: Scope, rows: Mask) -> dict[str, Totals]:
        """By the key of each run that has any of these rows. They are shared, and must not be changed."""
        frame, replaced_spend = scope.frame, scope.replaced_spend
        running = rows & frame.running
        inputs = {
            segment.token: _Inputs(
                segment.texts("#run"),
                rows[span],
                running[span],
                frame.statuses[span],
                0.0 if replaced_spend is None else replaced_spend[span],
            )
            for segment, span in frame.spans()
        }
        outdated = _outdated(self._inputs, inputs)
        totals = {key: kept for key, kept in self._totals.items() if key not in outdated}
        if outdated:
            codes, keys = frame.runs
            wanted = np.array([key in outdated for key in keys], np.bool_)
            rows, numbers = rows & look_up(wanted, codes), np.cumsum(wanted, dtype=np.int32) - 1
            size = max(1, int(wanted.sum()))
            tally = GroupTotals(scope, rows, look_up(numbers, codes[rows]), size, self.include_errors)
            for number, run in enumerate(np.flatnonzero(wanted).tolist()):
                run_totals = tally.totals(number)
                if run_totals.n or run_totals.excluded:
                    totals[keys[run]] = run_totals
        self._totals, self._inputs = totals, inputs
        return totals


def _outdated(earlier: dict[object, _Inputs], later: dict[object, _Inputs]) -> set[str]:
    """Return the keys of the runs whose rows differ."""
    outdated: set[str] = set()
    for token in earlier.keys() | later.keys():
        old, new = earlier.get(token), later.get(token)
        either = old or later[token]
        differs = old.differences(new) if old and new else either.rows
        if differs.any():
            codes = np.flatnonzero(np.bincount(either.runs.codes[differs]))
            outdated.update(either.runs[code] for code in codes.tolist())
    return outdated
