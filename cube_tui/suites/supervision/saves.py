"""Notice when a cube's source has been saved since its run began."""

import contextlib
import os
import time

from cube_tui.model.suite import SuiteRun
from cube_tui.runner.source_files import source_files

POLL_SECONDS = 0.04  # Callers ask this often. A large cube is scanned less often.
_SETTLE_SECONDS = 0.02
_PAUSE_FACTOR = 20  # The pause after a scan is this many times as long as the scan took.


class SaveWatch:
    """A watch polls the files, so that it also works where there are no file events."""

    def __init__(self) -> None:
        self._code_files: dict[str, frozenset[str]] = {}  # Each root's code files are remembered, to notice a deletion.
        self._next_scan: dict[str, float] = {}  # No cube is scanned again before its time here.

    def saved_since(self, run: SuiteRun) -> bool:
        """Return whether a file was saved in the cube, in an editable package that it uses, or in a watch path."""
        if time.monotonic() < self._next_scan.get(run.source, 0.0):
            return False
        began = time.thread_time()
        named = run.settings.get("watch_paths", ())
        roots = dict.fromkeys(filter(None, [*(run.watched or [run.source]), *named]))
        found = {root: _scan(run, root, root in named) for root in roots}
        newest = max((changed for changed, _ in found.values()), default=0.0)
        seconds_left = newest + _SETTLE_SECONDS - time.time()
        if seconds_left > 0:  # An editor saves in several steps.
            time.sleep(seconds_left)
            if any(_scan(run, root, root in named) != seen for root, seen in found.items()):
                return False
        deleted = any(self._code_files.get(root, frozenset()) - code for root, (_, code) in found.items())
        self._code_files |= {root: code for root, (_, code) in found.items()}
        self._next_scan[run.source] = time.monotonic() + _PAUSE_FACTOR * (time.thread_time() - began)
        return bool(newest or deleted)


def _scan(run: SuiteRun, root: str, is_named: bool) -> tuple[float, frozenset[str]]:
    """Return the time of the last save since the run, or 0 if there was none, and the root's code files."""
    code = set()
    newest = 0.0
    for path in source_files(root, is_named):
        # A cube may write data beside its code, and must not set itself off.
        since = run.started if path.endswith(".py") else run.ended
        if path.endswith(".py"):
            code.add(path)
        if since is None:
            continue
        with contextlib.suppress(OSError):
            changed = os.stat(path).st_ctime
            if since < changed <= time.time():
                newest = max(newest, changed)
    return newest, frozenset(code)
