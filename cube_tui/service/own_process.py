"""A service that runs in a process of its own needs these, whether it serves a dashboard or an ssh link."""

import gc
import os
import queue
import threading
from collections.abc import Callable
from typing import IO, TypeVar

from cube_tui.protocol.answers import Refused

Result = TypeVar("Result")


def take_standard_streams(silence_errors: bool = False) -> tuple[IO[bytes], IO[bytes]]:
    """Return standard input and output for messages alone. Whatever a format plug-in prints then goes nowhere."""
    incoming, outgoing = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    for descriptor in (0, 1, 2) if silence_errors else (0, 1):
        os.dup2(os.open(os.devnull, os.O_RDWR), descriptor)
    return incoming, outgoing


def resume_garbage_collection() -> None:
    """Turn the collector back on after start-up, and have it ignore all that start-up has made."""
    gc.freeze()
    gc.set_threshold(50_000)
    gc.enable()


def result_or_refusal(work: Callable[[], Result]) -> Result | Refused:
    """Turn any error into a refusal, so that one bad episode or one odd query does not end the dashboard."""
    try:
        return work()
    except Exception as error:
        return Refused(f"it cannot be shown, for an unexpected {type(error).__name__}: {error}")


class BackgroundThread:
    """This thread does work that reads files, in order, so that a slow disk holds up no other answer."""

    def __init__(self) -> None:
        self._queue: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        threading.Thread(target=self._run, daemon=True).start()

    def submit(self, work: Callable[[], None]) -> None:
        self._queue.put(work)

    def _run(self) -> None:
        while True:
            work = self._queue.get()
            work()
