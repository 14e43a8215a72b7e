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
    SCORED = "scored"  # It has a score, on a scale that says nothing of pass or fail.
    EXCLUDED = "excluded"  # Its own tool leaves it out of every figure.


GRADED = frozenset({Status.PASSED, Status.FAILED})
ERRORS = frozenset({Status.ERROR, Status.PROVIDER_ERROR})
FAILING = ERRORS | {Status.FAILED}
IN_THE_MEAN = GRADED | {Status.SCORED}


# Who a step comes from:
#   system       the instructions that the agent runs under
#   user         the task's prompt, and whatever a real or simulated user says
#   agent        the words and the calls of the agent, or of a sub-agent
#   environment  what comes back outside any call: a reset, an error, a log
#   grader       the verdict
Role = Literal["", "system", "user", "agent", "environment", "grader"]

STAND_IN = -1.0  # As `attempted_at`, this or less marks a summary's line, which gives way to the episode in full.


class ScoringError(Exception):
    """A recording or a rubric that cannot give a number. The message names the file, the place and the cause."""


class StackFrame(Struct, array_like=True, gc=False):
    """A place in the user's own code, as it was when something went wrong there. Values are text, secrets redacted."""

    file: str
    line: int
    function: str = ""
    first_line: int = 0  # the number of the first line of `source`
    source: tuple[str, ...] = ()
    locals: dict[str, str] = {}
    globals: dict[str, str] = {}  # those that the line names


class _Error(Struct, array_like=True, gc=False):
    type: str
    message: str = ""
    traceback: str = ""
    where: str = ""


class Failure(_Error, kw_only=True):
    """What only a debug suite records is given by name."""

    frames: tuple[StackFrame, ...] = ()  # the innermost last
    led_to: str = ""  # of a tool error that is blamed for its episode: how that then ended
    output: str = ""  # of a failed set-up: the end of what it printed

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
    role: Role = ""  # left empty, it is filled in from the kind
    sub_agent: str = ""  # the name of the sub-agent that took the step, if one did
    info: Any = None  # what the environment said beside the reward
    done: bool | None = None
    output: str = ""  # what was printed and logged meanwhile
    rejected: str = ""  # why the call's name or arguments were not accepted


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
    run: str = ""  # where its experiment, job or log lies. With `model` and `agent`, this says which run it is in
    path: str = ""
    format: str = ""
    agent: str = ""  # the scaffold or solver around the model
    trial: int | None = None  # which repeat of its task, from 1
    metadata: dict[str, Any] = field(default_factory=dict)
    variant: str = ""  # what makes it another task under the same name: task arguments, a test's class
    identity: str = ""  # shared by all attempts at, and copies of, this episode. Only the last of them counts
    attempted_at: float = 0.0  # orders those attempts; between equals, the later in path order is the last
    ended_at: float | None = None  # as a Unix time, where the recording says
    excluded: str = ""  # why its own tool leaves it out of every figure, if that does
    earlier_cost: float | None = None  # spent on replaced attempts that are recorded only inside this episode
    # `scoring.passing` fills in the rest.
    off_scale: bool = False  # its score shows that its run is not scored from 0 to 1
    off_scale_status: Status | None = None  # the status that it has in such a run, if its score gave it the present one

    @property
    def calls(self) -> list[Step]:
        return [step for step in self.steps if step.kind == "call"]


def finite(value: object) -> float | None:
    """The value as a number, if it is one that arithmetic can use."""
    if value is None or not isinstance(value, (int, float)) or value is True or value is False:  # on every hot path
        return None
    return float(value) if -1e150 < value < 1e150 else None


def is_off_scale(reward: float) -> bool:
    """Tell whether a reward is evidently not from 0 to 1. A bonus or a penalty of less than 1 is no evidence."""
    return abs(reward) >= 2


def status_by_reward(reward: float | None) -> Status:
    """Return the status that a reward gives when no pass mark is set."""
    if reward is None or math.isnan(reward):
        return Status.UNSCORED
    if is_off_scale(reward):
        return Status.SCORED
    return Status.PASSED if reward >= 1 else Status.FAILED
