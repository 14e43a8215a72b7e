"""Asks the cube's interpreter which debug modules it has."""

import json
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass, field

from cube_tui.spawn import runner_command
from cube_tui.suites.options import choose_python, wrong_interpreter

_SECONDS = 30


@dataclass(frozen=True)
class Cube:
    name: str
    module: str
    error: str | None = None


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
            "nor as */debug.py here or in src/. "
            "Name the cube's interpreter with --python, or try: cube-tui demo"
        )


def discover(python: str = "", names: Sequence[str] = ()) -> Discovery:
    """The named modules, or with no names, all that can be found."""
    python = choose_python(python)
    try:
        command = runner_command(python, "discovery", *names)
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=_SECONDS)
    except OSError as error:
        return Discovery(python, error=wrong_interpreter(python, error.strerror or str(error)))
    except subprocess.TimeoutExpired:
        return Discovery(python, error=wrong_interpreter(python, f"no answer in {_SECONDS} s"))
    try:
        found = json.loads(done.stdout.splitlines()[-1])
        return Discovery(python, [Cube(**row) for row in found["modules"]], found["python_version"], found["packages"])
    except (IndexError, KeyError, TypeError, ValueError):
        said = done.stderr.decode(errors="replace").strip()[-300:]
        return Discovery(python, error=wrong_interpreter(python, said or "it did not answer as Python does"))
