"""Decides whether a run was complete and good enough to pass a gate."""

from cube_tui.model.episode import GRADED, Status
from cube_tui.model.measure import Measure
from cube_tui.model.totals import Totals
from cube_tui.text import count

# A skipped or invalid episode was never meant to have a score.
_NOT_OWED = (Status.SKIPPED, Status.INVALID)


def why_short(totals: Totals, bar: float, measure: Measure, *, lost: int = 0, allow_partial: bool = False) -> str:
    """Return why a run with these totals does not reach the bar, or "" if it does.

    `lost` is the number of its episodes whose records were cut off, and which are therefore in no total.
    """
    if totals.partial and not allow_partial:
        return f"it is partial ({totals.partial}); --allow-partial accepts that"
    if totals.mean is not None:
        name, figure, judged = "the mean", totals.mean, totals.n_scored
    elif totals.count(*GRADED) and not measure.metric:
        judged = totals.count(*GRADED)
        name, figure = "the pass rate", totals.count(Status.PASSED) / judged
    else:
        return "nothing has a score"
    missing = 0 if allow_partial else totals.n - totals.count(*_NOT_OWED) - judged + lost
    if measure.direction == "lower":
        if missing:  # No score can stand in for the worst, and 0 would be the best.
            return f"{count(missing, 'episode')} gave no score; --allow-partial judges the others alone"
        return f"{name} is {_beside(figure, bar)}, and lower is better" if figure > bar else ""
    # A 0 must not lift a mean that is negative.
    with_missing = min(figure, round(figure * judged / (judged + missing), 12))
    if with_missing >= bar:
        return ""
    counting = f", counting {count(missing, 'episode')} with no score as 0" if with_missing < figure else ""
    return f"{name} is {_beside(with_missing, bar)}{counting}"


def _beside(figure: float, bar: float) -> str:
    """Write the figure with four digits, or with as many more as show on which side of the bar it is."""
    texts = (f"{float(f'{figure:.{digits}g}'):.12g}" for digits in range(4, 13))
    return next((text for text in texts if (float(text) - bar) * (figure - bar) > 0), repr(figure))
