"""loopsmith run logs: one run a file, with its iterations as steps."""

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


def _parsed(line: bytes) -> re.Match[str] | None:
    """A carriage return inside a line is a progress bar's, in output that the line quotes."""
    return _LINE.fullmatch(clean(line.decode(errors="replace").replace("\r", " ")).replace("\xa0", " ").strip())


def _copy(step: Step) -> Step:
    result = {key: list(value) if isinstance(value, list) else value for key, value in step.result.items()}
    return structs.replace(step, result=result, raw=list(step.raw))


class _Loop:
    def __init__(self) -> None:
        self.steps: list[Step] = []
        self.began = ""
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
            data = data.replace(b"\r", b"\n")  # saved with carriage returns alone
        for number, line in numbered_lines(data, first_line):
            if found := _parsed(line):
                self._add(found)
            elif line.endswith(b"\n") and line.decode().strip():
                raise Corrupt(f"line {number}: is not a log line (time, iteration, kind, detail)")

    def is_whole(self, line: bytes) -> bool:
        return _parsed(line) is not None

    def _add(self, line: re.Match[str]) -> None:
        time, iteration, kind, node, detail = line.groups()
        if kind == "IterationStarted":
            state: dict[str, object] = {"satisfied": None, "targets": None, "failing_checks": [], "log": []}
            self.steps.append(
                Step("iteration", {"n": int(iteration)}, int(iteration), result=state, raw=[], role="agent")
            )
            self.began = time
            self.iterations += 1
        elif kind == "RunStarted":
            self.starts += 1
            self.outcome = self.stop_reason = ""  # only what follows the last start decides
            self.unevaluable.clear()
            if self.starts > 1:
                self.steps.append(Step("resumed", kind="message", result={"log": []}, raw=[], role="environment"))
        if not self.steps:
            self.steps.append(Step("start", kind="start", result={"log": []}, raw=[], role="environment"))
        step = self.steps[-1]
        step.raw.append(line[0])
        step.result["log"].append(f"{kind} {f'[{node}] ' if node else ''}{detail}")
        self._outcome(kind, detail)
        if step.kind == "call":
            if (seconds := elapsed(self.began, time)) is not None:
                self.seconds = (self.seconds or 0) + seconds - (step.seconds or 0)
                step.seconds = seconds
            self._progress(step, kind, detail)

    def _outcome(self, kind: str, detail: str) -> None:
        state = _STATE.fullmatch(detail) if kind == "StateChanged" else None
        if kind == "RunFinished" or (state and state[1] == "succeeded"):
            self.outcome = "succeeded"
        elif state and state[1] in _STOPPED_STATES:
            self.outcome = state[1]
        elif kind == "StopGateTriggered":
            self.outcome = self.outcome if self.outcome in _STOPPED_STATES else "stopped"
        else:
            if state and state[1] == "running":
                self.outcome = self.stop_reason = ""
            return
        self.stop_reason = self.stop_reason or (state[2] or "" if state else detail)

    def _progress(self, step: Step, kind: str, detail: str) -> None:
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
                self.regressions += not step.note.startswith("regression")
                step.note = f"regression: {failed[1]} was satisfied and now fails {failed[2]}"
        elif kind == "GateEvaluated" and (ratio := _RATIO.search(detail)) and int(ratio[2]):
            step.result.update(satisfied=int(ratio[1]), targets=int(ratio[2]))
            step.reward = self.ratio = int(ratio[1]) / int(ratio[2])
            self.failing = list(dict.fromkeys(step.result["failing_checks"]))
            self.unevaluable &= set(self.failing)

    def episode(self, name: str) -> Episode:
        unrun = [check for check in self.failing if check in self.unevaluable]
        episode = Episode(
            id=name,
            status=Status.FAILED,
            source_status=self.outcome or "unfinished",
            reward=self.ratio,
            steps=self.steps[:-1] + [_copy(step) for step in self.steps[-1:]],  # the last one may yet grow
            call_count=self.iterations,
            seconds=self.seconds,
            tokens=self.tokens,
            reason=self.stop_reason,
            checks=[
                Check(name, None, "could not run") if name in unrun else Check(name, False) for name in self.failing
            ],
            calls_gap=_NO_TRACE,
            answer_gap=_NO_TRACE,
        )
        if not self.outcome:
            episode.status, episode.reason = Status.INCOMPLETE, "no closing line: it is running or was killed"
        elif self.outcome == "succeeded":
            episode.status = Status.PASSED
        elif unrun:
            episode.status = Status.BLOCKED if unrun == self.failing else Status.FAILED
            episode.reason = f"the check {', '.join(unrun)} could not run; {self.stop_reason}"
        if self.starts > 1:
            episode.labels["resumes"] = str(self.starts - 1)
        if self.regressions:
            episode.labels["regressions"] = str(self.regressions)
        return episode
