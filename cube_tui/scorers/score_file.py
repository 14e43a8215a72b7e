"""A text file of JSON values under keys, which any number of sessions add to at once."""

import contextlib
import errno
import fcntl
import json
import os
import threading
import time
import zlib
from collections.abc import Iterator
from typing import Any

_RETRY_SECONDS = 0.05


def entry_in(line: bytes) -> tuple[str, Any] | None:
    """A line is a checksum, a key and JSON. Return None for one that is torn or damaged."""
    checksum, _, entry = line.removesuffix(b"\n").partition(b" ")
    if checksum != b"%08x" % zlib.crc32(entry) or not entry:
        return None
    key, _, value = entry.partition(b" ")
    return key.decode(), json.loads(value)


class ScoreFile:
    def __init__(self, path: str) -> None:
        os.makedirs(os.path.dirname(path), mode=0o700, exist_ok=True)
        # Never closed, as closing any descriptor of a file gives up all of a process's locks on it.
        self._file = os.open(path, os.O_RDWR | os.O_CREAT | os.O_APPEND, 0o600)
        self._read_to = 0
        self._claimed: set[str] = set()
        self._lock = threading.Lock()

    def new_entries(self) -> list[tuple[str, Any]]:
        """Return those that were added since the last call, by any session."""
        entries = []
        with self._lock, open(self._file, "rb", closefd=False) as file:
            file.seek(self._read_to)
            for line in file:
                if not line.endswith(b"\n"):
                    break
                self._read_to += len(line)
                if entry := entry_in(line):
                    entries.append(entry)
        return entries

    def put(self, key: str, value: Any) -> None:
        entry = f"{key} {json.dumps(value)}".encode()
        line = b"\n%08x %s\n" % (zlib.crc32(entry), entry)  # the first break ends a line that was left torn
        with self._lock, self._appending():
            if os.write(self._file, line) < len(line):
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    @contextlib.contextmanager
    def _appending(self) -> Iterator[None]:
        """On a network file system, appending is not atomic by itself."""
        while not self._try_lock(0):
            time.sleep(0.001)
        try:
            yield
        finally:
            self._unlock(0)

    @contextlib.contextmanager
    def claim(self, key: str) -> Iterator[None]:
        """Waits while another thread or session is paying for the same episode."""
        place = 2**40 + int(key[:14], 16)
        while True:
            with self._lock:
                if key not in self._claimed and self._try_lock(place):
                    self._claimed.add(key)
                    break
            time.sleep(_RETRY_SECONDS)
        try:
            yield
        finally:
            with self._lock:
                self._unlock(place)
                self._claimed.remove(key)

    def _try_lock(self, place: int) -> bool:
        try:
            fcntl.lockf(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, place)
        except OSError as error:
            return error.errno not in (errno.EAGAIN, errno.EACCES)  # a file system with no locks has to do without
        return True

    def _unlock(self, place: int) -> None:
        with contextlib.suppress(OSError):
            fcntl.lockf(self._file, fcntl.LOCK_UN, 1, place)
