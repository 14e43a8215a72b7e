"""Run jobs on the main thread, the only one where a cube can use signals, and get it back from a job that hangs."""

import contextlib
import os
import queue
import signal
import threading
import time
from collections.abc import Callable
from types import FrameType

from .episode import Abandoned

_SIGNAL = signal.SIGURG  # Few programs use this signal, and it does nothing by default.
_RUNNER = os.path.dirname(os.path.abspath(__file__)) + os.sep
_INTERRUPT_SECONDS = 0.1


class MainThread:
    def __init__(self) -> None:
        self._jobs: queue.SimpleQueue[Callable[[], None] | None] = queue.SimpleQueue()
        self._should_stop: Callable[[], bool] | None = None
        self._busy = False
        self._free = threading.Event()

    def submit(self, job: Callable[[], None]) -> None:
        self._jobs.put(job)

    def finish(self) -> None:
        """Make `serve` return after the jobs that it has."""
        self._jobs.put(None)

    def serve(self) -> None:
        signal.signal(_SIGNAL, self._on_signal)
        self._free.clear()
        try:
            while job := self._jobs.get():
                self._busy = True
                with contextlib.suppress(Abandoned):
                    job()
                self._busy = False
                if self._should_stop:  # The job may have been stopped before it could cancel an alarm of its own.
                    signal.alarm(0)
                    self._should_stop = None
        finally:
            self._busy = False
            self._free.set()

    def interrupt(self, when: Callable[[], bool]) -> None:
        """Raise Abandoned in the job, even inside a sleep or a read, if `when` still holds by then."""
        self._should_stop = when
        signal.pthread_kill(threading.main_thread().ident or 0, _SIGNAL)

    def reclaim(self, wait_seconds: float, interrupt_seconds: float) -> bool:
        """After `finish`, wait for the job and then interrupt it whatever it is doing. Return whether it has ended."""
        deadline = time.monotonic() + wait_seconds + interrupt_seconds
        self._free.wait(wait_seconds)
        while not self._free.is_set() and time.monotonic() < deadline:
            self.interrupt(lambda: True)
            self._free.wait(_INTERRUPT_SECONDS)
        return self._free.is_set()

    def _on_signal(self, _: int, frame: FrameType | None) -> None:
        # Never interrupt the runner's own code, which may be half-way through a message.
        in_the_cube = self._busy and frame and not frame.f_code.co_filename.startswith(_RUNNER)
        if in_the_cube and self._should_stop and self._should_stop():
            raise Abandoned
