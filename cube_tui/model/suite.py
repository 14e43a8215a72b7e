"""A run of a debug suite, apart from its episodes."""

import math
from collections.abc import Iterable
from typing import Any

from msgspec import Struct

from cube_tui.model.episode import Check, Failure


class Evidence(Struct):
    way: str  # alone, repeatedly, after or beside
    label: str
    tasks: list[str]  # those that it ran after or beside
    runs: int
    passed: int
    failed: int


class Diagnosis(Struct):
    task: str
    kind: str  # passes, always_fails, flaky, shared_state or concurrency
    summary: str  # a sentence, to follow the task's name
    after: list[str]  # with shared state: the tasks that leave it
    evidence: list[Evidence]


class ReplayDifference(Struct):
    """The first result of a replay that is not the recorded one."""

    step: int  # a step's `turn`; 0 is reset()
    changes: list[str]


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
    kind: str = "suite"  # or pdb, why or replay, which say nothing of the cube's standing
    cwd: str = ""  # where it was started
    commit: str = ""
    dirty: bool = False  # the cube's files differed from the commit
    watched: list[str] = []  # its package, the editable ones that it imported, and each --watch-path
    unproven: dict[str, str] = {}  # tasks that failed before and pass now, with why that is no fix
    last_pass: str = ""  # of a run that fails: the folder of the last in which what fails passed
    changed: list[str] = []  # since then, by short name
    changed_paths: list[str] = []
    free_passes: list[str] | None = None  # with --audit: the tasks that pay an agent for doing nothing
    diagnosis: Diagnosis | None = None
    replays: str = ""  # the folder of the run that it replays
    differences: dict[str, ReplayDifference] = {}  # by episode

    @property
    def news(self) -> str:
        """What is different from the cube's earlier runs, in a line."""
        parts = [f"{task} {why}" for task, why in self.unproven.items()]
        parts += [f"fixed: {', '.join(self.fixed)}"] if self.fixed else []
        if self.last_pass and self.changed:
            more = f" and {len(self.changed) - 3} more" if self.changed[3:] else ""
            parts.insert(0, f"broke after {', '.join(self.changed[:3])}{more} changed")
        elif self.last_pass:
            parts.insert(0, "fails with no edit since it passed")
        return "; ".join(parts)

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
    def lacks_only_verdicts(self) -> bool:
        """Nothing failed, but an episode was steered by hand or cancelled. That is no pass, and no failure either."""
        ran = self.kind in ("suite", "pdb") and self.state == "finished" and self.passed < self.total
        return ran and not (self.faults or self.failed_checks)

    @property
    def exit_code(self) -> int:
        if self.start_error:
            return 2
        if self.kind in ("why", "replay"):
            good = self.diagnosis and self.diagnosis.kind == "passes" if self.kind == "why" else not self.differences
            return 0 if good and self.state == "finished" and not self.failures else 1
        whole = self.state == "finished" and 0 < self.total == self.passed
        return 0 if whole and not self.failures and not self.failed_checks else 1


def percentiles(seconds: Iterable[float]) -> dict[str, float]:
    """By nearest rank, so that each is a time that a step really took."""
    times = sorted(seconds)
    return {f"p{p}": times[math.ceil(p * len(times) / 100) - 1] for p in (50, 95, 99) if times}
