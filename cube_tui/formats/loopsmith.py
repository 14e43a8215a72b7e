"""Read loopsmith's logs. Each file is one run, and its iterations are the steps."""

import os
import re
from collections.abc import Iterator

from msgspec import structs

from cube_tui.formats.io.decoding import Corrupt, numbered_lines
from cube_tui.formats.io.lines import fold_lines
from cube_tui.formats.io.source import Source
from cube_tui.formats.io.values import elapsed
from cube_tui.formats.reader import Reader
from cube_tui.model.episode import Check, Episode, Failure, Status, Step
from cube_tui.text import clean

_LINE = re.compile(r"(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ)\s+it +(\d{1,9})\s+([A-Za-z]+) *(?:\[(.+?)\] )?(.*)")
_RATIO = re.compile(r"(\d{1,9})/(\d{1,9}) target\(s\) satisfied")
_FAILING = re.compile(r"(.+?): \d+ blocking check\(s\) failed: (.*)")
_UNEVALUABLE = re.compile(r"`(.+)` cannot be evaluated")
_STATE = re.compile(r"\w+ → (\w+)(?:: (.*))?")
_STOPPED_STATES = ("paused", "blocked", "escalated", "rolled_back", "failed")
_NO_TRACE = "a loop's log keeps no tool calls and no model output"


class LoopsmithReader(Reader):
    name = "loopsmith"
    version = 2

    def recognises(self, path: str, head: bytes) -> bool:
        return _LINE.match(clean(head.lstrip()[:200].decode(errors="replace"))) is not None

    def read(self, source: Source) -> Iterator[Episode]:
        loop = fold_lines(source, source.path, _Loop)
        folder, name = os.path.split(source.path)
        episode = loop.episode(name.removesuffix(".gz").removesuffix(".log"))
        episode.run = folder.removesuffix("/logs")
        episode.scenario = os.path.basename(episode.run)
        yield episode


def _parse_line(line: bytes) -> re.Match[str] | None:
    """Match a log line. A carriage return inside it is a progress bar's, in output that the line quotes."""
    return _LINE.fullmatch(clean(line.decode(errors="replace").replace("\r", " ")).replace("\xa0", " ").strip())


def _copy_step(step: Step) -> Step:
    result = {key: list(value) if isinstance(value, list) else value for key, value in step.result.items()}
    return structs.replace(step, result=result, raw=list(step.raw))


class _Loop:
    """This folds a log's lines into the run so far."""

    def __init__(self) -> None:
        self.steps: list[Step] = []
        self.iteration_started = ""
        self.starts = 0
        self.outcome = ""
        self.stop_reason = ""
        self.ratio: float | None = None
        self.satisfied: set[str] = set()
        self.failing: list[str] = []
        self.unevaluable: set[str] = set()
        self.iterations = 0
        self.regressions = 0
        self.seconds: float | None = None
        self.tokens: int | None = None

    def add_lines(self, data: bytes, first_line: int) -> None:
        if first_line == 1 and b"\n" not in data:
            data = data.replace(b"\r", b"\n")  # The file was saved with carriage returns alone.
        for number, line in numbered_lines(data, first_line):
            if found := _parse_line(line):
                self._add_line(found)
            elif line.endswith(b"\n") and line.decode().strip():
                raise Corrupt(f"line {number}: is not a log line (time, iteration, kind, detail)")

    def is_whole(self, line: bytes) -> bool:
        return _parse_line(line) is not None

    def _add_line(self, line: re.Match[str]) -> None:
        time, iteration, kind, node, detail = line.groups()
        if kind == "IterationStarted":
            state: dict[str, object] = {"satisfied": None, "targets": None, "failing_checks": [], "log": []}
            self.steps.append(
                Step("iteration", {"n": int(iteration)}, int(iteration), result=state, raw=[], role="agent")
            )
            self.iteration_started = time
            self.iterations += 1
        elif kind == "RunStarted":
            self.starts += 1
            self.outcome = self.stop_reason = ""  # Only what follows the last start decides.
            self.unevaluable.clear()
            if self.starts > 1:
                self.steps.append(Step("resumed", kind="message", result={"log": []}, raw=[], role="environment"))
        if not self.steps:
            self.steps.append(Step("start", kind="start", result={"log": []}, raw=[], role="environment"))
        step = self.steps[-1]
        step.raw.append(line[0])
        step.result["log"].append(f"{kind} [{node}] {detail}" if node else f"{kind} {detail}")
        self._update_outcome(kind, detail)
        if step.kind == "call":
            seconds = elapsed(self.iteration_started, time)
            if seconds is not None:
                self.seconds = (self.seconds or 0) + seconds - (step.seconds or 0)
                step.seconds = seconds
            self._update_iteration(step, kind, detail)

    def _update_outcome(self, kind: str, detail: str) -> None:
        change = _STATE.fullmatch(detail) if kind == "StateChanged" else None
        state = change[1] if change else ""
        if state == "running":
            self.outcome = self.stop_reason = ""
            return
        if kind == "RunFinished" or state == "succeeded":
            self.outcome = "succeeded"
        elif state in _STOPPED_STATES:
            self.outcome = state
        elif kind == "StopGateTriggered":
            if self.outcome not in _STOPPED_STATES:
                self.outcome = "stopped"
        else:
            return
        reason = change[2] if change else detail
        self.stop_reason = self.stop_reason or reason or ""

    def _update_iteration(self, step: Step, kind: str, detail: str) -> None:
        if kind == "NodeFailed":
            step.error = Failure("NodeFailed", detail)
        elif kind == "NodeSucceeded" and (tokens := re.search(r"(\d{1,15}) tokens", detail)):
            step.tokens = (step.tokens or 0) + int(tokens[1])
            self.tokens = (self.tokens or 0) + int(tokens[1])
        elif kind == "GoalSatisfied":
            self.satisfied.add(detail.partition(":")[0])
        elif kind == "ProposalWritten" and (check := _UNEVALUABLE.search(detail)):
            self.unevaluable.add(check[1])
            step.note = step.note or f"the check {check[1]} could not run"
        elif kind == "GateEvaluated" and (failed := _FAILING.fullmatch(detail)):
            step.result["failing_checks"] += [name.strip() for name in failed[2].split(",")]
            if failed[1] in self.satisfied:
                self.satisfied.remove(failed[1])
                if not step.note.startswith("regression"):
                    self.regressions += 1
                step.note = f"regression: {failed[1]} was satisfied and now fails {failed[2]}"
        elif kind == "GateEvaluated" and (ratio := _RATIO.search(detail)) and int(ratio[2]):
            step.result.update(satisfied=int(ratio[1]), targets=int(ratio[2]))
            step.reward = self.ratio = int(ratio[1]) / int(ratio[2])
            self.failing = list(dict.fromkeys(step.result["failing_checks"]))
            self.unevaluable &= set(self.failing)

    def episode(self, name: str) -> Episode:
        not_run = [check for check in self.failing if check in self.unevaluable]
        episode = Episode(
            id=name,
            status=Status.FAILED,
            source_status=self.outcome or "unfinished",
            reward=self.ratio,
            steps=self.steps[:-1] + [_copy_step(step) for step in self.steps[-1:]],  # The last step may still grow.
            call_count=self.iterations,
            seconds=self.seconds,
            tokens=self.tokens,
            reason=self.stop_reason,
            checks=[
                Check(name, None, "could not run") if name in not_run else Check(name, False) for name in self.failing
            ],
            calls_gap=_NO_TRACE,
            answer_gap=_NO_TRACE,
        )
        if not self.outcome:
            episode.status = Status.INCOMPLETE
            episode.reason = "no closing line: it is running or was killed"
        elif self.outcome == "succeeded":
            episode.status = Status.PASSED
        elif not_run:
            episode.status = Status.BLOCKED if not_run == self.failing else Status.FAILED
            episode.reason = f"the check {', '.join(not_run)} could not run; {self.stop_reason}"
        if self.starts > 1:
            episode.labels["resumes"] = str(self.starts - 1)
        if self.regressions:
            episode.labels["regressions"] = str(self.regressions)
        return episode
