"""The far end receives orders on standard input and sends messages on standard output."""

import contextlib
import os
import queue
import select
import signal
import threading
import time
from typing import IO

from cube_tui.model.wire import WireError
from cube_tui.protocol.frames import read_frame, write_frame
from cube_tui.remote import messages
from cube_tui.remote.messages import MAX_ANSWER_BYTES, MAX_BYTES, PULSE_SECONDS, Message, Order, Pulse, Reply

_ABANDONED_SECONDS = 120.0  # A cut that neither end's ssh notices must leave nothing running.
_LAST_SECONDS = 10.0  # Once the link has ended, the service has this long to save its cache.


class LinkEnded(BaseException):
    """The near side has gone."""


class StandardStreams:
    def __init__(self, incoming: IO[bytes], outgoing: IO[bytes]) -> None:
        self._incoming = incoming
        self._outgoing = outgoing
        self._sending = threading.Lock()
        self._inbox: queue.SimpleQueue[Order] = queue.SimpleQueue()
        self.arrivals, self._wake = os.pipe()  # `arrivals` is readable while the inbox is not empty.
        self._heard_at = time.monotonic()
        self._gone = threading.Event()
        self.interruptible = False  # This is set during long work that takes no orders.

    def start(self) -> None:
        for work in (self._receive, self._pulse, self._exit_when_link_ends):
            threading.Thread(target=work, daemon=True).start()

    def _receive(self) -> None:
        try:
            while frame := read_frame(self._incoming):
                order = messages.unpacked(frame, Order, MAX_ANSWER_BYTES)
                self._heard_at = time.monotonic()
                if not isinstance(order, Pulse):
                    os.write(self._wake, b".")
                    self._inbox.put(order)
        except (OSError, WireError) as error:
            self.send(messages.Failed(f"it was sent something that it does not know: {error}"))
        self._gone.set()

    def _pulse(self) -> None:
        while not self._gone.wait(PULSE_SECONDS):
            self.send(Pulse())

    def _exit_when_link_ends(self) -> None:
        while not self._gone.wait(PULSE_SECONDS) and time.monotonic() - self._heard_at < _ABANDONED_SECONDS:
            pass
        self._gone.set()
        os.write(self._wake, b".")
        if self.interruptible:
            os.kill(os.getpid(), signal.SIGTERM)
        time.sleep(_LAST_SECONDS)
        os._exit(0)

    def take(self) -> list[Order]:
        if self._gone.is_set():
            raise LinkEnded
        orders = [self._inbox.get() for _ in range(self._inbox.qsize())]
        if orders:
            os.read(self.arrivals, len(orders))
        return orders

    def wait_for_orders(self) -> list[Order]:
        while True:
            select.select([self.arrivals], [], [])
            if orders := self.take():
                return orders

    def send(self, message: Message) -> None:
        data = messages.packed(message, MAX_ANSWER_BYTES if isinstance(message, Reply) else MAX_BYTES)
        with self._sending, contextlib.suppress(OSError):  # If the near side has gone, the other stream shows it.
            write_frame(self._outgoing, data)
