"""Find out whether a run is still going."""

import fcntl
import os

from cube_tui.formats.journal import LOCK


def is_alive(folder: str) -> bool:
    """Say whether the run's supervisor still holds its lock. Unlike a pid, a lock cannot be reused by mistake."""
    try:
        descriptor = os.open(os.path.join(folder, LOCK), os.O_RDONLY | os.O_NONBLOCK)
    except OSError:
        return False
    try:
        fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    finally:
        os.close(descriptor)
    return False
