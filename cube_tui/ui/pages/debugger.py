"""One episode, step by step."""

from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING

from cube_tui.model.episode import Failure, Status, Step
from cube_tui.model.row import Row
from cube_tui.protocol.answers import AnyAnswer, FoundRow
from cube_tui.protocol.requests import NextFailure
from cube_tui.render.episodes import running_clock, status_span, waited
from cube_tui.render.json_tree import Folds, holds, value_lines
from cube_tui.render.lines import Line, line
from cube_tui.render.marks import episode_name, joined, label_text
from cube_tui.render.scorecard import card_lines
from cube_tui.render.steps import paused_lines
from cube_tui.scoring.card import score_so_far
from cube_tui.scoring.diagnosis import culprit
from cube_tui.text import count, score_text
from cube_tui.ui.feed import Loaded
from cube_tui.ui.pages.base import WIDE, Hints, Layout
from cube_tui.ui.pages.listing import Listing
from cube_tui.ui.pages.scorecard import ScoreCardPage
from cube_tui.ui.pages.step_actions import StepActions
from cube_tui.ui.panels import ListPanel, Panel, TextPanel
from cube_tui.ui.prompt import Prompt

if TYPE_CHECKING:
    from cube_tui.ui.shell import Shell


class DebuggerPage(StepActions):
    tabs = ("step", "changes", "score so far", "raw")

    def __init__(self, shell: "Shell", row: Row, listing: Listing, step: int = 0) -> None:
        self._listing = listing
        self._timeline = ListPanel(self._length, self._line, self._moved)
        self._timeline.when_empty = self._why_empty
        self._detail = TextPanel()
        self._folds = Folds()
        super().__init__(shell, self._timeline)
        self._show(row, step)

    def _show(self, row: Row, step: int = 0) -> None:
        self._row, self.title = row, episode_name(row)
        self._loaded: Loaded | None = None
        self._wanted_step: int | None = step  # until the steps arrive; 0 leaves the choice to us
        self._following = False
        self._matches: list[int] | None = None

    @property
    def row(self) -> Row:
        return self._row

    @property
    def step(self) -> Step | None:
        steps = self._loaded.episode.steps if self._loaded else []
        return steps[min(self._timeline.index, len(steps) - 1)] if steps else None

    @property
    def error(self) -> Failure | None:
        return (self.step.error if self.step else None) or (self._loaded.episode.error if self._loaded else None)

    @property
    def paged(self) -> Panel:
        return self._detail if len(self._detail) > self._detail.rows else self.focused

    def entry_of(self, loaded: Loaded) -> int:
        return min(self._timeline.index, len(loaded.episode.steps) - 1)

    def _length(self) -> int:
        return len(self._loaded.episode.steps) + bool(self._loaded.episode.pending) if self._loaded else 0

    def _line(self, index: int, width: int) -> Line:
        assert self._loaded is not None
        episode, timeline = self._loaded.episode, self._loaded.timeline
        if index == len(episode.steps) and episode.pending:
            return timeline.pending_line(episode.pending, running_clock(waited(self._row) or 0), width)
        return timeline.line(index, width)

    def _why_empty(self) -> Iterator[Line]:
        run, error = self.run, self.feed.error
        if run and run.start_error:
            yield line((str(run.start_error), "bad"))
        elif self._loaded:
            yield line((self._loaded.episode.calls_gap or "No step is recorded.", "muted"))
        else:
            yield line((error, "bad") if error and self._row.format else ("Loading…", "muted"))

    def _moved(self) -> None:
        self._wanted_step = None
        self._following = self._row.status is Status.INCOMPLETE and self._timeline.index >= self._length() - 1

    def update(self) -> None:
        row = self._row = self.current(self._row)
        self.has_clock = row.pending is not None
        loaded = self.feed.get(row) if row.format else None
        if loaded is not None and loaded is not self._loaded:
            self._loaded, self._matches = loaded, None
            if self._wanted_step is not None:
                self._timeline.cursor = self._landing(loaded, self._wanted_step)
                self._timeline.top = max(0, self._timeline.cursor - 3)
                self._moved()
            elif self._following:
                self._timeline.cursor = self._length() - 1

    def _landing(self, loaded: Loaded, step: int) -> int:
        entries = loaded.timeline.entries
        if 0 < step <= len(entries):
            return entries[step - 1]
        if loaded.episode.status is Status.INCOMPLETE:
            return max(0, self._length() - 1)
        if loaded.row.status is Status.PASSED and not loaded.problems:
            return entries[0] if entries else 0
        return culprit(loaded.episode, loaded.card)

    def banner(self) -> Iterator[Line]:
        row = self._row
        yield from self.stale_lines()
        score = score_text(row.score) + "?" * self.session.is_stale(row) if row.score is not None else ""
        behind = self._length() - 1 - self._timeline.index
        live = (
            "following"
            if self._following
            else f"{count(behind, 'later step')}; {self.shell.keymap.label('bottom')} follows"
        )
        parts = [
            status_span(row, self._listing.stuck_seconds),
            (score, "strong"),
            (label_text(row), "info"),
            (live if row.status is Status.INCOMPLETE else "", "accent"),
        ]
        yield Line(joined([*parts, (row.reason, "bad" if row.failing else "")]))

    def _content(self, loaded: Loaded, entry: int) -> Callable[[], Iterable[Line]]:
        episode, timeline = loaded.episode, loaded.timeline

        def picture() -> tuple[int, int]:
            drawable = self.shell.terminal.colours and not self.session.setup.ascii
            return self._detail.width, max(6, self._detail.rows - 3) if drawable else 0

        if entry >= len(episode.steps):
            pending = episode.pending
            if pending and pending.proposal is not None:
                return lambda: paused_lines(pending, self.step, self._folds, picture())
            return lambda: [line((f"In flight: {pending.label if pending else ''}", "accent"))]
        makers: dict[str, Callable[[], Iterable[Line]]] = {
            "step": lambda: timeline.step_lines(entry, self._folds, picture()),
            "changes": lambda: timeline.change_lines(entry),
            "score so far": lambda: (
                card_lines(episode, score_so_far(episode, loaded.card.rubric, entry + 1))
                if loaded.card.truth or not loaded.card.gap
                else [line(loaded.card.gap)]
            ),
            "raw": lambda: value_lines(episode.steps[entry].raw, "raw", self._folds),
        }
        return makers[self.tab]

    def layout(self, width: int, height: int) -> Layout:
        loaded, entry = self._loaded, self._timeline.index
        if loaded is None or not self._length():
            return Layout(self._timeline)
        number, calls = loaded.timeline.numbers.get(entry), len(loaded.timeline.entries)
        self._timeline.title = joined(
            [
                (f"step {number:,} of {calls:,}" if number else count(calls, "step"), "strong"),
                (loaded.episode.model, "muted"),
            ]
        )
        self._detail.title = self.tab_spans()
        self._detail.selectable = self.focus is self._detail
        self._detail.cursor = self._detail.cursor if self._detail.selectable else None
        version = (loaded, self._folds.closed, frozenset(self._folds.toggled))
        self._detail.show(
            self._content(loaded, entry), (self._row.key, entry, self.tab, self._detail.highlight), version
        )
        if width >= WIDE:
            return Layout(self._detail, side=self._timeline, side_width=width * 2 // 5)
        return Layout(self._timeline, [self._detail], height - min(self._length() + 1, max(4, height * 2 // 5)))

    def hints(self) -> Hints:
        if self.paused:
            return [
                ("advance", "advance"),
                ("resume", "continue"),
                ("override", "send another"),
                ("cancel_episode", "cancel"),
            ]
        step = self.step
        picture: Hints = [("view_image", "view"), ("save_image", "save picture")] if step and step.media else []
        editor: Hints = [("editor", "editor")] if step and step.error and step.error.traceback else []
        searching: Hints = [("next_match", "next match")] if self._detail.highlight else []
        return [
            ("previous_step next_step", "step"),
            *searching,
            ("next_problem", "problem"),
            ("next_failure", "next failure"),
            *editor,
            *picture,
            ("diff", "diff"),
            ("copy", "copy"),
            ("search", "search"),
            ("scorecard", "scorecard"),
            ("report", "report"),
            ("back", "back"),
        ]

    def undo(self) -> bool:
        if super().undo():
            return True
        searching, self._detail.highlight, self._timeline.highlight = bool(self._detail.highlight), "", ""
        return searching

    def do_next_step(self) -> None:
        """The next step"""
        self._timeline.move(1)

    def do_previous_step(self) -> None:
        """The step before"""
        self._timeline.move(-1)

    def _jump(self, entries: list[int], nothing: str) -> None:
        if not entries:
            self.shell.say(nothing)
            return
        self._timeline.click(min((entry for entry in entries if entry > self._timeline.index), default=min(entries)))

    def do_next_problem(self) -> None:
        """The next problem in this episode"""
        self._jump(
            self._loaded.problems if self._loaded else [], "No step of this episode has an error or breaks a rule."
        )

    def _other_failure(self, direction: int) -> None:
        def arrived(answer: AnyAnswer) -> None:
            if isinstance(answer, FoundRow) and answer.row:
                self._listing.go_to(answer.row)
                self._show(answer.row)
            else:
                self.shell.say("There is no other failing episode in the list.")

        self.shell.ask_before_more_keys(NextFailure(self._listing.query, self._row.key, direction < 0), arrived)

    def do_next_failure(self) -> None:
        """The next failing episode"""
        self._other_failure(1)

    def do_previous_failure(self) -> None:
        """The failing episode before"""
        self._other_failure(-1)

    def do_scorecard(self) -> None:
        """The whole ScoreCard"""
        row = self._row
        self.shell.push(ScoreCardPage(self.shell, row, lambda step: DebuggerPage(self.shell, row, self._listing, step)))

    def do_open(self) -> None:
        """Move into the step; there, fold or unfold the line"""
        target = self._detail.target
        if self.focus is not self._detail:
            self.focus = self._detail
        elif isinstance(target, tuple):
            self._folds.toggled ^= {target}

    def do_fold(self) -> None:
        """Fold all JSON, or unfold it"""
        self._folds = Folds(closed=not self._folds.closed)

    def do_search(self) -> None:
        """Search the episode"""

        def search(text: str) -> None:
            self._detail.highlight = self._timeline.highlight = text.lower()
            self._matches, self.tab = None, self.tabs[0]
            self._find(include_this_step=True)

        self.shell.prompt = Prompt("search: ", "", search)

    def do_next_match(self) -> None:
        """The next match"""
        if self._detail.highlight and not self._detail.next_match():
            self._find(include_this_step=False)

    def _find(self, include_this_step: bool) -> None:
        loaded, sought = self._loaded, self._detail.highlight
        if loaded is None or not sought:
            return

        def arrived(matches: list[int]) -> None:
            if self._loaded and self._loaded.row.key == loaded.row.key and self._detail.highlight == sought:
                self._matches = matches
                self.shell.say(f"{sought} is in {count(len(matches), 'step')}.")
                if not (include_this_step and self._timeline.index in matches):
                    self._jump(matches, f"No step holds {sought}.")

        if self._matches is None:
            self.session.background(
                lambda: [at for at, step in enumerate(loaded.episode.steps) if _mentions(step, sought)], arrived
            )
        else:
            arrived(self._matches)


def _mentions(step: Step, sought: str) -> bool:
    error = (step.error.type, step.error.message, step.error.traceback) if step.error else ()
    parts = (step.tool, step.args, step.result, step.text, step.reasoning, step.note, *error)
    return any(holds(part, sought) for part in parts if part is not None)
