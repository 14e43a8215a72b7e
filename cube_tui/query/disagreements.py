"""This module finds where a run's own tool recorded other figures than its episodes give."""

from collections.abc import Iterator

from cube_tui.model.episode import ERRORS, Status
from cube_tui.model.run import RunRecord
from cube_tui.model.totals import Totals


def _agrees(ours: float | None, theirs: float) -> bool:
    """Return whether the figures agree. A tool may have rounded its own, but to no fewer than three decimals."""
    if ours is None:
        return False
    if 0 <= ours <= 1 < theirs:  # It may be a percentage, which tools round to whole numbers too.
        decimals = next((digits for digits in range(9) if round(theirs, digits) == theirs), 9)
        return abs(100 * ours - theirs) <= 0.5 * 10.0**-decimals + 1e-9
    if abs(ours - theirs) < 1e-10:
        return True
    decimals = next((digits for digits in range(3, 9) if round(theirs, digits) == theirs), 9)
    return abs(ours - theirs) <= 0.5 * 10.0**-decimals + 1e-9 * abs(theirs)


def _shown(figure: float) -> str:
    return f"{figure:.2f}" if round(figure, 2) == figure else f"{figure:.6g}"


def disagreements(record: RunRecord, totals: Totals, rescored: bool) -> Iterator[str]:
    """Yield a warning for each difference. Some tools' summaries are wrong, so the wording blames neither side."""
    reported = None if rescored else record.reported
    if reported is not None and not (_agrees(totals.mean, reported) or _agrees(totals.task_mean, reported)):
        ours = "have no score" if totals.mean is None else f"give a mean of {_shown(totals.mean)}"
        if totals.task_mean is not None and totals.task_mean != totals.mean:
            ours += f" ({_shown(totals.task_mean)} by task)"
        name = f" as {record.reported_as}" if record.reported_as else ""
        caveat = f": {record.caveat}" if record.caveat else ""
        yield f"its own tool recorded {_shown(reported)}{name}, and its episodes {ours}{caveat}"
    if not record.declared:
        return
    found = {"episodes": totals.n}
    if not rescored:
        found |= {
            "passed": totals.count(Status.PASSED),
            "failed": totals.count(Status.FAILED),
            "errors": totals.count(*ERRORS),
        }
    for what, declared in record.declared.items():
        if what == "episodes" and declared == totals.n + totals.excluded:
            continue
        if found.get(what, declared) != declared:
            yield f"its own tool recorded {declared:,} {what}, and {found[what]:,} are found"
