"""Lets ssh put its questions on the real terminal, once for each host.

The connection that comes of it is shared with the links, which ask nothing. It ends when this process does.
"""

import atexit
import os
import shutil
import signal
import subprocess
import tempfile

from cube_tui.model.hosts import Host
from cube_tui.remote.ssh import ssh_command

_SIGNED_IN = "cube-tui-signed-in"
_MOST_NOISE = 2**20
_shared: dict[str, tuple["subprocess.Popen[bytes]", str]] = {}


def can_ask() -> bool:
    if os.environ.get("SSH_ASKPASS_REQUIRE") == "force":
        return True
    try:
        with open("/dev/tty", "rb", buffering=0) as terminal:
            return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    except OSError:
        return False


def sign_in(host: Host) -> str:
    """Returns the socket of the shared connection; empty if there is none."""
    if host.name in _shared and _shared[host.name][0].poll() is None:
        return _shared[host.name][1]
    folder = tempfile.mkdtemp(prefix="cube-tui-")
    socket = os.path.join(folder, "ssh")
    options = ("-S", socket, "-o", "ControlMaster=yes", "-o", "ControlPersist=no")
    # Ctrl-C must leave it be, so that a cancel still gets through.
    deaf = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        pipe, command = subprocess.PIPE, ssh_command(host, options, f"echo {_SIGNED_IN}; exec cat")
        # Its questions go to the terminal itself. Anything else that it printed would land on the dashboard.
        process = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL)
    finally:
        signal.signal(signal.SIGINT, deaf)
    atexit.register(_sign_out, process, folder)
    assert process.stdout is not None
    printed = b""
    while _SIGNED_IN.encode() not in printed:
        more = os.read(process.stdout.fileno(), 2**16)
        if not more or len(printed := printed + more) > _MOST_NOISE:
            _sign_out(process, folder)
            return ""
    _shared[host.name] = process, socket
    return socket


def _sign_out(process: "subprocess.Popen[bytes]", folder: str) -> None:
    assert process.stdin is not None
    process.stdin.close()
    process.terminate()
    shutil.rmtree(folder, ignore_errors=True)
