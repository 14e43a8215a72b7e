"""Looks below a folder for results, for a dashboard that was given no path."""

import os
import threading
import time
from collections import deque
from dataclasses import dataclass, field

from cube_tui.formats import registry
from cube_tui.formats.io.source import Source
from cube_tui.ingest.temporary_files import why_a_copy
from cube_tui.settings.folders import is_within

_DEEPEST = 5  # levels of folders below the start
_FILES_TRIED_AT_ONCE = 12  # in one folder, before the others have their turn
_MOST_SINGLE_FILES = 20
_NEVER_ENTERED = frozenset(
    {"node_modules", "site-packages", "dist-packages", "__pycache__", "bower_components", "vendor", "third_party"}
    | {"fixtures", "testdata", "__fixtures__", "__snapshots__"}
)
_ENVIRONMENT_SIGNS = frozenset({"pyvenv.cfg", "conda-meta"})
_SIGNS_OF_OTHER_USE = frozenset(
    {".git", ".hg", ".svn", "pyproject.toml", "setup.py", "package.json", "Cargo.toml", "go.mod", "pom.xml"}
    | {"build.gradle", "CMakeLists.txt", "Makefile", "__init__.py", "node_modules", "site-packages", ".venv"}
    | {".bashrc", ".zshrc", ".profile", ".cache"}
)
_CODE = (".py", ".ipynb", ".js", ".jsx", ".ts", ".tsx", ".rs", ".go", ".java", ".c", ".h", ".cc", ".cpp", ".rb")
_NO_RESULTS = (
    *_CODE,
    ".pyc",
    ".so",
    ".o",
    ".md",
    ".rst",
    ".html",
    ".css",
    ".png",
    ".jpg",
    ".jpeg",
    ".gif",
    ".svg",
    ".pdf",
    ".mp3",
    ".mp4",
    ".toml",
    ".lock",
    ".sh",
    ".pt",
    ".safetensors",
    ".npy",
    ".whl",
)
_LIKELY = (".json", ".jsonl", ".eval", ".xml", ".gz")


@dataclass(eq=False)
class _Folder:
    path: str
    depth: int = 0
    listed: bool = False
    mixed: bool = False  # a source tree, an environment or a home
    is_recording: bool = False
    untried: list[str] = field(default_factory=list)
    results: list[str] = field(default_factory=list)
    inner: list["_Folder"] = field(default_factory=list)

    def cover(self) -> list[str]:
        """The fewest paths that take in the results found here and below, and little else."""
        below = [one.cover() for one in self.inner if one.listed]
        if self.is_recording or (self._is_for_results(below) and self._is_plain()):
            return [self.path]
        return [*self.results, *(path for paths in below for path in paths)]

    def _is_for_results(self, below: list[list[str]]) -> bool:
        if not self.depth:  # taken whole only where its parts would be too many, or but a share of a run
            return len(self.results) > _MOST_SINGLE_FILES or any(one.is_recording for one in self.inner)
        # A folder that mostly leads to results is taken too, so that the next run in it is seen.
        return bool(self.results) or (any(below) and 2 * sum(map(bool, below)) >= len(below))

    def _is_plain(self) -> bool:
        return not self.mixed and all(one._is_plain() for one in self.inner)


def find_result_folders(start: str, seconds: float = 0.3) -> list[str]:
    """Real paths of folders, and of files that lie in `start` or among source code. It always returns in time."""
    registry.markers()  # loading the formats is no part of the search
    top = _Folder(start)
    # On a thread, since a call to a dead mount never returns.
    search = threading.Thread(target=_search, args=(top, time.monotonic() + seconds), daemon=True)
    search.start()
    search.join(seconds)
    return sorted(top.cover())


def _search(top: _Folder, deadline: float) -> None:
    try:
        top.path, home = os.path.realpath(top.path), os.path.realpath(os.path.expanduser("~"))
    except OSError:  # the current folder is gone
        return
    waiting = deque([top])
    while waiting and time.monotonic() < deadline:
        folder = waiting.popleft()
        if not folder.listed:
            folder.mixed = is_within(home, folder.path)
            _list(folder, deadline)
            waiting += folder.inner
        for _ in range(_FILES_TRIED_AT_ONCE):
            if folder.results and folder.depth and not (folder.mixed or folder.inner):
                folder.untried = []  # it is sure to be taken whole
            if folder.untried and _is_result(path := folder.untried.pop()):
                folder.results.append(path)
        if folder.untried:
            waiting.append(folder)


def _list(folder: _Folder, deadline: float) -> None:
    names, files, folders = set(), [], []
    folder.listed = True
    try:
        with os.scandir(folder.path) as entries:
            for entry in entries:
                names.add(entry.name)
                if time.monotonic() > deadline:
                    return
                if entry.name.startswith(".") or entry.name in _NEVER_ENTERED:
                    continue
                if entry.is_dir(follow_symlinks=False):
                    folders.append(entry.path)
                elif entry.is_file(follow_symlinks=False) and not entry.name.lower().endswith(_NO_RESULTS):
                    files.append(entry.path)
    except OSError:
        return
    if not registry.markers().isdisjoint(names) and registry.owner(folder.path, names):
        folder.is_recording = True
        return
    # A script or two may lie beside the results that they made.
    code = sum(name.endswith(_CODE) for name in names)
    folder.mixed |= not (_SIGNS_OF_OTHER_USE.isdisjoint(names) and _ENVIRONMENT_SIGNS.isdisjoint(names)) or code > 2
    if _ENVIRONMENT_SIGNS.isdisjoint(names):
        folder.untried = sorted(files, key=lambda path: (path.endswith(_LIKELY), path))  # the last is tried first
        folder.inner = [_Folder(path, folder.depth + 1) for path in sorted(folders) if folder.depth < _DEEPEST]


def _is_result(path: str) -> bool:
    source = Source(path)
    try:
        return not why_a_copy(source) and registry.reader_for(source) is not None
    except Exception:  # whatever a file or a plug-in does, it is then no result
        return False
