"""Notices when a cube's source has been saved since its run began."""

import contextlib
import os
import time

from cube_tui.model.suite import SuiteRun

_DATA = (".json", ".jsonl", ".yaml", ".yml", ".toml", ".csv", ".txt", ".html", ".js", ".sh")
_SETTLE_SECONDS = 0.15


class SaveWatch:
    """Polls, so that it also works where there are no file events."""

    def __init__(self) -> None:
        self._code: dict[str, frozenset[str]] = {}  # by source folder, to notice a deletion

    def saved_since(self, run: SuiteRun) -> bool:
        code, newest = set(), 0.0
        for folder, folders, names in os.walk(run.source):
            folders[:] = [name for name in folders if not name.startswith((".", "__pycache__", "node_modules"))]
            folders[:] = [] if "pyvenv.cfg" in names else folders
            for name in names:
                # A cube may write data beside its code, and must not set itself off.
                since = run.started if name.endswith(".py") else run.ended if name.endswith(_DATA) else None
                if since is None or name.startswith("."):
                    continue
                path = os.path.join(folder, name)
                with contextlib.suppress(OSError):
                    if since < (changed := os.stat(path).st_ctime) <= time.time():
                        newest = max(newest, changed)
                if name.endswith(".py"):
                    code.add(path)
        if time.time() - newest < _SETTLE_SECONDS:
            return False
        deleted = self._code.get(run.source, frozenset()) - code
        self._code[run.source] = frozenset(code)
        return bool(newest or deleted)
