"""Start our own helper processes, and the runner in a cube's interpreter."""

import contextlib
import importlib
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Mapping, Sequence
from subprocess import DEVNULL, PIPE

PACKAGE = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))


def helper_command(module: str, *arguments: object) -> list[str]:
    """Return a command that calls the `main` of one of our modules."""
    code = f"import sys; sys.path.append(sys.argv[1]); from {module} import main; main(*sys.argv[2:])"
    # -P keeps the current folder, which may be a watched one, off the import path.
    return [sys.executable, "-P", "-c", code, os.path.dirname(PACKAGE), *map(str, arguments)]


def runner_command(python: str, module: str, *arguments: object) -> list[str]:
    """Return a command that calls the `main` of one of the runner's modules in a cube's interpreter."""
    return [python, "-u", os.path.join(PACKAGE, "runner", "boot.py"), module, *map(str, arguments)]


def runner_environment(folder: str) -> dict[str, str]:
    """Return the environment for a runner in that folder. A relative PYTHONPATH stays relative to our own folder."""
    environment = dict(os.environ)
    entries = [entry for entry in environment.get("PYTHONPATH", "").split(os.pathsep) if entry]
    if folder and entries:
        environment["PYTHONPATH"] = os.pathsep.join(map(os.path.abspath, entries))
    return environment


def start_process(
    command: Sequence[str],
    *,
    pass_fds: Sequence[int] = (),
    stdin: int | None = DEVNULL,
    stdout: int | None = DEVNULL,
    stderr: int | None = DEVNULL,
    folder: str | None = None,
    environment: Mapping[str, str] | None = None,
    new_session: bool = False,
) -> "subprocess.Popen[bytes]":
    """Start a process that leads its own group, so that Ctrl-C misses it and `kill_group` reaches its children.

    In a new session, it also survives the closing of our terminal.
    """
    return subprocess.Popen(
        command,
        pass_fds=pass_fds,
        stdin=stdin,
        stdout=stdout,
        stderr=stderr,
        cwd=folder or None,
        env=environment,
        start_new_session=new_session,
        process_group=None if new_session else 0,
    )


def start_service() -> "subprocess.Popen[bytes]":
    """Start the dashboard's service, which answers requests on its standard streams."""
    return start_process(helper_command("cube_tui.service.server"), stdin=PIPE, stdout=PIPE)


def reap_in_background(process: "subprocess.Popen[bytes]") -> None:
    """Keep a process that nobody waits for from becoming a zombie when it ends."""
    threading.Thread(target=process.wait, daemon=True).start()


def lower_priority(pid: int, niceness: int) -> None:
    """Give a process our own niceness plus this much."""
    with contextlib.suppress(OSError):
        os.setpriority(os.PRIO_PROCESS, pid, os.nice(0) + niceness)


def kill_group(pid: int, signal_number: int = signal.SIGKILL) -> None:
    """Send a signal to a process and to the group that it leads, if any of them is left."""
    with contextlib.suppress(OSError):
        os.killpg(pid, signal_number)


def import_numpy() -> None:
    """Import NumPy without the thread for each core that OpenBLAS would start, and leave the environment as it was."""
    given = os.environ.get("OPENBLAS_NUM_THREADS")
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    try:
        importlib.import_module("numpy")
    finally:
        del os.environ["OPENBLAS_NUM_THREADS"]
        if given is not None:
            os.environ["OPENBLAS_NUM_THREADS"] = given
