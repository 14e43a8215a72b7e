"""Exchange JSON lines between a Dask worker and the supervisor that it has started. Neither ever waits to write."""

import contextlib
import json
import queue
import select
import socket
import threading

from cube_tui.suites.recorder import Record

_FLUSH_SECONDS = 30.0


class WorkerPipe:
    def __init__(self, descriptor: int) -> None:
        self._socket = socket.socket(fileno=descriptor)
        self._partial = bytearray()
        self._outbox: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self._writer = threading.Thread(target=self._write, daemon=True)
        self._writer.start()
        self.is_closed = False

    def _write(self) -> None:
        with contextlib.suppress(OSError):
            while data := self._outbox.get():
                self._socket.sendall(data)

    def send(self, message: Record) -> None:
        if not self.is_closed:
            self._outbox.put(json.dumps(message, separators=(",", ":")).encode() + b"\n")

    def wait(self, seconds: float) -> bool:
        poll = select.poll()  # A worker may hold more descriptors than `select` can name.
        poll.register(self._socket, select.POLLIN)
        return bool(poll.poll(1000 * seconds))

    def read_lines(self, seconds: float) -> bytes:
        if self.is_closed or not self.wait(seconds):
            return b""
        data = b""
        with contextlib.suppress(OSError):
            data = self._socket.recv(2**20)
        self.is_closed |= not data
        head, newline, rest = data.rpartition(b"\n")
        if not newline:
            self._partial += rest
            return b""
        lines = bytes(self._partial) + head
        self._partial = bytearray(rest)
        return lines

    def receive(self, seconds: float) -> list[Record]:
        return [json.loads(line) for line in self.read_lines(seconds).splitlines()]

    def disconnect(self) -> None:
        self.is_closed = True
        with contextlib.suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)

    def finish(self) -> None:
        """Close the socket, once all that has been sent is written."""
        self._outbox.put(b"")
        self._writer.join(_FLUSH_SECONDS)
        self._socket.close()
