"""Runs that were recorded earlier."""

import os
import shutil
import time

from cube_tui.formats.journal import JOURNAL
from cube_tui.formats.journal.lock import is_alive
from cube_tui.settings.folders import runs_folder

__all__ = ["is_alive", "prune", "recorded_runs"]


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
