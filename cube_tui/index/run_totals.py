"""Each run's totals, kept from one frame to the next: while a few runs are live, most do not change."""

import numpy as np

from cube_tui.index.columns import Mask, Texts
from cube_tui.index.counting import look_up
from cube_tui.index.frame import Frame
from cube_tui.index.statistics import Tally
from cube_tui.model.totals import Totals

# By segment, what totals are made from: its rows' runs, which rows count, and which of those are running.
_Sources = dict[object, tuple[Texts, Mask, Mask]]


class RunTotals:
    def __init__(self, include_errors: bool) -> None:
        self.include_errors = include_errors
        self._totals: dict[str, Totals] = {}
        self._sources: _Sources = {}

    def of(self, frame: Frame, rows: Mask) -> dict[str, Totals]:
        """By the key of each run that has any of these rows. They are shared, and must not be changed."""
        running = rows & frame.running
        sources = {one.token: (one.texts("#run"), rows[span], running[span]) for one, span in frame.spans()}
        outdated = _outdated(self._sources, sources)
        totals = {key: kept for key, kept in self._totals.items() if key not in outdated}
        if outdated:
            codes, keys = frame.runs
            wanted = np.array([key in outdated for key in keys], np.bool_)
            rows, numbers = rows & look_up(wanted, codes), np.cumsum(wanted, dtype=np.int32) - 1
            size = max(1, int(wanted.sum()))
            tally = Tally(frame, rows, look_up(numbers, codes[rows]), size, self.include_errors)
            for number, run in enumerate(np.flatnonzero(wanted).tolist()):
                if tally.n[number]:
                    totals[keys[run]] = tally.totals(number)
        self._totals, self._sources = totals, sources
        return totals


def _outdated(earlier: _Sources, later: _Sources) -> set[str]:
    """The runs whose rows differ. A segment's own rows never change."""
    outdated: set[str] = set()
    for token in earlier.keys() | later.keys():
        old, new = earlier.get(token), later.get(token)
        runs, differs, _ = old or later[token]
        if old and new:
            differs = (old[1] ^ new[1]) | (old[2] ^ new[2])
        if differs.any():
            outdated.update(runs[code] for code in np.flatnonzero(np.bincount(runs.codes[differs])).tolist())
    return outdated
