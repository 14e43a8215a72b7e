"""Which runs may still get more episodes. A verdict on those must be safe to look at again and again."""

from cube_tui.query.runs import RunProgress
from cube_tui.query.selection import Selection

_LONGEST_PAUSE_SECONDS = 30 * 60  # An agent may work on one task for far longer than it takes a run to look silent.


def live_runs(selection: Selection, watched_since: float) -> set[str]:
    """Return their keys."""
    return {run.key for run in selection.runs.standings.values() if _is_live(run, watched_since, selection.frame.now)}


def _is_live(run: RunProgress, watched_since: float, now: float) -> bool:
    if run.state == "running":
        return True
    if run.state == "interrupted" or now - run.updated > _LONGEST_PAUSE_SECONDS:
        return False
    if run.state == "silent":
        return True
    # With no plan and no recorded end, a run looks finished after every episode. Only watching shows that it grows.
    record = run.plan.record
    return not (record.state or record.planned) and run.updated > watched_since
