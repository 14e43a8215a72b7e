"""Finds out which debug modules one interpreter has, by starting it or from its files."""

import json
import os
import re
import subprocess
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from cube_tui.processes.spawn import runner_command
from cube_tui.suites.discovery.environments import EnvironmentReader, may_have_come_with_the_folder
from cube_tui.suites.options import wrong_interpreter
from cube_tui.suites.supervision.cube_process import environment_for

_SECONDS = 30


@dataclass(frozen=True)
class Cube:
    name: str
    module: str
    error: str | None = None
    python: str = ""  # of a monorepo's cube, which may have its own
    folder: str = ""

    @property
    def place(self) -> tuple[str, int] | None:
        """The file and the line of its error."""
        found = re.match(r"(.+?): line (\d+): ", self.error or "")
        return (found[1], int(found[2])) if found else None


@dataclass(frozen=True)
class Discovery:
    python: str
    cubes: list[Cube] = field(default_factory=list)
    python_version: str = ""
    packages: dict[str, str] = field(default_factory=dict)
    error: str = ""

    @property
    def where_it_looked(self) -> str:
        return (
            f"No cube found among the cube.benchmarks entry points of {self.python}, "
            "nor as a debug.py in or below this folder. "
            "Name the cube's interpreter with --python, or try: cube-tui demo"
        )


Lookup = Callable[[str, Sequence[str], str], Discovery]  # It takes an interpreter, names and a folder.


def ask(python: str, names: Sequence[str], folder: str) -> Discovery:
    """Start the interpreter in that folder, and return the named modules or else all that it finds."""
    try:
        done = subprocess.run(
            runner_command(python, "discovery", *names),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            cwd=folder or None,
            env=environment_for(folder),
            timeout=_SECONDS,
        )
    except OSError as error:
        return _unusable(python, error.strerror or str(error))
    except subprocess.TimeoutExpired:
        return _unusable(python, f"no answer in {_SECONDS} s")
    try:
        return _discovery(python, json.loads(done.stdout.splitlines()[-1]))
    except (IndexError, KeyError, TypeError, ValueError):
        said = done.stderr.decode(errors="replace").strip()[-300:]
        return _unusable(python, said or "it did not answer as Python does")


def look(python: str, names: Sequence[str], folder: str) -> Discovery:
    """Answer as `ask` does, but only read the files of an interpreter that may have come with the current folder."""
    if not may_have_come_with_the_folder(python):
        return ask(python, names, folder)
    if not os.access(python, os.X_OK):
        return _unusable(python, "there is no such program")
    try:
        return _discovery(python, EnvironmentReader(python, folder or ".").describe(names))
    except (OSError, TypeError, ValueError) as error:
        return _unusable(python, f"the metadata of its packages cannot be read: {error}")


def _discovery(python: str, found: dict[str, Any]) -> Discovery:
    return Discovery(python, [Cube(**row) for row in found["modules"]], found["python_version"], found["packages"])


def _unusable(python: str, cause: str) -> Discovery:
    return Discovery(python, error=wrong_interpreter(python, cause))
