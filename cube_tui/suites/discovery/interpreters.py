"""Find out which debug modules one interpreter has, by starting it or from its files."""

import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from cube_tui.suites.discovery.environments import EnvironmentReader, may_have_come_with_the_folder
from cube_tui.suites.options import wrong_interpreter
from cube_tui.suites.runner_queries import NOT_PYTHON, UnusableInterpreter, query_runner

_SECONDS = 30


@dataclass(frozen=True)
class Cube:
    name: str
    module: str
    error: str | None = None
    python: str = ""  # A cube in a monorepo may have its own interpreter.
    folder: str = ""

    @property
    def place(self) -> tuple[str, int] | None:
        """Return the file and the line of the cube's error."""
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
    def no_cubes_message(self) -> str:
        return (
            f"No cube found among the cube.benchmarks entry points of {self.python}, "
            "nor as a debug.py in or below this folder. "
            "Name the cube's interpreter with --python, or try: cube-tui demo"
        )


Lookup = Callable[[str, Sequence[str], str], Discovery]  # It takes an interpreter, names and a folder.


def ask_interpreter(python: str, names: Sequence[str], folder: str) -> Discovery:
    """Start the interpreter in that folder, and return the named modules or else all that it finds."""
    try:
        return _discovery(python, query_runner(python, "discovery", *names, folder=folder, seconds=_SECONDS))
    except UnusableInterpreter as error:
        return Discovery(python, error=str(error))
    except (KeyError, TypeError):
        return _unusable(python, NOT_PYTHON)


def look_safely(python: str, names: Sequence[str], folder: str) -> Discovery:
    """Answer as `ask_interpreter` does, but only read the files of an interpreter that came with the folder."""
    if not may_have_come_with_the_folder(python):
        return ask_interpreter(python, names, folder)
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
