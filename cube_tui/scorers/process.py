"""One process of a user's scorer, which can be killed whatever it is doing."""

import contextlib
import json
import os
import pickle
import socket
import subprocess
from typing import Any, NamedTuple

from cube_tui.processes.spawn import PACKAGE, helper_command, kill_group, start_process
from cube_tui.text import shorten

PICKLE = 4  # the protocol that every Python 3 in use reads
_LOAD_SECONDS = 60.0
_LONGEST_TIMEOUT = 1e9

Answer = dict[str, Any]


class Orders(NamedTuple):
    path: str
    function: str
    code: bytes
    seconds: float
    python: str
    workers: int
    kept_in: str  # The file for its results, if they are kept.
    kept_before: str  # The file that version 1 of the format had for them.


class ScorerProcess:
    def __init__(self, orders: Orders) -> None:
        """Raises OSError if it cannot be started."""
        self._orders = orders
        self._socket, theirs = socket.socketpair()
        descriptor = theirs.fileno()
        if orders.python:
            command = [orders.python, os.path.join(PACKAGE, "scorers", "script.py"), str(descriptor)]
        else:
            command = helper_command("cube_tui.scorers.script", descriptor)
        with theirs:
            self._process = start_process(command, pass_fds=[descriptor], stderr=subprocess.PIPE)
        self._lines = self._socket.makefile("rb")
        self.alive = True
        self.inputs = ""  # The name of the set of modules and files that it has loaded.

    def load(self) -> str:
        """Returns what went wrong, if anything did."""
        orders, said = self._orders, self._process.stderr
        scorer = pickle.dumps((orders.path, orders.function, orders.code), PICKLE)
        error = str(self.ask(scorer, max(_LOAD_SECONDS, orders.seconds)).get("error", ""))
        assert said is not None
        with said:
            os.set_blocking(said.fileno(), False)
            last_words = [] if self.alive else (said.read() or b"").decode(errors="replace").strip().splitlines()
        if last_words and orders.python:
            return f"{orders.python} did not start as Python 3.7 or later: {shorten(last_words[-1], 200)}"
        return error

    def ask(self, message: bytes, seconds: float) -> Answer:
        try:
            self._socket.settimeout(min(seconds, _LONGEST_TIMEOUT))
            self._socket.sendall(message)
            answer: Answer = json.loads(self._lines.readline())
            return answer
        except (OSError, ValueError) as error:
            self.kill()
            late = isinstance(error, TimeoutError)
            return {"error": f"timeout: no answer in {seconds:g} s (--scorer-timeout)" if late else "its process died"}

    def kill(self) -> None:
        """With whatever it has started."""
        if self.alive:
            self.alive = False
            kill_group(self._process.pid)
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._process.wait(2)
            self._socket.close()
