"""Run one process of a user's scorer, which can be killed whatever it is doing."""

import contextlib
import json
import os
import pickle
import socket
import subprocess
from typing import Any, NamedTuple

from cube_tui.processes.spawn import PACKAGE, helper_command, kill_group, start_process
from cube_tui.text import shorten

PICKLE_PROTOCOL = 4  # Every Python 3 that is in use reads this protocol.
_LOAD_SECONDS = 60.0
_LONGEST_TIMEOUT = 1e9

Answer = dict[str, Any]


class PoolSettings(NamedTuple):
    path: str
    function: str
    code: bytes
    seconds: float
    python: str
    workers: int
    kept_in: str  # Its results are kept in this file, if they are kept.
    kept_before: str  # Version 1 of the format kept them in this file.


class ScorerProcess:
    def __init__(self, settings: PoolSettings) -> None:
        """Start the process, or raise OSError."""
        self._settings = settings
        self._socket, child_end = socket.socketpair()
        descriptor = child_end.fileno()
        if settings.python:
            command = [settings.python, os.path.join(PACKAGE, "scorers", "script.py"), str(descriptor)]
        else:
            command = helper_command("cube_tui.scorers.script", descriptor)
        with child_end:
            self._process = start_process(command, pass_fds=[descriptor], stderr=subprocess.PIPE)
        self._lines = self._socket.makefile("rb")
        self.alive = True
        self.inputs = ""  # This names the set of modules and files that it has loaded.

    def load(self) -> str:
        """Load the scorer in the process. Return the error, or an empty string if there was none."""
        settings = self._settings
        stderr = self._process.stderr
        scorer = pickle.dumps((settings.path, settings.function, settings.code), PICKLE_PROTOCOL)
        error = str(self.ask(scorer, max(_LOAD_SECONDS, settings.seconds)).get("error", ""))
        assert stderr is not None
        with stderr:
            os.set_blocking(stderr.fileno(), False)
            stderr_lines = [] if self.alive else (stderr.read() or b"").decode(errors="replace").strip().splitlines()
        if stderr_lines and settings.python:
            return f"{settings.python} did not start as Python 3.7 or later: {shorten(stderr_lines[-1], 200)}"
        return error

    def ask(self, message: bytes, seconds: float) -> Answer:
        try:
            self._socket.settimeout(min(seconds, _LONGEST_TIMEOUT))
            self._socket.sendall(message)
            answer: Answer = json.loads(self._lines.readline())
            return answer
        except (OSError, ValueError) as error:
            self.kill()
            if isinstance(error, TimeoutError):
                return {"error": f"timeout: no answer in {seconds:g} s (--scorer-timeout)"}
            return {"error": "its process died"}

    def kill(self) -> None:
        """Kill the process and all that it has started."""
        if self.alive:
            self.alive = False
            kill_group(self._process.pid)
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._process.wait(2)
            self._socket.close()
