"""Search workers read whole transcripts and run regexes in other processes, so that neither stalls the service."""

from collections.abc import Iterator
from typing import Any, Generic

from cube_tui.processes.pool import PoolWorker, ProcessPool, Task, serve_tasks
from cube_tui.processes.spawn import import_numpy

_IDLE_SECONDS = 30.0


class SearchPool(ProcessPool[PoolWorker[Task]], Generic[Task]):
    def __init__(self, size: int, may_fork: bool) -> None:
        super().__init__(lambda: PoolWorker(__name__, may_fork), _IDLE_SECONDS)
        self.size = size

    @property
    def tasks(self) -> list[Task]:
        return [worker.task for worker in self.workers if worker.task is not None]

    @property
    def connections(self) -> list[Any]:
        return [worker.connection for worker in self.busy]

    def submit(self, job: object, task: Task) -> None:
        """Send a job to an idle or new worker. The caller makes sure that there are fewer than `size` tasks."""
        worker = self.idle[0] if self.idle else self.add_worker()
        worker.start_task(task, job)

    def arrivals(self, last: type) -> Iterator[tuple[Task, Any]]:
        """Yield at most one message from each worker, with its task.

        A message of the type `last` ends the task, and None means that the worker has died.
        """
        for worker in list(self.workers):
            task = worker.task
            if task is not None and worker.connection.poll():
                message = worker.receive()
                if message is None:
                    self.remove(worker)
                elif isinstance(message, last):
                    worker.finish_task()
                yield task, message


def main(descriptor: str) -> None:
    import_numpy()
    from cube_tui.search.worker import do

    serve_tasks(descriptor, do)
