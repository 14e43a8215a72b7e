"""These functions find the files of a segment that would give other rows if they were read now."""

from typing import Protocol

import numpy as np

from cube_tui.model.measure import ScoringKey
from cube_tui.scoring.rules import RubricBook
from cube_tui.store.arrays import Mask
from cube_tui.store.segment import Segment
from cube_tui.store.values import STEPS_UNREAD


class ScoringRules(Protocol):
    """The store needs this much of a `ScoringConfig`."""

    @property
    def scoring_key(self) -> str: ...

    @property
    def layout_key(self) -> str: ...

    @property
    def rubrics_key(self) -> str: ...

    @property
    def book(self) -> RubricBook: ...

    @property
    def count_steps(self) -> bool: ...


def _files_with(segment: Segment, rows: Mask) -> Mask:
    files = np.zeros(segment.files.size, np.bool_)
    files[segment.file_of[rows]] = True
    return files


def scored_otherwise(segment: Segment, rules: ScoringRules) -> Mask:
    """Return a mask of the files that were scored by other rules."""
    if segment.packed.scoring != rules.scoring_key:
        other_layouts = ScoringKey.decode(segment.packed.scoring).layouts != rules.layout_key
        outdated: Mask = (segment.row_counts > 0) | other_layouts  # A file that was passed over may now be known.
        return outdated
    if segment.packed.book == rules.rubrics_key or not segment.rows.size:
        return np.zeros(segment.files.size, np.bool_)
    scenarios, tasks, rubrics = (segment.rows.uncached_texts(name) for name in ("scenario", "task", "rubric"))
    if not rules.book.rubrics:
        return _files_with(segment, ~rubrics.equals(""))
    # The rubric is looked up once for each distinct pair of scenario and task.
    pairs, pair_of_row = np.unique(scenarios.codes.astype(np.int64) * len(tasks) + tasks.codes, return_inverse=True)
    scenario_names, task_names = scenarios.values(), tasks.values()
    codes = {fingerprint: code for code, fingerprint in enumerate(rubrics.values())}
    wanted_codes = []
    for pair in pairs.tolist():
        scenario, task = divmod(pair, len(task_names))
        wanted_codes.append(codes.get(rules.book.fingerprint(scenario_names[scenario], task_names[task]), -1))
    return _files_with(segment, np.array(wanted_codes)[pair_of_row] != rubrics.codes)


def lack_steps(segment: Segment, rules: ScoringRules) -> Mask:
    """Return a mask of the files whose steps were not read, though a query or a count of steps needs them."""
    wanted = segment.state["steps_wanted"]
    if not (rules.count_steps or wanted.any()):
        return np.zeros(segment.files.size, np.bool_)
    unread = segment.rows.integers("#flags") & STEPS_UNREAD != 0
    uncounted = unread & np.isnan(segment.rows.floats("steps")) & rules.count_steps
    return _files_with(segment, uncounted | (unread & segment.per_row(wanted)))
