"""What runs inside a Dask worker. A command keeps one session on each worker, which does that worker's share."""

import asyncio
import contextlib
import functools
import pickle
import pkgutil
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from distributed import Status, get_worker, secede

from cube_tui import __version__
from cube_tui.processes.spawn import PACKAGE

POLL_SECONDS = 0.05


class WorkerSession:
    """Its methods are called from several threads."""

    @staticmethod
    def check(settings: Any) -> Any:
        """What there is to know of this worker before it is used."""
        raise NotImplementedError

    def __init__(self, settings: Any, say: Callable[[bytes], None]) -> None:
        self.settings, self.say = settings, say

    def serve(self) -> bool:
        """One short turn. False once it has ended."""
        raise NotImplementedError

    def do(self, ticket: int, work: bytes, is_wanted: Callable[[], bool]) -> bytes | None:
        """The result, or None if the work is left undone."""
        raise NotImplementedError

    def obey(self, order: Any) -> None:
        raise NotImplementedError

    def leave(self) -> None:
        raise NotImplementedError


class SessionSpec(NamedTuple):
    """It names the session and holds its settings pickled, so that the scheduler need import neither."""

    topic: str
    session: str  # MODULE:CLASS
    settings: bytes


_sessions: dict[str, WorkerSession] = {}  # by topic


@functools.cache  # a worker keeps running the code that it loaded, whatever is installed later
def build() -> str:
    """The code counts too, as two checkouts may have one version."""
    code = 0
    for path in sorted(Path(PACKAGE).rglob("*.py")):
        code = zlib.crc32(path.read_bytes(), code)
    return f"{__version__} ({code:08x})"


async def check(spec: SessionSpec, wanted_build: str) -> tuple[str, Any]:
    def look() -> tuple[str, Any]:
        if (found := build()) != wanted_build:
            return found, None
        return found, pkgutil.resolve_name(spec.session).check(pickle.loads(spec.settings))

    return await asyncio.to_thread(look)  # off the worker's event loop


class _Task:
    """The Dask task that this thread is running."""

    def __init__(self, topic: str) -> None:
        self._topic, self._worker = topic, get_worker()
        self._key = self._worker.get_current_task()

    def tell(self, kind: str, ticket: int = 0, data: bytes = b"") -> None:
        self._worker.log_event(self._topic, [self._worker.address, kind, ticket, data])

    def is_wanted(self) -> bool:
        """Dask cancels the tasks of a client that has gone, however it went, but leaves their threads running."""
        task = self._worker.state.tasks.get(self._key)
        is_open = self._worker.status in (Status.running, Status.paused, Status.closing_gracefully)
        return is_open and task is not None and task.state != "cancelled"


def run_session(spec: SessionSpec) -> None:
    """The task that keeps the session. It takes up none of the worker's threads."""
    task = _Task(spec.topic)
    secede()
    session = pkgutil.resolve_name(spec.session)(pickle.loads(spec.settings), lambda data: task.tell("said", 0, data))
    _sessions[spec.topic] = session
    try:
        task.tell("started")
        while task.is_wanted() and session.serve():
            pass
    finally:
        del _sessions[spec.topic]
        task.tell("left")
        session.leave()


def do(topic: str, ticket: int, work: bytes) -> None:
    """The result goes out as an event, behind all that the session has said. So Dask holds nothing it could lose."""
    task, result = _Task(topic), None
    if session := _sessions.get(topic):
        task.tell("took", ticket)
        result = session.do(ticket, work, task.is_wanted)
    task.tell("undone" if result is None else "done", ticket, result or b"")


def obey(topic: str, order: Any) -> None:
    if session := _sessions.get(topic):
        session.obey(order)


def forget_events(topic: str, dask_scheduler: Any) -> None:
    """On the scheduler, which keeps a topic's last thousand for good. They may each hold a screenshot."""
    with contextlib.suppress(AttributeError):  # it has no public way to do this
        dask_scheduler._broker.truncate(topic)
