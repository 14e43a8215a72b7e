"""Load a cube's libraries ahead of its run, and tell whether a fresh process would still load the same."""

import contextlib
import importlib
import json
import os
import re
import sys
import time
import zlib
from collections.abc import Iterator

from . import discovery
from .own_code import OwnCode, module_files
from .values import Event


class StalePreload(BaseException):
    """The run needs a fresh process."""


def _imports_digest(paths: list[str]) -> int:
    """Return a checksum of the import lines, since a library that is already loaded could hide the removal of its
    import.
    """
    digest = 0
    for path in paths:
        with contextlib.suppress(OSError), open(path, "rb") as file:
            digest = zlib.crc32(b"".join(re.findall(rb"(?m)^[ \t]*(?:import|from)\s.*", file.read())), digest)
    return digest


def preload_plan(own: OwnCode) -> Event:
    """Return the libraries to load ahead of the next run. Call this just after the cube has been imported."""
    files = sorted(own.loaded().values())
    libraries = [name for name, path in module_files().items() if not own.has(path)]
    return {
        "package": own.package,
        "modules": [name for name in libraries if name.partition(".")[0] not in ("__main__", __package__)],
        "files": files,
        "imports": _imports_digest(files),
    }


def _file_stats(paths: list[str]) -> list[tuple[int, int] | None]:
    file_stats: list[tuple[int, int] | None] = []
    for path in paths:
        try:
            status = os.stat(path)
            file_stats.append((status.st_ctime_ns, status.st_size))
        except OSError:
            file_stats.append(None)
    return file_stats


class Preloaded:
    def __init__(self, plan_file: str) -> None:
        with open(plan_file, "rb") as file:
            plan = json.load(file)
        self._plan = plan
        own = OwnCode()
        own.package = plan["package"]
        began = time.time_ns()
        before = own.loaded()
        self._is_valid = True
        for name in plan["modules"]:
            try:
                importlib.import_module(name)
            except BaseException:  # An ImportError is harmless, as the name may be an alias that its library makes.
                self._is_valid &= isinstance(sys.exception(), ImportError)
        # Installing or removing a package changes its folder.
        self._paths = [*module_files().values(), *(path for path in sys.path if path.endswith("-packages"))]
        self._file_stats = _file_stats(self._paths)
        self._is_valid &= own.loaded() == before and all(
            file_stat[0] < began for file_stat in self._file_stats if file_stat
        )

    def check_libraries(self) -> None:
        """Raise StalePreload if a fresh process would load other libraries than those that are loaded."""
        tops = {name.partition(".")[0] for name in self._plan["modules"]}
        folders = [*discovery.project_folders(), *os.environ.get("PYTHONPATH", "").split(os.pathsep)]
        shadowed = any(
            name.removesuffix(".py") in tops
            and os.path.isfile(f"{folder}/{name}{'' if '.' in name else '/__init__.py'}")
            for folder in folders
            if os.path.isdir(folder) and not folder.endswith("-packages")
            for name in os.listdir(folder)
        )
        edited = (
            _file_stats(self._paths) != self._file_stats
            or _imports_digest(self._plan["files"]) != self._plan["imports"]
        )
        if shadowed or edited or not self._is_valid:
            raise StalePreload
        importlib.invalidate_caches()

    @contextlib.contextmanager
    def importing(self) -> Iterator[None]:
        """Raise StalePreload if the cube's import sets a variable or a path, which may be meant for a library that is
        already loaded.
        """
        before = dict(os.environ), list(sys.path), os.getcwd()
        try:
            yield
        finally:
            if before != (dict(os.environ), list(sys.path), os.getcwd()):
                raise StalePreload
