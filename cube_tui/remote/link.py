"""A link keeps one host connected, on a thread of its own, and turns what the host sends into events for a mirror."""

import itertools
import queue
import random
import threading
import time
from collections.abc import Callable
from typing import NamedTuple

import msgspec

from cube_tui.model.hosts import Host, HostState
from cube_tui.model.row import Row
from cube_tui.model.wire import WireError
from cube_tui.protocol.answers import Answer, Done, Refused
from cube_tui.protocol.requests import Request
from cube_tui.remote import messages
from cube_tui.remote.awaited import Awaited
from cube_tui.remote.connection import SshConnection
from cube_tui.remote.messages import MAX_ANSWER_BYTES, MAX_BYTES, Ask, Files, Gone, ReadFurther, ReadState, Want
from cube_tui.remote.receiving import Receiver
from cube_tui.remote.ssh import LinkError
from cube_tui.store.results import MirroredResults, PackedResults, pack_results
from cube_tui.text import clean, shorten

_FIRST_BACKOFF_SECONDS = 0.5
_MAX_BACKOFF_SECONDS = 30.0
_BACKOFF_AFTER_A_REFUSAL_SECONDS = 300.0  # Failed sign-ins can get an address banned.
_STEADY_SECONDS = 10.0  # After a connection that has held this long, the backoff starts over.
_OVERDUE_SECONDS = 1.0
_MAX_BYTES_OF_A_FILE = 2**28
_MAX_WAITING_EVENTS = 20_000
_stamps = itertools.count(time.time_ns())  # A file that is sent again gets a new stamp, and so counts as changed.


class _PendingRequest(NamedTuple):
    kind: type[Answer]
    give: Callable[[Answer], None]
    at: float


LinkEvent = HostState | MirroredResults | Gone | ReadState


class Link:
    def __init__(self, host: Host, want: Want, wake: Callable[[], None]) -> None:
        """Start connecting. `wake` is called after each addition to `events`."""
        self.host = host
        self._want = want
        self._wake = wake
        self.events: queue.SimpleQueue[LinkEvent] = queue.SimpleQueue()
        self.state = HostState(host.name)
        self.tried = threading.Event()  # This is set once an attempt to connect has succeeded or failed.
        self.version = ""
        self.orders = 0  # This counts the orders that were sent on the present connection.
        self._lock = threading.Lock()
        self._retry = threading.Event()
        self._connection: SshConnection | None = None
        self._asked: dict[int, _PendingRequest] = {}
        self._numbers = itertools.count(1)
        self._socket = ""
        self._closed = False
        threading.Thread(target=self._keep_connected, name=f"link {host.name}", daemon=True).start()

    def order(self, order: Want | ReadFurther) -> None:
        with self._lock:
            if isinstance(order, Want):
                self._want = order  # It is sent again on each new connection.
            if self._connection and self.state.phase == "connected":
                self.orders += 1
                self._connection.send(order)

    def ask(
        self, request: Request, kind: type[Answer], finish: Callable[[Answer], Answer] = lambda answer: answer
    ) -> Awaited:
        awaited = Awaited()
        with self._lock:
            if self._connection and self.state.phase == "connected":
                number = next(self._numbers)
                self._asked[number] = _PendingRequest(
                    kind, lambda answer: awaited.give(finish(answer)), time.monotonic()
                )
                self._connection.send(Ask(number, request))
                return awaited
        awaited.give(self._out_of_reach())
        return awaited

    @property
    def has_orders_under_way(self) -> bool:
        return any(asked.kind is Done for asked in list(self._asked.values()))

    @property
    def is_slow(self) -> bool:
        return any(time.monotonic() - asked.at > _OVERDUE_SECONDS for asked in list(self._asked.values()))

    def _out_of_reach(self) -> Refused:
        return Refused(f"{self.host.name} is out of reach: {self.state.why or 'it is not connected yet'}")

    def reconnect(self, socket: str) -> None:
        self._socket = socket or self._socket
        if self.state.phase == "lost":
            self.tried.clear()
            if self.state.heard is None:
                self._set_state(HostState(self.host.name))
            self._retry.set()

    def close(self) -> None:
        with self._lock:
            self._closed = True
            if self._connection:
                self._connection.cut()
        self._retry.set()

    def give_up(self, why: str) -> None:
        """Close the link for good, because of a fault that only the mirror can detect."""
        self.close()
        self._set_state(HostState(self.host.name, "lost", why, heard=time.time()))

    def _emit(self, event: LinkEvent) -> None:
        self.events.put(event)
        self._wake()

    def _set_state(self, state: HostState) -> None:
        self.state = state
        self._emit(state)

    def _keep_connected(self) -> None:
        backoff = _FIRST_BACKOFF_SECONDS
        while not self._closed:
            began = time.monotonic()
            error, heard = self._run_once()
            self._note_loss(error, heard)
            if heard and time.monotonic() - began > _STEADY_SECONDS:
                backoff = _FIRST_BACKOFF_SECONDS
            pause = _BACKOFF_AFTER_A_REFUSAL_SECONDS if error.needs_answer else backoff * random.uniform(0.8, 1.2)
            # A command that reads once connects again only when it is told to.
            self._retry.wait(pause if self._want.sources.watch or self._want.suites else None)
            self._retry.clear()
            backoff = min(2 * backoff, _MAX_BACKOFF_SECONDS)

    def _note_loss(self, error: LinkError, heard: float | None) -> None:
        """Report the host as lost, and refuse the requests that it has not answered."""
        with self._lock:
            unanswered = self._asked
            self._asked = {}
            self._connection = None
            if not self._closed:
                why = shorten(clean(error.why), 300)
                heard = heard or self.state.heard
                folder = self.state.runs_folder
                self._set_state(HostState(self.host.name, "lost", why, error.advice, error.needs_answer, heard, folder))
        self.tried.set()
        for request in unanswered.values():
            request.give(self._out_of_reach())

    def _run_once(self) -> tuple[LinkError, float | None]:
        """Connect and receive until that ends. Return why it ended, and when the host was last heard from."""
        try:
            connection = SshConnection(self.host, self._socket)
        except OSError as error:
            return LinkError(f"ssh cannot be started: {error.strerror}"), None
        try:
            with self._lock:
                self._connection = connection
                if self._closed:
                    connection.cut()
            connection.greet()
            self._receive(connection)
        except LinkError as error:
            return error, connection.heard
        except Exception as error:  # Whatever a host has sent must cost no more than its own link.
            cause = str(error) if isinstance(error, WireError | msgspec.MsgspecError) else repr(error)
            return LinkError(f"it sent something that cannot be used: {cause}"), connection.heard
        finally:
            connection.close()
        return LinkError("closed"), connection.heard

    def _receive(self, connection: SshConnection) -> None:
        receiver = Receiver(self.host.name, connection.lag)
        assembler = _Assembler(receiver)
        while not self._closed:
            report = connection.receive(lambda: MAX_ANSWER_BYTES if self._asked else MAX_BYTES)
            if self.events.qsize() > _MAX_WAITING_EVENTS:
                raise LinkError("it sends faster than its rows can be taken in")
            match report:
                case messages.Welcome() if self.state.phase != "connected":
                    with self._lock:
                        self.orders = 1
                        self.version = connection.version
                        connection.send(self._want)
                        folder = receiver.path(report.runs_folder or "/")
                        self._set_state(HostState(self.host.name, "connected", runs_folder=folder))
                    self.tried.set()
                case messages.Failed():
                    raise LinkError(f"cube-tui has failed there: {report.why}")
                case _ if self.state.phase != "connected":
                    raise WireError("it does not begin with a welcome")
                case Files():
                    if results := assembler.add(report):
                        self._emit(results)
                case Gone():
                    self._emit(Gone(sorted(set(map(receiver.path, report.paths)))))
                case ReadState():
                    report.roots = {
                        path: [receiver.path(root or "/") for root in roots] for path, roots in report.roots.items()
                    }
                    self._emit(report)
                case messages.Reply() if report.number in self._asked:
                    kind, give, _ = self._asked[report.number]
                    if not isinstance(report.answer, kind | Refused):
                        raise WireError(f"{type(report.answer).__name__} is no answer to what was asked")
                    answer = receiver.answer(report.answer)
                    del self._asked[report.number]
                    give(answer)


class _Assembler:
    """A long file takes several messages. The assembler gathers them, so that it is stored whole or not at all."""

    def __init__(self, receiver: Receiver) -> None:
        self._receiver = receiver
        self._reset()

    def _reset(self) -> None:
        self._path = ""
        self._rows: list[Row] = []
        self._pieces: list[PackedResults] = []
        self._bytes = 0

    def add(self, files: Files) -> MirroredResults | None:
        """Return the results that this message completes, or None if more of its file is to come."""
        results = self._receiver.file_results(files, next(_stamps))
        first = results[0]
        is_part_of_a_file = self._path or files.then or files.keeps
        if is_part_of_a_file and (len(results) > 1 or self._path not in ("", first.path)):
            raise WireError("a file's rows are mixed with another's")
        self._path = first.path
        self._rows += first.rows
        self._bytes += sum(len(row.id) + len(row.reason) + 50 for row in first.rows) + 50
        if self._bytes > _MAX_BYTES_OF_A_FILE:
            raise WireError(f"{first.path} has too many rows")
        if files.then == "more":
            return None
        first.rows = self._rows
        self._rows = []
        packed = pack_results(results, files.scoring, files.book)
        stale = [results[place].path for place in files.stale]
        if files.then == "piece":
            self._pieces.append(packed)
            return None
        half_written = [results[place].path for place in files.half_written]
        whole = MirroredResults(packed, stale, half_written, files.keeps, self._pieces)
        self._reset()
        return whole
