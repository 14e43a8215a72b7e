"""Report which version of a cube this interpreter would run, without importing any of it."""

import contextlib
import hashlib
import itertools
import json
import os
import sys
import time

from .discovery import ModuleFinder
from .source_files import source_files

_MAX_DATA_FILES = 5000


def _digest(package: str) -> str:
    """Return a digest of the code, since a cube that is being worked on keeps one version number through many edits."""
    digest = hashlib.sha256()
    paths = [
        os.path.join(folder, name) for folder, _, names in os.walk(package) for name in names if name.endswith(".py")
    ]
    for path in sorted(filter(os.path.isfile, paths or [package])):
        with open(path, "rb") as file:
            digest.update(os.path.relpath(path, package).encode(errors="replace") + b"\0" + file.read() + b"\0")
    return digest.hexdigest()[:8]


def _data_files(package: str) -> dict[str, tuple[str, float]]:
    """Return the digest and the time of the last change of each data file, by its path in the package."""
    found = {}
    paths = (path for path in source_files(package) if not path.endswith(".py") and os.path.isfile(path))
    for path in itertools.islice(paths, _MAX_DATA_FILES):
        with contextlib.suppress(OSError), open(path, "rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()[:16]
            found[os.path.relpath(path, package)] = digest, os.path.getmtime(path)
    return found


def main(name: str) -> None:
    finder = ModuleFinder()
    module = finder.resolve(name)
    environment = finder.environment()
    found: dict[str, object] = {"error": finder.not_found(name)}
    if os.path.isfile(finder.locate(module) or ""):
        top = module.partition(".")[0]
        package = (finder.locate(top) or "").removesuffix("/__init__.py")
        version = environment["packages"].get(top.lower().replace("_", "-"), "")
        found = {"module": module, "package": package, "version": version, "code": _digest(package)}
        found |= {"time": time.time(), "data": _data_files(package)}
    sys.stdout.write("\n" + json.dumps({**environment, **found}))
