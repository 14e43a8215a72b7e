"""A helper process that exchanges messages with us, and can be killed whatever it is doing."""

import contextlib
import gc
import os
import signal
import subprocess
import sys
import time
from multiprocessing.connection import Connection, Pipe
from typing import Any, NoReturn

from cube_tui.processes.forking import has_one_thread
from cube_tui.processes.spawn import helper_command

_LONGEST_WAIT = 2.0  # a read on a dead mount outlasts even SIGKILL
# Keys come before queries, and queries before reading. With more than this, a box full of evals starves the reading.
SERVICE_NICENESS, WORKER_NICENESS = 2, 6  # each is added to the parent's


class Helper:
    def __init__(
        self, module: str, *, own_group: bool = True, nice: int = 0, may_fork: bool = False, folder: str | None = None
    ) -> None:
        """Runs the module's `main`. A fork spares it the imports, but suits only a parent that is still small."""
        self.connection, theirs = Pipe()
        self._own_group = own_group
        self._spawned: subprocess.Popen[bytes] | None = None
        if may_fork and has_one_thread():
            self._pid = os.fork()
            if not self._pid:
                _become_helper(module, theirs.fileno())
            with contextlib.suppress(OSError):
                os.setpgid(self._pid, self._pid if own_group else os.getpgrp())
        else:
            self._spawned = subprocess.Popen(
                helper_command(module, theirs.fileno()),
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                cwd=folder,
                process_group=0 if own_group else None,
            )
            self._pid = self._spawned.pid
        theirs.close()
        with contextlib.suppress(OSError):
            os.setpriority(os.PRIO_PROCESS, self._pid, os.nice(0) + nice)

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
        if self.connection.closed:
            return
        with contextlib.suppress(OSError):
            (os.killpg if self._own_group else os.kill)(self._pid, signal.SIGKILL)
        deadline = time.monotonic() + _LONGEST_WAIT
        while not self._has_ended() and time.monotonic() < deadline:
            time.sleep(0.001)
        self.connection.close()

    def _has_ended(self) -> bool:
        if self._spawned:
            return self._spawned.poll() is not None
        try:
            return os.waitpid(self._pid, os.WNOHANG)[0] != 0
        except ChildProcessError:
            return True


def _become_helper(module: str, descriptor: int) -> NoReturn:
    try:
        gc.freeze()  # so nothing of the parent's is ever finalised here
        nowhere = os.open(os.devnull, os.O_RDWR)
        for name in map(int, os.listdir("/proc/self/fd")):
            if name not in (descriptor, nowhere):
                os.dup2(nowhere, name, inheritable=name <= 2)
        sys.modules[module].main(str(descriptor))
    finally:
        os._exit(0)


def parent_connection(descriptor: str) -> "Connection[Any, Any]":
    os.set_inheritable(int(descriptor), False)
    return Connection(int(descriptor))
