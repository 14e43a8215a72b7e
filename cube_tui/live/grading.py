"""What episodes are scored by: rubrics and a scorer, reloaded as their files are saved."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import IntEnum

from cube_tui.formats.source import current_stamp
from cube_tui.live.scorer import DEFAULT_SECONDS, Scorer, load_scorer, scorer_file
from cube_tui.model.episode import Episode, ScoringError
from cube_tui.model.row import Reading
from cube_tui.scoring.card import ScoreCard, score_episode
from cube_tui.scoring.rubric_files import load_rubrics, rubric_files
from cube_tui.scoring.rules import NO_RUBRIC, Rubric, RubricBook


class Depth(IntEnum):
    """How much is read of an episode that no rubric claims."""

    LIST = 0  # only the cheap files
    COUNTS = 1  # enough to count its calls
    CALLS = 2


@dataclass(frozen=True)
class Grading:
    book: RubricBook = field(default_factory=RubricBook)
    scorer: Scorer | None = None
    depth: Depth = Depth.LIST

    @property
    def scorer_fingerprint(self) -> str:
        return self.scorer.fingerprint if self.scorer else ""

    @property
    def scorer_name(self) -> str:
        scorer = self.scorer
        return f"{os.path.basename(scorer.path)}:{scorer.function} ({scorer.fingerprint})" if scorer else ""

    def rubric_for(self, episode: Episode) -> Rubric:
        claims = self.book.claims(episode.scenario, episode.task)
        if len(claims) > 1:
            raise ScoringError(f"two rubrics claim it equally: {claims[0].path} and {claims[1].path}")
        return claims[0] if claims else NO_RUBRIC

    def card(self, episode: Episode) -> ScoreCard:
        return score_episode(episode, self.rubric_for(episode))

    def wants_steps(self, episode: Episode) -> bool:
        if episode.steps_loaded:
            return False
        if self.depth is Depth.CALLS or (self.depth is Depth.COUNTS and episode.call_count is None):
            return True
        return bool(self.book.claims(episode.scenario, episode.task))

    def only_current(self, cached: list[Reading]) -> list[Reading]:
        if self.book.rubrics or self.scorer or self.depth:
            return [reading for reading in cached if self.is_current(reading)]
        ruled = {row.path for reading in cached for row in reading.rows if row.rubric}
        return [reading for reading in cached if reading.path not in ruled] if ruled else cached

    def is_current(self, reading: Reading) -> bool:
        """Whether scoring it again would give the same."""
        for row in reading.rows:
            if row.rubric != self.book.fingerprint(row.scenario, row.task) or reading.scorer != self.scorer_fingerprint:
                return False
            shallow = row.tools is None and not reading.errors
            if shallow and (self.depth is Depth.CALLS or (self.depth is Depth.COUNTS and row.steps is None)):
                return False
        return True


class GradingFiles:
    """A file that breaks keeps its last good version in force."""

    def __init__(self, rubrics: Sequence[str] = (), scorer: str = "", scorer_seconds: float = DEFAULT_SECONDS) -> None:
        self.paths = list(rubrics)
        self._scorer_name, self._scorer_seconds = scorer, scorer_seconds
        self._rubrics: dict[str, Rubric] = {}
        self._stamps: dict[str, int] = {}
        self._scorer: Scorer | None = None
        self.errors: dict[str, str] = {}

    def stamps(self) -> dict[str, int]:
        files = rubric_files(self.paths) + ([scorer_file(self._scorer_name)] if self._scorer_name else [])
        return {path: current_stamp(path) for path in files}

    def load(self, depth: Depth = Depth.LIST) -> Grading:
        stamps = {path: current_stamp(path) for path in rubric_files(self.paths)}
        changed = [path for path in stamps if stamps[path] != self._stamps.get(path) or path in self.errors]
        loaded, self.errors = load_rubrics(changed)
        self._rubrics = {path: rubric for path in stamps if (rubric := loaded.get(path) or self._rubrics.get(path))}
        self._stamps = stamps
        if self._scorer_name:
            try:
                self._scorer = load_scorer(self._scorer_name, self._scorer_seconds)
            except ScoringError as error:
                self.errors[scorer_file(self._scorer_name)] = str(error)
        return Grading(RubricBook(list(self._rubrics.values())), self._scorer, depth)

    def load_whole(self) -> Grading:
        """For a caller that cannot go on with a broken file."""
        grading = self.load()
        for path, cause in self.errors.items():
            raise ScoringError(f"{path}: {cause}")
        return grading
