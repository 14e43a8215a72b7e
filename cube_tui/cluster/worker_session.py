"""This module runs inside a Dask worker. A command keeps one session on each worker, which does its share there."""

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
    """A session does one command's work on one worker. Its methods are called from several threads."""

    @staticmethod
    def check(settings: Any) -> Any:
        """Return what the command needs to know about this worker before it uses it."""
        raise NotImplementedError

    def __init__(self, settings: Any, send: Callable[[bytes], None]) -> None:
        self.settings = settings
        self.send = send

    def serve(self) -> bool:
        """Do one short turn of work, and return False once the session has ended."""
        raise NotImplementedError

    def do(self, ticket: int, work: bytes, is_wanted: Callable[[], bool]) -> bytes | None:
        """Do a piece of work and return its result, or None if it is left undone."""
        raise NotImplementedError

    def obey(self, order: Any) -> None:
        raise NotImplementedError

    def leave(self) -> None:
        raise NotImplementedError


class SessionSpec(NamedTuple):
    """A spec names the session and holds its settings pickled, so that the scheduler need import neither."""

    topic: str
    session: str  # This has the form MODULE:CLASS.
    settings: bytes


_sessions_by_topic: dict[str, WorkerSession] = {}


@functools.cache  # A worker keeps running the code that it loaded, whatever is installed later.
def build() -> str:
    """Return the version with a checksum of the code, as two checkouts may have one version."""
    code = 0
    for path in sorted(Path(PACKAGE).rglob("*.py")):
        code = zlib.crc32(path.read_bytes(), code)
    return f"{__version__} ({code:08x})"


async def check(spec: SessionSpec, wanted_build: str) -> tuple[str, Any]:
    def inspect() -> tuple[str, Any]:
        found = build()
        if found != wanted_build:
            return found, None
        return found, pkgutil.resolve_name(spec.session).check(pickle.loads(spec.settings))

    return await asyncio.to_thread(inspect)  # This must not block the worker's event loop.


class _CurrentTask:
    """This class stands for the Dask task that the calling thread is running."""

    def __init__(self, topic: str) -> None:
        self._topic = topic
        self._worker = get_worker()
        self._key = self._worker.get_current_task()

    def publish(self, kind: str, ticket: int = 0, data: bytes = b"") -> None:
        self._worker.log_event(self._topic, [self._worker.address, kind, ticket, data])

    def is_wanted(self) -> bool:
        """Return whether to go on.

        Dask cancels the tasks of a client that has gone, but leaves their threads running.
        """
        task = self._worker.state.tasks.get(self._key)
        is_open = self._worker.status in (Status.running, Status.paused, Status.closing_gracefully)
        return is_open and task is not None and task.state != "cancelled"


def run_session(spec: SessionSpec) -> None:
    """Keep a session alive, as a Dask task that takes up none of the worker's threads."""
    task = _CurrentTask(spec.topic)
    secede()
    session = pkgutil.resolve_name(spec.session)(
        pickle.loads(spec.settings), lambda data: task.publish("said", 0, data)
    )
    _sessions_by_topic[spec.topic] = session
    try:
        task.publish("started")
        while task.is_wanted() and session.serve():
            pass
    finally:
        del _sessions_by_topic[spec.topic]
        task.publish("left")
        session.leave()


def do(topic: str, ticket: int, work: bytes) -> None:
    """Do a piece of work, and publish its result as an event.

    It then follows the session's other messages, and Dask holds nothing that it could lose.
    """
    task = _CurrentTask(topic)
    result = None
    if session := _sessions_by_topic.get(topic):
        task.publish("took", ticket)
        result = session.do(ticket, work, task.is_wanted)
    task.publish("undone" if result is None else "done", ticket, result or b"")


def obey(topic: str, order: Any) -> None:
    if session := _sessions_by_topic.get(topic):
        session.obey(order)


def forget_events(topic: str, dask_scheduler: Any) -> None:
    """Drop a topic's events on the scheduler, which would keep the last thousand, each perhaps with a screenshot."""
    with contextlib.suppress(AttributeError):  # Dask has no public way to do this.
        dask_scheduler._broker.truncate(topic)
