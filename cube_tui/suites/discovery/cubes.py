"""List the cubes that are installed or lie nearby, each with what is wrong with it."""

import os
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from cube_tui.runner import NOT_FOUND
from cube_tui.suites.discovery.interpreters import Cube, Discovery, Lookup, ask_interpreter, look_safely
from cube_tui.suites.discovery.projects import cubes_here
from cube_tui.suites.discovery.targets import TargetError, expand, path_name, resolve_target
from cube_tui.suites.options import SuiteOptions, choose_python

__all__ = ["Cube", "Discovery", "discover", "list_cubes", "unknown_cube_error"]
_CONCURRENT_LOOKUPS = 4


def list_cubes(python: str = "", names: Sequence[str] = ()) -> Discovery:
    """Return the named modules, or else all that can be found, and run nothing that came with the current folder."""
    return _find(python, names, look_safely)


def discover(python: str = "", names: Sequence[str] = ()) -> Discovery:
    """Find them as `list_cubes` does, for a user who is about to run them. It starts their interpreters to be exact."""
    return _find(python, names, ask_interpreter)


def unknown_cube_error(names: Sequence[str], python: str = "") -> str:
    """Return the error for the first name that stands for no cube. Ask this before any run is recorded."""
    errors = (cube.error or "" for cube in discover(python, names).cubes)
    return next((error for error in errors if error.startswith(NOT_FOUND)), "")


def _find(python: str, names: Sequence[str], lookup: Lookup) -> Discovery:
    default_python = choose_python(python)
    if names:
        located = {name: _locate(name, python, lookup) for name in expand(list(names))}
        found = lookup(default_python, [name for name, cube in located.items() if cube is None], "")
        looked_up = {cube.name: cube for cube in found.cubes}
        if found.error:
            return found
        return replace(found, cubes=[cube or looked_up[name] for name, cube in located.items()])
    found = lookup(default_python, (), "")
    nearby = cubes_here()
    cubes = {cube.module: cube for cube in found.cubes}
    name_counts = Counter(cube.names[0] for cube in nearby)
    to_check = []
    for cube in nearby:
        unique = name_counts[cube.names[0]] == 1
        cube_python = default_python if python else cube.python
        if cube.module in cubes and unique and cube_python == default_python and cube.folder == os.getcwd():
            continue
        installed = cubes.pop(cube.module, None)  # The source takes the place of an installed copy.
        name = installed.name if installed and cube_python == default_python else cube.names[0]
        to_check.append((name if unique else path_name(cube), cube.module, cube_python, cube.folder, lookup))
    with ThreadPoolExecutor(_CONCURRENT_LOOKUPS) as pool:
        return replace(found, cubes=[*cubes.values(), *pool.map(lambda cube: _check(*cube), to_check)])


def _locate(name: str, python: str, lookup: Lookup) -> Cube | None:
    try:
        options = resolve_target(name, SuiteOptions(python=python), lookup)
    except TargetError as error:
        return Cube(name, name, str(error))
    return _check(name, options.module, options.python, options.folder, lookup) if options.folder else None


def _check(name: str, module: str, python: str, folder: str, lookup: Lookup) -> Cube:
    found = lookup(python, [module], folder)
    return Cube(name, module, found.error or found.cubes[0].error, python, folder)
