"""One episode, whichever tool recorded it."""

import math
from enum import StrEnum
from typing import Any, Literal

from msgspec import Struct, field


class Status(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    ERROR = "error"
    PROVIDER_ERROR = "provider_error"
    INCOMPLETE = "incomplete"
    INTERRUPTED = "interrupted"
    INVALID = "invalid"
    BLOCKED = "blocked"
    UNVERIFIABLE = "unverifiable"
    SKIPPED = "skipped"
    UNSCORED = "unscored"


GRADED = frozenset({Status.PASSED, Status.FAILED})
ERRORS = frozenset({Status.ERROR, Status.PROVIDER_ERROR})
FAILING = ERRORS | {Status.FAILED}


class ScoringError(Exception):
    """A recording or a rubric that cannot give a number. The message names the file, the place and the cause."""


class Failure(Struct, array_like=True, gc=False):
    type: str
    message: str = ""
    traceback: str = ""
    where: str = ""

    def __str__(self) -> str:
        return ": ".join(part for part in (self.type, self.message) if part)


class Media(Struct, array_like=True, gc=False):
    kind: str  # image, audio or video
    name: str = ""
    base64: str = ""


class Check(Struct, array_like=True, gc=False):
    name: str
    passed: bool | None  # None: it could not be run
    detail: str = ""


class Step(Struct, array_like=True, omit_defaults=True, gc=False):
    """One entry of the timeline. Only the entries of kind `call` are numbered and scored."""

    tool: str = ""
    args: dict[str, Any] = {}
    turn: int = 0
    seconds: float | None = None
    error: Failure | None = None
    seen_in_turn: float | None = None  # when the model first saw the result, if not in the next turn
    kind: Literal["call", "start", "message", "end"] = "call"
    result: Any = None
    text: str = ""
    reasoning: str = ""
    reward: float | None = None
    tokens: int | None = None
    cost: float | None = None
    model_seconds: float | None = None
    profile: Any = None
    media: tuple[Media, ...] = ()
    note: str = ""
    raw: Any = None


class Pending(Struct, array_like=True, gc=False):
    """What a live episode is doing right now."""

    label: str
    since: float
    proposal: Any = None  # while paused: the agent's next actions
    tools: Any = None  # while paused: the actions on offer


class Episode(Struct, array_like=True):
    id: str
    status: Status
    scenario: str = ""
    model: str = ""
    task: str = ""  # set where one scenario holds many tasks
    source_status: str = ""
    reward: float | None = None
    steps: list[Step] = []
    steps_loaded: bool = True
    call_count: int | None = None
    seconds: float | None = None
    tokens: int | None = None
    cost: float | None = None
    error: Failure | None = None
    reason: str = ""
    checks: list[Check] = []
    answer: str = ""  # the final message
    calls_gap: str = ""  # why the calls are not the whole story
    answer_gap: str = ""  # why the final message is not
    truth: str = ""  # embedded ground truth, as JSON
    surface: list[str] | None = None
    labels: dict[str, str] = field(default_factory=dict)
    metrics: dict[str, Any] = field(default_factory=dict)
    notes: list[str] = []
    activity: str = ""  # of an incomplete episode, where known: queued, running, paused or stale
    pending: Pending | None = None
    run: str = ""  # the experiment, job or log that it belongs to
    path: str = ""
    format: str = ""

    @property
    def calls(self) -> list[Step]:
        return [step for step in self.steps if step.kind == "call"]


def finite(value: object) -> float | None:
    """The value as a number, if it is one that arithmetic can use."""
    if isinstance(value, int | float) and not isinstance(value, bool) and abs(value) < 1e150:
        return float(value)
    return None


def status_by_reward(reward: float | None) -> Status:
    if reward is None or math.isnan(reward):
        return Status.UNSCORED
    return Status.PASSED if reward >= 1 else Status.FAILED
