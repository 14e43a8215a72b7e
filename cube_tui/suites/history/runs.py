"""List, group and prune the runs that were recorded earlier."""

import json
import os
import shutil
import time
from collections.abc import Iterable
from typing import TYPE_CHECKING

from cube_tui.formats.journal import JOURNAL
from cube_tui.formats.journal.lock import is_alive
from cube_tui.model.paths import host_of
from cube_tui.settings.folders import runs_folder

if TYPE_CHECKING:
    from cube_tui.model.suite import SuiteRun

__all__ = ["by_cube", "diff_since_last_pass", "is_alive", "prune", "recorded_runs", "runs_in"]


def _start_time(folder: str) -> float | None:
    """Return when the run started, from its journal. A folder's name and dates change when it is renamed or copied."""
    try:
        with open(os.path.join(folder, JOURNAL), "rb") as journal:
            return float(json.loads(journal.readline())["t"])
    except (OSError, ValueError, KeyError, TypeError):
        return None


def runs_in(parent: str) -> list[str]:
    """Return the folders of the runs there, the last to start first. Those with a damaged header come last."""
    try:
        folders = [os.path.join(parent, name) for name in os.listdir(parent)]
    except OSError:
        return []
    runs = [folder for folder in folders if os.path.isfile(os.path.join(folder, JOURNAL))]
    return sorted(runs, key=lambda folder: (_start_time(folder) or 0.0, folder), reverse=True)


def recorded_runs() -> list[str]:
    """Return the folders of the runs that were recorded here, the last to start first."""
    return runs_in(runs_folder())


def prune(keep: int, older_than_days: float = 0) -> list[str]:
    """Delete the ended runs beyond the newest `keep` that also started at least that long ago."""
    cutoff = time.time() - older_than_days * 86400
    deleted = []
    for folder in recorded_runs()[keep:]:
        started = _start_time(folder) or os.path.getmtime(os.path.join(folder, JOURNAL))
        if started <= cutoff and not is_alive(folder) and not os.path.islink(folder):
            shutil.rmtree(folder)
            deleted.append(folder)
    return deleted


def by_cube(runs: Iterable["SuiteRun"]) -> list[list["SuiteRun"]]:
    """Group runs by cube, under whatever names, newest first.

    A cube's first run of the kind `suite` gives its status.
    """
    newest_first = sorted(runs, key=lambda run: -run.started)
    # A run that has not found its module yet goes with the last of that name that did.
    located = {(run.name, run.cwd): (run.module, run.source) for run in reversed(newest_first) if run.source}
    cubes: dict[tuple[str, str], list[SuiteRun]] = {}
    for run in newest_first:
        key = (run.module, run.source) if run.source else located.get((run.name, run.cwd), (run.name, run.cwd))
        cubes.setdefault(key, []).append(run)
    return list(cubes.values())


def diff_since_last_pass(run: "SuiteRun") -> str:
    """Return a unified diff of the source since the last pass, or an empty string if that run is not there."""
    if not run.last_pass or host_of(run.folder):
        return ""
    import difflib

    from cube_tui.suites.history.snapshot import Snapshot

    old = Snapshot.of_run(run.last_pass)
    new = Snapshot.of_run(run.folder)
    if old is None or new is None:
        return ""
    lines = []
    for name, path in zip(run.changed, run.changed_paths, strict=False):
        before, after = (side.texts.get(path, None if path in side.digests else "") for side in (old, new))
        if before is None or after is None or before == after:
            lines.append(f"{name} changed, in what is not kept: a secret, or a private, large or binary file")
        else:
            lines += difflib.unified_diff(
                before.splitlines(), after.splitlines(), f"a/{name}", f"b/{name}", lineterm=""
            )
    return "\n".join(lines)
