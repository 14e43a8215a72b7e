"""Start a supervisor before its run is known, and wait for the run to be handed over."""

import json
import socket

from cube_tui.suites.supervision.cube_process import CubeProcess, adopt_orphans
from cube_tui.suites.supervisor import supervise

_MAX_BYTES = 2**16


def main(descriptor: str, python: str, folder: str, preload_plan: str) -> None:
    # These are imported now, while nobody is waiting.
    import psutil  # noqa: F401

    import cube_tui.suites.history.changes  # noqa: F401

    adopt_orphans()
    prewarmed = CubeProcess(python, {"preload": preload_plan}, folder)
    with socket.socket(fileno=int(descriptor)) as connection:
        message, locks, _, _ = socket.recv_fds(connection, _MAX_BYTES, 1)
        while message and (more := connection.recv(_MAX_BYTES)):
            message += more
    if not locks:
        prewarmed.kill()
        return
    run, *after = json.loads(message)
    supervise(run, locks[0], after, prewarmed)
