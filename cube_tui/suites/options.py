"""How a suite is run."""

import os
import sys
from typing import NamedTuple


class SuiteOptions(NamedTuple):  # not a dataclass, whose import would delay the cube's start twice
    python: str = ""
    tasks: tuple[str, ...] = ()
    first: tuple[str, ...] = ()  # tasks to start before the others
    workers: int = 0
    max_steps: int = 20
    timeout: float = 900.0
    setup_timeout: float = 3600.0
    close_timeout: float = 120.0
    repeat: int = 1
    reset_check: str = "first"
    infra: str = ""
    stress: bool = False
    paused: bool = False
    strict: bool = False
    locals: bool = True


def choose_python(wanted: str = "") -> str:
    """The cube's interpreter: the one named, else the active or `./.venv` environment, else ours."""
    if wanted:
        import shutil

        wanted = os.path.expanduser(wanted)
        if os.path.isdir(wanted):
            wanted = os.path.join(wanted, "bin", "python")
        # Not resolved: a virtual environment's python is a link to the base one.
        return os.path.abspath(shutil.which(wanted) or wanted)
    conda = os.environ.get("CONDA_PREFIX") if os.environ.get("CONDA_DEFAULT_ENV") != "base" else None
    for environment in (os.environ.get("VIRTUAL_ENV"), conda, ".venv"):
        if environment and os.access(python := os.path.abspath(f"{environment}/bin/python"), os.X_OK):
            return python
    return sys.executable


def wrong_interpreter(python: str, cause: str) -> str:
    return f"{python} cannot run cubes: {cause}. Name the Python of the cube's environment with --python"
