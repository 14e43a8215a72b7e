"""The scoring API: read episodes, score them, aggregate the scores."""

import os
from collections.abc import Iterable
from itertools import groupby

from cube_tui.formats.decoding import Corrupt, CutShort
from cube_tui.formats.reader import Reader
from cube_tui.formats.source import Source
from cube_tui.ingest.scheme import Scheme, SchemeFiles
from cube_tui.model.episode import Episode, Failure, ScoringError, Status, Step
from cube_tui.model.totals import Group
from cube_tui.protocol.answers import Notices, OpenedFile
from cube_tui.protocol.requests import ListNotices, OpenFile, Query, Sources
from cube_tui.scoring.card import ScoreCard

__all__ = [
    "Corrupt",
    "CutShort",
    "Episode",
    "Failure",
    "Reader",
    "ScoreCard",
    "ScoringError",
    "Source",
    "Status",
    "Step",
    "aggregate",
    "read",
    "score",
]

_Path = str | os.PathLike[str]


def read(path: _Path, layout: _Path | Iterable[_Path] = ()) -> list[Episode]:
    """Every episode that counts in a file or below a folder, with its steps. Raises ScoringError for a corrupt file."""
    from cube_tui.client.local import LocalClient

    episodes: list[Episode] = []
    layouts = tuple(os.fspath(one) for one in ([layout] if isinstance(layout, str | os.PathLike) else layout))
    # In this process alone, and storing nothing: a library call leaves nothing behind.
    with LocalClient(Sources(paths=(os.fspath(path),), index_megabytes=0, layouts=layouts), workers=False) as client:
        for notice in client.ask(ListNotices(most_passed_over=0), Notices).notices:
            if notice.kind == "error":
                raise ScoringError(f"{notice.path}: {notice.message}")
        for file, rows in groupby(client.rows(Query()), lambda row: row.path):
            opened, counted = client.ask(OpenFile(file), OpenedFile), {row.id for row in rows}
            if opened.errors:
                raise ScoringError(f"{file}: {opened.errors[0]}")
            episodes += [episode for episode in opened.episodes if episode.id in counted]
    return episodes


def _scheme(rubric: _Path | None) -> Scheme:
    return SchemeFiles(Sources(rubrics=() if rubric is None else (os.fspath(rubric),))).load_whole()


def score(episode: Episode, rubric: _Path | None = None) -> ScoreCard:
    """The episode's ScoreCard, under the rubric in that file or folder that claims it, if any does."""
    return _scheme(rubric).card(episode)


def aggregate(episodes: Iterable[Episode], rubric: _Path | None = None, *, include_errors: bool = False) -> list[Group]:
    """Scores the episodes and totals them by scenario, model, agent and variant."""
    from cube_tui.client.in_memory import group_episodes

    return group_episodes(episodes, _scheme(rubric), include_errors)
