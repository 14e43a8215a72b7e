"""Sets a run against the earlier ones of its cube: what was edited since each task last passed or failed."""

import contextlib
import functools
import json
import operator
import os
from collections.abc import Sequence
from typing import Any, NamedTuple

from cube_tui.runner.source_files import source_files
from cube_tui.settings.folders import is_within_any
from cube_tui.suites.history.conditions import lowered_limits, survived
from cube_tui.suites.history.runs import runs_in
from cube_tui.suites.history.snapshot import PACKAGES, SOURCE, Snapshot, commit_of
from cube_tui.suites.recorder import Record, Recorder

_STANDING = "standing.json"  # each task's latest verdict, handed on from run to run
_MOST_RUNS_SEARCHED = 300
_MOST_NAMED = 50
_VERSION = 1
_FEWER_TRIALS = "in fewer trials"


class Company(NamedTuple):
    """What a task ran with."""

    tasks: int  # itself included
    is_whole: bool  # they are all that the suite has
    at_once: bool
    trials: int = 1  # for a failure, only if some of them passed

    @property
    def name(self) -> str:
        return json.dumps(self)

    @classmethod
    def named(cls, name: str) -> "Company":
        return cls(*json.loads(name))


class Lineage:
    def __init__(self, recorder: Recorder, watch_paths: Sequence[str]) -> None:
        self._recorder, self._watch_paths = recorder, watch_paths
        self._parent, self._name = os.path.split(recorder.folder)
        self._snapshot = Snapshot()
        self._standing: Record = {}
        self._snapshot_of = functools.cache(lambda name: Snapshot.of_run(os.path.join(self._parent, name)))

    def begin(self, module: str, package: str, packages: dict[str, str]) -> None:
        """While the cube is being imported."""
        self._standing = self._latest([module, package])
        self._snapshot.add_packages(packages)
        self._recorder.write("commit", **commit_of(package))
        self.add_roots([package, *self._watch_paths])

    def _latest(self, cube: list[str]) -> Record:
        for folder in runs_in(self._parent)[:_MOST_RUNS_SEARCHED]:
            with (
                contextlib.suppress(OSError, ValueError, AttributeError),
                open(os.path.join(folder, _STANDING), "rb") as file,
            ):
                if (standing := json.load(file)).get("version") == _VERSION and standing["cube"] == cube:
                    return {**standing, "run": os.path.basename(folder)}
        return {"cube": cube, "run": "", "tasks": {}, "written": []}

    def add_roots(self, roots: Sequence[str]) -> None:
        snapshot = self._snapshot
        known = len(snapshot.roots)
        for root in roots if self._standing else ():
            if root not in snapshot.roots and (root in self._watch_paths or not is_within_any(root, {*snapshot.roots})):
                snapshot.add(root, root in self._watch_paths, self._snapshot_of(self._standing["run"]))
        if len(snapshot.roots) > known:
            self._recorder.keep(SOURCE, snapshot.packed())
            self._recorder.write("watched", paths=snapshot.roots)

    def _written(self) -> set[str]:
        """Data that changed while a run went on is the cube's own doing, and no edit."""
        written = set(self._standing["written"])
        for root in self._snapshot.roots:
            for path in source_files(root, root in self._watch_paths):
                with contextlib.suppress(OSError):
                    if not path.endswith(".py") and os.stat(path).st_ctime >= self._recorder.header["t"]:
                        written.add(path)
        return written

    def conclude(
        self, trials: dict[str, list[bool]], company: Company, limits: list[float], faulted: set[str], started: bool
    ) -> None:
        """`faulted` are the tasks that --strict or --audit fails, whatever their reward."""
        if not self._standing:
            return
        written, tasks = self._written(), self._standing["tasks"]

        @functools.cache
        def edits(run: str) -> list[str] | None:
            earlier = self._snapshot_of(run)
            return self._snapshot.changed_since(earlier, written) if earlier else None

        news: dict[str, Any] = {"fixed": [], "broke": [], "unproven": {}}
        last_passes = [] if started else [max(standing["passes"].values(), default="") for standing in tasks.values()]
        passed_in: dict[str, set[str]] = {}  # the tasks that fail, by the run of their last pass
        for task, verdicts in trials.items():
            standing = tasks.setdefault(task, {"failure": None, "passes": {}})
            failure, passes = standing["failure"], standing["passes"]
            company = company._replace(trials=len(verdicts) if any(verdicts) else 1)
            if not all(verdicts):
                # A pass in less company may only have hidden the fault, so it counts where there is no other.
                alike = [run for name, run in passes.items() if not _shortfall(Company.named(name), company)]
                last_passes.append(max(alike or passes.values(), default=""))
                passed_in.setdefault(last_passes[-1], set()).add(task)
                news["broke"] += [task] if last_passes[-1] > (failure["run"] if failure else "") else []
                standing["failure"] = {"run": self._name, "company": company.name, "limits": limits}
                continue
            passes[company.name] = self._name
            if failure and (how := _shortfall(company, Company.named(failure["company"]))):
                unedited = " with no edit" if edits(failure["run"]) == [] else ""
                when = "when repeated" if how == _FEWER_TRIALS else "beside the others"
                news["unproven"][task] = f"passed {how}{unedited}, but failed {when}"
            elif failure:
                standing["failure"] = None
                if any(map(operator.gt, limits, failure.get("limits", ()))):
                    news["unproven"][task] = "passed with more steps or time allowed than when it failed"
                elif edits(failure["run"]):
                    news["fixed"].append(task)
                elif edits(failure["run"]) is not None:
                    news["unproven"][task] = "passed with no edit since it failed"
        news["fixed"] = [task for task in news["fixed"] if task not in faulted]
        news["unproven"] = {task: how for task, how in news["unproven"].items() if task not in faulted}
        if (last_pass := max(last_passes, default="")) and (changed := edits(last_pass)) is not None:
            names = [path if path == PACKAGES else self._snapshot.short_name(path) for path in changed[:_MOST_NAMED]]
            names += lowered_limits(os.path.join(self._parent, last_pass), self._recorder.folder)
            news |= {"last_pass": last_pass, "changed": names, "paths": changed[:_MOST_NAMED]}
        harmless = (survived(os.path.join(self._parent, run), failing) for run, failing in passed_in.items() if run)
        news["harmless"] = sorted(set().union(*harmless))
        if any(news.values()):
            self._recorder.write("history", **news)
        kept = {"version": _VERSION, "cube": self._standing["cube"], "tasks": tasks, "written": sorted(written)[:1000]}
        self._recorder.keep(_STANDING, json.dumps(kept).encode())


def _shortfall(company: Company, other: Company) -> str:
    """How it is less than the other, if it is. A pass in less company says nothing of a failure in more."""
    if company.tasks < other.tasks and not company.is_whole:
        return "alone" if company.tasks == 1 else "with fewer tasks"
    if other.at_once and not company.at_once and company.tasks > 1:
        return "one at a time"
    return _FEWER_TRIALS if company.trials < other.trials else ""
