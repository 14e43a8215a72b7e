"""Starts our own helper processes."""

import importlib
import os
import subprocess
import sys

PACKAGE = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))


def helper_command(module: str, *arguments: object) -> list[str]:
    """Calls the module's `main`. `-P` keeps the current folder, which may be a watched one, off the import path."""
    code = f"import sys; sys.path.append(sys.argv[1]); from {module} import main; main(*sys.argv[2:])"
    return [sys.executable, "-P", "-c", code, os.path.dirname(PACKAGE), *map(str, arguments)]


def runner_command(python: str, *arguments: object) -> list[str]:
    return [python, "-u", os.path.join(PACKAGE, "runner", "boot.py"), *map(str, arguments)]


def start_service() -> "subprocess.Popen[bytes]":
    """In a group of its own, so that Ctrl-C and Ctrl-Z are the dashboard's alone."""
    pipe = subprocess.PIPE
    command = helper_command("cube_tui.service.server")
    return subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, process_group=0)


def import_numpy() -> None:
    """Without the thread for each core that its linear algebra would start. Our children's is left as it is."""
    given = os.environ.get("OPENBLAS_NUM_THREADS")
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    try:
        importlib.import_module("numpy")
    finally:
        del os.environ["OPENBLAS_NUM_THREADS"]
        if given is not None:
            os.environ["OPENBLAS_NUM_THREADS"] = given
