"""Finds cubes by where they lie: at a path, in the project around us, or in a monorepo. It imports none."""

import collections
import contextlib
import contextvars
import os
from collections.abc import Iterator
from typing import NamedTuple

from cube_tui.suites.options import choose_python, nearest_environment, up_to_the_repository

_PROJECT_MARKS = ("pyproject.toml", "setup.py", ".venv")
_PASSED_OVER = ("node_modules", "site-packages", "build", "dist", "tests", "test")
_MOST_DEPTH = 6
_MOST_FOLDERS = 20_000
_MOST_FOR_A_NAME = 1000
_MOST_ENTRIES = 1000  # of one folder: with more, it holds data
_MOST_BYTES = 2**20


class ProjectCube(NamedTuple):
    module: str
    file: str
    folder: str  # where it runs, and what it is imported from

    @property
    def python(self) -> str:
        """An environment that is the cube's alone comes before the active one; one around us comes after."""
        nearest = nearest_environment(os.path.dirname(self.file))
        return nearest if nearest and nearest != nearest_environment(os.getcwd()) else choose_python()

    @property
    def entry_points(self) -> list[str]:
        """The names that its project's pyproject.toml declares for it."""
        import tomllib

        with contextlib.suppress(OSError, ValueError, KeyError, TypeError, AttributeError):
            with open(os.path.join(self.folder, "pyproject.toml"), "rb") as file:
                entries = tomllib.load(file)["project"]["entry-points"]["cube.benchmarks"]
            package = self.module.removesuffix(".debug")
            return [name for name, value in entries.items() if value.split(":")[0].rsplit(".", 1)[0] == package]
        return []

    @property
    def names(self) -> list[str]:
        """What a user may call it, the usual name first."""
        return [*self.entry_points, self.module, self.module.removesuffix(".debug")]


def _is_project(folder: str) -> bool:
    return any(os.path.exists(os.path.join(folder, mark)) for mark in _PROJECT_MARKS)


def _is_package(folder: str) -> bool:
    return os.path.isfile(os.path.join(folder, "__init__.py")) and os.path.basename(folder).isidentifier()


def _cube_at(file: str) -> ProjectCube:
    root = here = os.path.dirname(file)
    while _is_package(root):
        root = os.path.dirname(root)
    for above in up_to_the_repository(root):  # namespace packages have no __init__.py
        if os.path.basename(above) == "src":
            root = above
        if root == above == here and not _is_project(here) and os.path.basename(here) != "src":
            root = os.path.dirname(here) if os.path.basename(here).isidentifier() else here
        if os.path.basename(root) == "src" or _is_project(above) or not os.path.basename(above).isidentifier():
            break
    module = os.path.relpath(file, root).removesuffix(".py").replace(os.sep, ".")
    return ProjectCube(module, file, os.path.dirname(root) if os.path.basename(root) == "src" else root)


def _is_debug_module(file: str) -> bool:
    """One that has lost its function is still a cube if its project says so, and so fails."""
    try:
        with open(file, "rb") as opened:
            return b"get_debug_benchmark" in opened.read(_MOST_BYTES) or bool(_cube_at(file).entry_points)
    except OSError:
        return False


_Found = tuple[list[ProjectCube], bool]
_searches: contextvars.ContextVar[dict[tuple[str, int], _Found]] = contextvars.ContextVar("searches")


@contextlib.contextmanager
def searching_once() -> Iterator[None]:
    """Within it, no tree is searched twice. Not for longer than a command's start, as cubes come and go."""
    token = _searches.set(_searches.get({}))
    try:
        yield
    finally:
        _searches.reset(token)


def _search(top: str, most_folders: int) -> _Found:
    """The cubes in and below a folder, and whether it was searched to the end."""
    searches = _searches.get({})
    if (found := searches.get((top, _MOST_FOLDERS)) or searches.get((top, most_folders))) is None:
        found = searches[top, most_folders] = _walk(top, most_folders)
    return found


def _walk(top: str, most_folders: int) -> _Found:
    found, waiting = [], collections.deque([(top, 0)])
    for _ in range(most_folders):
        if not waiting:
            break
        folder, depth = waiting.popleft()
        if os.path.isfile(file := os.path.join(folder, "debug.py")) and _is_debug_module(file):
            found.append(_cube_at(file))
        elif depth < _MOST_DEPTH:
            waiting += [(inner, depth + 1) for inner in _folders_in(folder)]
    return sorted(found, key=lambda cube: cube.file), not waiting


def _folders_in(folder: str) -> list[str]:
    folders = []
    with contextlib.suppress(OSError), os.scandir(folder) as entries:
        for number, entry in enumerate(entries):
            if entry.name in ("pyvenv.cfg", "conda-meta") or number > _MOST_ENTRIES:
                return []
            if entry.is_dir(follow_symlinks=False) and entry.name[0] not in "._" and entry.name not in _PASSED_OVER:
                folders.append(entry.path)
    return sorted(folders)


def cubes_at(path: str) -> list[ProjectCube]:
    """That of a file, or those in and below a folder."""
    path = os.path.abspath(path)
    if os.path.isfile(path):
        return [_cube_at(path)] if path.endswith(".py") else []
    lacking = os.path.join(path, "debug.py")  # running it will say what it lacks
    return _search(path, _MOST_FOLDERS)[0] or ([_cube_at(lacking)] if os.path.isfile(lacking) else [])


def is_too_large(folder: str) -> bool:
    """To be searched whole."""
    return os.path.isdir(folder) and not _search(os.path.abspath(folder), _MOST_FOLDERS)[1]


def cubes_here(most_folders: int = _MOST_FOLDERS) -> list[ProjectCube]:
    """Those below the current folder, or failing that, those of the project or package that it is in."""
    here = os.getcwd()
    if found := _search(here, most_folders)[0]:
        return found
    for above in up_to_the_repository(here):
        if _is_project(above) or os.path.isfile(os.path.join(above, "debug.py")):
            return _search(above, most_folders)[0] if above != here else []
    return []


def cubes_nearby() -> Iterator[list[ProjectCube]]:
    """Those here, then all of the repository's. Outside any project it gives up early, as each run waits for it."""
    folders = up_to_the_repository(os.getcwd())
    in_a_repository = os.path.exists(os.path.join(folders[-1], ".git"))
    yield cubes_here(_MOST_FOLDERS if in_a_repository or any(map(_is_project, folders)) else _MOST_FOR_A_NAME)
    if in_a_repository and folders[-1] != os.getcwd():
        yield _search(folders[-1], _MOST_FOLDERS)[0]
