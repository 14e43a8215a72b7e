"""`cube-tui serve`: the far end of a link, on standard input and output. It ends when they do."""

import contextlib
import gc
import os
import queue
import signal
import threading
import time
from typing import IO, NoReturn

from cube_tui.model.wire import WireError
from cube_tui.processes.spawn import import_numpy
from cube_tui.protocol.frames import read_frame, write_frame
from cube_tui.remote import messages
from cube_tui.remote.messages import MOST_ANSWER_BYTES, MOST_BYTES, PULSE_SECONDS, Message, Order, Pulse, Reply
from cube_tui.settings.folders import runs_folder

_ABANDONED_SECONDS = 120.0  # a cut that neither end's ssh notices must leave nothing running
_LAST_SECONDS = 10.0  # to save the index


class LinkEnded(BaseException):
    """The near side has gone."""


class StandardStreams:
    def __init__(self, incoming: IO[bytes], outgoing: IO[bytes]) -> None:
        self._incoming, self._outgoing = incoming, outgoing
        self._sending = threading.Lock()
        self._inbox: queue.SimpleQueue[Order] = queue.SimpleQueue()
        self.arrivals, self._wake = os.pipe()  # readable while the inbox is not empty
        self._heard, self._gone = time.monotonic(), threading.Event()
        self.interruptible = False  # while it does long work that looks at no order

    def start(self) -> None:
        for work in (self._receive, self._pulse, self._see_to_the_end):
            threading.Thread(target=work, daemon=True).start()

    def _receive(self) -> None:
        try:
            while frame := read_frame(self._incoming):
                order, self._heard = messages.unpacked(frame, Order, MOST_ANSWER_BYTES), time.monotonic()
                if not isinstance(order, Pulse):
                    os.write(self._wake, b".")
                    self._inbox.put(order)
        except (OSError, WireError) as error:
            self.send(messages.Failed(f"it was sent something that it does not know: {error}"))
        self._gone.set()

    def _pulse(self) -> None:
        while not self._gone.wait(PULSE_SECONDS):
            self.send(Pulse())

    def _see_to_the_end(self) -> None:
        while not self._gone.wait(PULSE_SECONDS) and time.monotonic() - self._heard < _ABANDONED_SECONDS:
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

    def send(self, message: Message) -> None:
        data = messages.packed(message, MOST_ANSWER_BYTES if isinstance(message, Reply) else MOST_BYTES)
        with self._sending, contextlib.suppress(OSError):  # that the near side has gone shows on the other stream
            write_frame(self._outgoing, data)


def _end(*_: object) -> NoReturn:
    raise LinkEnded


def main() -> NoReturn:
    gc.disable()  # importing makes many objects and no garbage
    # Whatever a format plug-in prints must not get into the messages.
    incoming, outgoing = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    for descriptor in (0, 1, 2):
        os.dup2(os.open(os.devnull, os.O_RDWR), descriptor)
    outgoing.write(messages.greeting(time.time()))
    line = StandardStreams(incoming, outgoing)
    signal.signal(signal.SIGTERM, _end)
    try:
        line.send(messages.Welcome(runs_folder()))
        line.start()
        import_numpy()
        from cube_tui.remote.far_side import serve

        gc.freeze()
        gc.set_threshold(50_000)
        gc.enable()
        serve(line)
    except LinkEnded:
        pass
    except Exception as error:
        line.send(messages.Failed(f"{type(error).__name__}: {error}"))
        os._exit(1)
    os._exit(0)  # a read that hangs must not keep it
