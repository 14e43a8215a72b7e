"""Finds what there is to read below some paths, under real paths so that nothing is found twice."""

import os
from collections.abc import Container, Iterable, Iterator
from operator import attrgetter

from cube_tui.formats import registry
from cube_tui.formats.source import MISSING, current_stamp, stamp_of
from cube_tui.settings.folders import is_within

Found = list[tuple[str, int]]
_BATCH = 256


def real_root(path: str) -> str:
    return registry.recording_of(os.path.realpath(os.path.expanduser(path)))


class Walk:
    """Yields files, and folders that are one recording. What cannot be read is yielded too: reading says why."""

    def __init__(self, recordings: Container[str] = ()) -> None:
        self._recordings = recordings  # folders already known to be one
        self.folders: set[str] = set()
        self.links: dict[str, str] = {}

    def below(self, roots: Iterable[str]) -> Iterator[Found]:
        stack = list(roots)[::-1]
        while stack:
            path = stack.pop()
            if path in self.folders:
                continue
            try:
                with os.scandir(path) as listing:
                    entries = sorted(listing, key=attrgetter("name"))
            except FileNotFoundError:
                continue
            except OSError:
                yield [(path, current_stamp(path))]
                continue
            names = {entry.name for entry in entries}
            marked = not registry.markers().isdisjoint(names)
            if marked and (path in self._recordings or registry.owner(path, names)):
                yield [(path, current_stamp(path))]
                continue
            self.folders.add(path)
            inner: list[str] = []
            for start in range(0, len(entries), _BATCH):
                yield self._sort_out(entries[start : start + _BATCH], inner)
            stack += reversed(inner)

    def _sort_out(self, entries: list[os.DirEntry[str]], inner: list[str]) -> Found:
        found: Found = []
        for entry in entries:
            try:
                if entry.is_symlink():
                    target = os.path.realpath(entry.path)
                    if os.path.exists(target) and not is_within(entry.path, target):
                        self.links[entry.path] = registry.recording_of(target)
                        inner.append(self.links[entry.path])
                    else:
                        found.append((entry.path, MISSING))
                elif entry.is_dir() and entry.name != ".git":
                    inner.append(entry.path)
                else:
                    found.append((entry.path, stamp_of(entry.stat())))
            except FileNotFoundError:
                continue
            except OSError:
                found.append((entry.path, MISSING))
        return found
