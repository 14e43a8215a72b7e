"""Find out why a task fails, by running it in several arrangements until chance is ruled out."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

TRIALS = 5
_MAX_PAIRS = 6  # With more tasks than this, the one to blame is found by halving.
_MAX_SUSPECTS = 3
_MAX_CONFIRMATIONS = 20
_MAX_FRUITLESS_RUNS = 8  # Confirming stops after this many runs if none shows the difference again.
_SIGNIFICANCE_LEVEL = 0.005


class Arrangement(NamedTuple):
    """An arrangement says how the task is run in one fresh process."""

    name: str  # This is `alone`, `repeatedly`, `after` or `beside`.
    others: tuple[str, ...] = ()
    times: int = 1
    turn: str = ""  # In lockstep with the others, the task goes `first` or `last` at each step.

    @property
    def label(self) -> str:
        if self.name == "beside":
            return "beside the others"
        if len(set(self.others)) > 1:
            return f"after {len(self.others)} others"
        return " ".join([self.name, *self.others[:1]])


ALONE = Arrangement("alone")


class Diagnoser:
    def __init__(self, task: str, others: Sequence[str], trials: int, run: Callable[[Arrangement], list[bool]]) -> None:
        """Take `run`, which carries out an arrangement and returns whether each episode of the task passed."""
        self._task = task
        self._others = tuple(others)
        self._trials = trials
        self._run = run
        self._results: dict[Arrangement, list[bool]] = defaultdict(list)
        self._all_results: list[bool] = []

    def _try(self, arrangement: Arrangement) -> list[bool]:
        passes = self._run(arrangement)
        self._results[arrangement] += passes
        self._all_results += passes
        return passes

    def _differs(self, arrangement: Arrangement) -> bool:
        return self._try(arrangement)[-1] != self._all_results[0]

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
        usual = self._all_results[0]
        repeats = self._try(Arrangement("repeatedly", times=self._trials))
        arrangements = []
        if len(others) <= _MAX_PAIRS:
            arrangements += [Arrangement("after", (other,)) for other in others]
        if len(others) > 1:
            arrangements.append(Arrangement("after", others))
        if others:
            arrangements += [Arrangement("beside", others, turn=turn) for turn in ("first", "last", "")]
        suspects = [arrangement for arrangement in arrangements if self._differs(arrangement)]
        passed = sum(self._all_results)
        runs = len(self._all_results)
        if passed == runs:
            return "passes", [], f"passed all {runs} runs"
        if not passed:
            return "always_fails", [], f"always fails: in all {runs} runs, also alone in a fresh process"
        if usual and passed == 1 and runs >= 2 * TRIALS:
            outlives = "its first run passed and no later one did, so it leaves something that outlives the process"
            return "shared_state", [self._task], f"suffers from shared state: {outlives}"
        if repeats[0] == usual and (not usual) in repeats:
            again = Arrangement("after", (self._task,) * repeats.index(not usual))
            suspects.insert(sum(arrangement.name == "after" for arrangement in suspects), again)
        if repeats[0] == usual and (diagnosis := self._blame_other_tasks(suspects, passes_alone=usual)):
            return diagnosis
        where = "with no pattern" if self._is_steady_alone else "also alone in a fresh process"
        return (
            "flaky",
            [],
            f"is flaky: it passed {sum(self._all_results)} of {len(self._all_results)} runs, and varies {where}",
        )

    def _blame_other_tasks(self, suspects: list[Arrangement], passes_alone: bool) -> tuple[str, list[str], str] | None:
        """Return a diagnosis of shared state or of concurrency, if a suspect arrangement is confirmed."""
        alone, otherwise = ("passes", "fails") if passes_alone else ("fails", "passes")
        sequential = [one for one in suspects if one.name == "after"]
        for arrangement in sequential[:_MAX_SUSPECTS]:
            if self._is_confirmed(arrangement):
                after, conjunction = self._culprits(arrangement, sequential)
                named = conjunction.join("itself" if task == self._task else task for task in after)
                how = f"it {alone} alone, and {otherwise} after {named}"
                return "shared_state", after, f"suffers from shared state: {how}"
        concurrent = [one for one in suspects if one.name == "beside"]
        if any(map(self._is_confirmed, concurrent[:_MAX_SUSPECTS])):
            how = f"it {alone} alone and after the others, and {otherwise} beside them"
            return "concurrency", [], f"suffers from concurrency: {how}"
        return None

    def _is_confirmed(self, arrangement: Arrangement) -> bool:
        """Compare with running alone by Fisher's exact test. The run that raised the suspicion does not count."""
        differing = 0
        for runs in range(1, _MAX_CONFIRMATIONS + 1):
            if not self._is_steady_alone or (runs > _MAX_FRUITLESS_RUNS and not differing):
                break
            differing += self._differs(arrangement)
            self._try(ALONE)
            chance = math.comb(runs, differing) / math.comb(runs + len(self._results[ALONE]), differing)
            if chance < _SIGNIFICANCE_LEVEL and self._is_steady_alone:
                return True
        return False

    def _culprits(self, found: Arrangement, suspects: list[Arrangement]) -> tuple[list[str], str]:
        """Return the tasks to blame, with " or " if any one of them is enough and " and " if all are needed."""
        if len(set(found.others)) == 1:
            single = [arrangement for arrangement in suspects if len(set(arrangement.others)) == 1]
            return [
                arrangement.others[0] for arrangement in single if arrangement == found or self._differs(arrangement)
            ], " or "
        tasks = found.others
        while len(tasks) > 1:
            halves = tasks[: len(tasks) // 2], tasks[len(tasks) // 2 :]
            half = next((half for half in halves if self._differs(Arrangement("after", half))), None)
            if not half:
                break
            tasks = half
        return list(tasks), " and "

    def _evidence(self) -> list[dict[str, Any]]:
        rows: dict[tuple[object, ...], dict[str, Any]] = {}
        for arrangement, passes in self._results.items():
            others = list(dict.fromkeys(arrangement.others))
            empty = {
                "way": arrangement.name,
                "label": arrangement.label,
                "tasks": others,
                "runs": 0,
                "passed": 0,
                "failed": 0,
            }
            row = rows.setdefault((arrangement.name, *others), empty)
            row["runs"] += len(passes)
            row["passed"] += passes.count(True)
            row["failed"] += passes.count(False)
        return list(rows.values())
