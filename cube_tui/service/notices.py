"""Warnings that only all the files together can give."""

import os

from cube_tui.formats.io.records import is_cut_note
from cube_tui.model.host_paths import host_of
from cube_tui.protocol.answers import Notice
from cube_tui.protocol.requests import Query
from cube_tui.query.queries import Queries
from cube_tui.scoring.rules import EMBEDDED, RubricBook

_NO_EXPECTED_CALLS = "embedded: it applies to no episode; tau-bench and tau2-bench record expected calls"


def once_for_a_run(notices: list[Notice]) -> list[Notice]:
    """Say a warning that several files give once, for the folder that they share."""
    paths: dict[tuple[str, str], list[str]] = {}
    for notice in notices:
        if notice.kind == "warning" and not is_cut_note(notice.message):  # A gate counts each line that was cut off.
            paths.setdefault((host_of(notice.path), notice.message), []).append(notice.path)
    folded, said = [], set()
    for notice in notices:
        key = host_of(notice.path), notice.message
        alike = list(dict.fromkeys(paths.get(key, ()))) if key not in said else []
        if key not in paths or len(alike) == 1:
            folded.append(notice)
        elif alike:
            folded.append(Notice(notice.kind, os.path.commonpath(alike), f"{len(alike)} files: {notice.message}"))
        said.add(key)
    return folded


def unused_embedded(book: RubricBook, queries: Queries) -> list[Notice]:
    if EMBEDDED not in book.rubrics or not queries.select(Query()).totals.n:
        return []
    # Only an episode whose calls were judged has a safety.
    judged = queries.select(Query(filters=(f"rubric:{EMBEDDED.fingerprint} safety>=0",)))
    return [] if judged.totals.n or judged.undecided.any() else [Notice("warning", "", _NO_EXPECTED_CALLS)]
