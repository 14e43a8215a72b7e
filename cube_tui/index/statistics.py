"""Totals of many groups at once. Trials of one task are not independent, so errors are clustered by task."""

import math
from collections import defaultdict

import numpy as np

from cube_tui.index.columns import Array, Mask
from cube_tui.index.frame import Frame, status_table
from cube_tui.index.packing import IS_DANGEROUS, STATUSES
from cube_tui.model.episode import ERRORS, GRADED, Status
from cube_tui.model.totals import Movement, Totals

_PASSED, _FAILED = STATUSES.index(Status.PASSED), STATUSES.index(Status.FAILED)
_IS_GRADED, _IS_ERROR = status_table(GRADED), status_table(ERRORS)
Chances = dict[int, float]


def renumber(codes: Array, size: int) -> tuple[Array, int]:
    """Codes below `size` as 0, 1, 2... in the same order, and how many there are."""
    if size > 4 * len(codes) + 1000:
        distinct, dense = np.unique(codes, return_inverse=True)
        return dense, len(distinct)
    used = np.zeros(size, np.bool_)
    used[codes] = True
    number = int(np.count_nonzero(used))
    return codes if number == size else (np.cumsum(used, dtype=np.int32) - 1)[codes], number


def pair_up(first: Array, first_size: int, second: Array, second_size: int) -> tuple[Array, int]:
    """A code for each distinct pair, in the order of the first and then the second."""
    if second_size <= 1 or first_size <= 1:
        return renumber(first, first_size) if second_size <= 1 else renumber(second, second_size)
    return renumber(first.astype(np.int64) * second_size + second, first_size * second_size)


def _add_up(groups: Array, size: int, values: Array | None = None) -> Array:
    if size == 1:
        return np.array([len(groups) if values is None else values.sum()])
    return np.bincount(groups, values, size)


def _add_up_exactly(groups: Array, size: int, values: Array) -> Array:
    """The same whatever the order of the rows: the leading bits add up with no rounding, and the rest are tiny."""
    largest = max(values.max(initial=0), -values.min(initial=0))
    shift = 1.5 * 2.0 ** min(1000, math.frexp(largest)[1] + 26)
    leading = values + shift
    leading -= shift
    sums = _add_up(groups, size, leading)
    rest = np.subtract(values, leading, out=leading)
    return sums + _add_up(groups, size, rest) if rest.any() else sums


def _ratio(above: Array, below: Array) -> Array:
    ratios: Array = np.divide(above, below, out=np.full(len(above), np.nan), where=below > 0)
    return ratios


def _figure(value: float) -> float | None:
    return round(float(value), 12) + 0.0 if math.isfinite(value) else None


def _in_the_mean(statuses: Array, scores: Array, include_errors: bool) -> tuple[Mask, Array]:
    """Which rows count, and their scores with 0 for the rest."""
    has_score = ~np.isnan(scores)
    counts = _IS_GRADED[statuses] & has_score
    if include_errors:
        counts |= _IS_ERROR[statuses]
    return counts, np.where(counts & has_score, scores, 0.0)


class Tally:
    """`groups` gives each of the rows a number below `size`."""

    def __init__(self, frame: Frame, rows: Array, groups: Array, size: int, include_errors: bool) -> None:
        self.size = size
        statuses = frame.statuses[rows]
        scored, scores = _in_the_mean(statuses, frame.scores[rows], include_errors)
        cells = (groups * len(STATUSES) + statuses) * 2 + scored if size > 1 else statuses * 2 + scored
        by_status = np.bincount(cells, minlength=size * len(STATUSES) * 2).reshape(size, len(STATUSES), 2)
        self._statuses, self._left_out = by_status.sum(axis=2), by_status[:, :, 0]
        self.n, self._n_scored = self._statuses.sum(axis=1), by_status[:, :, 1].sum(axis=1)
        self._dangerous = _add_up(groups[frame.flags[rows] & IS_DANGEROUS != 0], size)
        self._mean = _ratio(_add_up_exactly(groups, size, scores), self._n_scored)
        squares = np.square(scores - np.nan_to_num(self._mean)[groups if size > 1 else slice(1)]) * scored
        self._std = np.sqrt(_ratio(_add_up_exactly(groups, size, squares), self._n_scored - 1))
        self._cost = np.full(size, np.nan)
        if frame.has_numbers("cost"):
            costs = frame.floats("cost")[rows]
            known = ~np.isnan(costs)
            with_cost = groups[known]
            self._cost = np.where(_add_up(with_cost, size), _add_up_exactly(with_cost, size, costs[known]), np.nan)
        self._passed = statuses == _PASSED
        self._tasks, self._task_groups = _clusters(groups, size, frame.tasks[0][rows], frame.tasks[1])
        self._by_task(scored, scores)

    def _by_task(self, scored: Mask, scores: Array) -> None:
        tasks, groups, number, size = self._tasks, self._task_groups, len(self._task_groups), self.size
        cells = np.bincount(tasks * 4 + (scored.view(np.uint8) * 2 + self._passed), minlength=number * 4).reshape(-1, 4)
        n_scored, passes = cells[:, 2] + cells[:, 3], cells[:, 1] + cells[:, 3]
        trials = cells[:, 0] + cells[:, 1] + n_scored
        has_score = n_scored > 0
        means, of_scored = _add_up_exactly(tasks, number, scores)[has_score] / n_scored[has_score], groups[has_score]
        self._n_tasks = _add_up(of_scored, size)
        self._task_mean = _ratio(_add_up_exactly(of_scored, size, means), self._n_tasks)
        squares = _add_up_exactly(of_scored, size, np.square(means - self._task_mean[of_scored]))
        self._task_se = np.sqrt(_ratio(squares, self._n_tasks * (self._n_tasks - 1.0)))

        self._effective_n = self.n.astype(np.float64)
        clustered = _add_up(groups[trials > 1], size) > 1
        if clustered.any():
            rate, count = _ratio(self._statuses[:, _PASSED], self.n), _add_up(groups[trials > 0], size)
            residuals = _add_up_exactly(groups, size, np.square(passes - rate[groups] * trials))
            variance = _ratio(residuals * count, (count - 1.0) * np.square(self._effective_n))
            estimate = np.fmin(_ratio(rate * (1 - rate), variance), self.n)
            # With no pass, or no failure, nothing shows that a task's trials differ at all.
            alike = _ratio(np.square(self._effective_n), _add_up(groups, size, np.square(trials, dtype=np.float64)))
            self._effective_n = np.where(clustered, np.where(rate * (1 - rate) > 0, estimate, alike), self.n)

    def count(self, *statuses: Status) -> Array:
        counts: Array = self._statuses[:, [STATUSES.index(status) for status in statuses]].sum(axis=1)
        return counts

    def totals(self, group: int = 0) -> Totals:
        left_out: dict[str, int] = defaultdict(int)
        for status, number in zip(STATUSES, self._left_out[group].tolist(), strict=True):
            if number:
                left_out["without a score" if status in GRADED else status.value] += number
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
            scoreless_failures=int(self._left_out[group, _FAILED]),
        )

    def pass_chances(self, players: Array | None, wanted: Array) -> dict[int, tuple[Chances, Chances]]:
        """pass@k and pass^k of those groups. Only one model and agent's trials of a task are trials of one thing."""
        sets, groups = self._tasks, self._task_groups
        if players is not None:
            sets, tasks = _clusters(sets, len(groups), players, int(players.max(initial=0)) + 1)
            groups = groups[tasks]
        trials, passes = _add_up(sets, len(groups)), _add_up(sets[self._passed], len(groups))
        chosen = np.zeros(self.size, np.bool_)
        chosen[wanted] = True
        kept = chosen[groups] & (trials > 0)
        base = int(trials.max(initial=0)) + 1
        outcomes, times = np.unique(
            (groups[kept].astype(np.int64) * base + trials[kept]) * base + passes[kept], return_counts=True
        )
        by_group: dict[int, list[tuple[int, int, int]]] = defaultdict(list)
        for outcome, tasks_alike in zip(outcomes.tolist(), times.tolist(), strict=True):
            by_group[outcome // base // base].append((outcome // base % base, outcome % base, tasks_alike))
        return {group: _chances(found) for group, found in by_group.items()}


def _clusters(groups: Array, size: int, members: Array, number: int) -> tuple[Array, Array]:
    """A code for each row's pair of group and member, and the group of each code."""
    if size == 1:
        return members, np.zeros(number, np.int32)
    group_of = np.zeros(number, np.int32)
    group_of[members] = groups
    if np.array_equal(group_of[members], groups):  # no member is in two groups
        return members, group_of
    pairs, number = pair_up(groups, size, members, number)
    group_of = np.zeros(number, np.int32)
    group_of[pairs] = groups
    return pairs, group_of


def _chances(tasks: list[tuple[int, int, int]]) -> tuple[Chances, Chances]:
    """From tasks as their trials, their passes, and how many are alike."""
    fewest, number = min(trials for trials, _, _ in tasks), sum(alike for _, _, alike in tasks)
    any_passes, all_pass = {}, {}
    for k in sorted({k for k in (1, 2, 3, 5, min(fewest, 10)) if k <= fewest}):
        any_passes[k] = sum(alike * (1 - math.comb(n - c, k) / math.comb(n, k)) for n, c, alike in tasks) / number
        all_pass[k] = sum(alike * math.comb(c, k) / math.comb(n, k) for n, c, alike in tasks) / number
    return any_passes, all_pass


def movement(frame: Frame, rows: Array, include_errors: bool) -> Movement | None:
    if all(segment.baseline is None for segment in frame.segments):
        return None
    old_statuses = frame.before("status", -1)[rows]
    moved = old_statuses >= 0
    if not moved.any():
        return None
    statuses, scores = frame.statuses[rows], frame.scores[rows]
    old_statuses = np.where(moved, old_statuses, statuses)
    old_scores = np.where(moved, frame.before("score", np.nan)[rows], scores)
    counted, values = _in_the_mean(old_statuses, old_scores, include_errors)
    mean = _ratio(_add_up_exactly(rows, 1, values), np.array([np.count_nonzero(counted)]))
    rose, fell, changed = map(np.count_nonzero, (scores > old_scores, scores < old_scores, statuses != old_statuses))
    return Movement(int(rose), int(fell), int(changed), _figure(mean[0]))
