"""A Dask client that never keeps its caller waiting: all that it learns arrives in one queue."""

import contextlib
import logging
import os
import queue
import threading
import warnings
from collections.abc import Callable
from typing import Any

from distributed import Client, Security
from distributed.versions import VersionMismatchWarning

from cube_tui.cluster import ClusterError, worker_session

_POLL_SECONDS = 0.25
_CALL_SECONDS = 90.0
_CLOSE_SECONDS = 3.0
_MOST_BYTES_KEPT = 2**25  # by the scheduler


class ClusterConnection:
    def __init__(self, address: str, timeout: float, spec: worker_session.SessionSpec) -> None:
        # Given no address Dask starts a cluster, and given `inproc://` it probes the route to a public address.
        assert address and not address.startswith("inproc:")
        self.address, self._timeout, self._spec = address, timeout, spec
        self.build = worker_session.build()
        self.inbox: queue.SimpleQueue[tuple[Any, ...]] = queue.SimpleQueue()
        self._client: Any = None
        self._closed = threading.Event()
        self._bytes_kept = 0
        self._orders: dict[str, queue.SimpleQueue[Any]] = {}
        warnings.simplefilter("ignore", VersionMismatchWarning)
        for name in logging.root.manager.loggerDict:  # what matters is told in our own words
            if name.startswith(("distributed", "tornado")):
                logging.getLogger(name).disabled = True
        _in_the_background(self._keep_up)

    def _keep_up(self) -> None:
        try:
            self._connect()
        except Exception as error:
            cause = _cause(error)
            if "<TCP (closed)" in cause:
                cause = "it hung up; if it uses TLS, its address begins with tls://"
            elif "<TLS (closed)" in cause:
                cause = "it hung up, as it does if it does not accept your certificate"
            self.inbox.put(("broken", f"cannot use the Dask scheduler at {self.address}: {cause}"))
            return
        with contextlib.suppress(Exception):
            self._poll_workers()
        self.inbox.put(("broken", self.lost))

    @property
    def lost(self) -> str:
        return f"the connection to the Dask scheduler at {self.address} was lost"

    def _connect(self) -> None:
        if self.address.startswith(("tls:", "wss:")):
            _check_tls_settings()
        self._client = client = Client(self.address, timeout=self._timeout, set_as_default=False, name="cube-tui")
        for topic in ("print", "warn"):  # of other people's tasks
            client.unsubscribe_topic(topic)
        client.subscribe_topic(self._spec.topic, self._on_event)
        self._forget_events()  # shows at once whether the scheduler has cube-tui, without which it takes no task

    def _forget_events(self, seconds: float = _CALL_SECONDS) -> None:
        self._bytes_kept = 0
        self._client.run_on_scheduler(worker_session.forget_events, self._spec.topic, callback_timeout=seconds)

    def _on_event(self, event: tuple[float, Any]) -> None:
        self._bytes_kept += len(event[1][-1])
        self.inbox.put(("event", *event[1]))

    def _poll_workers(self) -> None:
        client, known = self._client, None
        while client.status == "running":
            if (threads := client.nthreads(callback_timeout=_CALL_SECONDS)) != known:
                workers = client.sync(client.scheduler.identity, n_workers=-1, callback_timeout=_CALL_SECONDS)
                found = {address: (str(one["name"]), one["nthreads"]) for address, one in workers["workers"].items()}
                self.inbox.put(("workers", found))
                known = threads
            if self._bytes_kept > _MOST_BYTES_KEPT:
                self._forget_events()
            if self._closed.wait(_POLL_SECONDS):
                return

    @property
    def is_lost(self) -> bool:
        return self._client is not None and self._client.status != "running"

    def _run_on(self, worker: str, function: Callable[..., Any], *arguments: Any) -> Any:
        """At once, however busy the worker's threads are."""
        return self._client.run(function, *arguments, workers=[worker], callback_timeout=_CALL_SECONDS)[worker]

    def check(self, worker: str) -> None:
        def ask() -> None:
            facts, fault = None, ""
            try:
                build, facts = self._run_on(worker, worker_session.check, self._spec, self.build)
                fault = "" if build == self.build else f"it runs cube-tui {build}, and this is {self.build}"
            except Exception as error:
                fault = _cause(error)
            self.inbox.put(("checked", worker, facts, fault))

        _in_the_background(ask)

    def order(self, worker: str, order: Any) -> None:
        """A worker's orders keep their order, and a frozen worker holds up no other's."""

        def deliver() -> None:
            while True:
                with contextlib.suppress(Exception):  # a worker's loss shows in the next poll
                    self._run_on(worker, worker_session.obey, self._spec.topic, self._orders[worker].get())

        if worker not in self._orders:
            self._orders[worker] = queue.SimpleQueue()
            _in_the_background(deliver)
        self._orders[worker].put(order)

    def submit(self, name: str, workers: list[str], function: Callable[..., None], *arguments: Any) -> Any:
        """It runs on one of these workers, until its future is released."""
        key = f"{function.__name__}-{self._spec.topic}-{name}"
        future = self._client.submit(function, *arguments, key=key, workers=workers, allow_other_workers=False)
        future.add_done_callback(self._on_end)
        return future

    def _on_end(self, future: Any) -> None:
        if future.status == "error":
            self.inbox.put(("raised", future, future.exception()))

    def close(self) -> None:
        self._closed.set()
        if self._client is not None and not self.is_lost:
            with contextlib.suppress(Exception):
                self._forget_events(_CLOSE_SECONDS)
        if self._client is not None:
            with contextlib.suppress(Exception):
                self._client.close(_CLOSE_SECONDS)


def _check_tls_settings() -> None:
    """Dask's own errors name neither the setting nor the file."""
    settings = Security()
    files = {
        "CA_FILE": settings.tls_ca_file,
        "CLIENT__CERT": settings.tls_client_cert,
        "CLIENT__KEY": settings.tls_client_key,
    }
    for name, file in files.items():
        variable = f"DASK_DISTRIBUTED__COMM__TLS__{name}"
        if not file and name != "CLIENT__KEY":  # the certificate's file may hold it
            raise ClusterError(f"TLS needs {variable}, or that setting in Dask's configuration")
        if file and "\n" not in file and not os.access(file, os.R_OK):  # with a line break, it is the content
            raise ClusterError(f"{variable} is {file}, which cannot be read")


def _in_the_background(work: Callable[[], None]) -> None:
    threading.Thread(target=work, daemon=True).start()


def _cause(error: BaseException) -> str:
    if "No module named 'cube_tui" in str(error):  # its type does not always survive the journey
        return "it lacks cube-tui, or has an older one"
    said = str(error) or ("it did not answer" if isinstance(error, TimeoutError) else type(error).__name__)
    return f"{said} ({error.__cause__})" if str(error.__cause__ or "") not in said else said
