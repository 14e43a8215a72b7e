"""Finds the fields along which the difference between two sides itself differs."""

from collections.abc import Iterator

import numpy as np

from cube_tui.compare.breakdown import Breakdown, task_codes
from cube_tui.compare.means import Means, PairedMeans
from cube_tui.compare.messages import Split
from cube_tui.compare.pairing import Tasks
from cube_tui.compare.sides import Episodes
from cube_tui.model.fields import META, short_name
from cube_tui.scoring.distributions import f_tail
from cube_tui.scoring.estimates import ALPHA

_MOST_VALUES, _MOST_FIELDS, _MOST_SPLITS = 64, 24, 3
_FEWEST_TASKS = 6


def _has_few_values(episodes: Episodes, name: str) -> bool:
    """Return whether the field has more than one value but not many, unlike one such as the question's text."""
    count = episodes.frame.count_values(name, episodes.mask, _MOST_VALUES)
    return count is not None and count > 1


def _candidates(episodes: Episodes) -> Iterator[str]:
    """What describes a task. A metric is an outcome, and would only say that the scores changed where they did."""
    metadata = sorted(name for name in episodes.selection.scope.recorded_fields if name.startswith(META))
    return (name for name in ("scenario", "variant", *metadata) if _has_few_values(episodes, name))


def _variance_analysis(whole: Means, parts: Means) -> tuple[float, float] | None:
    """The share of the variance that lies between the groups (omega squared), and the chance of that by luck."""
    between = int(np.count_nonzero(parts.n)) - 1
    within, total = int(whole.n[0]) - between - 1, float(whole.squares[0])
    if not between or within <= between:
        return None
    noise = float(parts.squares.sum()) / within
    explained = max(0.0, total - noise * within)
    return (explained - between * noise) / (total + noise), f_tail(
        explained / between / noise if noise else np.inf, between, within
    )


def find_splits(episodes: Episodes, tasks: Tasks, whole: Breakdown) -> list[Split]:
    if whole.paired_means.n[0] < _FEWEST_TASKS or not whole.paired_means.squares[0]:
        return []
    tried = []
    for name, _ in zip(_candidates(episodes), range(_MOST_FIELDS), strict=False):
        codes, size, having = task_codes(episodes, tasks, name)
        of_task = np.zeros(tasks.size, np.intp)
        of_task[tasks.of_episode] = codes
        if np.array_equal(of_task[tasks.of_episode], codes):
            parts = PairedMeans(whole.cells.means[::2], whole.cells.means[1::2], of_task[whole.task], size)
            if analysis := _variance_analysis(whole.paired_means, parts):
                tried.append((analysis, name, parts, having))
    splits: list[Split] = []
    for (share, p), name, parts, having in sorted(tried, key=lambda one: -one[0][0]):
        if p * len(tried) < ALPHA and len(splits) < _MOST_SPLITS:
            field = short_name(name, episodes.selection.scope.recorded_fields)
            terms = episodes.terms._replace(comparisons=parts.testable)
            changes = [parts.difference(group, terms) for group in range(len(having))]
            clear = [
                (value, one) for value, one in zip(episodes.values(name, having), changes, strict=True) if one.sign
            ]
            clear.sort(key=lambda group: -abs(group[1].mean or 0))
            if clear:  # one odd task in a group of its own is no split
                splits.append(Split(field=field, share=share, p=p * len(tried), clear=clear))
    return splits
