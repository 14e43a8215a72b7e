"""What a worker remembers of the files that are still being written, so that it can go on where it stopped."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

from cube_tui.ingest.digests import HashedPart
from cube_tui.model.row import Row
from cube_tui.scoring.rows import ScoringProgress

_MOST_FILES = 512
_MOST_BYTES = 2**28  # of the files. What is kept of them is far less, unless a scorer needs their whole steps
MOST_LAST_ROWS, FEWEST_LAST_ROWS = 768, 256


class LastRows:
    """Of a file of many episodes. Only these are handed over again at each append, and only these can change."""

    def __init__(self) -> None:
        self._rows: dict[str, Row] = {}
        self.earlier = 0  # how many rows lie before them
        self.stamp = 0
        self.was_whole = False

    def can_take(self, rows: list[Row], replaced: Collection[str]) -> bool:
        """Return whether an append can do without a reading of the whole file.

        The rows that it replaces must be among the last, and there must be a last row to say when the file was written.
        """
        return bool(rows or self._rows or not self.earlier) and all(name in self._rows for name in replaced)

    def add(self, rows: list[Row], replaced: Collection[str]) -> tuple[list[Row], list[Row]]:
        """Returns the rows that cease to be among the last, and those that are."""
        for name in replaced:
            del self._rows[name]
        rows = [*self._rows.values(), *rows]
        for position, row in enumerate(rows, self.earlier):
            row.position = position
        done = len(rows) - FEWEST_LAST_ROWS if len(rows) > MOST_LAST_ROWS else 0
        self._rows, self.earlier = {row.id: row for row in rows[done:]}, self.earlier + done
        return rows[:done], rows[done:]


@dataclass
class Followed:
    bookmarks: dict[str, Any] = field(default_factory=dict)
    progress: dict[str, ScoringProgress] = field(default_factory=lambda: defaultdict(ScoringProgress))  # by episode
    full: bool = False  # whether the bookmarks are of a read with whole steps
    has_calls: bool = False  # whether its rows have their tools, as those of some cheap listings do too
    last_rows: LastRows | None = None
    hashed: dict[str, HashedPart] = field(default_factory=dict)  # by path

    @property
    def size(self) -> int:
        return sum(
            bookmark.size if bookmark.weight is None else bookmark.weight for bookmark in self.bookmarks.values()
        )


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

    def forget_rows(self) -> None:
        """When they would be scored otherwise."""
        for path in [path for path, followed in self._files.items() if followed.last_rows]:
            self.take(path)
