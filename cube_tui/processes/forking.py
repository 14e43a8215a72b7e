"""When a process may fork."""

import contextlib
import os
import sys


def has_one_thread() -> bool:
    """Only then is a fork safe. Python does not know of every thread, so this asks Linux."""
    with contextlib.suppress(OSError):
        return sys.platform == "linux" and len(os.listdir("/proc/self/task")) == 1
    return False
