"""Sets a run against the earlier ones of its cube: what was edited since each task last passed or failed."""

import contextlib
import functools
import json
import os
from collections.abc import Sequence
from typing import Any

from cube_tui.settings.folders import is_within_any
from cube_tui.suites.recorder import Record, Recorder
from cube_tui.suites.snapshot import PACKAGES, SOURCE, Snapshot, commit_of
from cube_tui.suites.source_files import source_files

_STANDING = "standing.json"  # each task's latest verdict, handed on from run to run
_MOST_RUNS_SEARCHED = 300
_MOST_NAMED = 50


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
        with contextlib.suppress(OSError):
            for name in sorted(os.listdir(self._parent), reverse=True)[:_MOST_RUNS_SEARCHED]:
                with (
                    contextlib.suppress(OSError, ValueError),
                    open(os.path.join(self._parent, name, _STANDING), "rb") as file,
                ):
                    if isinstance(standing := json.load(file), dict) and standing.get("cube") == cube:
                        return {**standing, "run": name}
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

    def conclude(self, verdicts: dict[str, bool], company: int, concurrent: bool, started: bool) -> None:
        """`company` is how many tasks the run had. A pass in less company says nothing of a failure in more."""
        if not self._standing:
            return
        written, tasks = self._written(), dict(self._standing["tasks"])

        @functools.cache
        def edits(run: str) -> list[str] | None:
            earlier = self._snapshot_of(run)
            return self._snapshot.changed_since(earlier, written) if earlier else None

        news: dict[str, Any] = {"fixed": [], "broke": [], "unproven": {}}
        passes = [] if started else [before["last_pass"] for before in tasks.values()]
        for task, passed in verdicts.items():
            before = tasks.get(task, {"passed": None, "last_pass": ""})
            last_pass = self._name if passed else before["last_pass"]
            tasks[task] = {
                "passed": passed,
                "run": self._name,
                "last_pass": last_pass,
                "company": [company, concurrent],
            }
            if not passed:
                passes.append(last_pass)
                news["broke"] += [task] if before["passed"] else []
            elif before["passed"] is False:
                fewer, apart = company < before["company"][0], concurrent < before["company"][1]
                edited = edits(before["run"])
                if fewer or apart:
                    tasks[task] = before
                    how = "alone" if company == 1 else "with fewer tasks" if fewer else "one at a time"
                    news["unproven"][task] = (
                        f"passed {how}{' with no edit' if edited == [] else ''}, but failed beside the others"
                    )
                elif edited:
                    news["fixed"].append(task)
                elif edited is not None:
                    news["unproven"][task] = "passed with no edit since it failed"
        if (last_pass := max(passes, default="")) and (changed := edits(last_pass)) is not None:
            names = [path if path == PACKAGES else self._snapshot.short_name(path) for path in changed[:_MOST_NAMED]]
            news |= {"last_pass": last_pass, "changed": names, "paths": changed[:_MOST_NAMED]}
        if any(news.values()):
            self._recorder.write("history", **news)
        standing = {"cube": self._standing["cube"], "tasks": tasks, "written": sorted(written)[:1000]}
        self._recorder.keep(_STANDING, json.dumps(standing).encode())
