"""Whole episodes, for the screens that show steps."""

import time
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from msgspec import structs

from cube_tui.client import Client
from cube_tui.model.episode import Episode, ScoringError, Status
from cube_tui.model.lean_rows import lean
from cube_tui.model.row import UNREADABLE, Row
from cube_tui.protocol.answers import Opened
from cube_tui.protocol.requests import OpenEpisode
from cube_tui.scoring.card import ScoreCard
from cube_tui.ui.state.session import Session

if TYPE_CHECKING:
    from cube_tui.render.steps import Timeline


@dataclass(eq=False)
class Loaded:
    row: Row
    episode: Episode
    card: ScoreCard
    timeline: "Timeline"
    problems: list[int]
    culprit: int
    edition: str
    latest: Row  # as the index had it at that time

    @property
    def is_unfinished(self) -> bool:
        return self.episode.status is Status.INCOMPLETE

    def entry_of_step(self, step: int) -> int:
        """Step 0 stands for the outcome."""
        entries = self.timeline.entries
        return entries[step - 1] if 0 < step <= len(entries) else len(self.episode.steps)

    @property
    def landing(self) -> int:
        """The entry to open on: the end of a live episode, the start of a clean pass, else the culprit."""
        if self.is_unfinished:
            return len(self.episode.steps)
        if not (self.row.failing or self.problems):
            return 0
        return self.culprit


def load(client: Client, row: Row, earlier: Loaded | None = None, only_if_small: bool = False) -> Loaded | str:
    """The episode with its card, or why it cannot be had. Steps that an `earlier` load holds are not sent again."""
    from cube_tui.render.steps import Timeline
    from cube_tui.scoring.diagnosis import culprit, problems

    if row.format == UNREADABLE:
        return f"{row.path}: {row.reason}"
    try:
        opened = client.ask(OpenEpisode(row.key, only_if_small, earlier.edition if earlier else ""), Opened)
    except ScoringError as error:
        return str(error)
    episode, card = opened.episode, opened.card
    if earlier:
        episode.steps[:0] = earlier.episode.steps[: opened.steps_held]
    return Loaded(
        row,
        episode,
        card,
        Timeline(episode, card),
        problems(episode, card),
        culprit(episode, card),
        opened.edition,
        opened.row or row,
    )


def _is_alike(old: Row, new: Row) -> bool:
    """A live suite's episodes share one file, whose time says nothing about any one of them."""
    return old == new or (new.format == "cube-tui" and structs.replace(old, updated=new.updated) == new)


class EpisodeLoader:
    """Keeps the steps of the episode in view loaded, and current as it grows."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._loaded: Loaded | None = None
        self._attempt: tuple[Row, object, bool] | None = None
        self._not_before = 0.0
        self.loading = False
        self.error = ""

    def get(self, row: Row, only_if_small: bool = False) -> Loaded | None:
        self._take_other_form_of(row)
        session, attempt = self._session, self._attempt
        loaded = self._loaded if self._loaded and self._loaded.row.key == row.key else None
        same = attempt is not None and attempt[0].key == row.key and (only_if_small or bool(loaded) or not attempt[2])
        current = attempt is not None and same and attempt[1] == session.scoring_config and _is_alike(attempt[0], row)
        if not same:
            self.error = ""
        if not current and not self.loading and not (same and time.monotonic() < self._not_before):
            self.loading, started, attempt = True, time.monotonic(), (row, session.scoring_config, only_if_small)
            session.background(
                lambda: load(session.client, row, loaded, only_if_small),
                lambda result: self._arrived(attempt, result, started),
            )
        return loaded

    def _take_other_form_of(self, row: Row) -> None:
        """A list's row is lean and an open episode's is whole, which is no reason to load the steps again."""
        loaded, attempt = self._loaded, self._attempt
        if loaded and attempt and loaded.row is attempt[0] and loaded.row != row and lean(loaded.row) == lean(row):
            self._loaded, self._attempt = replace(loaded, row=row), (row, *attempt[1:])

    def is_awaited(self, row: Row) -> bool:
        """Whether its first load is under way."""
        return self.loading and not (self._attempt and self._attempt[0].key == row.key and (self._loaded or self.error))

    def _arrived(self, attempt: tuple[Row, object, bool], result: Loaded | str, started: float) -> None:
        now, row = time.monotonic(), attempt[0]
        self._session.urgent |= self._attempt is None or self._attempt[0].key != row.key
        self.loading, self._attempt, self._not_before = False, attempt, now + 3 * (now - started)
        if isinstance(result, Loaded):
            self._loaded, self.error = result, ""
        else:
            self.error = result
            self._loaded = self._loaded if row.stale else None
