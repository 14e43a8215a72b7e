"""Finds debug modules and what is wrong with them, importing none."""

import ast
import glob
import importlib.machinery
import json
import os
import sys
from typing import Any

from . import INSTALL_IT, NOT_FOUND

PROTOCOL = ("get_debug_benchmark", "make_debug_agent")


def project_folders() -> list[str]:
    return [folder for folder in (os.getcwd(), os.path.abspath("src")) if os.path.isdir(folder)]


def known_modules() -> dict[str, str]:
    """Dotted modules by the name that a user gives: installed cubes, then the current project's."""
    from importlib import metadata

    found: dict[str, str] = {}
    for entry in metadata.entry_points(group="cube.benchmarks"):
        found.setdefault(entry.name, entry.value.split(":")[0].strip().rsplit(".", 1)[0] + ".debug")
    for folder in project_folders():
        for path in sorted(glob.glob(os.path.join(glob.escape(folder), "*", "debug.py"))):
            package = os.path.basename(os.path.dirname(path))
            if package.isidentifier() and f"{package}.debug" not in found.values():
                found[f"{package}.debug"] = f"{package}.debug"
    return found


def resolve(name: str) -> str:
    if "." in name:
        return name
    known = known_modules()
    if name in known:
        return known[name]
    return f"{name}.debug" if locate(f"{name}.debug") else name


def locate(module: str) -> str | None:
    """The module's file, or its folder if it has none."""
    top, *rest = module.split(".")
    folders = [*project_folders(), *sys.path]
    spec = importlib.machinery.PathFinder.find_spec(top, folders)
    if spec is None or spec.origin is None:  # an editable install's finder beats a folder of the same name
        finders = [finder for finder in sys.meta_path if hasattr(finder, "find_spec")]
        spec = next(filter(None, (finder.find_spec(top, None) for finder in finders)), spec)
    if spec is None:
        return None
    origin, folders = spec.origin, list(spec.submodule_search_locations or ())
    for part in rest:
        stems = [os.path.join(folder, part) for folder in folders]
        files = [stem + ending for stem in stems for ending in ("/__init__.py", ".py")]
        origin = next(filter(os.path.isfile, files), None)
        folders = [stem for stem in stems if os.path.isdir(stem)]
    return origin or next(iter(folders), None)


def not_found(name: str) -> str:
    import difflib

    known = known_modules()
    nearest = difflib.get_close_matches(name, [*known, *known.values()], n=1)
    if nearest and nearest[0] != name and nearest[0] != known.get(name):
        advice = f"did you mean {nearest[0]}?"
    elif name in known or name in known.values():
        advice = "the cube is installed but ships no debug.py"
    else:
        advice = INSTALL_IT
    return f"{NOT_FOUND} {name} in {sys.executable}; {advice}"


def problem(name: str, module: str) -> str | None:
    path = locate(module)
    if path is None or not os.path.isfile(path):
        return not_found(name)
    try:
        with open(path, "rb") as file:
            tree = ast.parse(file.read(), path)
    except SyntaxError as error:
        return f"{path}: line {error.lineno}: SyntaxError: {error.msg}"
    except (OSError, ValueError, RecursionError) as error:
        return f"{path}: {error}"
    for node in tree.body:
        imported = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
        if isinstance(node, ast.ImportFrom) and node.module and not node.level:
            imported = [node.module]
        for package in (dotted.split(".")[0] for dotted in imported):
            if package not in sys.stdlib_module_names and locate(package) is None:
                return f"{path}: line {node.lineno}: imports {package}, which {sys.executable} does not have"
    bound = {
        getattr(node, "asname", None) or getattr(node, "name", None) or getattr(node, "id", None)
        for node in ast.walk(tree)
    }
    missing = [function for function in PROTOCOL if function not in bound]
    return f"{path} does not define {' or '.join(missing)}" if missing and not bound & {"*", "__getattr__"} else None


def environment() -> dict[str, Any]:
    """The interpreter and its packages. Folder names give the versions far faster than their metadata."""
    packages: dict[str, str] = {}
    for folder in sys.path:
        for path in sorted(glob.glob(os.path.join(glob.escape(folder), "*-*.dist-info"))):
            name, _, version = os.path.basename(path).removesuffix(".dist-info").partition("-")
            packages.setdefault(name.lower().replace("_", "-"), version)
    return {"python": sys.executable, "python_version": sys.version.split()[0], "packages": packages}


def main(*names: str) -> None:
    modules = {name: resolve(name) for name in names} or known_modules()
    rows = [{"name": name, "module": module, "error": problem(name, module)} for name, module in modules.items()]
    print("\n" + json.dumps({"modules": rows, **environment()}))
