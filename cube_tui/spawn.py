"""Starts our own helper processes."""

import os
import sys

PACKAGE = os.path.dirname(os.path.abspath(__file__))


def helper_command(module: str, *arguments: object) -> list[str]:
    """Calls the module's `main`. `-P` keeps the current folder, which may be a watched one, off the import path."""
    code = f"import sys; sys.path.append(sys.argv[1]); from {module} import main; main(*sys.argv[2:])"
    return [sys.executable, "-P", "-c", code, os.path.dirname(PACKAGE), *map(str, arguments)]


def runner_command(python: str, *arguments: object) -> list[str]:
    return [python, "-u", os.path.join(PACKAGE, "runner", "boot.py"), *map(str, arguments)]
