"""Find cubes by where they lie: at a path, in the project around us, or in a monorepo. None is imported."""

import collections
import contextlib
import contextvars
import os
from collections.abc import Iterator
from typing import NamedTuple

from cube_tui.suites.options import choose_python, nearest_environment, up_to_the_repository

_PROJECT_MARKS = ("pyproject.toml", "setup.py", ".venv")
_SKIPPED_FOLDERS = ("node_modules", "site-packages", "build", "dist", "tests", "test")
_MAX_DEPTH = 6
_MAX_FOLDERS = 20_000
_MAX_FOLDERS_OUTSIDE_A_PROJECT = 1000
_MAX_ENTRIES = 1000  # A folder with more entries than this is taken to hold data.
_MAX_BYTES = 2**20


class ProjectCube(NamedTuple):
    module: str
    file: str
    folder: str  # The cube runs in this folder, and is imported from it.

    @property
    def python(self) -> str:
        """Return the cube's interpreter.

        Its own environment comes before the active one, and one around us after it.
        """
        nearest = nearest_environment(os.path.dirname(self.file))
        return nearest if nearest and nearest != nearest_environment(os.getcwd()) else choose_python()

    @property
    def entry_points(self) -> list[str]:
        """Return the names that the project's pyproject.toml declares for the cube."""
        import tomllib

        with contextlib.suppress(OSError, ValueError, KeyError, TypeError, AttributeError):
            with open(os.path.join(self.folder, "pyproject.toml"), "rb") as file:
                entries = tomllib.load(file)["project"]["entry-points"]["cube.benchmarks"]
            package = self.module.removesuffix(".debug")
            return [name for name, value in entries.items() if value.split(":")[0].rsplit(".", 1)[0] == package]
        return []

    @property
    def names(self) -> list[str]:
        """Return all that a user may call the cube, with the usual name first."""
        return [*self.entry_points, self.module, self.module.removesuffix(".debug")]


def _is_project(folder: str) -> bool:
    return any(os.path.exists(os.path.join(folder, mark)) for mark in _PROJECT_MARKS)


def _is_package(folder: str) -> bool:
    return os.path.isfile(os.path.join(folder, "__init__.py")) and os.path.basename(folder).isidentifier()


def _cube_at(file: str) -> ProjectCube:
    root = here = os.path.dirname(file)
    while _is_package(root):
        root = os.path.dirname(root)
    for above in up_to_the_repository(root):  # Namespace packages have no __init__.py.
        if os.path.basename(above) == "src":
            root = above
        if root == above == here and not _is_project(here) and os.path.basename(here) != "src":
            root = os.path.dirname(here) if os.path.basename(here).isidentifier() else here
        if os.path.basename(root) == "src" or _is_project(above) or not os.path.basename(above).isidentifier():
            break
    module = os.path.relpath(file, root).removesuffix(".py").replace(os.sep, ".")
    return ProjectCube(module, file, os.path.dirname(root) if os.path.basename(root) == "src" else root)


def _is_debug_module(file: str) -> bool:
    """Return whether the file is a cube's.

    One that has lost its function counts if its project says so, and so fails.
    """
    try:
        with open(file, "rb") as opened:
            return b"get_debug_benchmark" in opened.read(_MAX_BYTES) or bool(_cube_at(file).entry_points)
    except OSError:
        return False


_SearchResult = tuple[list[ProjectCube], bool]
_search_cache: contextvars.ContextVar[dict[tuple[str, int], _SearchResult]] = contextvars.ContextVar("searches")


@contextlib.contextmanager
def searching_once() -> Iterator[None]:
    """Search no tree twice within the block. Use it only while a command starts, as cubes come and go."""
    token = _search_cache.set(_search_cache.get({}))
    try:
        yield
    finally:
        _search_cache.reset(token)


def _search(top: str, max_folders: int) -> _SearchResult:
    """Return the cubes in and below a folder, and whether it was searched to the end."""
    searches = _search_cache.get({})
    found = searches.get((top, _MAX_FOLDERS)) or searches.get((top, max_folders))
    if found is None:
        found = searches[top, max_folders] = _walk(top, max_folders)
    return found


def _walk(top: str, max_folders: int) -> _SearchResult:
    found = []
    waiting = collections.deque([(top, 0)])
    for _ in range(max_folders):
        if not waiting:
            break
        folder, depth = waiting.popleft()
        file = os.path.join(folder, "debug.py")
        if os.path.isfile(file) and _is_debug_module(file):
            found.append(_cube_at(file))
        elif depth < _MAX_DEPTH:
            waiting += [(inner, depth + 1) for inner in _folders_in(folder)]
    return sorted(found, key=lambda cube: cube.file), not waiting


def _folders_in(folder: str) -> list[str]:
    folders = []
    with contextlib.suppress(OSError), os.scandir(folder) as entries:
        for number, entry in enumerate(entries):
            if entry.name in ("pyvenv.cfg", "conda-meta") or number > _MAX_ENTRIES:
                return []
            if entry.is_dir(follow_symlinks=False) and entry.name[0] not in "._" and entry.name not in _SKIPPED_FOLDERS:
                folders.append(entry.path)
    return sorted(folders)


def cubes_at(path: str) -> list[ProjectCube]:
    """Return the cube of a file, or the cubes in and below a folder."""
    path = os.path.abspath(path)
    if os.path.isfile(path):
        return [_cube_at(path)] if path.endswith(".py") else []
    debug_file = os.path.join(path, "debug.py")  # If this is no cube, running it will say what it lacks.
    return _search(path, _MAX_FOLDERS)[0] or ([_cube_at(debug_file)] if os.path.isfile(debug_file) else [])


def is_too_large(folder: str) -> bool:
    """Return whether the folder is too large to be searched whole."""
    return os.path.isdir(folder) and not _search(os.path.abspath(folder), _MAX_FOLDERS)[1]


def cubes_here(max_folders: int = _MAX_FOLDERS) -> list[ProjectCube]:
    """Return the cubes below the current folder, or else those of the project or package that it is in."""
    here = os.getcwd()
    if found := _search(here, max_folders)[0]:
        return found
    for above in up_to_the_repository(here):
        if _is_project(above) or os.path.isfile(os.path.join(above, "debug.py")):
            return _search(above, max_folders)[0] if above != here else []
    return []


def cubes_nearby() -> Iterator[list[ProjectCube]]:
    """Yield the cubes here, then all of the repository's.

    Outside any project this gives up early, as each run waits.
    """
    folders = up_to_the_repository(os.getcwd())
    in_a_repository = os.path.exists(os.path.join(folders[-1], ".git"))
    yield cubes_here(
        _MAX_FOLDERS if in_a_repository or any(map(_is_project, folders)) else _MAX_FOLDERS_OUTSIDE_A_PROJECT
    )
    if in_a_repository and folders[-1] != os.getcwd():
        yield _search(folders[-1], _MAX_FOLDERS)[0]
