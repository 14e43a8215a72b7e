"""Worker processes that read whole transcripts and run regexes, so that neither can stall the service."""

import contextlib
import gc
import importlib
import time
from collections.abc import Iterator
from typing import Any, Generic, TypeVar

from cube_tui.processes.helper import WORKER_NICENESS, Helper, parent_connection
from cube_tui.processes.spawn import import_numpy

Task = TypeVar("Task")
_IDLE_SECONDS = 30.0


class SearchWorker(Helper, Generic[Task]):
    def __init__(self, may_fork: bool) -> None:
        super().__init__(__name__, nice=WORKER_NICENESS, may_fork=may_fork)
        self.task: Task | None = None
        self.since = time.monotonic()


class SearchPool(Generic[Task]):
    def __init__(self, size: int, may_fork: bool) -> None:
        self.size, self._may_fork = size, may_fork
        self._all: list[SearchWorker[Task]] = []

    @property
    def tasks(self) -> list[Task]:
        return [one.task for one in self._all if one.task is not None]

    @property
    def connections(self) -> list[Any]:
        return [one.connection for one in self._all if one.task is not None]

    def submit(self, job: object, task: Task) -> None:
        """There must be fewer tasks than its size."""
        scanner = next((one for one in self._all if one.task is None), None)
        if scanner is None:
            self._all.append(scanner := SearchWorker(self._may_fork))
        scanner.task = task
        scanner.send(job)

    def arrivals(self, last: type) -> Iterator[tuple[Task, Any]]:
        """At most one message from each. None tells of a worker's death, and one of the kind `last` ends its task."""
        for scanner in list(self._all):
            if (task := scanner.task) is not None and scanner.connection.poll():
                message = scanner.receive()
                if message is None:
                    scanner.kill()
                    self._all.remove(scanner)
                elif isinstance(message, last):
                    scanner.task, scanner.since = None, time.monotonic()
                yield task, message

    def shrink(self) -> None:
        for scanner in [one for one in self._all if one.task is None and time.monotonic() - one.since > _IDLE_SECONDS]:
            scanner.kill()
            self._all.remove(scanner)

    def close(self) -> None:
        while self._all:
            self._all.pop().kill()


def main(descriptor: str) -> None:
    import_numpy()
    do, parent = importlib.import_module("cube_tui.search.worker").do, parent_connection(descriptor)
    gc.freeze()
    gc.set_threshold(20_000)
    with contextlib.suppress(EOFError, OSError):
        while True:
            for message in do(parent.recv()):
                parent.send(message)
