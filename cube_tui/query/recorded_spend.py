"""This module finds the spend that a run's own total has and its episodes lack.

That happens after a retry whose earlier log was deleted.
"""

import os
from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from cube_tui.model.run import RunRecord, split_key
from cube_tui.store.arrays import Array, Mask, look_up, sum_by_group
from cube_tui.store.frame import Frame

_ROUNDING = 1e-9  # Two sums of the same costs may differ by this share.


def with_recorded_spend(
    frame: Frame, records: Iterable[RunRecord], counted_or_excluded: Mask, gave_way: Mask, replaced_spend: Array | None
) -> Array | None:
    """Add to each row's `replaced_spend` an equal share of what its run recorded beyond its billed rows' spend."""
    recorded = _totals_by_path(records)
    if not recorded:
        return replaced_spend
    codes, keys = frame.runs
    paths = list(recorded)
    numbers = {path: number for number, path in enumerate(paths)}
    size = len(paths) + 1  # The last number stands for every run that recorded no total.
    runs = look_up(np.array([numbers.get(split_key(key)[0], len(paths)) for key in keys], np.intp), codes)
    replaced = np.zeros(frame.size) if replaced_spend is None else replaced_spend
    totals = np.array([*recorded.values(), 0.0])
    missing = totals - sum_by_group(
        runs[counted_or_excluded], size, (np.nan_to_num(frame.spend) + replaced)[counted_or_excluded]
    )
    missing[(missing <= totals * _ROUNDING) | (totals == 0)] = 0
    # If a run's own file gave way to files elsewhere, as to a retry in another folder, its spend is counted there.
    rows = np.flatnonzero(gave_way & (missing[runs] > 0))
    for run, path in zip(runs[rows].tolist(), frame.texts("path", rows), strict=True):
        if paths[run] in (path, os.path.dirname(path)):
            missing[run] = 0
    if not missing.any():
        return replaced_spend
    shares = missing / np.maximum(sum_by_group(runs[counted_or_excluded], size), 1)
    topped_up: Array = replaced + np.where(counted_or_excluded, shares[runs], 0)
    return topped_up


def _totals_by_path(records: Iterable[RunRecord]) -> dict[str, float]:
    """Return what each run recorded. A retry's total includes those before it, and the totals of shards add up."""
    by_shard: dict[tuple[str, str], float] = {}
    for record in records:
        if record.spent:
            by_shard[record.path, record.shard] = max(record.spent, by_shard.get((record.path, record.shard), 0.0))
    totals: dict[str, float] = defaultdict(float)
    for (path, _), spent in by_shard.items():
        totals[path] += spent
    return totals
