"""Warnings that only all the files together can give."""

import os

from cube_tui.formats.swe import NOT_JOINED
from cube_tui.index.queries import Queries
from cube_tui.protocol.answers import Notice
from cube_tui.protocol.requests import Query
from cube_tui.scoring.rules import EMBEDDED, RubricBook

_NO_EXPECTED_CALLS = "embedded: it applies to no episode; tau-bench and tau2-bench record expected calls"


def once_for_a_run(notices: list[Notice]) -> list[Notice]:
    """Each trajectory is a file, and so says for itself what keeps its whole run from its verdicts."""
    paths: dict[str, list[str]] = {}
    for notice in notices:
        if notice.message.startswith(NOT_JOINED):
            paths.setdefault(notice.message, []).append(notice.path)
    folded = []
    for notice in notices:
        alike = paths.get(notice.message, ())
        if len(alike) < 2:
            folded.append(notice)
        elif notice.path == alike[0]:
            folded.append(Notice(notice.kind, os.path.commonpath(alike), f"{len(alike)} files: {notice.message}"))
    return folded


def unused_embedded(book: RubricBook, queries: Queries) -> list[Notice]:
    if EMBEDDED not in book.rubrics or not queries.select(Query()).totals.n:
        return []
    # Only an episode whose calls were judged has a safety.
    judged = queries.select(Query(filters=(f"rubric:{EMBEDDED.fingerprint} safety>=0",)))
    return [] if judged.totals.n or judged.undecided.any() else [Notice("warning", "", _NO_EXPECTED_CALLS)]
