"""This module finds annotations whose episode has another id now, because lines before it have come or gone.

An episode with no id of its own is named by its place in its file: `7` for the seventh line, `task#2` for the second
line of a task, or `task@2` where a format counts the trials itself.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from cube_tui.annotations.entries import Entry
from cube_tui.model.row import Row, RowKey

_NAME_EVERY_TASK = ("inspect", "harbor", "cube-harness", "tau-bench", "tau2-bench", "verifiers")
_TRIAL = re.compile(r"@\d+(?=(#\d+)*$)")


def may_number_tasks(format_name: str) -> bool:
    """Tell whether a format may take a line's number for its task, as a chat log or a layout does if none is named."""
    return format_name not in _NAME_EVERY_TASK


def _trial_in(episode_id: str) -> str:
    found = _TRIAL.search(episode_id)
    return found[0] if found else ""


class RenumberedEntries:
    """Relatives are the entries of one model whose ids differ only in their numbering. Many rows share them."""

    def __init__(self, entries: Sequence[Entry]) -> None:
        self.ids = frozenset(entry.id for entry in entries)
        self.sizes = frozenset(entry.fingerprint.size for entry in entries)
        self.looks = frozenset(entry.look for entry in entries)
        self._by_record: dict[str, list[Entry]] = defaultdict(list)
        self._by_content: dict[str, list[Entry]] = defaultdict(list)
        for entry in entries:
            self._by_record[entry.fingerprint.record].append(entry)
            self._by_content[entry.fingerprint.content].append(entry)

    def moved_to(self, row: Row, digests: Iterable[str], is_a_line: bool) -> list[Entry]:
        """Return the entries that have one of these digests under another id.

        Two tasks or trials may act alike, so a line must be the very same. Without a line, the trial must be.
        """
        index = self._by_record if is_a_line else self._by_content
        found = [entry for digest in digests if digest for entry in index.get(digest, ()) if entry.id != row.id]
        return [entry for entry in found if is_a_line or _trial_in(entry.id) == _trial_in(row.id)]


def assign_entries(own: Mapping[RowKey, list[Entry]], moved: Mapping[RowKey, list[Entry]]) -> dict[RowKey, list[Entry]]:
    """Give each row its own entries and those that moved to it, such that in one file no entry has two rows.

    Where lines are alike to the last byte, the one that has the entry's id keeps it.
    """
    given = {key: list(entries) for key, entries in own.items() if entries}
    taken = {(path, entry) for (path, _), entries in given.items() for entry in entries}

    def free_entries(key: RowKey) -> list[Entry]:
        return [entry for entry in moved[key] if (key[0], entry) not in taken]

    def give(key: RowKey, entries: list[Entry]) -> None:
        given.setdefault(key, []).extend(entries)
        taken.update((key[0], entry) for entry in entries)

    # First, each row that has no entry takes those of one former id.
    for key in moved:
        if key not in given and (free := free_entries(key)):
            give(key, [entry for entry in free if entry.id == free[0].id])
    # What is left is an episode's earlier history.
    for key in moved:
        if free := free_entries(key):
            give(key, free)
    return given
