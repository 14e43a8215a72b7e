"""Signing in lets ssh ask its questions on the real terminal, once for each host.

The connection that comes of it is shared with the links, which ask nothing. It ends when this process does.
"""

import atexit
import contextlib
import os
import shutil
import signal
import subprocess
import tempfile
import threading

from cube_tui.model.hosts import Host
from cube_tui.remote.ssh import ssh_command
from cube_tui.text import clean_lines

_SIGNED_IN = "cube-tui-signed-in"
_MAX_LOGIN_OUTPUT = 2**20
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
    """Sign in to the host. Return the socket of the shared connection, or an empty string if that failed."""
    if host.name in _shared and _shared[host.name][0].poll() is None:
        return _shared[host.name][1]
    folder = tempfile.mkdtemp(prefix="cube-tui-")
    socket = os.path.join(folder, "ssh")
    options = ("-S", socket, "-o", "ControlPersist=no")
    # Ctrl-C must leave it be, so that a cancel still gets through.
    previous = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        command = ssh_command(host, options, f"echo {_SIGNED_IN}; exec cat", master=True)
        process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    finally:
        signal.signal(signal.SIGINT, previous)
    atexit.register(_sign_out, process, folder)
    asking = threading.Event()
    asking.set()
    relay = threading.Thread(target=_relay_messages, args=(process, asking), daemon=True)
    relay.start()
    try:
        if not _has_signed_in(process):
            _sign_out(process, folder)
            relay.join(1)
            return ""
    finally:
        asking.clear()
    _shared[host.name] = process, socket
    return socket


def _has_signed_in(process: "subprocess.Popen[bytes]") -> bool:
    assert process.stdout is not None
    printed = b""
    while _SIGNED_IN.encode() not in printed:
        more = os.read(process.stdout.fileno(), 2**16)
        printed += more
        if not more or len(printed) > _MAX_LOGIN_OUTPUT:
            return False
    return True


def _relay_messages(process: "subprocess.Popen[bytes]", asking: threading.Event) -> None:
    """Show ssh's messages, such as that a password was wrong, while it asks. Later ones would hit the dashboard."""
    assert process.stderr is not None
    while printed := os.read(process.stderr.fileno(), 2**16):
        if asking.is_set():
            with contextlib.suppress(OSError), open("/dev/tty", "w", errors="replace") as terminal:
                terminal.write(clean_lines(printed.decode(errors="replace").replace("\r", "")))


def _sign_out(process: "subprocess.Popen[bytes]", folder: str) -> None:
    assert process.stdin is not None
    process.stdin.close()
    process.terminate()
    shutil.rmtree(folder, ignore_errors=True)
