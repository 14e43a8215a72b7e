"""A helper process that exchanges messages with us, and can be killed whatever it is doing."""

import contextlib
import os
import signal
import subprocess
from multiprocessing.connection import Connection, Pipe
from typing import Any

from cube_tui.spawn import helper_command


class Helper:
    def __init__(self, module: str, *, own_group: bool = True) -> None:
        self.connection, theirs = Pipe()
        self._own_group = own_group
        self._process = subprocess.Popen(
            helper_command(module, theirs.fileno()),
            pass_fds=[theirs.fileno()],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            process_group=0 if own_group else None,
        )
        theirs.close()

    def send(self, message: Any) -> None:
        with contextlib.suppress(OSError):  # its death shows on the next receive
            self.connection.send(message)

    def receive(self) -> Any:
        """The next message, or None if the helper has died."""
        try:
            return self.connection.recv()
        except (EOFError, OSError):
            return None

    def kill(self) -> None:
        with contextlib.suppress(OSError):
            (os.killpg if self._own_group else os.kill)(self._process.pid, signal.SIGKILL)
        with contextlib.suppress(subprocess.TimeoutExpired):  # a read on a dead mount outlasts even SIGKILL
            self._process.wait(2)
        self.connection.close()


def parent_connection(descriptor: str) -> "Connection[Any, Any]":
    os.set_inheritable(int(descriptor), False)
    return Connection(int(descriptor))
