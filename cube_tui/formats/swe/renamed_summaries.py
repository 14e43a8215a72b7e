"""Tells which run of the harness a summary sums up, when its name no longer says so."""

import contextlib
import functools
import os
import re

from cube_tui.formats.io.decoding import Corrupt
from cube_tui.formats.io.listings import matching
from cube_tui.formats.io.source import Source, current_stamp
from cube_tui.formats.swe.evaluation_files import FOLDER, Evaluation, look_up, summary_at

_BEYOND_CHANCE = 20  # two runs do not agree in so many mixed verdicts
_COPY = re.compile(r"(.+?)( ?\(\d+\)|( - |[ ._-])copy.*)\.json(\.gz)?", re.IGNORECASE)


def run_summed_up(source: Source, named: Evaluation, runs: dict[str, Evaluation]) -> Evaluation | None:
    """Return the one of the runs, which are given by name, whose reports have just this summary's verdicts."""
    copy = _COPY.fullmatch(os.path.basename(named.summary))
    original = runs.get(copy[1]) if copy else None
    names_a_run = bool(named.model) and original is None
    if not runs or (names_a_run and any(run.model == named.model for run in runs.values())):
        return None
    try:
        summary = summary_at(source, named.summary)
    except Corrupt:
        return None
    if summary is None or summary.unlisted:
        return None
    tested = {instance: verdict.word for instance, verdict in summary.verdicts.items() if verdict.is_tested}
    if not tested or (names_a_run and (len(tested) < _BEYOND_CHANCE or len(set(tested.values())) < 2)):
        return None
    # Only the summary itself is read again as the reports arrive. A run has too many trajectories for that.
    stamps = source.stamps if source.path == named.summary else {}
    agreeing = [
        run
        for run in ([original] if original else runs.values())
        if tested.keys() <= set(matching(stamps, run.reports, FOLDER)) <= summary.verdicts.keys()
        and _reports_agree(run, tuple(tested.items()), current_stamp(run.reports))
    ]
    return agreeing[0] if len(agreeing) == 1 else None


@functools.lru_cache(maxsize=1024)
def _reports_agree(run: Evaluation, tested: tuple[tuple[str, str], ...], edition: int) -> bool:
    source = Source(run.reports)
    for instance, word in tested:
        with contextlib.suppress(Corrupt):  # it is reported where it is read itself
            found = look_up(source, run, instance)
            if found and found.verdict.is_tested and found.verdict.word != word:
                return False
    return True
