"""All that came of one file, or of one folder that holds an episode."""

from msgspec import Struct

from cube_tui.model.row import Row
from cube_tui.model.run import RunRecord
from cube_tui.model.suite import SuiteRun

LAYOUTS = "\nlayouts "


def metric_and_scorer(scoring_key: str) -> tuple[str, str]:
    """A scoring key has a line for the metric, one for the scorer, and then one for the layouts."""
    metric, _, scorer = scoring_key.partition(LAYOUTS)[0].partition("\n")
    return metric, scorer


class Remarks(Struct, omit_defaults=True, gc=False):
    """What a file holds apart from its rows. Most have none."""

    errors: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    parts: tuple[str, ...] = ()  # files that belong to these episodes, and so are not episodes themselves
    neighbours: tuple[str, ...] = ()  # those of its `needs` that lie outside it
    runs: tuple[RunRecord, ...] = ()
    suite: SuiteRun | None = None


NO_REMARKS = Remarks()


class Reading(Struct, array_like=True, gc=False):
    path: str
    stamp: int
    rows: list[Row] = []
    needs: tuple[tuple[str, int], ...] = ()  # the other paths that it was read from, with their stamps
    remarks: Remarks | None = None
    passed_over: str = ""  # why it is no recording
    half_written: bool = False
    volatile: bool = False  # may change with no file changing: read it again soon
    is_a_copy: bool = False  # so it is read only if the user names it
    resumed: bool = False  # read on from a bookmark: read it whole once it is quiet
