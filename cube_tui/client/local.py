"""A client that reads the files once, in this process: for the commands and the API."""

from collections.abc import Callable

from cube_tui.client import Client
from cube_tui.ingest.groundwork import Groundwork
from cube_tui.protocol.answers import SchemeSummary, Selected
from cube_tui.protocol.hosts import AwaitHosts, Reconnect
from cube_tui.protocol.messages import AnyAnswer, AnyRequest
from cube_tui.protocol.requests import Sources, WatchPaths
from cube_tui.spawn import import_numpy


class LocalClient(Client):
    """Its answers are whole: it reads as much more as a query turns out to need."""

    def __init__(
        self, sources: Sources, progress: Callable[[int, int], None] | None = None, *, workers: bool = True
    ) -> None:
        """Without `workers` it starts no process, and leaves NumPy's settings to the program that it runs in."""
        groundwork = Groundwork(sources)
        if workers:
            groundwork.start_reading()
            import_numpy()
        from cube_tui.ingest.service import Service

        self._service, self._progress, self._workers = Service(groundwork), progress, workers
        self._has_read = False
        if workers and self._service.hosts.mirrors:
            from cube_tui.client.hosts import greet_hosts

            greet_hosts(self, sources.hosts)

    @property
    def scheme(self) -> SchemeSummary:
        return self._service.pipeline.scheme.summary

    @property
    def scheme_errors(self) -> dict[str, str]:
        return self._service.scheme_files.errors

    def answer(self, request: AnyRequest) -> AnyAnswer:
        service = self._service
        if isinstance(request, AwaitHosts | Reconnect):  # these come before the reading
            answer = service.prepare(request)
            return answer() if callable(answer) else answer
        while True:
            if not self._has_read:
                service.read_all(self._progress, self._workers)
                service.hosts.read_all(self._progress)
            answer = service.prepare(request)
            undecided = isinstance(answer, Selected) and answer.undecided
            self._has_read = not (undecided and (service.pipeline.waiting or service.hosts.busy))
            if self._has_read:
                self._has_read = not isinstance(request, WatchPaths)
                return answer() if callable(answer) else answer

    def close(self) -> None:
        self._service.close()
