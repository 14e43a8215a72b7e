"""Keeps one host connected, on a thread of its own, and turns what it sends into what the mirror can take in."""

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
from cube_tui.protocol.messages import AnyAnswer, AnyRequest
from cube_tui.remote import messages
from cube_tui.remote.awaited import Awaited
from cube_tui.remote.connection import SshConnection
from cube_tui.remote.messages import MOST_ANSWER_BYTES, MOST_BYTES, Ask, Files, Gone, ReadFurther, ReadState, Want
from cube_tui.remote.receiving import Receiver
from cube_tui.remote.ssh import LinkError
from cube_tui.store.packing import pack_segment
from cube_tui.store.segment import Segment
from cube_tui.text import clean, shorten

_FIRST_REST, _LONGEST_REST = 0.5, 30.0
_REST_AFTER_A_REFUSAL = 300.0  # failed sign-ins can get an address banned
_STEADY_SECONDS = 10.0  # after a connection that has held this long, the rests start over
_OVERDUE_SECONDS = 1.0
_MOST_BYTES_OF_A_FILE, _MOST_WAITING = 2**28, 20_000
_stamps = itertools.count(time.time_ns())  # a file that is sent again counts as changed


class Arrival(NamedTuple):
    segment: Segment
    half_written: list[int]
    pieces: list[Segment]  # of a growing file: the new ones before `segment`
    keeps: int


class _Asked(NamedTuple):
    kind: type[Answer]
    give: Callable[[AnyAnswer], None]
    at: float


Event = HostState | Arrival | Gone | ReadState


class Link:
    def __init__(self, host: Host, want: Want, wake: Callable[[], None]) -> None:
        """It calls `wake` after each addition to `events`."""
        self.host, self._want, self._wake = host, want, wake
        self.events: queue.SimpleQueue[Event] = queue.SimpleQueue()
        self.state = HostState(host.name)
        self.tried = threading.Event()
        self.version = ""
        self.orders = 0  # on this connection
        self._lock, self._retry = threading.Lock(), threading.Event()
        self._connection: SshConnection | None = None
        self._asked: dict[int, _Asked] = {}
        self._numbers = itertools.count(1)
        self._socket, self._closed = "", False
        threading.Thread(target=self._keep_connected, name=f"link {host.name}", daemon=True).start()

    def order(self, order: Want | ReadFurther) -> None:
        with self._lock:
            self._want = order if isinstance(order, Want) else self._want
            if self._connection and self.state.phase == "connected":
                self.orders += 1
                self._connection.send(order)

    def ask(
        self, request: AnyRequest, kind: type[Answer], finish: Callable[[AnyAnswer], AnyAnswer] = lambda answer: answer
    ) -> Awaited:
        awaited = Awaited()
        with self._lock:
            if self._connection and self.state.phase == "connected":
                number = next(self._numbers)
                self._asked[number] = _Asked(kind, lambda answer: awaited.give(finish(answer)), time.monotonic())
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
                self._tell_state(HostState(self.host.name))
            self._retry.set()

    def close(self) -> None:
        with self._lock:
            self._closed = True
            if self._connection:
                self._connection.cut()
        self._retry.set()

    def drop(self, why: str) -> None:
        """For what only the mirror can tell is wrong."""
        self.close()
        self._tell_state(HostState(self.host.name, "lost", why, heard=time.time()))

    def _tell(self, event: Event) -> None:
        self.events.put(event)
        self._wake()

    def _tell_state(self, state: HostState) -> None:
        self.state = state
        self._tell(state)

    def _keep_connected(self) -> None:
        rest = _FIRST_REST
        while not self._closed:
            began = time.monotonic()
            error, heard = self._run_once()
            with self._lock:
                asked, self._asked, self._connection = self._asked, {}, None
                if not self._closed:
                    why, before = shorten(clean(error.why), 300), self.state
                    lost = error.advice, error.needs_answer, heard or before.heard, before.runs_folder
                    self._tell_state(HostState(self.host.name, "lost", why, *lost))
            self.tried.set()
            for _, give, _ in asked.values():
                give(self._out_of_reach())
            rest = _FIRST_REST if heard and time.monotonic() - began > _STEADY_SECONDS else rest
            pause = _REST_AFTER_A_REFUSAL if error.needs_answer else rest * random.uniform(0.8, 1.2)
            self._retry.wait(pause if self._want.sources.watch or self._want.suites else None)
            self._retry.clear()
            rest = min(2 * rest, _LONGEST_REST)

    def _run_once(self) -> tuple[LinkError, float | None]:
        """Returns why it ended, and when the host was last heard from."""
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
        except Exception as error:  # whatever it has sent must cost no more than its own link
            cause = str(error) if isinstance(error, WireError | msgspec.MsgspecError) else repr(error)
            return LinkError(f"it sent something that cannot be used: {cause}"), connection.heard
        finally:
            connection.close()
        return LinkError("closed"), connection.heard

    def _receive(self, connection: SshConnection) -> None:
        receiver = Receiver(self.host.name, connection.lag)
        assembly = _Assembly(receiver)
        while not self._closed:
            report = connection.receive(lambda: MOST_ANSWER_BYTES if self._asked else MOST_BYTES)
            if self.events.qsize() > _MOST_WAITING:
                raise LinkError("it sends faster than its rows can be taken in")
            match report:
                case messages.Welcome() if self.state.phase != "connected":
                    with self._lock:
                        self.orders, self.version = 1, connection.version
                        connection.send(self._want)
                        folder = receiver.path(report.runs_folder or "/")
                        self._tell_state(HostState(self.host.name, "connected", runs_folder=folder))
                    self.tried.set()
                case messages.Failed():
                    raise LinkError(f"cube-tui has failed there: {report.why}")
                case _ if self.state.phase != "connected":
                    raise WireError("it does not begin with a welcome")
                case Files():
                    if arrival := assembly.add(report):
                        self._tell(arrival)
                case Gone():
                    self._tell(Gone(sorted(set(map(receiver.path, report.paths)))))
                case ReadState():
                    report.roots = {
                        path: [receiver.path(root or "/") for root in roots] for path, roots in report.roots.items()
                    }
                    self._tell(report)
                case messages.Reply() if report.number in self._asked:
                    kind, give, _ = self._asked[report.number]
                    if not isinstance(report.answer, kind | Refused):
                        raise WireError(f"{type(report.answer).__name__} is no answer to what was asked")
                    answer = receiver.answer(report.answer)
                    del self._asked[report.number]
                    give(answer)


class _Assembly:
    """A long file takes several messages, and is taken in whole or not at all."""

    def __init__(self, receiver: Receiver) -> None:
        self._receiver = receiver
        self._begin()

    def _begin(self) -> None:
        self._path = ""
        self._rows: list[Row] = []
        self._pieces: list[Segment] = []
        self._bytes = 0

    def add(self, files: Files) -> Arrival | None:
        readings = self._receiver.readings(files, next(_stamps))
        for reading, digest in zip(readings, files.digests, strict=False):
            reading.digest = digest
        first = readings[0]
        if (self._path or files.then or files.keeps) and (len(readings) > 1 or self._path not in ("", first.path)):
            raise WireError("a file's rows are mixed with another's")
        self._path = first.path
        self._rows += first.rows
        self._bytes += sum(len(row.id) + len(row.reason) + 50 for row in first.rows) + 50
        if self._bytes > _MOST_BYTES_OF_A_FILE:
            raise WireError(f"{first.path} has too many rows")
        if files.then == "more":
            return None
        first.rows, self._rows = self._rows, []
        segment = Segment(pack_segment(readings, files.scoring, files.book))

        def numbers(sent: list[int]) -> list[int]:
            return [segment.paths.place(readings[number].path) for number in sent]

        segment.state["stale"][numbers(files.stale)] = True
        if files.then == "piece":
            segment.is_piece = True
            self._pieces.append(segment)
            return None
        arrival = Arrival(segment, numbers(files.half_written), self._pieces, files.keeps)
        self._begin()
        return arrival
