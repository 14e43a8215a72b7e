"""Inside a Dask worker: has files read and scored by the same worker processes as a local run uses."""

import os
import pickle
import stat
import threading
import zlib
from collections.abc import Callable
from typing import Any, NamedTuple

from cube_tui.cluster.guest import POLL_SECONDS, Guest
from cube_tui.formats import registry
from cube_tui.ingest.workers import Worker

Likeness = tuple[int, ...] | None


class ReaderSettings(NamedTuple):
    folder: str  # the submitter's, against which a scorer's own paths are meant
    roots: list[str]


def likeness(path: str) -> Likeness:
    """What a path has alike on all machines that share it. None if it cannot be seen."""
    try:
        status = os.lstat(path)
        if stat.S_ISDIR(status.st_mode):
            return (zlib.crc32(os.fsencode("/".join(sorted(os.listdir(path))))),)
    except OSError:
        return None
    return status.st_size, int(status.st_mtime)


def readers() -> list[tuple[str, int]]:
    return [(reader.name, reader.version) for reader in registry.installed()[0]]


class ReaderGuest(Guest):
    @staticmethod
    def vet(settings: ReaderSettings) -> dict[str, Any]:
        return {"unseen": [root for root in settings.roots if likeness(root) is None], "readers": readers()}

    def __init__(self, settings: ReaderSettings, say: Callable[[bytes], None]) -> None:
        super().__init__(settings, say)
        self._idle: list[tuple[Worker, bytes]] = []  # each with its scheme
        self._lock, self._gone = threading.Lock(), threading.Event()
        self._has_spoken = False

    def serve(self) -> bool:
        if not self._has_spoken:
            self._has_spoken = True
            self.say(b"ready")
        return not self._gone.wait(POLL_SECONDS)

    def do(self, ticket: int, work: bytes, is_wanted: Callable[[], bool]) -> bytes | None:
        """The likeness of the paths that differ here, and the outcome. There is none if any do, or the reader died."""
        scheme, job, expected = pickle.loads(work)
        found = zip(job.paths, map(likeness, job.paths), expected, strict=True)
        if differing := {path: here for path, here, there in found if there is not None and here != there}:
            return pickle.dumps((differing, None))
        with self._lock:
            worker, known = self._idle.pop() if self._idle else (None, b"")
        folder = self.settings.folder if os.path.isdir(self.settings.folder) else None
        worker = worker or Worker(may_fork=False, folder=folder)
        worker.send((None if known == scheme else pickle.loads(scheme), job))
        while not worker.connection.poll(POLL_SECONDS):
            if self._gone.is_set() or not is_wanted():
                worker.kill()
                return None
        outcome = worker.receive()
        with self._lock:
            if outcome is None or self._gone.is_set():
                worker.kill()
            else:
                self._idle.append((worker, scheme))
        return pickle.dumps(({}, outcome))

    def leave(self) -> None:
        with self._lock:
            self._gone.set()
            while self._idle:
                self._idle.pop()[0].kill()
