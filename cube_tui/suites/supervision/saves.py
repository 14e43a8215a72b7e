"""Notices when a cube's source has been saved since its run began."""

import contextlib
import os
import time

from cube_tui.model.suite import SuiteRun
from cube_tui.runner.source_files import source_files

POLL_SECONDS = 0.04  # how often to ask; a large cube is looked at less often
_SETTLE_SECONDS = 0.02
_REST = 20  # times as long as the last look took


class SaveWatch:
    """Polls, so that it also works where there are no file events."""

    def __init__(self) -> None:
        self._code: dict[str, frozenset[str]] = {}  # by root, to notice a deletion
        self._resting: dict[str, float] = {}  # by cube: until when

    def saved_since(self, run: SuiteRun) -> bool:
        """In its package, in an editable package that it imported, or in a `--watch-path`."""
        if time.monotonic() < self._resting.get(run.source, 0.0):
            return False
        began = time.thread_time()
        named = run.settings.get("watch_paths", ())
        roots = dict.fromkeys(filter(None, [*(run.watched or [run.source]), *named]))
        found = {root: _look(run, root, root in named) for root in roots}
        newest = max((changed for changed, _ in found.values()), default=0.0)
        if (seconds_left := newest + _SETTLE_SECONDS - time.time()) > 0:  # an editor saves in several moves
            time.sleep(seconds_left)
            if any(_look(run, root, root in named) != seen for root, seen in found.items()):
                return False
        deleted = any(self._code.get(root, frozenset()) - code for root, (_, code) in found.items())
        self._code |= {root: code for root, (_, code) in found.items()}
        self._resting[run.source] = time.monotonic() + _REST * (time.thread_time() - began)
        return bool(newest or deleted)


def _look(run: SuiteRun, root: str, is_named: bool) -> tuple[float, frozenset[str]]:
    """When it was last saved, if since the run, and its files of code."""
    code, newest = set(), 0.0
    for path in source_files(root, is_named):
        # A cube may write data beside its code, and must not set itself off.
        since = run.started if path.endswith(".py") else run.ended
        if path.endswith(".py"):
            code.add(path)
        with contextlib.suppress(OSError):
            if since is not None and since < (changed := os.stat(path).st_ctime) <= time.time():
                newest = max(newest, changed)
    return newest, frozenset(code)
