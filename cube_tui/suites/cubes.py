"""Asks the cube's interpreter which debug modules it has."""

import json
import re
import subprocess
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace

from cube_tui.runner import NOT_FOUND
from cube_tui.spawn import runner_command
from cube_tui.suites.options import SuiteOptions, choose_python, wrong_interpreter
from cube_tui.suites.projects import cubes_here
from cube_tui.suites.targets import TargetError, aimed_at, expand, path_name

_SECONDS = 30
_AT_ONCE = 4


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


def discover(python: str = "", names: Sequence[str] = ()) -> Discovery:
    """The named modules, or with no names, all that can be found."""
    usual = choose_python(python)
    if names:
        located = {name: _located(name, python) for name in expand(list(names))}
        found = ask(usual, [name for name, cube in located.items() if cube is None])
        looked_up = {cube.name: cube for cube in found.cubes}
        return (
            found if found.error else replace(found, cubes=[cube or looked_up[name] for name, cube in located.items()])
        )
    found, nearby = ask(usual), cubes_here()
    cubes = {cube.module: cube for cube in found.cubes}
    usual_names = Counter(cube.names[0] for cube in nearby)
    more = []
    for cube in nearby:
        unique, its_python = usual_names[cube.names[0]] == 1, usual if python else cube.python
        if cube.module in cubes and unique and its_python == usual:
            continue
        cubes.pop(cube.module, None)
        more.append((cube.names[0] if unique else path_name(cube), cube.module, its_python, cube.folder))
    with ThreadPoolExecutor(_AT_ONCE) as pool:
        return replace(found, cubes=[*cubes.values(), *pool.map(lambda cube: _checked(*cube), more)])


def mistyped(names: Sequence[str], python: str = "") -> str:
    """What is wrong with the first name that stands for no cube. To be asked before any run is recorded."""
    errors = (cube.error or "" for cube in discover(python, names).cubes)
    return next((error for error in errors if error.startswith(NOT_FOUND)), "")


def _located(name: str, python: str) -> Cube | None:
    try:
        options = aimed_at(name, SuiteOptions(python=python))
    except TargetError as error:
        return Cube(name, name, str(error))
    return _checked(name, options.module, options.python, options.folder) if options.folder else None


def _checked(name: str, module: str, python: str, folder: str) -> Cube:
    found = ask(python, [module], folder)
    return Cube(name, module, found.error or found.cubes[0].error, python, folder)


def ask(python: str, names: Sequence[str] = (), folder: str | None = None) -> Discovery:
    """What that interpreter finds by itself."""
    try:
        command = runner_command(python, "discovery", *names)
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, cwd=folder, timeout=_SECONDS)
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
