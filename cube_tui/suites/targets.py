"""What a name on the command line stands for: which module, run where, by which interpreter."""

import os
import re

from cube_tui.runner import INSTALL_IT, NOT_FOUND
from cube_tui.suites.options import SuiteOptions, choose_python
from cube_tui.suites.projects import ProjectCube, cubes_at, cubes_nearby
from cube_tui.text import suggestion


class TargetError(Exception):
    pass


def _file_here(name: str) -> str:
    stems = [os.path.join(folder, *name.split(".")) for folder in (".", "src")]
    return next(filter(os.path.isfile, (stem + ending for stem in stems for ending in ("/debug.py", ".py"))), "")


def _named(name: str, python: str) -> list[ProjectCube]:
    """Raises if it is only a slip for the name of a cube that the interpreter cannot suggest."""
    known: list[str] = []
    for cubes in cubes_nearby():
        names = {cube: cube.names for cube in cubes}
        if found := [cube for cube in cubes if name in names[cube]]:
            return found
        known += [one for cube in cubes if cube.folder != os.getcwd() for one in names[cube]]
    if known and (advice := suggestion(name, known)):
        from cube_tui.suites.cubes import ask

        error = next((cube.error or "" for cube in ask(choose_python(python), [name]).cubes), "")
        if error.endswith(INSTALL_IT):
            raise TargetError(f"{NOT_FOUND} {name}{advice}")
        if meant := re.search(r"; did you mean (.*)\?$", error):
            raise TargetError(f"{NOT_FOUND} {name}{suggestion(name, [meant[1], *known])}")
    return []


def _cubes(name: str, python: str) -> list[ProjectCube]:
    """None, if it is for the interpreter to look the name up."""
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
    if not (found := _named(name, python)):
        return []
    if python or all(cube.python == choose_python() for cube in found):
        from cube_tui.suites.cubes import ask

        if any(cube.error is None for cube in ask(choose_python(python), [name]).cubes):  # an installed cube wins
            return []
    return found


def expand(names: list[str]) -> list[str]:
    """With a name for each cube, where one stands for several."""
    expanded = []
    for name in names:
        found = cubes_at(os.path.expanduser(name)) if os.path.isdir(os.path.expanduser(name)) else []
        expanded += [path_name(cube) for cube in found] if len(found) > 1 else [name]
    return list(dict.fromkeys(expanded))


def path_name(cube: ProjectCube) -> str:
    path = os.path.relpath(os.path.dirname(cube.file))
    return path if os.sep in path or path in (".", "..") else f".{os.sep}{path}"


def aimed_at(name: str, options: SuiteOptions) -> SuiteOptions:
    """The options, with the module, its folder and its interpreter filled in."""
    if options.module:
        return options._replace(python=choose_python(options.python))
    found = _cubes(name, options.python)
    if len(found) > 1:
        raise TargetError(f"{name} could be any of {', '.join(map(path_name, found))}; name one by its path")
    if not found:
        return options._replace(module=name, python=choose_python(options.python))
    return options._replace(
        module=found[0].module, folder=found[0].folder, python=choose_python(options.python or found[0].python)
    )
