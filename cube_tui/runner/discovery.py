"""Find debug modules and what is wrong with them, without importing any."""

import ast
import glob
import importlib.machinery
import json
import os
import sys
from collections.abc import Iterator, Sequence
from typing import Any

from . import INSTALL_IT, NOT_FOUND

PROTOCOL = ("get_debug_benchmark", "make_debug_agent")
Location = tuple[str | None, list[str]]  # A location is a module's file and the folders of its submodules.


def project_folders(folder: str = ".") -> list[str]:
    return [path for path in map(os.path.abspath, (folder, os.path.join(folder, "src"))) if os.path.isdir(path)]


def _parse(path: str) -> ast.Module:
    with open(path, "rb") as file:
        return ast.parse(file.read(), path)


def _top_level_imports(path: str, module: str) -> Iterator[tuple[int, str]]:
    """Yield the line and the full name of everything that the module always imports."""
    package = module.split(".") if path.endswith("/__init__.py") else module.split(".")[:-1]
    for node in _parse(path).body:
        if isinstance(node, ast.Import):
            yield from ((node.lineno, alias.name) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            above = package[: len(package) + 1 - node.level] if node.level else []
            if source := ".".join([*above, node.module] if node.module else above):
                yield from ((node.lineno, f"{source}.{alias.name}") for alias in node.names)


class ModuleFinder:
    """A finder looks modules up as this interpreter does in the current folder."""

    def __init__(self) -> None:
        self.python = sys.executable
        self.python_version = sys.version.split()[0]
        self.path = sys.path
        self.project = project_folders()
        self.knows_the_syntax = True
        self.sees_every_module = True

    def find_top_level(self, name: str) -> Location | None:
        spec = importlib.machinery.PathFinder.find_spec(name, [*self.project, *self.path])
        if spec is None or spec.origin is None:  # The finder of an editable install beats a folder of the same name.
            finders = [finder for finder in sys.meta_path if hasattr(finder, "find_spec")]
            spec = next(filter(None, (finder.find_spec(name, None) for finder in finders)), spec)
        return (spec.origin, list(spec.submodule_search_locations or ())) if spec else None

    def known_modules(self) -> dict[str, str]:
        """Return the dotted modules by the names that a user gives: first the installed cubes, then the project's."""
        from importlib import metadata

        found: dict[str, str] = {}
        for distribution in metadata.distributions(path=self.path):
            if "cube.benchmarks" in (distribution.read_text("entry_points.txt") or ""):
                for entry in distribution.entry_points.select(group="cube.benchmarks"):
                    found.setdefault(entry.name, entry.value.split(":")[0].strip().rsplit(".", 1)[0] + ".debug")
        for folder in self.project:
            for path in sorted(glob.glob(os.path.join(glob.escape(folder), "*", "debug.py"))):
                package = os.path.basename(os.path.dirname(path))
                if package.isidentifier() and f"{package}.debug" not in found.values():
                    found[f"{package}.debug"] = f"{package}.debug"
        return found

    def resolve(self, name: str) -> str:
        if "." in name:
            return name
        known = self.known_modules()
        if name in known:
            return known[name]
        return f"{name}.debug" if self.locate(f"{name}.debug") else name

    def locate(self, module: str) -> str | None:
        """Return the module's file, or its folder if it has none."""
        top, *rest = module.split(".")
        origin, folders = self.find_top_level(top) or (None, [])
        for part in rest:
            stems = [os.path.join(folder, part) for folder in folders]
            files = [stem + ending for stem in stems for ending in ("/__init__.py", ".py")]
            origin = next(filter(os.path.isfile, files), None)
            folders = [stem for stem in stems if os.path.isdir(stem)]
        return origin or next(iter(folders), None)

    def not_found(self, name: str) -> str:
        import difflib

        known = self.known_modules()
        nearest = difflib.get_close_matches(name, [*known, *known.values()], n=1)
        if nearest and nearest[0] != name and nearest[0] != known.get(name):
            advice = f"did you mean {nearest[0]}?"
        elif name in known or name in known.values():
            advice = "the cube is installed but ships no debug.py"
        else:
            advice = INSTALL_IT
        return f"{NOT_FOUND} {name} in {self.python}; {advice}"

    def problem(self, name: str, module: str) -> str | None:
        path = self.locate(module)
        if path is None or not os.path.isfile(path):
            return self.not_found(name)
        try:
            tree = _parse(path)
            if missing_import := self._missing_import(module):
                return missing_import
        except SyntaxError as error:
            message = f"{error.filename or path}: line {error.lineno}: SyntaxError: {error.msg}"
            return message if self.knows_the_syntax else None
        except (OSError, ValueError, RecursionError) as error:
            return f"{path}: {error}"
        bound = {
            getattr(node, "asname", None) or getattr(node, "name", None) or getattr(node, "id", None)
            for node in ast.walk(tree)
        }
        missing = [function for function in PROTOCOL if function not in bound]
        if missing and not bound & {"*", "__getattr__"}:
            return f"{path} does not define {' or '.join(missing)}"
        return None

    def _missing_import(self, module: str) -> str | None:
        """Describe the first library that is lacking for the module, or for those of its package that it imports."""
        own_package = module.partition(".")[0]
        modules = [module]  # The loop adds to this list as it finds imports.
        for current in modules:
            parent = current.rpartition(".")[0]
            if "." in current and parent not in modules:
                modules.append(parent)
            path = self.locate(current) or ""
            if not (path.endswith(".py") and os.path.isfile(path)):
                continue
            for line, imported in _top_level_imports(path, current):
                package = imported.partition(".")[0]
                if package == own_package:
                    if imported not in modules:
                        modules.append(imported)
                elif self.sees_every_module and package not in sys.stdlib_module_names and not self.locate(package):
                    return f"{path}: line {line}: imports {package}, which {self.python} does not have"
        return None

    def environment(self) -> dict[str, Any]:
        """Describe the interpreter and its packages.

        Folder names give the versions far faster than their metadata does.
        """
        packages: dict[str, str] = {}
        for folder in self.path:
            for path in sorted(glob.glob(os.path.join(glob.escape(folder), "*-*.dist-info"))):
                name, _, version = os.path.basename(path).removesuffix(".dist-info").partition("-")
                packages.setdefault(name.lower().replace("_", "-"), version)
        return {"python": self.python, "python_version": self.python_version, "packages": packages}

    def describe(self, names: Sequence[str]) -> dict[str, Any]:
        """Return the environment and the named modules, or all that are known, each with what is wrong with it."""
        modules = {name: self.resolve(name) for name in names} or self.known_modules()
        rows = [{"name": name, "module": one, "error": self.problem(name, one)} for name, one in modules.items()]
        return {"modules": rows, **self.environment()}


def main(*names: str) -> None:
    print("\n" + json.dumps(ModuleFinder().describe(names)))
