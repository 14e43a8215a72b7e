"""A run of a debug suite, apart from its episodes."""

import math
from collections.abc import Iterable
from typing import Any

from msgspec import Struct

from cube_tui.model.episode import Check, Failure


class SuiteRun(Struct):
    folder: str
    name: str
    module: str
    state: str  # queued, running, finished, cancelled or interrupted
    stage: str
    stage_since: float
    started: float
    ended: float | None
    settings: dict[str, Any]
    environment: dict[str, Any]
    source: str  # the folder of the cube's code
    start_error: Failure | None
    failures: list[Failure]  # of the suite as a whole, such as a crash that no episode owns
    warnings: list[str]
    checks: list[Check]
    verdicts: dict[str, bool]  # by task, carried over from earlier runs where this one has none
    fixed: list[str]
    broke: list[str]
    flaky: list[str]
    not_run: list[str]  # the tasks that --task left out
    total: int
    finished: int
    passed: int
    percentiles: dict[str, float]
    wall: dict[str, float]  # adds up to the wall time
    busy: dict[str, float]  # summed over episodes, which overlap
    stress: list[dict[str, Any]]
    never_called: list[str] = []  # the tools on offer that no episode of this run called

    @property
    def live(self) -> bool:
        return self.state in ("queued", "running")

    @property
    def failed_checks(self) -> list[Check]:
        return [check for check in self.checks if check.passed is False]

    @property
    def other_failed_checks(self) -> list[str]:
        """Their names, without the check that only repeats that an episode failed."""
        return [check.name for check in self.failed_checks if check.name != "test_full_episode"]

    @property
    def faults(self) -> list[Failure]:
        """What went wrong outside any episode, a failure to start first."""
        return [self.start_error, *self.failures] if self.start_error else list(self.failures)

    @property
    def exit_code(self) -> int:
        if self.start_error:
            return 2
        whole = self.state == "finished" and 0 < self.total == self.passed
        return 0 if whole and not self.failures and not self.failed_checks else 1


def percentiles(seconds: Iterable[float]) -> dict[str, float]:
    """By nearest rank, so that each is a time that a step really took."""
    times = sorted(seconds)
    return {f"p{p}": times[math.ceil(p * len(times) / 100) - 1] for p in (50, 95, 99) if times}
