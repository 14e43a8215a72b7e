"""Starts the pool's process, and hears how far it has got."""

import contextlib
import os
import socket
import subprocess
import tempfile
from multiprocessing.connection import Pipe

from cube_tui.processes.helper import WORKER_NICENESS
from cube_tui.processes.spawn import helper_command, lower_priority, start_process
from cube_tui.scorers.kept import VERSION
from cube_tui.scorers.process import Orders
from cube_tui.scorers.scorer import Scorer

_LONGEST_FOLDER = 60  # a socket's path has little room


class ScorerPool:
    """The process ends when this is closed, or when ours ends."""

    def __init__(self, scorer: Scorer, folder: str | None = None) -> None:
        self.scorer = scorer
        self._done = self._asked = self._earlier = 0
        self._trouble, self._is_outdated = "", False
        parent = None if len(os.fsencode(tempfile.gettempdir())) < _LONGEST_FOLDER else "/tmp"
        self.address = os.path.join(tempfile.mkdtemp(prefix="cube-tui-", dir=parent), "scorer")  # ours alone to enter
        self._link, theirs = Pipe()
        with theirs, socket.socket(socket.AF_UNIX) as listener:
            listener.bind(self.address)
            listener.listen()
            descriptors = theirs.fileno(), listener.fileno()
            command = helper_command("cube_tui.scorers.server", *descriptors)
            self._process = start_process(command, pass_fds=descriptors, folder=folder, new_session=True)
        lower_priority(self._process.pid, WORKER_NICENESS)
        with contextlib.suppress(OSError):
            kept_in = scorer.kept_in and os.path.join(scorer.kept_in, f"{scorer.source_key}.v{VERSION}.scores")
            orders = Orders(
                path=scorer.path,
                function=scorer.function,
                code=scorer.code,
                seconds=scorer.seconds,
                python=scorer.python,
                workers=scorer.workers,
                kept_in=kept_in,
                kept_before=scorer.kept_before,
            )
            self._link.send(orders)

    def _listen(self) -> None:
        with contextlib.suppress(EOFError, OSError):
            while self._link.poll():
                self._done, self._asked, self._trouble, self._is_outdated = self._link.recv()

    @property
    def trouble(self) -> str:
        """What is wrong with the scorer as a whole, such as an import that fails."""
        self._listen()
        return self._trouble

    @property
    def is_outdated(self) -> bool:
        """Whether one of the user's modules has been edited since it went into a result."""
        self._listen()
        return self._is_outdated

    def progress(self, waiting: int, being_read: int) -> tuple[int, int] | None:
        """Episodes scored since no file was last waiting, and of how many. An unread file counts as one."""
        self._listen()
        if not waiting:
            self._earlier = self._done
            return None
        done, asked = self._done - self._earlier, self._asked - self._earlier
        return done, max(done + 1, asked + max(0, waiting - being_read))

    def close(self) -> None:
        self._link.close()
        with contextlib.suppress(subprocess.TimeoutExpired):  # it may be waiting for scores to keep
            self._process.wait(0.2)
