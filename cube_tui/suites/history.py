"""Runs that were recorded earlier."""

import os
import shutil
import time
from collections.abc import Iterable
from typing import TYPE_CHECKING

from cube_tui.formats.journal import JOURNAL
from cube_tui.formats.journal.lock import is_alive
from cube_tui.model.host_paths import host_of
from cube_tui.settings.folders import runs_folder

if TYPE_CHECKING:
    from cube_tui.model.suite import SuiteRun

__all__ = ["by_cube", "diff_since_last_pass", "is_alive", "prune", "recorded_runs"]


def recorded_runs() -> list[str]:
    """Their folders, newest first."""
    parent = runs_folder()
    try:
        folders = [os.path.join(parent, name) for name in sorted(os.listdir(parent), reverse=True)]
    except OSError:
        return []
    return [folder for folder in folders if os.path.isfile(os.path.join(folder, JOURNAL))]


def prune(keep: int, older_than_days: float = 0) -> list[str]:
    """Deletes the ended runs beyond the newest `keep` that are also at least that old."""
    cutoff = time.time() - older_than_days * 86400
    doomed = [
        folder
        for folder in recorded_runs()[keep:]
        if not is_alive(folder) and not os.path.islink(folder) and os.path.getmtime(f"{folder}/{JOURNAL}") <= cutoff
    ]
    for folder in doomed:
        shutil.rmtree(folder)
    return doomed


def by_cube(runs: Iterable["SuiteRun"]) -> list[list["SuiteRun"]]:
    """Each cube's runs, newest first, under whatever names. The first of the kind `suite` is its standing."""
    newest_first = sorted(runs, key=lambda run: -run.started)
    # A run that has not found its module yet goes with the last of that name that did.
    located = {(run.name, run.cwd): (run.module, run.source) for run in reversed(newest_first) if run.source}
    cubes: dict[tuple[str, str], list[SuiteRun]] = {}
    for run in newest_first:
        key = (run.module, run.source) if run.source else located.get((run.name, run.cwd), (run.name, run.cwd))
        cubes.setdefault(key, []).append(run)
    return list(cubes.values())


def diff_since_last_pass(run: "SuiteRun") -> str:
    """A unified diff of the source that the two runs saw. Empty if there is no such pass, or it has been pruned."""
    if not run.last_pass or host_of(run.folder):
        return ""
    import difflib

    from cube_tui.suites.snapshot import Snapshot

    old, new = Snapshot.of_run(run.last_pass), Snapshot.of_run(run.folder)
    if old is None or new is None:
        return ""
    lines = []
    for name, path in zip(run.changed, run.changed_paths, strict=False):
        before, after = (side.texts.get(path, None if path in side.digests else "") for side in (old, new))
        if before is None or after is None or before == after:
            lines.append(f"{name} changed, in what is not kept: a secret, or a large or binary file")
        else:
            lines += difflib.unified_diff(
                before.splitlines(), after.splitlines(), f"a/{name}", f"b/{name}", lineterm=""
            )
    return "\n".join(lines)
