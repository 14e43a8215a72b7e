"""Run a real process on a real pseudo-terminal and read its screen, for the tests, the benchmark and the pictures."""

import contextlib
import fcntl
import os
import re
import select
import struct
import subprocess
import sys
import termios
import time
from collections.abc import Callable, Mapping, Sequence

import pyte

CUBE_TUI = os.path.join(os.path.dirname(sys.executable), "cube-tui")
KEYS = {
    "enter": "\r",
    "tab": "\t",
    "space": " ",
    "ctrl+c": "\x03",
    "ctrl+u": "\x15",
    "up": "\x1b[A",
    "down": "\x1b[B",
    "right": "\x1b[C",
    "left": "\x1b[D",
    "pagedown": "\x1b[6~",
    "escape": "\x1b[27u",
}
_UNKNOWN_TO_PYTE = re.compile(rb"\x1b\[(?:[<>=]\d*(?:;\d+)*u|\?\d+\$p|2[23];2t)")
_TAKE_THE_TERMINAL = "import os, sys; os.login_tty(os.dup(0)); os.execvp(sys.argv[1], sys.argv[1:])"


class Terminal:
    def __init__(
        self,
        command: Sequence[str],
        size: tuple[int, int] = (80, 24),
        env: Mapping[str, str] | None = None,
        cwd: str | None = None,
    ) -> None:
        self.screen = pyte.Screen(*size)
        self._stream = pyte.ByteStream(self.screen)
        self.output = bytearray()
        self._drawn = 0
        self.master, follower = os.openpty()
        self.resize(*size)
        inherited = {
            name: value
            for name, value in os.environ.items()
            if name not in ("NO_COLOR", "COLUMNS", "LINES", "TMUX", "LC_ALL")
        }
        self.process = subprocess.Popen(
            [sys.executable, "-S", "-c", _TAKE_THE_TERMINAL, *map(str, command)],
            stdin=follower,
            stdout=follower,
            stderr=follower,
            cwd=cwd,
            env={**inherited, "TERM": "xterm-256color", "COLORTERM": "truecolor", "LANG": "C.UTF-8", **(env or {})},
        )
        os.close(follower)

    def __enter__(self) -> "Terminal":
        return self

    def __exit__(self, *_: object) -> None:
        self.hang_up()
        try:
            self.process.wait(10)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.wait()

    def hang_up(self) -> None:
        """Close the terminal, as a dropped SSH connection does."""
        if self.master >= 0:
            os.close(self.master)
            self.master = -1

    def resize(self, columns: int, rows: int) -> None:
        self.screen.resize(rows, columns)
        fcntl.ioctl(self.master, termios.TIOCSWINSZ, struct.pack("HHHH", rows, columns, 0, 0))

    def read(self, timeout: float) -> bytes:
        """Return what arrives within that time. It is drawn only when the text is asked for."""
        data = b""
        with contextlib.suppress(OSError):  # The other side has closed.
            while select.select([self.master], [], [], 0 if data else timeout)[0]:
                data += os.read(self.master, 2**16)
        self.output += data
        return data

    def linger(self, seconds: float) -> int:
        """Read for that long, and return how many bytes came."""
        deadline = time.monotonic() + seconds
        before = len(self.output)
        while (left := deadline - time.monotonic()) > 0:
            self.read(left)
        return len(self.output) - before

    @property
    def text(self) -> str:
        self._stream.feed(_UNKNOWN_TO_PYTE.sub(b"", bytes(self.output[self._drawn :])))
        self._drawn = len(self.output)
        rows = self.screen.buffer
        return "\n".join(
            "".join(rows[y][x].data for x in range(self.screen.columns)).rstrip() for y in range(self.screen.lines)
        )

    def type(self, *keys: str) -> None:
        os.write(self.master, "".join(KEYS.get(key, key) for key in keys).encode())

    def find(self, text: str) -> tuple[int, int]:
        """Wait for the text, and return the column and the row where it starts."""
        self.wait_for(lambda: text in self.text)
        return next((row.index(text), y) for y, row in enumerate(self.text.split("\n")) if text in row)

    def mouse(self, button: int, place: tuple[int, int], released: bool = False) -> None:
        """Send a mouse event. Buttons 64 and 65 are the wheel, and 32 is a drag."""
        self.type(f"\x1b[<{button};{place[0] + 1};{place[1] + 1}{'m' if released else 'M'}")

    def click(self, text: str) -> None:
        place = self.find(text)
        self.mouse(0, place)
        self.mouse(0, place, released=True)

    def wait_for(self, wanted: str | Callable[[], object], timeout: float = 60) -> None:
        """Wait until the screen matches the pattern, or the function says so."""
        deadline = time.monotonic() + timeout
        while not (re.search(wanted, self.text) if isinstance(wanted, str) else wanted()):
            if time.monotonic() > deadline:
                raise TimeoutError(f"waited for {wanted!r}; the screen is:\n{self.text}")
            if not self.read(0.02):
                time.sleep(0.002)

    def wait_for_exit(self) -> int:
        self.wait_for(lambda: self.process.poll() is not None)
        self.read(0)
        return self.process.returncode
