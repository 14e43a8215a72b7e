"""This module reports annotations that were made on what is being read, and no longer find their episode."""

import os
from collections import defaultdict
from collections.abc import Mapping, Sequence

from cube_tui.annotations.entries import Annotation, Entry, combine_entries, entries_about
from cube_tui.annotations.file import AnnotationsFile
from cube_tui.model.row import RowKey
from cube_tui.model.run import split_key
from cube_tui.protocol.answers import Notice
from cube_tui.settings.folders import is_within_any
from cube_tui.text import count

_MAX_NAMED = 5


def lost_annotations(
    file: AnnotationsFile, found: Mapping[RowKey, Sequence[Entry]], roots: set[str], runs: Mapping[str, str]
) -> list[Notice]:
    """Return a warning for each run that has lost annotations.

    `found` has the entries of each annotated row, and `runs` has the name of each run by its key.
    """
    placed = {entry for entries in found.values() for entry in entries}
    # A recording that was moved or renamed is known by the annotations that it still has.
    moved_paths = {entry.path for entry in placed}
    named_runs = {(_bare_name(name), split_key(key)[1]) for key, name in runs.items()}

    def is_being_read(entry: Entry) -> bool:
        if not entry.path:  # An earlier release wrote down only the name of the run.
            return (_bare_name(entry.run), entry.look.model) in named_runs
        path = file.recording_of(entry)
        return is_within_any(path, roots) or (entry.path in moved_paths and not os.path.exists(path))

    by_id = defaultdict(list)
    for entry in file.entries - placed:
        by_id[entry.id].append(entry)
    lost: dict[tuple[str, bool], set[str]] = defaultdict(set)
    for entries in by_id.values():
        for entry in filter(is_being_read, entries):
            if combine_entries(entries_about(entry.fingerprint, entries)) != Annotation():
                lost[entry.run, bool(entry.path)].add(entry.id)
    return [
        Notice("warning", file.path, _message(run, sorted(ids), has_path))
        for (run, has_path), ids in sorted(lost.items())
    ]


def _bare_name(run_name: str) -> str:
    """Return a run's name without the folders that are put before it when another run has the same name."""
    return run_name.rpartition("/")[2]


def _message(run: str, ids: list[str], has_path: bool) -> str:
    named = ", ".join(ids[:_MAX_NAMED]) + (", …" if len(ids) > _MAX_NAMED else "")
    advice = "delete their lines to forget them" if has_path else "they may be those of another run with that name"
    return (
        f"{count(len(ids), 'annotated episode')} of {run} can no longer be found, having changed or gone: {named}. "
        f"Those verdicts, tags and notes are left out; {advice}"
    )
