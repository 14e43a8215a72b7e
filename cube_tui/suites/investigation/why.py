"""Finds out why a task fails, by running it in several ways until chance is ruled out."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

TRIALS = 5
_MOST_PAIRS = 6  # with more tasks than this, the one to blame is found by halving
_MOST_SUSPECTS = 3
_MOST_CONFIRMATIONS = 20
_MOST_IN_VAIN = 8  # confirmations, if none of them shows the difference again
_BY_CHANCE = 0.005


class Way(NamedTuple):
    """What happens in one fresh process."""

    name: str  # alone, repeatedly, after or beside
    others: tuple[str, ...] = ()
    times: int = 1
    turn: str = ""  # beside the others in lockstep: whether it goes `first` or `last` at each step

    @property
    def label(self) -> str:
        if len(set(self.others)) > 1 or self.name == "beside":
            return f"{self.name} the others" if self.name == "beside" else f"after {len(self.others)} others"
        return " ".join([self.name, *self.others[:1]])


ALONE = Way("alone")


class Enquiry:
    def __init__(self, task: str, others: Sequence[str], trials: int, run: Callable[[Way], list[bool]]) -> None:
        """`run` gives whether each episode of the task passed."""
        self._task, self._others, self._trials, self._run = task, tuple(others), trials, run
        self._results: dict[Way, list[bool]] = defaultdict(list)
        self._all: list[bool] = []

    def _try(self, way: Way) -> list[bool]:
        passes = self._run(way)
        self._results[way] += passes
        self._all += passes
        return passes

    def _differs(self, way: Way) -> bool:
        return self._try(way)[-1] != self._all[0]

    @property
    def _is_steady_alone(self) -> bool:
        return len(set(self._results[ALONE])) == 1

    def conclude(self) -> dict[str, Any]:
        diagnosis, after, summary = self._diagnose()
        return {"kind": diagnosis, "after": after, "summary": summary, "evidence": self._evidence()}

    def _diagnose(self) -> tuple[str, list[str], str]:
        others = self._others
        for _ in range(self._trials):
            self._try(ALONE)
        usual = self._all[0]
        repeats = self._try(Way("repeatedly", times=self._trials))
        ways = [Way("after", (other,)) for other in others if len(others) <= _MOST_PAIRS]
        ways += [Way("after", others)] if len(others) > 1 else []
        ways += [Way("beside", others, turn=turn) for turn in ("first", "last", "") if others]
        suspects = [way for way in ways if self._differs(way)]
        passed, runs = sum(self._all), len(self._all)
        if passed == runs:
            return "passes", [], f"passed all {runs} runs"
        if not passed:
            return "always_fails", [], f"always fails: in all {runs} runs, also alone in a fresh process"
        if usual and passed == 1 and runs >= 2 * TRIALS:
            outlives = "its first run passed and no later one did, so it leaves something that outlives the process"
            return "shared_state", [self._task], f"suffers from shared state: {outlives}"
        if repeats[0] == usual and (not usual) in repeats:
            again = Way("after", (self._task,) * repeats.index(not usual))
            suspects.insert(sum(way.name == "after" for way in suspects), again)
        alone, otherwise = ("passes", "fails") if usual else ("fails", "passes")
        for name in ("after", "beside") if repeats[0] == usual else ():
            of_a_kind = [way for way in suspects if way.name == name]
            if found := next(filter(self._is_confirmed, of_a_kind[:_MOST_SUSPECTS]), None):
                if name == "beside":
                    how = f"it {alone} alone and after the others, and {otherwise} beside them"
                    return "concurrency", [], f"suffers from concurrency: {how}"
                after, joint = self._culprits(found, of_a_kind)
                named = joint.join("itself" if task == self._task else task for task in after)
                return (
                    "shared_state",
                    after,
                    f"suffers from shared state: it {alone} alone, and {otherwise} after {named}",
                )
        where = "with no pattern" if self._is_steady_alone else "also alone in a fresh process"
        return "flaky", [], f"is flaky: it passed {sum(self._all)} of {len(self._all)} runs, and varies {where}"

    def _is_confirmed(self, way: Way) -> bool:
        """By Fisher's exact test against running alone. The run that raised the suspicion does not count."""
        differing = 0
        for runs in range(1, _MOST_CONFIRMATIONS + 1):
            if not self._is_steady_alone or (runs > _MOST_IN_VAIN and not differing):
                break
            differing += self._differs(way)
            self._try(ALONE)
            chance = math.comb(runs, differing) / math.comb(runs + len(self._results[ALONE]), differing)
            if chance < _BY_CHANCE and self._is_steady_alone:
                return True
        return False

    def _culprits(self, found: Way, suspects: list[Way]) -> tuple[list[str], str]:
        """The tasks, and whether any one of them does it or all are needed."""
        if len(set(found.others)) == 1:
            single = [way for way in suspects if len(set(way.others)) == 1]
            return [way.others[0] for way in single if way == found or self._differs(way)], " or "
        tasks = found.others
        while len(tasks) > 1:
            halves = tasks[: len(tasks) // 2], tasks[len(tasks) // 2 :]
            if not (half := next((half for half in halves if self._differs(Way("after", half))), None)):
                break
            tasks = half
        return list(tasks), " and "

    def _evidence(self) -> list[dict[str, Any]]:
        rows: dict[tuple[object, ...], dict[str, Any]] = {}
        for way, passes in self._results.items():
            others = list(dict.fromkeys(way.others))
            empty = {"way": way.name, "label": way.label, "tasks": others, "runs": 0, "passed": 0, "failed": 0}
            row = rows.setdefault((way.name, *others), empty)
            for name, number in (("runs", len(passes)), ("passed", sum(passes)), ("failed", passes.count(False))):
                row[name] += number
        return list(rows.values())
