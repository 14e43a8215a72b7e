"""Loads a cube's libraries ahead of its run, and tells whether a fresh process would still load the same."""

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


class Stale(BaseException):
    """The run needs a fresh process."""


def _imports_digest(paths: list[str]) -> int:
    """A library that is already loaded could hide that its import has been taken out."""
    digest = 0
    for path in paths:
        with contextlib.suppress(OSError), open(path, "rb") as file:
            digest = zlib.crc32(b"".join(re.findall(rb"(?m)^[ \t]*(?:import|from)\s.*", file.read())), digest)
    return digest


def preload_plan(own: OwnCode) -> Event:
    """Just after the cube has been imported."""
    files = sorted(own.loaded().values())
    libraries = [name for name, path in module_files().items() if not own.has(path)]
    return {
        "package": own.package,
        "modules": [name for name in libraries if name.partition(".")[0] not in ("__main__", __package__)],
        "files": files,
        "imports": _imports_digest(files),
    }


def _stamps(paths: list[str]) -> list[tuple[int, int] | None]:
    stamps: list[tuple[int, int] | None] = []
    for path in paths:
        try:
            status = os.stat(path)
            stamps.append((status.st_ctime_ns, status.st_size))
        except OSError:
            stamps.append(None)
    return stamps


class Preloaded:
    def __init__(self, plan_file: str) -> None:
        with open(plan_file, "rb") as file:
            plan = json.load(file)
        self._plan, own = plan, OwnCode()
        own.package = plan["package"]
        began, before = time.time_ns(), own.loaded()
        self._is_sound = True
        for name in plan["modules"]:
            try:
                importlib.import_module(name)
            except BaseException:  # harmless if it is only an alias, which its library makes
                self._is_sound &= isinstance(sys.exception(), ImportError)
        # Installing or removing a package changes its folder.
        self._paths = [*module_files().values(), *(path for path in sys.path if path.endswith("-packages"))]
        self._stamps = _stamps(self._paths)
        self._is_sound &= own.loaded() == before and all(stamp[0] < began for stamp in self._stamps if stamp)

    def check_libraries(self) -> None:
        tops = {name.partition(".")[0] for name in self._plan["modules"]}
        folders = [*discovery.project_folders(), *os.environ.get("PYTHONPATH", "").split(os.pathsep)]
        shadowed = any(
            name.removesuffix(".py") in tops
            and os.path.isfile(f"{folder}/{name}{'' if '.' in name else '/__init__.py'}")
            for folder in folders
            if os.path.isdir(folder) and not folder.endswith("-packages")
            for name in os.listdir(folder)
        )
        edited = _stamps(self._paths) != self._stamps or _imports_digest(self._plan["files"]) != self._plan["imports"]
        if shadowed or edited or not self._is_sound:
            raise Stale
        importlib.invalidate_caches()

    @contextlib.contextmanager
    def importing(self) -> Iterator[None]:
        """A cube that sets a variable or a path as it is imported may mean it for a library that is loaded already."""
        before = dict(os.environ), list(sys.path), os.getcwd()
        try:
            yield
        finally:
            if before != (dict(os.environ), list(sys.path), os.getcwd()):
                raise Stale
