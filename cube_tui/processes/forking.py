"""Tell whether this process may fork, and how many cores it may use."""

import contextlib
import os
import sys


def has_one_thread() -> bool:
    """Return whether a fork is safe. Python does not know of every thread, so this asks Linux."""
    with contextlib.suppress(OSError):
        return sys.platform == "linux" and len(os.listdir("/proc/self/task")) == 1
    return False


def usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
