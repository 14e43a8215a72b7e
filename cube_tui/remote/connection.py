"""A connection is one run of ssh, with cube-tui at its other end."""

import contextlib
import os
import queue
import selectors
import signal
import subprocess
import threading
import time
from collections.abc import Callable

from cube_tui.model.hosts import Host
from cube_tui.model.wire import WireError
from cube_tui.protocol.frames import LENGTH_BYTES, write_frame
from cube_tui.remote import messages
from cube_tui.remote.messages import GREETING, LINK_VERSION, MAX_ANSWER_BYTES, PULSE_SECONDS, Order, Pulse, Report
from cube_tui.remote.ssh import LinkError, failure, how_to_install, serving_command

_GREETING_SECONDS = 30.0
_SILENCE_SECONDS = 3 * PULSE_SECONDS
_MAX_LOGIN_OUTPUT = 2**20
_MAX_STDERR = 2**12
_SAME_CLOCK_SECONDS = 2.0  # A smaller difference may be only the link's delay.


class SshConnection:
    """One thread calls `greet`, `receive` and `close`. Any thread may call `send` and `cut`, which never wait."""

    def __init__(self, host: Host, socket: str) -> None:
        self._host = host
        # With no terminal, not even the ssh of a jump host can put a question over the dashboard.
        self._process = subprocess.Popen(
            serving_command(host, socket),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env={**os.environ, "SSH_ASKPASS_REQUIRE": "never"},
            start_new_session=True,
        )
        assert self._process.stdout and self._process.stderr
        self._output = self._process.stdout
        self._errors = self._process.stderr
        self._selector = selectors.DefaultSelector()
        for stream in (self._output, self._errors):
            self._selector.register(stream, selectors.EVENT_READ)
        self._received = bytearray()
        self._stderr_tail = b""
        self._outbox: queue.SimpleQueue[Order | None] = queue.SimpleQueue()
        self.version = ""  # This is the version of the host's cube-tui.
        self.lag = 0.0  # The host's clock is this many seconds behind ours.
        self.heard: float | None = None

    def greet(self) -> None:
        deadline = time.monotonic() + _GREETING_SECONDS
        while not (found := GREETING.search(self._received)):
            if len(self._received) > _MAX_LOGIN_OUTPUT:
                raise LinkError("its login prints without end")
            self._read(deadline, f"cube-tui did not answer within {_GREETING_SECONDS:g} s")
        link = int(found[1])
        version = found[2].decode()
        lag = time.time() - float(found[3])
        if link != LINK_VERSION:
            why = f"its cube-tui {version} speaks version {link} of the link, and this one {LINK_VERSION}"
            raise LinkError(why, how_to_install(self._host))
        self._received = self._received[found.end() :]
        self.version = version
        self.heard = time.time()
        self.lag = lag if abs(lag) > _SAME_CLOCK_SECONDS else 0.0
        threading.Thread(target=self._write, daemon=True).start()

    def receive(self, most: Callable[[], int]) -> Report:
        size = int.from_bytes(self._take(LENGTH_BYTES), "big")
        limit = most()  # It is asked only now, since it may have changed during the wait.
        if size > limit:
            raise WireError(f"a message of {size:,} bytes is over the limit of {limit >> 20} MiB")
        report: Report = messages.unpacked(self._take(size), Report, limit)
        self.heard = time.time()
        return report

    def _take(self, size: int) -> bytes:
        while len(self._received) < size:
            self._read(time.monotonic() + _SILENCE_SECONDS, f"it was silent for {_SILENCE_SECONDS:g} s")
        taken = bytes(self._received[:size])
        del self._received[:size]
        return taken

    def _read(self, deadline: float, too_late: str) -> None:
        while (left := deadline - time.monotonic()) > 0:
            ready = [key.fileobj for key, _ in self._selector.select(left)]
            if self._errors in ready:
                self._read_errors()
            if self._output in ready:
                more = os.read(self._output.fileno(), 2**18)
                if not more:
                    raise self._why_it_ended()
                self._received += more
                return
        raise LinkError(too_late)

    def _read_errors(self) -> None:
        if more := os.read(self._errors.fileno(), 2**16):
            self._stderr_tail = (self._stderr_tail + more)[-_MAX_STDERR:]
        else:
            self._selector.unregister(self._errors)

    def _why_it_ended(self) -> LinkError:
        self._selector.unregister(self._output)
        deadline = time.monotonic() + 1
        while self._selector.get_map() and time.monotonic() < deadline:
            if not self._selector.select(deadline - time.monotonic()):
                break
            self._read_errors()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(1)
        status = self._process.returncode
        if status is not None and status < 0:  # It was ended by a signal.
            status = None
        return failure(self._host, status, self._stderr_tail.decode(errors="replace"), bool(self.version))

    def send(self, order: Order) -> None:
        self._outbox.put(order)

    def _write(self) -> None:
        assert self._process.stdin is not None
        # If ssh has ended, its output shows that.
        with contextlib.suppress(OSError, ValueError), self._process.stdin as stream:
            while order := self._next_order():
                write_frame(stream, messages.packed(order, MAX_ANSWER_BYTES))

    def _next_order(self) -> Order | None:
        try:
            return self._outbox.get(timeout=3 * PULSE_SECONDS)
        except queue.Empty:
            return Pulse()

    def cut(self) -> None:
        """End the connection. The far end exits when its input closes."""
        self._outbox.put(None)
        if self._process.returncode is None:
            with contextlib.suppress(OSError):
                os.killpg(self._process.pid, signal.SIGTERM)

    def close(self) -> None:
        self.cut()
        self._selector.close()
        self._output.close()
        self._errors.close()
        if self._process.stdin and not self.version:  # After the greeting, the writing thread closes it.
            self._process.stdin.close()
        try:
            self._process.wait(2)
        except subprocess.TimeoutExpired:
            os.killpg(self._process.pid, signal.SIGKILL)
            self._process.wait()
