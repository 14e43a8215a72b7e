"""This module works out the totals of many groups at once.

Trials of one task are not independent, so standard errors are clustered by task.
"""

import math
from collections import defaultdict

import numpy as np

from cube_tui.model.episode import ERRORS, IN_THE_MEAN, Status
from cube_tui.model.totals import Movement, Totals
from cube_tui.query.scope import QueryScope
from cube_tui.store.arrays import (
    Array,
    ExactSums,
    Mask,
    accumulate,
    chunks,
    clusters,
    indexer,
    look_up,
    max_magnitude,
    sum_by_group,
)
from cube_tui.store.frame import Baseline, Frame, status_table
from cube_tui.store.values import IS_DANGEROUS, STATUSES

_PASSED, _FAILED = STATUSES.index(Status.PASSED), STATUSES.index(Status.FAILED)
_SCORED, _EXCLUDED = STATUSES.index(Status.SCORED), STATUSES.index(Status.EXCLUDED)
_IS_ERROR = status_table(ERRORS)
Chances = dict[int, float]


def ratio(above: Array, below: Array) -> Array:
    """Divide, giving NaN wherever the divisor is not positive."""
    ratios: Array = np.divide(above, below, out=np.full(len(above), np.nan), where=below > 0)
    return ratios


def _figure(value: float) -> float | None:
    """Return the value without rounding noise or a negative zero, or None if it is not finite."""
    return round(float(value), 12) + 0.0 if math.isfinite(value) else None


def in_the_mean(statuses: Array, scores: Array, include_errors: bool) -> tuple[Mask, Array]:
    """Return a mask of the rows that count in the mean, and the scores with 0 for all other rows."""
    has_score = ~np.isnan(scores)
    counts = ((statuses == _PASSED) | (statuses == _FAILED) | (statuses == _SCORED)) & has_score
    if include_errors:
        counts |= _IS_ERROR.take(statuses)
    kept = counts & has_score
    return counts, scores if kept.all() else np.where(kept, scores, 0.0)


class GroupTotals:
    """This class holds the totals of some groups, as arrays. An excluded episode adds only its cost."""

    def __init__(self, scope: QueryScope, rows: Mask, groups: Array, size: int, include_errors: bool) -> None:
        """`groups` gives each of the chosen rows a number below `size`."""
        self.size = size
        frame = scope.frame
        chosen = indexer(rows)
        statuses, scores = frame.statuses[chosen], frame.scores[chosen]
        self._row_statuses = statuses
        # A task that is in several groups is numbered apart in each.
        tasks, self._task_groups = clusters(groups, size, frame.tasks[0][chosen], frame.tasks[1])
        self._tasks = tasks
        task_count = len(self._task_groups)
        largest = max_magnitude(scores)

        # For speed, one pass fills two tables of counts: by group, status and whether the row is in the mean, and by
        # task, whether it is in the mean and whether it passed. A cell's index is made of those by arithmetic.
        by_status = np.zeros(size * len(STATUSES) * 2, np.int64)
        by_task = np.zeros(task_count * 4, np.int64 if task_count < 2**12 else np.int32)
        sums, task_sums = ExactSums(size, largest), ExactSums(task_count, largest)
        for chunk in chunks(len(groups)):
            scored, values = in_the_mean(statuses[chunk], scores[chunk], include_errors)
            group, task = groups[chunk].astype(np.intp), tasks[chunk].astype(np.intp)
            accumulate(by_status, (group * len(STATUSES) + statuses[chunk]) * 2 + scored)
            accumulate(by_task, task * 4 + (scored.view(np.uint8) * 2 + (statuses[chunk] == _PASSED)))
            sums.add(group, values)
            task_sums.add(task, values)

        cells = by_status.reshape(size, len(STATUSES), 2)
        self._excluded = cells[:, _EXCLUDED].sum(axis=1)
        cells[:, _EXCLUDED] = 0
        self._statuses = cells.sum(axis=2)
        self._left_out = cells[:, :, 0]
        self.n = self._statuses.sum(axis=1)
        self._n_scored = cells[:, :, 1].sum(axis=1)
        self._dangerous = sum_by_group(groups[frame.flags[chosen] & IS_DANGEROUS != 0], size)
        self._running = sum_by_group(groups[frame.running[chosen]], size)
        self._lowest, self._highest = _score_ranges(scores, groups, size)
        self._mean = ratio(sums.totals, self._n_scored)
        self._cost = np.full(size, np.nan) if scope.spend is None else _costs(scope.spend[chosen], groups, size)

        squares = ExactSums(size, 4 * largest**2)
        means = np.nan_to_num(self._mean)
        for chunk in chunks(len(groups)):
            scored, values = in_the_mean(statuses[chunk], scores[chunk], include_errors)
            # Multiplying by the mask is quicker than selecting with it.
            squares.add(groups[chunk], np.square(values - means.take(groups[chunk])) * scored)
        self._std = np.sqrt(ratio(squares.totals, self._n_scored - 1))

        unscored_others, unscored_passes, scored_others, scored_passes = by_task.reshape(task_count, 4).T
        self._passes = unscored_passes + scored_passes
        self._trials = unscored_others + scored_others + self._passes
        if self._excluded.any() or self._statuses[:, _SCORED].any():  # These are in no pass rate.
            in_no_rate = (statuses == _EXCLUDED) | (statuses == _SCORED)
            self._trials = self._trials - sum_by_group(tasks[in_no_rate], task_count)
        self._n_tasks, self._task_mean, self._task_se = self._average_tasks(
            task_sums.totals, scored_others + scored_passes
        )
        self._effective_n, self._pass_variance = self._spread_of_passes()

    def _average_tasks(self, sums: Array, n_scored: Array) -> tuple[Array, Array, Array]:
        """Return each group's number of scored tasks, the mean of those tasks' means, and its standard error."""
        has_score = n_scored > 0
        means = sums[has_score] / n_scored[has_score]
        groups = self._task_groups[has_score]
        n_tasks = sum_by_group(groups, self.size)
        task_mean = ratio(_exact_sum_by_group(groups, self.size, means), n_tasks)
        means -= look_up(task_mean, groups)
        squares = _exact_sum_by_group(groups, self.size, np.square(means, out=means))
        return n_tasks, task_mean, np.sqrt(ratio(squares, n_tasks * (n_tasks - 1.0)))

    def _spread_of_passes(self) -> tuple[Array, Array]:
        """Return the number of independent tasks behind each pass rate, and the variance of their own rates."""
        groups, trials, passes = self._task_groups, self._trials, self._passes
        n = (self.n - self._statuses[:, _SCORED]).astype(np.float64)
        rate = np.nan_to_num(ratio(self._statuses[:, _PASSED], n))
        # The trials of a lone task are all that there is to go by, so its interval is about that task.
        clustered = (sum_by_group(groups[trials > 1], self.size) > 0) & (
            sum_by_group(groups[trials > 0], self.size) > 1
        )
        if not clustered.any():
            return n, rate * (1 - rate)
        # The sum of (passes - rate * trials)² is expanded into sums of whole numbers, which are exact.
        passes_squared, products, trials_squared = (
            sum_by_group(groups, self.size, np.multiply(first, second, dtype=np.float64))
            for first, second in ((passes, passes), (passes, trials), (trials, trials))
        )
        residuals = np.maximum(0, passes_squared - 2 * rate * products + rate**2 * trials_squared)
        return np.where(clustered, ratio(n**2, trials_squared), n), np.where(
            clustered, ratio(residuals, trials_squared), rate * (1 - rate)
        )

    def totals(self, group: int = 0) -> Totals:
        left_out: dict[str, int] = defaultdict(int)
        for status, number in zip(STATUSES, self._left_out[group].tolist(), strict=True):
            if number:
                left_out["without a score" if status in IN_THE_MEAN else status.value] += number
        statuses = zip(STATUSES, self._statuses[group].tolist(), strict=True)
        return Totals(
            n=int(self.n[group]),
            n_scored=int(self._n_scored[group]),
            mean=_figure(self._mean[group]),
            std=_figure(self._std[group]),
            dangerous=int(self._dangerous[group]),
            statuses={status: number for status, number in statuses if number},
            left_out=dict(sorted(left_out.items())),
            n_tasks=int(self._n_tasks[group]),
            task_mean=_figure(self._task_mean[group]),
            task_se=_figure(self._task_se[group]),
            cost=_figure(self._cost[group]),
            effective_n=round(float(self._effective_n[group]), 9),
            running=int(self._running[group]),
            pass_variance=round(float(self._pass_variance[group]), 12),
            score_range=(float(self._lowest[group]), float(self._highest[group])),
            excluded=int(self._excluded[group]),
        )

    def pass_chances(self, wanted: Array, agents: Array | None) -> dict[int, tuple[Chances, Chances]]:
        """Return pass@k and pass^k of the wanted groups, over the trials that have a verdict.

        A group with no such trial is left out. With `agents`, each model and agent's trials of a task are kept apart.
        """
        groups, sets = self._task_groups, self._tasks
        if agents is not None and agents.any():
            sets, tasks = clusters(sets, len(groups), agents, int(agents.max()) + 1)
            groups = groups[tasks]
        passes = sum_by_group(sets[self._row_statuses == _PASSED], len(groups))
        trials = passes + sum_by_group(sets[self._row_statuses == _FAILED], len(groups))
        chosen = np.zeros(self.size, np.bool_)
        chosen[wanted] = True
        base = int(trials.max(initial=0)) + 1
        kept = look_up(chosen, groups) & (trials > 0)
        # Each task becomes one number whose digits are its group, trials and passes, so that like ones can be counted.
        codes = groups[kept].astype(np.int64)
        for digit in (trials, passes):
            codes *= base
            codes += digit[kept]
        outcomes, times = np.unique(codes, return_counts=True)
        by_group: dict[int, list[tuple[int, int, int]]] = defaultdict(list)
        for outcome, tasks_alike in zip(outcomes.tolist(), times.tolist(), strict=True):
            by_group[outcome // base // base].append((outcome // base % base, outcome % base, tasks_alike))
        return {group: _chances(found) for group, found in by_group.items()}


def _exact_sum_by_group(groups: Array, size: int, values: Array) -> Array:
    sums = ExactSums(size, max_magnitude(values))
    for chunk in chunks(len(values)):
        sums.add(groups[chunk], values[chunk])
    return sums.totals


def _score_ranges(scores: Array, groups: Array, size: int) -> tuple[Array, Array]:
    """Return each group's lowest and highest score, or 0 and 1 for one whose scores all lie within those."""
    beyond = sum_by_group(groups[(scores < 0) | (scores > 1)], size) > 0
    lowest, highest = np.where(beyond, np.nan, 0.0), np.where(beyond, np.nan, 1.0)
    if beyond.any():
        np.fmin.at(lowest, groups, scores)
        np.fmax.at(highest, groups, scores)
    return lowest, highest


def _costs(costs: Array, groups: Array, size: int) -> Array:
    """Return each group's cost, or NaN for a group in which none is known."""
    unknown = np.isnan(costs)
    if unknown.any():
        costs, groups = costs[~unknown], groups[~unknown]
    return np.where(sum_by_group(groups, size), _exact_sum_by_group(groups, size, costs), np.nan)


def _chances(tasks: list[tuple[int, int, int]]) -> tuple[Chances, Chances]:
    """Return pass@k and pass^k by k. Each item gives a task's trials, its passes, and how many tasks have those."""
    fewest = min(trials for trials, _, _ in tasks)
    number = sum(alike for _, _, alike in tasks)
    any_passes, all_pass = {}, {}
    for k in sorted({k for k in (1, 2, 3, 5, min(fewest, 10)) if k <= fewest}):
        any_passes[k] = sum(alike * (1 - math.comb(n - c, k) / math.comb(n, k)) for n, c, alike in tasks) / number
        all_pass[k] = sum(alike * math.comb(c, k) / math.comb(n, k) for n, c, alike in tasks) / number
    return any_passes, all_pass


def movement(frame: Frame, rows: Mask, include_errors: bool) -> Movement | None:
    """Return how these rows have moved from their baseline, or None if none of them has."""
    baseline = frame.baseline
    chosen = rows[baseline.rows]
    if not chosen.any():
        return None
    moved, old_statuses, old_scores = (column[chosen] for column in baseline)
    statuses, scores = frame.statuses[moved], frame.scores[moved]
    return Movement(
        int(np.count_nonzero(scores > old_scores)),
        int(np.count_nonzero(scores < old_scores)),
        int(np.count_nonzero(statuses != old_statuses)),
        _mean_before(frame, rows, Baseline(moved, old_statuses, old_scores), include_errors),
        int(np.count_nonzero((statuses == _PASSED) & (old_statuses != _PASSED))),
        int(np.count_nonzero((statuses != _PASSED) & (old_statuses == _PASSED))),
    )


def _mean_before(frame: Frame, rows: Mask, baseline: Baseline, include_errors: bool) -> float | None:
    """Return the mean that the rows would have if those in the baseline had not moved."""
    counts, scores = in_the_mean(baseline.statuses, baseline.scores, include_errors)
    counted = int(np.count_nonzero(counts))
    sums = [scores.sum()]
    unmoved = rows.copy()
    unmoved[baseline.rows] = False
    for chunk in chunks(frame.size):
        own = unmoved[chunk]
        counts, scores = in_the_mean(frame.statuses[chunk][own], frame.scores[chunk][own], include_errors)
        counted += int(np.count_nonzero(counts))
        sums.append(scores.sum())
    return _figure(math.fsum(sums) / counted) if counted else None
