"""Lists the cubes that are installed or lie nearby, each with what is wrong with it."""

import os
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from cube_tui.runner import NOT_FOUND
from cube_tui.suites.discovery.interpreters import Cube, Discovery, Lookup, ask, look
from cube_tui.suites.discovery.projects import cubes_here
from cube_tui.suites.discovery.targets import TargetError, aimed_at, expand, path_name
from cube_tui.suites.options import SuiteOptions, choose_python

__all__ = ["Cube", "Discovery", "discover", "list_cubes", "mistyped"]
_AT_ONCE = 4


def list_cubes(python: str = "", names: Sequence[str] = ()) -> Discovery:
    """Return the named modules, or else all that can be found, and run nothing that came with the current folder."""
    return _find(python, names, look)


def discover(python: str = "", names: Sequence[str] = ()) -> Discovery:
    """Find them as `list_cubes` does, for a user who is about to run them. It starts their interpreters to be exact."""
    return _find(python, names, ask)


def mistyped(names: Sequence[str], python: str = "") -> str:
    """What is wrong with the first name that stands for no cube. To be asked before any run is recorded."""
    errors = (cube.error or "" for cube in discover(python, names).cubes)
    return next((error for error in errors if error.startswith(NOT_FOUND)), "")


def _find(python: str, names: Sequence[str], lookup: Lookup) -> Discovery:
    usual = choose_python(python)
    if names:
        located = {name: _located(name, python, lookup) for name in expand(list(names))}
        found = lookup(usual, [name for name, cube in located.items() if cube is None], "")
        looked_up = {cube.name: cube for cube in found.cubes}
        return (
            found if found.error else replace(found, cubes=[cube or looked_up[name] for name, cube in located.items()])
        )
    found, nearby = lookup(usual, (), ""), cubes_here()
    cubes = {cube.module: cube for cube in found.cubes}
    usual_names = Counter(cube.names[0] for cube in nearby)
    more = []
    for cube in nearby:
        unique, its_python = usual_names[cube.names[0]] == 1, usual if python else cube.python
        if cube.module in cubes and unique and its_python == usual and cube.folder == os.getcwd():
            continue
        installed = cubes.pop(cube.module, None)  # The source takes the place of an installed copy.
        name = installed.name if installed and its_python == usual else cube.names[0]
        more.append((name if unique else path_name(cube), cube.module, its_python, cube.folder, lookup))
    with ThreadPoolExecutor(_AT_ONCE) as pool:
        return replace(found, cubes=[*cubes.values(), *pool.map(lambda cube: _checked(*cube), more)])


def _located(name: str, python: str, lookup: Lookup) -> Cube | None:
    try:
        options = aimed_at(name, SuiteOptions(python=python), lookup)
    except TargetError as error:
        return Cube(name, name, str(error))
    return _checked(name, options.module, options.python, options.folder, lookup) if options.folder else None


def _checked(name: str, module: str, python: str, folder: str, lookup: Lookup) -> Cube:
    found = lookup(python, [module], folder)
    return Cube(name, module, found.error or found.cubes[0].error, python, folder)
