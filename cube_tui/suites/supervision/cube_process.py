"""Start the cube's process, read its events, output and stacks, and end it."""

import contextlib
import json
import os
import re
import select
import signal
import subprocess
import sys
import time

from cube_tui.processes.spawn import PACKAGE, kill_group, runner_command, runner_environment, start_process
from cube_tui.suites.recorder import Record

_STACK_SIGNAL = signal.SIGUSR2
_THREAD = re.compile(r"^(Current thread|Thread) 0x([0-9a-f]+).*\n((?:  .*\n)*)", re.MULTILINE)
_INTERNAL_FILES = (os.path.join(PACKAGE, "runner"), "/threading.py", '"<frozen ')
_PR_SET_CHILD_SUBREAPER = 36


def adopt_orphans() -> None:
    """On Linux, keep any process that the cube daemonises as our descendant, so that it can be found and ended."""
    if sys.platform == "linux":
        import ctypes

        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


class CubeProcess:
    def __init__(self, python: str, settings: Record, folder: str) -> None:
        """Start the process. Under pdb it shares our input and output, which are then the user's terminal."""
        shares_terminal = settings.get("pdb")
        self._events, events = os.pipe()
        orders, self._orders = os.pipe()
        self._stacks, stacks = os.pipe()
        self._output, output = os.pipe()
        try:
            self._process = start_process(
                runner_command(python, "child", json.dumps(settings), events, orders, stacks),
                pass_fds=[events, orders, stacks],
                stdin=None if shares_terminal else subprocess.DEVNULL,
                stdout=None if shares_terminal else output,
                stderr=subprocess.STDOUT,
                folder=folder,
                environment=runner_environment(folder),
                new_session=True,
            )
        finally:
            for descriptor in (events, orders, stacks, output):
                os.close(descriptor)
        os.set_blocking(self._orders, False)
        self._unread_output: list[bytes] = []
        self._open = [self._events, self._stacks, self._output]
        self._partial = bytearray()
        self._unsent = b""
        self._stack_dump = b""
        self.exited = False  # This is set only once all that the process wrote has been read.

    def send(self, do: str, **details: object) -> None:
        self._unsent += json.dumps({"do": do, **details}).encode() + b"\n"
        self._flush()

    def _flush(self) -> None:
        with contextlib.suppress(OSError):  # A frozen child must not block us.
            self._unsent = self._unsent[os.write(self._orders, self._unsent) :] if self._unsent else b""

    def receive(self, timeout: float) -> list[Record]:
        self._flush()
        # The end of file cannot tell us this, since a process that the cube started may keep the pipes open.
        gone = self._process.poll() is not None
        if gone:
            timeout = 0
        elif not self._open:  # The process has closed its pipes, and is about to exit.
            timeout = 0.002
        for _ in range(64 if gone else 1):
            ready = select.select(self._open, [], [], timeout)[0]
            for descriptor in ready:
                self._read(descriptor)
            if not ready:
                break
        self.exited = gone
        end = self._partial.rfind(b"\n") + 1
        lines = self._partial[:end].split(b"\n")[:-1]
        del self._partial[:end]
        events = []
        for line in lines:
            with contextlib.suppress(ValueError):
                events.append(json.loads(line))
        return [event for event in events if isinstance(event, dict) and "type" in event]

    def _read(self, descriptor: int) -> None:
        data = os.read(descriptor, 2**18)
        if not data:
            self._open.remove(descriptor)
        elif descriptor == self._events:
            self._partial += data
        elif descriptor == self._stacks:
            self._stack_dump += data
        else:
            self._unread_output.append(data)

    def take_output(self) -> list[bytes]:
        """Return the chunks of output that `receive` and `kill` have read since the last call."""
        chunks = self._unread_output
        self._unread_output = []
        return chunks

    def dump_stacks(self) -> None:
        self._stack_dump = b""
        self._process.send_signal(_STACK_SIGNAL)
        wait = 1.0
        while self._stacks in self._open and select.select([self._stacks], [], [], wait)[0]:
            self._read(self._stacks)
            wait = 0.05

    def stack(self, thread: int | None, *, after_crash: bool = False) -> str:
        """Return that thread's stack from the last dump, in a traceback's order, or else each with cube code."""
        dump = self._stack_dump.decode(errors="replace")
        if after_crash:
            dump = dump.partition("Fatal Python error")[2]
        wanted: list[str] = []
        others: list[str] = []
        for title, ident, frames in _THREAD.findall(dump):
            own = [
                frame for frame in reversed(frames.splitlines()) if not any(part in frame for part in _INTERNAL_FILES)
            ]
            if own:
                chosen = title != "Thread" if after_crash else int(ident, 16) == thread
                stack = "\n".join(["Stack (most recent call last):", *own])
                if chosen:
                    wanted.append(stack)
                else:
                    others.append(stack)
        return "\n".join(wanted or others)

    @property
    def exit_code(self) -> int | None:
        return self._process.returncode

    def describe_exit(self) -> Record:
        code = self._process.returncode
        if code >= 0:
            return {"type": "exit", "message": f"the process exited with code {code} before it was done"}
        name = signal.Signals(-code).name if -code in list(signal.Signals) else f"signal {-code}"
        hint = "; it may have run out of memory" if -code == signal.SIGKILL else ""
        stack = self.stack(None, after_crash=True)
        return {"type": name, "message": f"the process was killed by {name}{hint}", "traceback": stack}

    def kill(self) -> None:
        """End the process group, and every descendant that has left it."""
        import psutil

        this_process = psutil.Process()
        for signal_number, stuck_seconds in ((signal.SIGTERM, 1.0), (signal.SIGKILL, 2.0), (signal.SIGKILL, 2.0)):
            descendants = this_process.children(recursive=True) if _has_children() else []
            kill_group(self._process.pid, signal_number)
            if not descendants:
                break
            for process in descendants:
                with contextlib.suppress(psutil.Error):
                    process.send_signal(signal_number)
            deadline = time.monotonic() + stuck_seconds
            while _has_children() and time.monotonic() < deadline:
                time.sleep(0.005)
        self.receive(0)
        for descriptor in (self._events, self._orders, self._stacks, self._output):
            os.close(descriptor)


def _has_children() -> bool:
    """Reap the children that have died, and return whether any are left."""
    try:
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
    except ChildProcessError:
        return False
    return True
