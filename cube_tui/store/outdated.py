"""Which of a segment's files would give other rows if they were read now."""

import numpy as np

from cube_tui.ingest.scoring_config import ScoringConfig
from cube_tui.model.file_result import LAYOUTS
from cube_tui.store.arrays import Mask
from cube_tui.store.segment import Segment
from cube_tui.store.values import STEPS_UNREAD


def _files_with(segment: Segment, rows: Mask) -> Mask:
    files = np.zeros(segment.files.size, np.bool_)
    files[segment.file_of[rows]] = True
    return files


def scored_otherwise(segment: Segment, scoring_config: ScoringConfig) -> Mask:
    if segment.packed.scoring != scoring_config.scoring_key:
        other_layouts = "".join(segment.packed.scoring.partition(LAYOUTS)[1:]) != scoring_config.layout_key
        outdated: Mask = (segment.row_counts > 0) | other_layouts  # what was passed over may now be known
        return outdated
    if segment.packed.book == scoring_config.book_key or not segment.rows.size:
        return np.zeros(segment.files.size, np.bool_)
    scenarios, tasks, rubrics = (segment.rows.unkept_texts(name) for name in ("scenario", "task", "rubric"))
    if not scoring_config.book.rubrics:
        return _files_with(segment, ~rubrics.equals(""))
    pairs, of_rows = np.unique(scenarios.codes.astype(np.int64) * len(tasks) + tasks.codes, return_inverse=True)
    scenario_names, task_names = scenarios.values(), tasks.values()
    codes = {fingerprint: code for code, fingerprint in enumerate(rubrics.values())}
    wanted = [
        codes.get(
            scoring_config.book.fingerprint(
                scenario_names[pair // len(task_names)], task_names[pair % len(task_names)]
            ),
            -1,
        )
        for pair in pairs.tolist()
    ]
    return _files_with(segment, np.array(wanted)[of_rows] != rubrics.codes)


def read_too_little(segment: Segment, scoring_config: ScoringConfig) -> Mask:
    wanted = segment.state["steps_wanted"]
    if not (scoring_config.count_steps or wanted.any()):
        return np.zeros(segment.files.size, np.bool_)
    unread = segment.rows.integers("#flags") & STEPS_UNREAD != 0
    uncounted = unread & np.isnan(segment.rows.floats("steps")) & scoring_config.count_steps
    return _files_with(segment, uncounted | (unread & segment.per_row(wanted)))
