"""Inside a Dask worker, start a supervisor, hand it the episodes that Dask puts here, and pass on its messages."""

import json
import os
import re
import socket
import threading
from collections.abc import Callable

from cube_tui.cluster.worker_session import POLL_SECONDS, WorkerSession
from cube_tui.processes.spawn import helper_command, reap_in_background, start_process
from cube_tui.suites.on_cluster.cube_versions import identify, on_this_machine
from cube_tui.suites.on_cluster.worker_pipe import WorkerPipe
from cube_tui.suites.options import SuiteOptions
from cube_tui.suites.recorder import Record

# A regex finds these lines, so that no observation is parsed here.
_DONE = re.compile(rb'^\{"say":"done","ticket":(\d+)\}$', re.MULTILINE)
# Dask's nanny sets this, which would hide every flaky result that comes from the order of a set.
_NANNYS_HASH_SEED = ("PYTHONHASHSEED", "6640")


def _options(settings: Record) -> SuiteOptions:
    return on_this_machine(SuiteOptions(**settings["options"]), settings["python_is_named"])


class SuiteSession(WorkerSession):
    @staticmethod
    def check(settings: Record) -> Record:
        return identify(_options(settings))

    def __init__(self, settings: Record, send: Callable[[bytes], None]) -> None:
        super().__init__(settings, send)
        header = {"name": settings["name"], "kind": "suite", "settings": _options(settings)._asdict()}
        header["settings"] |= {"tasks": (), "first": ()}  # There may be too many for a command line.
        ours, theirs = socket.socketpair()
        with theirs:
            supervisor = start_process(
                helper_command("cube_tui.suites.on_cluster.worker_supervisor", theirs.fileno(), json.dumps(header)),
                pass_fds=[theirs.fileno()],
                stderr=None,
                environment=dict(setting for setting in os.environ.items() if setting != _NANNYS_HASH_SEED),
                new_session=True,
            )
        reap_in_background(supervisor)
        self._pipe = WorkerPipe(ours.detach())
        self._awaited: dict[int, threading.Event] = {}

    def serve(self) -> bool:
        if lines := self._pipe.read_lines(POLL_SECONDS):
            self.send(lines)
            for ticket in _DONE.findall(lines):
                if done := self._awaited.get(int(ticket)):
                    done.set()
        return not self._pipe.is_closed

    def do(self, ticket: int, work: bytes, is_wanted: Callable[[], bool]) -> bytes | None:
        done = self._awaited[ticket] = threading.Event()
        self._pipe.send({"do": "take", "job": ticket, "work": json.loads(work)})
        while not done.wait(POLL_SECONDS) and is_wanted() and not self._pipe.is_closed:
            pass
        del self._awaited[ticket]
        if done.is_set():
            return b""
        self._pipe.send({"do": "cancel", "job": ticket})
        return None

    def obey(self, order: Record) -> None:
        self._pipe.send(order)

    def leave(self) -> None:
        """Close the pipe, upon which the supervisor closes the benchmark."""
        self._pipe.disconnect()
        self._pipe.finish()
