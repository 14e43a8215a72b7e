"""A supervisor that is started before its run is known."""

import json
import socket

from cube_tui.suites.supervision.cube_process import CubeProcess, adopt_orphans
from cube_tui.suites.supervisor import supervise

_MOST_BYTES = 2**16


def main(descriptor: str, python: str, folder: str, plan: str) -> None:
    import psutil  # noqa: F401  (now, while nobody waits)

    import cube_tui.suites.history.lineage  # noqa: F401

    adopt_orphans()
    spare = CubeProcess(python, {"preload": plan}, folder)
    with socket.socket(fileno=int(descriptor)) as line:
        message, locks, _, _ = socket.recv_fds(line, _MOST_BYTES, 1)
        while message and (more := line.recv(_MOST_BYTES)):
            message += more
    if not locks:
        spare.kill()
        return
    run, *after = json.loads(message)
    supervise(run, locks[0], after, spare)
