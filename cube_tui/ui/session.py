"""The dashboard's data: the board, the engine that feeds it, and work done off the UI thread."""

import queue
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from cube_tui.formats.registry import load_episode
from cube_tui.live.board import Board
from cube_tui.live.engine import Engine, EngineState
from cube_tui.live.grading import Grading
from cube_tui.live.walk import real_root
from cube_tui.model.episode import Episode, ScoringError, Status
from cube_tui.model.row import UNREADABLE, Row
from cube_tui.render.steps import Timeline
from cube_tui.scoring.card import ScoreCard
from cube_tui.scoring.diagnosis import problems
from cube_tui.settings.folders import is_within, runs_folder
from cube_tui.suites.cubes import Discovery, discover
from cube_tui.ui.setup import Setup

Result = TypeVar("Result")
_APPLY_SECONDS = 0.003


@dataclass(eq=False)
class Loaded:
    row: Row
    grading: Grading
    episode: Episode
    card: ScoreCard
    timeline: Timeline
    problems: list[int]


class Session:
    def __init__(self, setup: Setup, wake: Callable[[], None]) -> None:
        self.setup, self._wake = setup, wake
        self.folders = list(dict.fromkeys(map(real_root, setup.paths)))
        self.engine = Engine([*self.folders, runs_folder()], setup.files, poll=setup.poll)
        self.engine.wake = wake
        self.state = EngineState()
        self.board = Board()
        self.discovery: Discovery | None = None
        self.frozen = False
        self.include_errors = setup.include_errors
        self.marked: list[Row] = []
        self.backlog = False
        self.prompt_paint = False  # something that a key asked for has arrived
        self.feed = Feed(self)
        self._finished: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        self._discovering = False

    def discover(self) -> None:
        """Put off until cubes are shown: it costs a process, which a big folder's first seconds can do without."""
        if not self._discovering:
            self._discovering = True
            self.background(
                lambda: discover(self.setup.options.python), lambda found: setattr(self, "discovery", found)
            )

    def background(self, work: Callable[[], Result], done: Callable[[Result], None]) -> None:
        """`done` runs on the UI thread. A daemon thread, so that it never delays the exit."""

        def run() -> None:
            try:
                result = work()
                self._finished.put(lambda: done(result))
            except Exception as error:
                self._finished.put(lambda error=error: _reraise(error))  # type: ignore[misc]
            self._wake()

        threading.Thread(target=run, daemon=True).start()

    def catch_up(self) -> bool:
        """Takes in what has happened, for no longer than a key can wait. Returns whether anything did."""
        changed = not self._finished.empty()
        while not self._finished.empty():
            self._finished.get()()
        deadline = time.monotonic() + _APPLY_SECONDS * (1 if self.state.waiting else 5)
        self.backlog = not self.frozen
        while self.backlog and time.monotonic() < deadline:
            state, changes = self.engine.take(100 if self.state.waiting else 500)
            if state.crash:
                raise state.crash
            if state.save != self.state.save and not self.board.pinned:
                self.board.reset_baseline()
            self.board.apply_all(changes)
            changed |= bool(changes) or state != self.state
            self.state, self.backlog = state, bool(changes)
        return changed

    def is_stale(self, row: Row) -> bool:
        """Whether the score on show may not be what the files now say."""
        if row.stale:
            return True
        errors, grading = self.state.grading_errors, self.state.grading
        if not errors and not self.state.busy:
            return False
        claims = grading.book.claims(row.scenario, row.task)
        # A file that has never loaded might claim any episode.
        unknown = errors.keys() - {rubric.path for rubric in grading.book.rubrics}
        outdated = row.format != UNREADABLE and row.rubric != grading.book.fingerprint(row.scenario, row.task)
        return outdated or (
            row.score is not None and (bool(unknown) or any(rubric.path in errors for rubric in claims))
        )

    def is_watched(self, path: str) -> bool:
        return any(is_within(path, root) for root in (*self.engine.roots, *self.state.links.values()))


def _reraise(error: Exception) -> None:
    raise error


def load(row: Row, grading: Grading) -> Loaded | str:
    """The episode with its card, or why it cannot be had."""
    if row.format == UNREADABLE:
        return f"{row.path}: {row.reason}"
    try:
        episode = load_episode(row.path, row.id)
    except ScoringError as error:
        return str(error)
    try:
        card = grading.card(episode)
    except ScoringError as error:
        card = ScoreCard(Status.BLOCKED, gap=str(error))
    return Loaded(row, grading, episode, card, Timeline(episode, card), problems(episode, card))


class Feed:
    """Keeps the steps of the episode in view loaded, and current as it grows."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._loaded: Loaded | None = None
        self._attempt: tuple[Row, Grading] | None = None
        self._not_before = 0.0
        self.loading = False
        self.error = ""

    def get(self, row: Row) -> Loaded | None:
        grading, attempt = self._session.state.grading, self._attempt
        same = attempt is not None and attempt[0].key == row.key
        current = attempt is not None and attempt[0] is row and attempt[1] is grading
        if not same:
            self.error = ""
        if not current and not self.loading and not (same and time.monotonic() < self._not_before):
            self.loading, started = True, time.monotonic()
            self._session.background(
                lambda: load(row, grading), lambda result: self._arrived(row, grading, result, started)
            )
        return self._loaded if self._loaded and self._loaded.row.key == row.key else None

    def _arrived(self, row: Row, grading: Grading, result: Loaded | str, started: float) -> None:
        now = time.monotonic()
        self._session.prompt_paint |= self._attempt is None or self._attempt[0].key != row.key
        self.loading, self._attempt, self._not_before = False, (row, grading), now + 3 * (now - started)
        if isinstance(result, Loaded):
            self._loaded, self.error = result, ""
        else:
            self.error = result
            self._loaded = self._loaded if row.stale else None
