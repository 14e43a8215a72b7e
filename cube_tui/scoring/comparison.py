"""Two runs, task by task."""

from collections.abc import Iterable

from msgspec import Struct

from cube_tui.model.episode import ERRORS, GRADED, Status
from cube_tui.model.totals import Group, Totals

BY_TASK = ("scenario", "task", "run")
_VERDICTS = ("regressed", "improved", "no verdict", "only in one", "same")


class Comparison(Struct):
    scenario: str
    task: str
    first: Totals
    second: Totals
    verdict: str  # regressed, improved, same, or why the two cannot be compared

    @property
    def name(self) -> str:
        return f"{self.scenario} {self.task}".strip()


def _verdict(old: Totals, new: Totals) -> str:
    """The pass rate decides, then the mean."""
    ended = [side.count(*GRADED, *ERRORS) for side in (old, new)]
    if not (old.count(*GRADED) and new.count(*GRADED)):
        return "no verdict" if old.n and new.n else "only in one"
    change = new.count(Status.PASSED) / ended[1] - old.count(Status.PASSED) / ended[0]
    if not change and old.mean is not None and new.mean is not None:
        change = new.mean - old.mean
    return "regressed" if change < 0 else "improved" if change > 0 else "same"


def compare_runs(groups: Iterable[Group], first: str, second: str) -> list[Comparison]:
    """From groups `BY_TASK` and the two runs' names. Regressions come first."""
    tasks: dict[tuple[str, str], dict[str, Totals]] = {}
    for group in groups:
        tasks.setdefault((group.scenario, group.by["task"] or ""), {})[group.by["run"]] = group.totals
    compared = []
    for (scenario, task), sides in tasks.items():
        old, new = sides.get(first, Totals()), sides.get(second, Totals())
        compared.append(Comparison(scenario, task, old, new, _verdict(old, new)))
    return sorted(compared, key=lambda comparison: _VERDICTS.index(comparison.verdict))
