"""Keep a supervisor and a cube's process waiting for the next save, with the libraries loaded but not the cube."""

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

_MAX_PREWARMED = 3


class Prewarmer:
    """Each prewarmed supervisor serves one run, and ends by itself when this object is closed or our process dies."""

    def __init__(self) -> None:
        # The keys are a cube's name, interpreter and folder.
        self._waiting: dict[tuple[str, str, str], socket.socket] = {}
        self._plans: dict[tuple[str, str, str], str] = {}
        self._seen: set[str] = set()
        self._lock = threading.Lock()

    def prepare(self, run: SuiteRun) -> None:
        """Prewarm for the run after this one. This does nothing while the run is live, or when called again for it."""
        with self._lock:
            if run.live or run.folder in self._seen:
                return
            self._seen.add(run.folder)
            key = (run.name, run.settings.get("python", ""), run.settings.get("folder") or run.cwd)
            plan = os.path.join(run.folder, PRELOAD)
            if run.folder in recorded_runs() and os.path.isfile(plan):
                self._plans[key] = plan
            if key not in self._plans:  # A run that failed to import has no plan, and makes do with the last one.
                return
            if key in self._waiting:
                self._waiting.pop(key).close()
            elif len(self._waiting) >= _MAX_PREWARMED:
                oldest = next(iter(self._waiting))
                self._waiting.pop(oldest).close()
            ours, theirs = socket.socketpair()
            with theirs, contextlib.suppress(OSError):  # If this fails, the next run starts as any other.
                command = helper_command(
                    "cube_tui.suites.prewarmed_supervisor", theirs.fileno(), *key[1:], self._plans[key]
                )
                reap_in_background(start_process(command, pass_fds=[theirs.fileno()], new_session=True))
                self._waiting[key] = ours

    def hand_over(self, key: tuple[str, str, str], folder: str, lock: int, after: Sequence[str]) -> bool:
        """Pass the run to a prewarmed supervisor, and return whether there was one to take it."""
        with self._lock:
            connection = self._waiting.pop(key, None)
        if connection is None:
            return False
        with connection:
            try:
                socket.send_fds(connection, [json.dumps([folder, *after]).encode()], [lock])
            except OSError:
                return False
        return True

    def close(self) -> None:
        with self._lock:
            while self._waiting:
                self._waiting.popitem()[1].close()
