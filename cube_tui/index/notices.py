"""The errors and warnings of all files and runs, and what was passed over."""

import os
from collections import Counter

import numpy as np

from cube_tui.index.run_totals import RunTotals
from cube_tui.index.runs import RunList
from cube_tui.index.scope import Scope
from cube_tui.model.suite import SuiteRun
from cube_tui.protocol import answers
from cube_tui.protocol.answers import Notice


def notices_of(scope: Scope, runs: RunList, most: int | None) -> answers.Notices:
    """`most` limits the files that are listed as passed over."""
    answer = answers.Notices()
    for path, remarks in sorted(scope.remarks(), key=lambda item: item[0]):
        answer.notices += [Notice("error", path, error) for error in remarks.errors]
        answer.notices += [Notice("warning", path, note) for note in remarks.notes]
        answer.notices += [Notice("suite fault", path, fault) for fault in _suite_faults(remarks.suite)]
    for copy, counted in sorted(scope.attempts.conflicts):
        message = f"{counted} holds the same episodes with other scores, and is the one counted; name either alone"
        answer.notices.append(Notice("warning", copy, message))
    if runs.has_figures or runs.loose_scales:
        for run in runs.describe(
            scope.counted, RunTotals(include_errors=False), everything=True, concerns=lambda *_: True
        ):
            name = "" if run.name == os.path.basename(run.path) else f"run {run.name}: "
            answer.notices += [Notice("warning", run.path, name + warning) for warning in run.warnings]
    counts: Counter[str] = Counter()
    for segment, shown in zip(scope.frame.segments, scope.files, strict=True):
        if "passed_over" in segment.packed.files.texts:
            reasons = segment.files.unkept_texts("passed_over")
            files = np.flatnonzero(shown & ~reasons.equals(""))
            counts.update({reasons[code]: n for code, n in enumerate(np.bincount(reasons.codes[files]).tolist())})
            room = None if most is None else max(0, most - len(answer.passed_over))
            answer.passed_over += [(segment.paths[file], reasons.at(file)) for file in files[:room].tolist()]
    answer.passed_over.sort()
    answer.passed_over_counts = dict(sorted((+counts).items()))
    return answer


def _suite_faults(suite: SuiteRun | None) -> list[str]:
    """What failed a run apart from its episodes."""
    if suite is None:
        return []
    faults = [f"could not start: {suite.start_error}"] if suite.start_error else []
    faults += [str(failure) for failure in suite.failures]
    return faults + [f"{name} failed" for name in suite.other_failed_checks]
