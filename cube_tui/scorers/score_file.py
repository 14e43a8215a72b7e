"""A score file holds JSON values under keys, and any number of sessions can append to it at once."""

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


def parse_entry(line: bytes) -> tuple[str, Any] | None:
    """Parse a line, which holds a checksum, a key and JSON. Return None if it is torn or damaged."""
    checksum, _, entry = line.removesuffix(b"\n").partition(b" ")
    if checksum != b"%08x" % zlib.crc32(entry) or not entry:
        return None
    key, _, value = entry.partition(b" ")
    return key.decode(), json.loads(value)


class ScoreFile:
    def __init__(self, path: str) -> None:
        os.makedirs(os.path.dirname(path), mode=0o700, exist_ok=True)
        # This is never closed, as closing any descriptor of a file releases all of a process's locks on it.
        self._file = os.open(path, os.O_RDWR | os.O_CREAT | os.O_APPEND, 0o600)
        self._read_offset = 0
        self._claimed: set[str] = set()
        self._lock = threading.Lock()

    def new_entries(self) -> list[tuple[str, Any]]:
        """Return the entries that any session has added since the last call."""
        entries = []
        with self._lock, open(self._file, "rb", closefd=False) as file:
            file.seek(self._read_offset)
            for line in file:
                if not line.endswith(b"\n"):
                    break
                self._read_offset += len(line)
                if entry := parse_entry(line):
                    entries.append(entry)
        return entries

    def put(self, key: str, value: Any) -> None:
        entry = f"{key} {json.dumps(value)}".encode()
        line = b"\n%08x %s\n" % (zlib.crc32(entry), entry)  # The first line break ends any line that was left torn.
        with self._lock, self._appending():
            if os.write(self._file, line) < len(line):
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    @contextlib.contextmanager
    def _appending(self) -> Iterator[None]:
        """Lock the file for an append, which is not atomic on a network file system."""
        while not self._try_lock(0):
            time.sleep(0.001)
        try:
            yield
        finally:
            self._unlock(0)

    @contextlib.contextmanager
    def claim(self, key: str) -> Iterator[None]:
        """Lock the key, waiting while another thread or session is paying for the same episode."""
        offset = 2**40 + int(key[:14], 16)
        while True:
            with self._lock:
                if key not in self._claimed and self._try_lock(offset):
                    self._claimed.add(key)
                    break
            time.sleep(_RETRY_SECONDS)
        try:
            yield
        finally:
            with self._lock:
                self._unlock(offset)
                self._claimed.remove(key)

    def _try_lock(self, offset: int) -> bool:
        try:
            fcntl.lockf(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, offset)
        except OSError as error:
            # A file system with no locks has to do without them.
            return error.errno not in (errno.EAGAIN, errno.EACCES)
        return True

    def _unlock(self, offset: int) -> None:
        with contextlib.suppress(OSError):
            fcntl.lockf(self._file, fcntl.LOCK_UN, 1, offset)
