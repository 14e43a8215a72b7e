"""Means and rates, always with their denominators."""

import math
from typing import Any

from msgspec import Struct

from cube_tui.model.episode import ERRORS, Status

_Z_95 = 1.959963984540054


class Shortfall(Struct, array_like=True, frozen=True):
    """How far the partial runs behind a figure have got."""

    done: int
    planned: int | None  # None if one of them has no plan
    runs: int = 1

    def __str__(self) -> str:
        if self.planned is None:
            return f"{self.done:,} so far" if self.runs == 1 else f"{self.runs:,} partial runs"
        return f"{self.done:,} of {self.planned:,}"


class Totals(Struct, array_like=True):
    n: int = 0
    n_scored: int = 0
    mean: float | None = None
    std: float | None = None
    dangerous: int = 0
    statuses: dict[Status, int] = {}
    left_out: dict[str, int] = {}  # of the mean, by status
    n_tasks: int = 0  # those with a score
    task_mean: float | None = None
    task_se: float | None = None
    cost: float | None = None
    effective_n: float = 0.0  # how many independent episodes would pin the pass rate down as well
    scoreless_failures: int = 0
    partial: Shortfall | None = None
    running: int = 0  # of the incomplete ones, those that are running or paused
    is_a_share: bool = True  # every score is from 0 to 1

    def count(self, *statuses: Status) -> int:
        return sum(self.statuses.get(status, 0) for status in statuses)

    def rate(self, number: int) -> float | None:
        return number / self.n if self.n else None

    @property
    def tasks_repeat(self) -> bool:
        return 1 < self.n_tasks < self.n_scored

    @property
    def pass_rate(self) -> float | None:
        return self.rate(self.count(Status.PASSED))

    @property
    def dangerous_rate(self) -> float | None:
        return self.rate(self.dangerous)

    @property
    def error_rate(self) -> float | None:
        return self.rate(self.count(*ERRORS))

    @property
    def invalid_rate(self) -> float | None:
        return self.rate(self.count(Status.INVALID))

    @property
    def pass_interval(self) -> tuple[float, float] | None:
        """Wilson's 95% interval for the pass rate."""
        rate = self.pass_rate
        if rate is None:
            return None
        spread = _Z_95**2 / self.effective_n
        centre = (rate + spread / 2) / (1 + spread)
        margin = math.sqrt(spread * rate * (1 - rate) + spread**2 / 4) / (1 + spread)
        return max(0.0, round(centre - margin, 12)), min(1.0, round(centre + margin, 12))


class Group(Struct):
    by: dict[str, Any]  # the value of each field that it was grouped by; None where its episodes have none
    totals: Totals
    pass_at_k: dict[int, float]  # the chance that one of k trials of a task passes
    pass_hat_k: dict[int, float]  # the chance that all k do

    @property
    def scenario(self) -> str:
        return self.by.get("scenario") or ""

    @property
    def model(self) -> str:
        return self.by.get("model") or ""


class Movement(Struct, array_like=True):
    """How the listed episodes have moved from their baseline."""

    rose: int
    fell: int
    changed_status: int
    mean_before: float | None
    now_pass: int = 0
    no_longer_pass: int = 0
