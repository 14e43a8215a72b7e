"""The scoring API: read episodes, score them, aggregate the scores."""

import os
from collections.abc import Iterable

from cube_tui.formats import registry
from cube_tui.formats.decoding import Corrupt, CutShort, UnknownFormat
from cube_tui.formats.reader import Reader
from cube_tui.formats.source import Source
from cube_tui.live.grading import Grading, GradingFiles
from cube_tui.live.walk import Walk, real_root
from cube_tui.model.episode import Episode, Failure, ScoringError, Status, Step
from cube_tui.scoring import aggregate as _aggregates
from cube_tui.scoring.aggregate import Group
from cube_tui.scoring.card import ScoreCard
from cube_tui.scoring.rows import make_row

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


def read(path: _Path) -> list[Episode]:
    """Every episode in a file or below a folder, with its steps. Raises ScoringError for a file that is corrupt."""
    root = real_root(os.fspath(path))
    if not os.path.exists(root):
        raise ScoringError(f"{path}: no such file or folder")
    episodes: list[Episode] = []
    absorbed: set[str] = set()
    for found in sorted({found for batch in Walk().below([root]) for found, _ in batch}):
        if found != root and (os.path.islink(found) or not (os.path.isfile(found) or os.path.isdir(found))):
            continue
        source = Source(found, full=True)
        try:
            episodes += registry.episodes_in(source, registry.reader_for(source))
        except Exception as error:
            if found == root or not isinstance(error, UnknownFormat):
                raise ScoringError(f"{found}: {registry.cause_of(error)}") from error
        if source.errors:
            raise ScoringError(f"{found}: {source.errors[0]}")
        absorbed.update(source.parts)
    return [episode for episode in episodes if episode.path not in absorbed]


def _grading(rubric: _Path | None) -> Grading:
    return GradingFiles([] if rubric is None else [os.fspath(rubric)]).load_whole()


def score(episode: Episode, rubric: _Path | None = None) -> ScoreCard:
    """The episode's ScoreCard, under the rubric in that file or folder that claims it, if any does."""
    return _grading(rubric).card(episode)


def aggregate(episodes: Iterable[Episode], rubric: _Path | None = None, *, include_errors: bool = False) -> list[Group]:
    """Scores the episodes and totals them by scenario and model."""
    grading = _grading(rubric)
    return _aggregates.aggregate((make_row(episode, grading.card(episode)) for episode in episodes), include_errors)
