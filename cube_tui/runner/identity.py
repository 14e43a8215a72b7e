"""Says which version of a cube this interpreter would run, importing none of it."""

import hashlib
import json
import os
import sys
from importlib import metadata

from . import discovery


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


def _version(top: str) -> str:
    for entry in metadata.entry_points(group="cube.benchmarks"):
        if entry.dist and entry.module.partition(".")[0] == top:
            return entry.dist.version
    return ""


def main(name: str) -> None:
    module = discovery.resolve(name)
    found: dict[str, object] = {"error": discovery.not_found(name)}
    if os.path.isfile(discovery.locate(module) or ""):
        top = module.partition(".")[0]
        package = (discovery.locate(top) or "").removesuffix("/__init__.py")
        found = {"module": module, "package": package, "version": _version(top), "code": _digest(package)}
    sys.stdout.write("\n" + json.dumps({**discovery.environment(), **found}))
