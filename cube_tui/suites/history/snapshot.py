"""A snapshot holds the source that a run saw: each file's digest and, within a limit, its redacted text."""

import contextlib
import gzip
import hashlib
import itertools
import json
import os
import stat
import subprocess
import zlib
from collections.abc import Collection
from typing import Any

from cube_tui.runner.own_code import is_readable_by_all
from cube_tui.runner.redaction import redact, redact_code
from cube_tui.runner.redaction.secret_names import has_secret_word
from cube_tui.runner.source_files import source_files
from cube_tui.settings.folders import is_within_any

SOURCE = "source.json.gz"
# The packages are listed as if they were a file, since an upgrade can break a cube too.
PACKAGES = "installed packages"
_MAX_FILES = 5000  # This limit applies to each root.
_MAX_FILE_BYTES = 2**17
_MAX_TEXT_BYTES = 2**20
_MAX_READ_BYTES = 2**24
_MAX_STORED_BYTES = 2**25
_GIT_SECONDS = 2


class Snapshot:
    def __init__(self) -> None:
        self.roots: list[str] = []
        self.digests: dict[str, str] = {}
        self.texts: dict[str, str] = {}
        self._text_room = _MAX_TEXT_BYTES
        self._read_room = _MAX_READ_BYTES

    @classmethod
    def of_run(cls, folder: str) -> "Snapshot | None":
        """Load a run's snapshot, or return None if the run has been pruned or kept none."""
        snapshot = cls()
        try:
            with gzip.open(os.path.join(folder, SOURCE)) as file:
                kept = json.loads(file.read(_MAX_STORED_BYTES))
            snapshot.roots = [str(root) for root in kept["roots"]]
            snapshot.digests = dict(kept["digests"])
            snapshot.texts = {path: str(text) for path, text in kept["texts"].items()}
        except (OSError, EOFError, zlib.error, ValueError, KeyError, TypeError, AttributeError):
            return None
        return snapshot

    def packed(self) -> bytes:
        return gzip.compress(
            json.dumps({"roots": self.roots, "digests": self.digests, "texts": self.texts}).encode(), 1
        )

    def add_packages(self, packages: dict[str, str]) -> None:
        self.texts[PACKAGES] = "".join(f"{name} {version}\n" for name, version in sorted(packages.items()))
        self.digests[PACKAGES] = _digest(self.texts[PACKAGES].encode(errors="replace"))

    def add(self, root: str, every_kind: bool, earlier: "Snapshot | None") -> None:
        """Add the files under a root. Those that are unchanged since `earlier` need not be redacted again."""
        self.roots.append(root)
        paths = list(itertools.islice(source_files(root, every_kind), _MAX_FILES))
        for path in sorted(paths, key=lambda path: not path.endswith(".py")):
            with contextlib.suppress(OSError):
                self._add_file(path, earlier)

    def _add_file(self, path: str, earlier: "Snapshot | None") -> None:
        status = os.stat(path)
        if not stat.S_ISREG(status.st_mode):
            return
        if status.st_size > min(self._read_room, _MAX_TEXT_BYTES):
            self.digests[path] = f"{status.st_size} {status.st_mtime_ns}"
            return
        with open(path, "rb") as file:
            data = file.read()
        self._read_room -= len(data)
        self.digests[path] = _digest(data)
        name = os.path.basename(path)
        hidden = name.startswith(".") or name.endswith((".env", ".pem", ".key")) or has_secret_word(name)
        if hidden or not is_readable_by_all(path):
            return
        if len(data) <= min(self._text_room, _MAX_FILE_BYTES) and b"\0" not in data:
            self._text_room -= len(data)
            if earlier and earlier.digests.get(path) == self.digests[path] and path in earlier.texts:
                self.texts[path] = earlier.texts[path]
            else:
                text = data.decode(errors="replace")
                self.texts[path] = redact_code(text) if path.endswith(".py") else redact(text)

    def changed_since(self, earlier: "Snapshot", ignored: Collection[str] = ()) -> list[str]:
        """Return the changed paths under the roots that both have, since an import that only one run reached is no
        edit.
        """
        shared = {*self.roots} & {*earlier.roots}
        return [
            path
            for path in sorted({*self.digests, *earlier.digests})
            if self.digests.get(path) != earlier.digests.get(path)
            and path not in ignored
            and (path == PACKAGES or is_within_any(path, shared))
        ]

    def short_name(self, path: str) -> str:
        """Return a path relative to the cube's own package, or starting with the package's name for any other."""
        root = next((root for root in self.roots if path.startswith(root + os.sep)), path)
        is_inside_own_package = self.roots[:1] == [root] and root != path
        if is_inside_own_package:
            return os.path.relpath(path, root)
        return os.path.relpath(path, os.path.dirname(root) or ".")


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]


def commit_of(root: str) -> dict[str, Any]:
    """Return the commit that is checked out and whether the cube's files differ from it, if it is in a repository."""
    folder = above = root if os.path.isdir(root) else os.path.dirname(root)
    while not os.path.exists(os.path.join(above, ".git")):
        if os.path.basename(above) == "site-packages" or above == os.path.dirname(above):
            return {}
        above = os.path.dirname(above)
    git = ["git", "--no-optional-locks", "-c", "core.fsmonitor=false"]  # That setting can name any program.
    command = [*git, "status", "--porcelain=v2", "--branch", "--no-ahead-behind", "--", root]
    try:
        done = subprocess.run(command, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, timeout=_GIT_SECONDS)
    except (OSError, subprocess.TimeoutExpired):
        return {}
    lines = done.stdout.decode(errors="replace").splitlines()
    commit = next((line.split()[-1] for line in lines if line.startswith("# branch.oid ")), "")
    dirty = any(not line.startswith("#") and "__pycache__" not in line for line in lines)
    return {"commit": commit, "dirty": dirty} if commit.isalnum() else {}
