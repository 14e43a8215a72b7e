"""This module finds the fields along which the difference between two sides itself differs."""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from cube_tui.compare.breakdown import Breakdown, task_codes
from cube_tui.compare.means import Means, PairedMeans
from cube_tui.compare.messages import Split
from cube_tui.compare.pairing import TaskPairing
from cube_tui.compare.sides import SideEpisodes
from cube_tui.model.fields import META, short_name
from cube_tui.scoring.distributions import f_tail
from cube_tui.scoring.estimates import ALPHA

_MAX_VALUES, _MAX_FIELDS, _MAX_SPLITS = 64, 24, 3
_MIN_TASKS = 6


def _has_few_values(episodes: SideEpisodes, name: str) -> bool:
    """Return whether the field has more than one value but not many, unlike one such as the question's text."""
    count = episodes.frame.count_values(name, episodes.mask, _MAX_VALUES)
    return count is not None and count > 1


def _candidates(episodes: SideEpisodes) -> Iterator[str]:
    """Yield the fields that describe a task. A metric is an outcome, and would only restate the change in scores."""
    metadata = sorted(name for name in episodes.selection.scope.recorded_fields if name.startswith(META))
    return (name for name in ("scenario", "variant", *metadata) if _has_few_values(episodes, name))


def _variance_analysis(whole: Means, parts: Means) -> tuple[float, float] | None:
    """Return the share of the variance that lies between the groups (omega squared), and its p-value."""
    between = int(np.count_nonzero(parts.n)) - 1
    within = int(whole.n[0]) - between - 1  # This and `between` are degrees of freedom.
    total = float(whole.squares[0])
    if not between or within <= between:
        return None
    noise = float(parts.squares.sum()) / within
    explained = max(0.0, total - noise * within)
    omega_squared = (explained - between * noise) / (total + noise)
    f_statistic = explained / between / noise if noise else np.inf
    return omega_squared, f_tail(f_statistic, between, within)


def find_splits(episodes: SideEpisodes, tasks: TaskPairing, whole: Breakdown) -> list[Split]:
    """Return the few fields that explain most of how the difference varies, allowing for how many were tried."""
    if whole.paired_means.n[0] < _MIN_TASKS or not whole.paired_means.squares[0]:
        return []
    tried = []
    for name in islice(_candidates(episodes), _MAX_FIELDS):
        codes, size, having = task_codes(episodes, tasks, name)
        of_task = np.zeros(tasks.size, np.intp)
        of_task[tasks.of_episode] = codes
        if np.array_equal(of_task[tasks.of_episode], codes):  # All episodes of each task have one value.
            parts = PairedMeans(whole.cells.means[::2], whole.cells.means[1::2], of_task[whole.task], size)
            if analysis := _variance_analysis(whole.paired_means, parts):
                tried.append((analysis, name, parts, having))
    splits: list[Split] = []
    for (share, p), name, parts, having in sorted(tried, key=lambda one: -one[0][0]):
        if p * len(tried) < ALPHA and len(splits) < _MAX_SPLITS:
            field = short_name(name, episodes.selection.scope.recorded_fields)
            terms = episodes.terms._replace(comparisons=parts.testable)
            changes = [parts.difference(group, terms) for group in range(len(having))]
            clear = [
                (value, one) for value, one in zip(episodes.values(name, having), changes, strict=True) if one.sign
            ]
            clear.sort(key=lambda group: -abs(group[1].mean or 0))
            if clear:  # One odd task in a group of its own is no split.
                splits.append(Split(field=field, share=share, p=p * len(tried), clear=clear))
    return splits
