"""loopsmith run logs: one run a file, with its iterations as steps."""

import os
import re
from collections.abc import Iterator

from cube_tui.formats.decoding import MOST_LINE_BYTES, Corrupt, elapsed, sum_known, too_large, whole
from cube_tui.formats.reader import Reader
from cube_tui.formats.source import Source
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

    def recognises(self, path: str, head: bytes) -> bool:
        return _LINE.match(clean(head.lstrip()[:200].decode(errors="replace"))) is not None

    def read(self, source: Source) -> Iterator[Episode]:
        loop = _Loop()
        lines = re.split(r"\r\n?|\n", source.text().decode())
        for number, line in enumerate(lines, 1):
            if len(line) > MOST_LINE_BYTES:
                raise too_large(f"line {number}", MOST_LINE_BYTES)
            if found := _LINE.fullmatch(clean(line).replace("\xa0", " ").strip()):
                loop.add(found)
            elif line.strip() and number < len(lines):
                raise Corrupt(f"line {number}: is not a log line (time, iteration, kind, detail)")
        folder, name = os.path.split(source.path)
        episode = loop.episode(name.removesuffix(".gz").removesuffix(".log"))
        episode.scenario, episode.run = os.path.basename(folder.removesuffix("/logs")), folder
        yield episode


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

    def add(self, line: re.Match[str]) -> None:
        time, iteration, kind, node, detail = line.groups()
        if kind == "IterationStarted":
            state: dict[str, object] = {"satisfied": None, "targets": None, "failing_checks": [], "log": []}
            self.steps.append(Step("iteration", {"n": int(iteration)}, int(iteration), result=state, raw=[]))
            self.began = time
        elif kind == "RunStarted":
            self.starts += 1
            self.outcome = self.stop_reason = ""  # only what follows the last start decides
            self.unevaluable.clear()
            if self.starts > 1:
                self.steps.append(Step("resumed", kind="message", result={"log": []}, raw=[]))
        if not self.steps:
            self.steps.append(Step("start", kind="start", result={"log": []}, raw=[]))
        step = self.steps[-1]
        step.raw.append(line[0])
        step.result["log"].append(f"{kind} {f'[{node}] ' if node else ''}{detail}")
        self._outcome(kind, detail)
        if step.kind == "call":
            step.seconds = elapsed(self.began, time)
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
        elif kind == "GoalSatisfied":
            self.satisfied.add(detail.partition(":")[0])
        elif kind == "ProposalWritten" and (check := _UNEVALUABLE.search(detail)):
            self.unevaluable.add(check[1])
            step.note = step.note or f"the check {check[1]} could not run"
        elif kind == "GateEvaluated" and (failed := _FAILING.fullmatch(detail)):
            step.result["failing_checks"] += [name.strip() for name in failed[2].split(",")]
            if failed[1] in self.satisfied:
                self.satisfied.remove(failed[1])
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
            steps=self.steps,
            call_count=sum(step.kind == "call" for step in self.steps),
            seconds=sum_known(*(step.seconds for step in self.steps)),
            tokens=whole(sum_known(*(step.tokens for step in self.steps))),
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
        if regressions := sum(step.note.startswith("regression") for step in self.steps):
            episode.labels["regressions"] = str(regressions)
        return episode
