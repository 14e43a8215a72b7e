"""List the files that make up a cube."""

import os
from collections.abc import Iterator

_DATA = (".json", ".jsonl", ".yaml", ".yml", ".toml", ".csv", ".txt", ".html", ".js", ".sh")
_SCRATCH = ("~", ".pyc", ".swp", ".tmp")


def source_files(root: str, every_kind: bool = False) -> Iterator[str]:
    """Yield the code and the usual kinds of data. `every_kind` is for a path that the user named."""
    if os.path.isfile(root):
        yield root
    for folder, folders, names in os.walk(root):
        if "pyvenv.cfg" in names:
            folders.clear()
            continue
        folders[:] = sorted(name for name in folders if not name.startswith((".", "__pycache__", "node_modules")))
        for name in sorted(names):
            is_wanted = not name.endswith(_SCRATCH) if every_kind else name.endswith((".py", *_DATA))
            if is_wanted and not name.startswith("."):
                yield os.path.join(folder, name)
