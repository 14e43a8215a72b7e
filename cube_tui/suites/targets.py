"""What a name on the command line stands for: which module, run where, by which interpreter."""

import os

from cube_tui.runner import NOT_FOUND
from cube_tui.suites.options import SuiteOptions, choose_python
from cube_tui.suites.projects import ProjectCube, cubes_at, cubes_named


class TargetError(Exception):
    pass


def _file_here(name: str) -> str:
    stems = [os.path.join(folder, *name.split(".")) for folder in (".", "src")]
    return next(filter(os.path.isfile, (stem + ending for stem in stems for ending in ("/debug.py", ".py"))), "")


def _cubes(name: str, python: str) -> list[ProjectCube]:
    """None, if it is for the interpreter to look the name up."""
    path = os.path.expanduser(name)
    if os.path.exists(path) and (found := cubes_at(path)):
        return found
    if os.sep in name or name.endswith(".py") or name in (".", ".."):
        raise TargetError(f"{NOT_FOUND} at {name}{'' if os.path.exists(path) else ': there is no such path'}")
    if file := _file_here(name):
        return [cube for cube in cubes_at(file) if not python and cube.python != choose_python()]
    if not (found := cubes_named(name)):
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
