"""What a worker remembers of the files that are still being written, so that it can go on where it stopped."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

from cube_tui.scoring.rows import Progress

_MOST_FILES = 512
_MOST_BYTES = 2**28  # of the files. What is kept of them is far less, unless a scorer needs their whole steps


@dataclass
class Followed:
    bookmarks: dict[str, Any] = field(default_factory=dict)
    progress: dict[str, Progress] = field(default_factory=lambda: defaultdict(Progress))  # by episode
    full: bool = False  # whether the bookmarks are of a read with whole steps

    @property
    def size(self) -> int:
        return sum(bookmark.size for bookmark in self.bookmarks.values())


class Following:
    def __init__(self) -> None:
        self._files: dict[str, Followed] = {}  # the least recent first
        self._size = 0

    def paths(self) -> set[str]:
        return set(self._files)

    def take(self, path: str) -> Followed | None:
        followed = self._files.pop(path, None)
        self._size -= followed.size if followed else 0
        return followed

    def keep(self, path: str, followed: Followed) -> None:
        self._files[path] = followed
        self._size += followed.size
        while len(self._files) > 1 and (len(self._files) > _MOST_FILES or self._size > _MOST_BYTES):
            self.take(next(iter(self._files)))
