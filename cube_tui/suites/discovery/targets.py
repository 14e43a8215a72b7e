"""Work out what a name on the command line stands for: which module, run where, and by which interpreter."""

import os
import re
from typing import TYPE_CHECKING

from cube_tui.runner import INSTALL_IT, NOT_FOUND
from cube_tui.suites.discovery.projects import ProjectCube, cubes_at, cubes_nearby
from cube_tui.suites.options import SuiteOptions, choose_python
from cube_tui.text import suggestion

if TYPE_CHECKING:
    from cube_tui.suites.discovery.interpreters import Lookup


class TargetError(Exception):
    pass


def _file_here(name: str) -> str:
    stems = [os.path.join(folder, *name.split(".")) for folder in (".", "src")]
    return next(filter(os.path.isfile, (stem + ending for stem in stems for ending in ("/debug.py", ".py"))), "")


def _cubes_named(name: str, python: str, lookup: "Lookup | None") -> list[ProjectCube]:
    """Return the nearby cubes of that name, whose source comes before any installed copy.

    It raises if the name is only a slip for one of theirs, which the interpreter could not suggest.
    """
    elsewhere: list[ProjectCube] = []  # The interpreter finds those of the current folder by itself.
    for cubes in cubes_nearby():
        if found := [cube for cube in cubes if name in cube.names]:
            return found
        elsewhere += [cube for cube in cubes if cube.folder != os.getcwd() and cube not in elsewhere]
    if not elsewhere:
        return []
    from cube_tui.suites.discovery.interpreters import ask_interpreter

    known = [one for cube in elsewhere for one in cube.names]
    for installed in (lookup or ask_interpreter)(choose_python(python), [name], "").cubes:
        # Only the installed copy may have the name, as when setup.py declares it.
        if found := [cube for cube in elsewhere if cube.module == installed.module]:
            return found
        if installed.error and (advice := suggestion(name, known)):
            if installed.error.endswith(INSTALL_IT):
                raise TargetError(f"{NOT_FOUND} {name}{advice}")
            if meant := re.search(r"; did you mean (.*)\?$", installed.error):
                raise TargetError(f"{NOT_FOUND} {name}{suggestion(name, [meant[1], *known])}")
    return []


def _cubes_for(name: str, python: str, lookup: "Lookup | None") -> list[ProjectCube]:
    """Return the cubes that the name stands for, or none if the interpreter is to look it up."""
    path = os.path.expanduser(name)
    if os.path.exists(path) and (found := cubes_at(path)):
        return found
    if os.sep in name or name.endswith(".py") or name in (".", ".."):
        if os.path.exists(path):
            raise TargetError(f"{NOT_FOUND} at {name}")
        nearby = [cube for cubes in cubes_nearby() for cube in cubes]
        paths = [*map(path_name, nearby), *(os.path.relpath(cube.folder) for cube in nearby)]
        raise TargetError(f"{NOT_FOUND} at {name}: there is no such path{suggestion(name, paths)}")
    if file := _file_here(name):
        return [cube for cube in cubes_at(file) if not python and cube.python != choose_python()]
    return _cubes_named(name, python, lookup)


def expand(names: list[str]) -> list[str]:
    """Replace each name that stands for several cubes by a name for each of them."""
    expanded = []
    for name in names:
        found = cubes_at(os.path.expanduser(name)) if os.path.isdir(os.path.expanduser(name)) else []
        expanded += [path_name(cube) for cube in found] if len(found) > 1 else [name]
    return list(dict.fromkeys(expanded))


def path_name(cube: ProjectCube) -> str:
    path = os.path.relpath(os.path.dirname(cube.file))
    return path if os.sep in path or path in (".", "..") else f".{os.sep}{path}"


def resolve_target(name: str, options: SuiteOptions, lookup: "Lookup | None" = None) -> SuiteOptions:
    """Fill in the module, its folder and its interpreter. Without a `lookup`, this may start that interpreter."""
    if options.module:
        return options._replace(python=choose_python(options.python))
    found = _cubes_for(name, options.python, lookup)
    if len(found) > 1:
        raise TargetError(f"{name} could be any of {', '.join(map(path_name, found))}; name one by its path")
    if not found:
        return options._replace(module=name, python=choose_python(options.python))
    return options._replace(
        module=found[0].module, folder=found[0].folder, python=choose_python(options.python or found[0].python)
    )
