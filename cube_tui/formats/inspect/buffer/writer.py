"""Find out whether the eval that made a database still runs.

The pid in its name may be another machine's, a container's or a later process's. So the evidence is the lock that
SQLite holds on a write-ahead log's index while the database is open, and that the kernel drops when its holder dies.
"""

import contextlib
import fcntl
import os
import struct
import sys
import time
from typing import NamedTuple

from cube_tui.model.paths import network_file_system

_IN_USE_BYTE = 128  # SQLite locks this byte of the index while the database is open.
_JUST_WRITTEN_SECONDS = 3.0
_CLOCK_SLACK_SECONDS = 5.0


class Writer(NamedTuple):
    """The writer is the process of the eval that made the database."""

    alive: bool | None = None  # None means that it cannot be known.
    pid: int = 0  # This is the pid as seen from this process.


def writer_of(database: str, created: float | None, last_write: float) -> Writer:
    pid = int(database.rsplit(".", 2)[1])
    if network_file_system(os.path.realpath(database)):
        return Writer()
    if pid == os.getpid() and _has_open(pid, database):  # Closing the index here would drop the eval's own lock.
        return Writer(True, pid)
    holder, has_log = _lock_holder(f"{database}-shm"), os.path.exists(f"{database}-wal")
    if holder is not None and holder <= 0:  # The holder is in another pid namespace, as the host is to a container.
        return Writer()
    if holder and pid in (holder, _pid_in_its_container(holder)):
        return Writer(True, holder)
    # Any other holder is a viewer. Older versions of Inspect open the database only for each write.
    could_be = _could_be_writer(pid, database, created)
    if could_be and (not has_log or _has_open(pid, database)):
        return Writer(True, pid)
    in_doubt = (could_be or not has_log) and abs(time.time() - last_write) < _JUST_WRITTEN_SECONDS
    return Writer(None if in_doubt else False, pid)


def _lock_holder(index: str) -> int | None:
    """Return the pid that holds the lock on the index, if any, without taking a lock."""
    # The fields of `struct flock` are in another order on macOS and BSD.
    if sys.platform == "linux":
        layout, query = "hhqqi4x", (fcntl.F_WRLCK, os.SEEK_SET, _IN_USE_BYTE, 1, 0)
        type_field, pid_field = 0, 4
    else:
        layout, query = "qqihh8x", (_IN_USE_BYTE, 1, 0, fcntl.F_WRLCK, os.SEEK_SET)
        type_field, pid_field = 3, 2
    try:
        descriptor = os.open(index, os.O_RDONLY | os.O_NONBLOCK)
    except OSError:
        return None
    try:
        answer = struct.unpack(layout, fcntl.fcntl(descriptor, fcntl.F_GETLK, struct.pack(layout, *query)))
        return None if answer[type_field] == fcntl.F_UNLCK else int(answer[pid_field])
    except OSError:
        return None
    finally:
        os.close(descriptor)


def _pid_in_its_container(pid: int) -> int | None:
    with contextlib.suppress(OSError), open(f"/proc/{pid}/status", "rb") as status:
        return next((int(line.split()[-1]) for line in status if line.startswith(b"NSpid:")), None)
    return None


def _could_be_writer(pid: int, database: str, created: float | None) -> bool:
    """Say whether a process with that pid lives, owns the database, and is older than the log."""
    import psutil

    try:
        process = psutil.Process(pid)
        is_older = process.create_time() <= (created or 0) + _CLOCK_SLACK_SECONDS
        return is_older and process.status() != psutil.STATUS_ZOMBIE and os.stat(database).st_uid in process.uids()
    except (psutil.Error, OSError, OverflowError, ValueError):
        return False


def _has_open(pid: int, database: str) -> bool:
    import psutil

    try:
        return os.path.realpath(database) in {file.path for file in psutil.Process(pid).open_files()}
    except psutil.Error:
        return False
