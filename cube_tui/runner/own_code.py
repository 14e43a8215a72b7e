"""Tell the cube's code, and whatever else its author can edit, from the libraries."""

import os
import stat
import sys

_RUNNER = os.path.dirname(os.path.abspath(__file__)) + os.sep
_STANDARD_LIBRARY = os.path.dirname(os.__file__) + os.sep


class OwnCode:
    def __init__(self) -> None:
        # This is the cube's folder or its one file, which counts as its own even where it is installed.
        self.package = ""

    def has(self, path: str) -> bool:
        if path.startswith((_RUNNER, "<")):
            return False
        if self.package and (path == self.package or path.startswith(self.package + os.sep)):
            return True
        return not (path.startswith(_STANDARD_LIBRARY) or "/site-packages/" in path or "/dist-packages/" in path)

    def loaded(self) -> dict[str, str]:
        """Return the file of each of the author's modules that has been imported, by the module's name."""
        return {name: path for name, path in module_files().items() if self.has(path)}


def module_files() -> dict[str, str]:
    """Return the file of each imported module. No attribute is read normally, since a lazy module would import more."""
    found = {}
    for name, module in list(sys.modules.items()):
        if issubclass(type(module), type(sys)):
            path = object.__getattribute__(module, "__dict__").get("__file__")
            if type(path) is str and os.path.isabs(path):
                found[name] = path
    return found


def package_of(path: str) -> str:
    """Return the outermost package folder around a file, or the file itself if it is in no package."""
    parent = os.path.dirname(path)
    while parent != path and os.path.isfile(os.path.join(parent, "__init__.py")):
        path = parent
        parent = os.path.dirname(parent)
    return path


def is_readable_by_all(path: str) -> bool:
    """Return whether a run may store the file's text. An owner who keeps it from others may have a secret in it."""
    try:
        return bool(os.stat(path).st_mode & stat.S_IROTH)
    except OSError:
        return False
