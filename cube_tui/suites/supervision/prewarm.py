"""Keeps a supervisor and a cube's process waiting for the next save, with the libraries loaded and none of the cube."""

import contextlib
import json
import os
import socket
import threading
from collections.abc import Sequence

from cube_tui.formats.journal import PRELOAD
from cube_tui.model.suite import SuiteRun
from cube_tui.processes.spawn import helper_command, reap_in_background, start_process
from cube_tui.suites.history.runs import recorded_runs

_MOST_SPARES = 3


class Spares:
    """Each serves one run. It ends by itself when this object is closed or its process dies."""

    def __init__(self) -> None:
        self._waiting: dict[tuple[str, str, str], socket.socket] = {}  # by name, interpreter and folder
        self._plans: dict[tuple[str, str, str], str] = {}
        self._seen: set[str] = set()
        self._lock = threading.Lock()

    def prepare(self, run: SuiteRun) -> None:
        """For the run after this one. It does nothing while that is live, or a second time, so call it at will."""
        with self._lock:
            if run.live or run.folder in self._seen:
                return
            self._seen.add(run.folder)
            key = (run.name, run.settings.get("python", ""), run.settings.get("folder") or run.cwd)
            if run.folder in recorded_runs() and os.path.isfile(plan := os.path.join(run.folder, PRELOAD)):
                self._plans[key] = plan
            if key not in self._plans:  # a run that failed to import has none, and makes do with the last
                return
            if key in self._waiting or len(self._waiting) >= _MOST_SPARES:
                self._waiting.pop(key if key in self._waiting else next(iter(self._waiting))).close()
            ours, theirs = socket.socketpair()
            with theirs, contextlib.suppress(OSError):  # the next run then starts as any other
                command = helper_command(
                    "cube_tui.suites.prewarmed_supervisor", theirs.fileno(), *key[1:], self._plans[key]
                )
                reap_in_background(start_process(command, pass_fds=[theirs.fileno()], new_session=True))
                self._waiting[key] = ours

    def hand_over(self, key: tuple[str, str, str], folder: str, lock: int, after: Sequence[str]) -> bool:
        """Whether a spare has taken the run."""
        with self._lock:
            line = self._waiting.pop(key, None)
        if line is None:
            return False
        with line:
            try:
                socket.send_fds(line, [json.dumps([folder, *after]).encode()], [lock])
            except OSError:
                return False
        return True

    def close(self) -> None:
        with self._lock:
            while self._waiting:
                self._waiting.popitem()[1].close()
