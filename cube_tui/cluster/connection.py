"""Wrap a Dask client so that it never keeps its caller waiting: all that it learns arrives in one queue."""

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
_MAX_BYTES_KEPT = 2**25  # The scheduler is told to forget our events when it holds more than this.


class ClusterConnection:
    def __init__(self, address: str, timeout: float, spec: worker_session.SessionSpec) -> None:
        # Given no address Dask starts a cluster, and given `inproc://` it probes the route to a public address.
        assert address and not address.startswith("inproc:")
        self.address = address
        self._timeout = timeout
        self._spec = spec
        self.build = worker_session.build()
        self.inbox: queue.SimpleQueue[tuple[Any, ...]] = queue.SimpleQueue()
        self._client: Any = None
        self._closed = threading.Event()
        self._bytes_kept = 0
        self._orders: dict[str, queue.SimpleQueue[Any]] = {}
        warnings.simplefilter("ignore", VersionMismatchWarning)
        for name in logging.root.manager.loggerDict:  # We report what matters in our own words.
            if name.startswith(("distributed", "tornado")):
                logging.getLogger(name).disabled = True
        _start_thread(self._run)

    def _run(self) -> None:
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
        for topic in ("print", "warn"):  # These come from other people's tasks.
            client.unsubscribe_topic(topic)
        client.subscribe_topic(self._spec.topic, self._on_event)
        self._forget_events()  # This shows at once whether the scheduler has cube-tui, without which it takes no task.

    def _forget_events(self, seconds: float = _CALL_SECONDS) -> None:
        self._bytes_kept = 0
        self._client.run_on_scheduler(worker_session.forget_events, self._spec.topic, callback_timeout=seconds)

    def _on_event(self, event: tuple[float, Any]) -> None:
        self._bytes_kept += len(event[1][-1])
        self.inbox.put(("event", *event[1]))

    def _poll_workers(self) -> None:
        client = self._client
        known = None
        while client.status == "running":
            threads = client.nthreads(callback_timeout=_CALL_SECONDS)
            if threads != known:
                workers = client.sync(client.scheduler.identity, n_workers=-1, callback_timeout=_CALL_SECONDS)
                found = {address: (str(one["name"]), one["nthreads"]) for address, one in workers["workers"].items()}
                self.inbox.put(("workers", found))
                known = threads
            if self._bytes_kept > _MAX_BYTES_KEPT:
                self._forget_events()
            if self._closed.wait(_POLL_SECONDS):
                return

    @property
    def is_lost(self) -> bool:
        return self._client is not None and self._client.status != "running"

    def _run_on(self, worker: str, function: Callable[..., Any], *arguments: Any) -> Any:
        """Run a function on a worker at once, however busy its threads are."""
        return self._client.run(function, *arguments, workers=[worker], callback_timeout=_CALL_SECONDS)[worker]

    def check(self, worker: str) -> None:
        def ask() -> None:
            check_result = None
            problem = ""
            try:
                build, check_result = self._run_on(worker, worker_session.check, self._spec, self.build)
                problem = "" if build == self.build else f"it runs cube-tui {build}, and this is {self.build}"
            except Exception as error:
                problem = _cause(error)
            self.inbox.put(("checked", worker, check_result, problem))

        _start_thread(ask)

    def order(self, worker: str, order: Any) -> None:
        """Send an order to a worker. Its orders arrive in sequence, and a frozen worker delays no other."""

        def deliver() -> None:
            while True:
                with contextlib.suppress(Exception):  # The loss of a worker shows in the next poll.
                    self._run_on(worker, worker_session.obey, self._spec.topic, self._orders[worker].get())

        if worker not in self._orders:
            self._orders[worker] = queue.SimpleQueue()
            _start_thread(deliver)
        self._orders[worker].put(order)

    def submit(self, name: str, workers: list[str], function: Callable[..., None], *arguments: Any) -> Any:
        """Return the future of a task that runs on one of these workers until the future is released."""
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
    """Raise ClusterError for a missing TLS setting or file, since Dask's own errors name neither."""
    settings = Security()
    files = {
        "CA_FILE": settings.tls_ca_file,
        "CLIENT__CERT": settings.tls_client_cert,
        "CLIENT__KEY": settings.tls_client_key,
    }
    for name, file in files.items():
        variable = f"DASK_DISTRIBUTED__COMM__TLS__{name}"
        if not file and name != "CLIENT__KEY":  # The certificate's file may hold the key too.
            raise ClusterError(f"TLS needs {variable}, or that setting in Dask's configuration")
        # A value with a line break is the content itself.
        if file and "\n" not in file and not os.access(file, os.R_OK):
            raise ClusterError(f"{variable} is {file}, which cannot be read")


def _start_thread(work: Callable[[], None]) -> None:
    threading.Thread(target=work, daemon=True).start()


def _cause(error: BaseException) -> str:
    if "No module named 'cube_tui" in str(error):  # The error's type does not always survive being sent.
        return "it lacks cube-tui, or has an older one"
    message = str(error) or ("it did not answer" if isinstance(error, TimeoutError) else type(error).__name__)
    return f"{message} ({error.__cause__})" if str(error.__cause__ or "") not in message else message
