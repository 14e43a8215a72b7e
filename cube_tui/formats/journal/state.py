"""Folds a journal's records into the state of the run, one record at a time."""

from collections import defaultdict
from typing import Any

from cube_tui.formats.decoding import arguments_from
from cube_tui.formats.observations import split_observation
from cube_tui.model.episode import Failure, Pending, Status, Step, finite
from cube_tui.runner.report import new_report, profiled_values, shortfall, update_report
from cube_tui.text import call_text

Record = dict[str, Any]


def failure_from(error: Record, where: str = "") -> Failure:
    return Failure(error["type"], error["message"], error.get("traceback", ""), where)


def actions_text(actions: list[Record]) -> str:
    return ", ".join(call_text(action["name"], arguments_from(action["arguments"])) for action in actions)


class Trial:
    """One episode of the run."""

    def __init__(self, key: str, task: str, number: int, notes: list[str] | None = None) -> None:
        self.key, self.task, self.number = key, task, number
        self.notes = notes or []
        self.report = new_report(task)
        self.steps: list[Step] = []
        self.call_count = 0
        self.started: float | None = None
        self.ended = False
        self.ended_at: float | None = None
        self.cancelled = False
        self.overridden = False
        self.has_agent = False
        self.was_reset = False
        self.closed: Record | None = None
        self.error: Failure | None = None
        self.error_phase = ""
        self.pending: Pending | None = None
        self.calls_gap = ""
        self.busy: dict[str, float] = defaultdict(float)
        self._phase: Record = {}
        self._step_note = ""

    @property
    def status(self) -> Status:
        if self.overridden and self.ended:  # whatever came of it says nothing about the cube's own agent
            return Status.UNSCORED
        if self.error:
            return Status.ERROR
        if not self.ended:
            return Status.INCOMPLETE
        if self.cancelled:
            return Status.INTERRUPTED
        return Status.FAILED if shortfall(self.report) else Status.PASSED

    def add(self, record: Record) -> None:
        kind = record["type"]
        update_report(self.report, record)
        if kind == "episode_start":
            self.started, self.pending = record["t"], Pending("make", record["t"])
        elif kind == "phase":
            self._phase = record
            doing = actions_text(record["actions"]) if "actions" in record else record["phase"]
            self.pending = Pending(doing, record["t"])
        elif kind == "paused":
            self.pending = Pending(actions_text(record["actions"]), record["t"], record["actions"], record["tools"])
        elif kind == "resumed" and record["overridden"]:
            self.overridden, self._step_note = True, "sent by hand in place of the agent's action"
        elif kind == "made":
            self.busy["task make"] += record["seconds"]
        elif kind == "agent_made":
            self.has_agent = True
        elif kind == "reset":
            self.was_reset = True
            self.busy["reset"] += record["seconds"]
            self.steps.append(
                observed(Step("reset", kind="start", seconds=record["seconds"], role="environment"), record)
            )
        elif kind == "step":
            self._step(record)
        elif kind == "failure":
            self._failure(record)
        elif kind == "closed":
            self.closed = record
            self.busy["task close"] += record["seconds"]
        elif kind == "warning":
            self.notes.append(record["message"])
        elif kind == "episode_end":
            self.ended, self.cancelled, self.pending = True, record.get("cancelled", False), None
            self.ended_at = record["t"] if self.started else None

    def _calls(self, record: Record) -> list[Step]:
        actions = record["actions"] or [{"name": "(no action)", "arguments": {}}]
        calls = [
            Step(action["name"], arguments_from(action["arguments"]), record["step"], role="agent")
            for action in actions
        ]
        calls[0].note, self._step_note = self._step_note, ""
        self.steps += calls
        self.call_count += len(calls)
        return calls

    def _step(self, record: Record) -> None:
        calls = self._calls(record)
        step = observed(calls[-1], record)
        step.seconds, step.model_seconds = record["seconds"], record["agent_seconds"]
        step.reward, step.profile = finite(record["reward"]), record.get("profiling")
        if record["error"]:
            step.error = failure_from(record["error"])
            self.notes.append(f"step {record['step']}: the tool failed with {step.error}")
            if len(calls) > 1:
                self.calls_gap = f"one of the actions sent together at step {record['step']} failed; which is not known"
        evaluate = min(record["seconds"], finite(dict(profiled_values(step.profile)).get("evaluate")) or 0.0)
        self.busy["agent"] += record["agent_seconds"]
        self.busy["tool"] += record["seconds"] - evaluate
        self.busy["evaluate"] += evaluate
        self._phase = {}

    def _failure(self, record: Record) -> None:
        phase: str = record["phase"]
        where = {"step": f"step {record['step']}", "agent": f"the agent at step {record['step']}"}.get(phase, phase)
        error = failure_from(record["error"], where)
        if phase == "step" and "actions" in self._phase:
            step = self._calls(self._phase)[-1]
        else:
            step = Step(phase, kind="end", role="environment")
            self.steps.append(step)
        if self._phase:
            step.seconds = max(0.0, record["t"] - self._phase["t"])
            bucket = {"step": "tool", "make": "task make", "make_agent": "agent", "close": "task close"}.get(
                phase, phase
            )
            self.busy[bucket] += step.seconds
        step.error, step.raw, self._phase = error, record, {}
        if self.error is None:
            self.error, self.error_phase = error, phase


def observed(step: Step, record: Record) -> Step:
    step.result, step.media = split_observation(record.get("obs"))
    step.raw = record
    return step


class RunState:
    def __init__(self, header: Record) -> None:
        self.header = header
        self.last_time: float = header["t"]
        self.stage, self.stage_since = "queued", self.last_time
        self.stage_seconds: dict[str, float] = defaultdict(float)
        self.located: Record = {}
        self.environment: Record = {}
        self.plan: Record | None = None
        self.trials: dict[str, Trial] = {}
        self.start_error: Failure | None = None
        self.failures: list[Failure] = []
        self.warnings: list[str] = []
        self.reset_checks: list[Record] = []
        self.stress: list[Record] = []
        self.end: Record | None = None
        self.step_times: list[float] = []  # of all trials, in no order

    def add(self, record: Record) -> None:
        kind, self.last_time = record["type"], record["t"]
        if kind == "rerun":
            old = self.trials[record["episode"]]
            self.trials[old.key] = Trial(old.key, old.task, old.number, [record["message"]])
            self.step_times = [time for trial in self.trials.values() for time in trial.report["step_times_s"]]
        elif "episode" in record:
            trial = self.trials[record["episode"]]
            trial.add(record)
            if kind == "step":
                self.step_times.append(trial.report["step_times_s"][-1])
        elif kind in ("stage", "end"):
            self.stage_seconds[self.stage] += record["t"] - self.stage_since
            self.stage, self.stage_since = record.get("stage", ""), record["t"]
            self.end = record if kind == "end" else None
        elif kind == "located":
            self.located = record
        elif kind == "environment":
            self.environment = {key: value for key, value in record.items() if key not in ("type", "t")}
        elif kind == "plan":
            self.plan = record
            self.trials = {
                one["key"]: Trial(one["key"], one["task"], one.get("trial", 1)) for one in record["episodes"]
            }
        elif kind == "start_error":
            self.start_error = failure_from(record["error"], record["stage"])
        elif kind == "suite_failure":
            self.failures.append(failure_from(record["error"], record["stage"]))
        elif kind == "warning":
            self.warnings.append(record["message"])
        elif kind == "reset_checked":
            self.reset_checks.append(record)
        elif kind == "stress":
            self.stress.append({key: value for key, value in record.items() if key not in ("type", "t")})
