"""Says which version of a cube this interpreter would run, importing none of it."""

import hashlib
import json
import os
import sys

from .discovery import ModuleFinder


def _digest(package: str) -> str:
    """Of its code. A cube that is being worked on has one version number through many edits."""
    digest = hashlib.sha256()
    paths = [
        os.path.join(folder, name) for folder, _, names in os.walk(package) for name in names if name.endswith(".py")
    ]
    for path in sorted(filter(os.path.isfile, paths or [package])):
        with open(path, "rb") as file:
            digest.update(os.path.relpath(path, package).encode(errors="replace") + b"\0" + file.read() + b"\0")
    return digest.hexdigest()[:8]


def main(name: str) -> None:
    finder = ModuleFinder()
    module, environment = finder.resolve(name), finder.environment()
    found: dict[str, object] = {"error": finder.not_found(name)}
    if os.path.isfile(finder.locate(module) or ""):
        top = module.partition(".")[0]
        package = (finder.locate(top) or "").removesuffix("/__init__.py")
        version = environment["packages"].get(top.lower().replace("_", "-"), "")
        found = {"module": module, "package": package, "version": version, "code": _digest(package)}
    sys.stdout.write("\n" + json.dumps({**environment, **found}))
