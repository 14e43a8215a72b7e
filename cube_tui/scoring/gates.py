"""Decide whether a run was complete and good enough to pass a gate."""

from cube_tui.model.episode import GRADED, Status
from cube_tui.model.measure import Measure
from cube_tui.model.totals import Totals
from cube_tui.text import count

# A skipped or invalid episode was never meant to have a score.
_NEVER_SCORED = (Status.SKIPPED, Status.INVALID)


def gate_failure(totals: Totals, bar: float, measure: Measure, *, lost: int = 0, allow_partial: bool = False) -> str:
    """Return why a run with these totals does not reach the bar, or "" if it does.

    `lost` is the number of its episodes whose records were cut off, and which are therefore in no total.
    """
    if totals.partial and not allow_partial:
        return f"it is partial ({totals.partial}); --allow-partial accepts that"
    if totals.mean is not None:
        name = "the mean"
        judged = totals.n_scored
        figure = totals.mean
    elif totals.count(*GRADED) and not measure.metric:
        name = "the pass rate"
        judged = totals.count(*GRADED)
        figure = totals.count(Status.PASSED) / judged
    else:
        return "nothing has a score"
    missing = 0 if allow_partial else totals.n - totals.count(*_NEVER_SCORED) - judged + lost
    if measure.direction == "lower":
        if missing:  # No score can stand in for the worst, and 0 would be the best.
            return f"{count(missing, 'episode')} gave no score; --allow-partial judges the others alone"
        return f"{name} is {_figure_text(figure, bar)}, and lower is better" if figure > bar else ""
    # A 0 must not lift a mean that is negative.
    with_missing = min(figure, round(figure * judged / (judged + missing), 12))
    if with_missing >= bar:
        return ""
    counting = f", counting {count(missing, 'episode')} with no score as 0" if with_missing < figure else ""
    return f"{name} is {_figure_text(with_missing, bar)}{counting}"


def _figure_text(figure: float, bar: float) -> str:
    """Write the figure with four digits, or with as many more as show on which side of the bar it is."""
    for digits in range(4, 13):
        rounded = float(f"{figure:.{digits}g}")
        if (rounded - bar) * (figure - bar) > 0:
            return f"{rounded:.12g}"
    return repr(figure)
