"""A scored episode, as lists hold it."""

from typing import Any

from msgspec import Struct

from cube_tui.model.episode import FAILING, Pending, Status
from cube_tui.model.run import QUIET_SECONDS, run_key

UNREADABLE = "unreadable"  # the `format` of a row that stands for a file that could not be read
RowKey = tuple[str, str]  # a path and an id


class Row(Struct, array_like=True, omit_defaults=True, gc=False):
    path: str
    id: str
    status: Status
    position: int = 0
    format: str = ""
    scenario: str = ""
    model: str = ""
    task: str = ""
    run: str = ""
    source_status: str = ""
    score: float | None = None
    coverage: float | None = None
    order: float | None = None
    end_state: float | None = None
    safety: float | None = None
    extraneous: int | None = None
    dangerous: bool = False
    steps: int | None = None
    seconds: float | None = None
    tokens: int | None = None
    cost: float | None = None
    updated: float = 0.0
    times: str = ""  # the last step times, as digits from 0 to 7
    tools: str | None = None  # one a line; None until the steps have been read
    arguments: str = ""  # under a rubric: each `tool name` pair that was used, one a line
    classes: str = ""  # a letter a call
    findings: str = ""  # one a line: a letter for missed, forbidden or extraneous, then the command
    reason: str = ""
    cause: str = ""
    rubric: str = ""  # fingerprint
    labels: dict[str, str] | None = None
    metrics: dict[str, Any] | None = None
    activity: str = ""
    pending: Pending | None = None
    agent: str = ""
    trial: int | None = None
    metadata: dict[str, Any] | None = None
    variant: str = ""
    identity: str = ""
    attempted_at: float = 0.0
    ended: float | None = None  # as a Unix time
    place: tuple[int, int, int] | None = None  # of its line: the offset, the number and a checksum
    off_scale: bool = False  # its run is not scored from 0 to 1
    off_scale_status: Status | None = None  # the status that it has in such a run, if its score gave it the present one
    earlier_cost: float | None = None  # spent on replaced attempts that have no row of their own
    # The rest is not stored: the index fills it in when it answers.
    stale: bool = False  # kept from before its file was cut short
    before: "Row | None" = None  # what the difference is measured from
    run_name: str = ""
    superseded: bool = False  # an earlier attempt, outside the totals
    host: str | None = None
    verdict: str = ""  # the user's own: pass or fail
    note: str = ""
    tags: tuple[str, ...] = ()

    @property
    def key(self) -> RowKey:
        return self.path, self.id

    @property
    def run_key(self) -> str:
        return run_key(self.run, self.model, self.agent)

    @property
    def failing(self) -> bool:
        return self.status in FAILING

    @property
    def change(self) -> float | None:
        before = self.before
        if before is None or before.score is None or self.score is None:
            return None
        return round(self.score - before.score, 12)

    def state(self, now: float) -> str:
        """The status, with `incomplete` told apart as queued, running, paused or stale."""
        if self.status is not Status.INCOMPLETE:
            return UNREADABLE if self.format == UNREADABLE else self.status.value
        return self.activity or ("running" if now - self.updated < QUIET_SECONDS else "stale")
