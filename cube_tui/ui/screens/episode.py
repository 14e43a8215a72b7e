"""One episode as a conversation, with its ScoreCard beside it."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Horizontal

from cube_tui.model.episode import Failure, Step
from cube_tui.model.row import Row
from cube_tui.protocol.answers import FoundRow
from cube_tui.protocol.messages import AnyAnswer
from cube_tui.protocol.requests import GetRow, NextFailure
from cube_tui.render.annotations import annotation_lines
from cube_tui.render.episodes import STUCK_SECONDS, running_clock, stuck_after, waited
from cube_tui.render.json_tree import Folds, value_lines
from cube_tui.render.lines import Line, Span, line, link, spread, wrap
from cube_tui.render.marks import CLASSES, episode_name, joined
from cube_tui.render.scorecard import card_lines
from cube_tui.render.verdict import facts, verdict_spans
from cube_tui.scoring.card import score_so_far
from cube_tui.text import count
from cube_tui.ui.actions.search import Search
from cube_tui.ui.actions.step import StepActions
from cube_tui.ui.dialogs.prompt import Prompt
from cube_tui.ui.keys import bindings
from cube_tui.ui.navigation import GoBack, ShowEpisode
from cube_tui.ui.state.feed import Loaded
from cube_tui.ui.state.listing import Listing
from cube_tui.ui.state.session import Live
from cube_tui.ui.state.workspace import Workspace
from cube_tui.ui.view import Hints
from cube_tui.ui.widgets.conversation import ConversationPane
from cube_tui.ui.widgets.pane import tab_spans
from cube_tui.ui.widgets.scorecard import ScoreCardPane
from cube_tui.ui.widgets.text_pane import TextPane

_TABS = ("Conversation", "Changes", "Score so far", "Raw")
_LEAST_WIDTH_FOR_CARD = 76


class EpisodeScreen(StepActions):
    BINDINGS: ClassVar[list[BindingType]] = bindings(
        "open next_step previous_step next_problem next_failure previous_failure search next_match newest_failure "
        "fold scorecard"
    )
    TITLES: ClassVar[dict[str, str]] = {"open": "Unfold it, or go to it"}

    def __init__(self, workspace: Workspace, asked: ShowEpisode) -> None:
        super().__init__(workspace)
        pictures = bool(workspace.colours) and not workspace.setup.ascii
        self.main = self._talk = ConversationPane(pictures=pictures)
        self._detail, self._card = TextPane(id="detail"), ScoreCardPane()
        self._latest = Live(self.session, FoundRow)
        self._search = Search(self, self._talk)
        self._card_wanted: bool | None = None  # None: if there is a rubric to show
        self.open(asked)

    def open(self, asked: ShowEpisode) -> None:
        """One screen serves every episode, as building it takes longer than reading most."""
        self._listing, self._row, self._wanted_entry = asked.listing, asked.row, asked.entry
        self._card_wanted, self._focus_card = asked.on_card or self._card_wanted, asked.on_card
        self.tab, self._folds = 0, Folds()
        self._talk.highlight = self._detail.highlight = self._opened_on = asked.highlight
        self._phrases = asked.phrases
        if self.is_mounted:
            self._talk.show(None)
            self.minimize()
            self.set_focus(self.main)

    def body(self) -> ComposeResult:
        self._detail.display = self._card.display = False
        yield Horizontal(self._talk, self._detail, self._card, id="columns")

    @property
    def row(self) -> Row:
        return self._row

    @property
    def listing(self) -> Listing:
        return self._listing

    def go_on_to(self, row: Row) -> None:
        self._listing.go_to(row)
        self._row, self._wanted_entry = row, None

    @property
    def _loaded(self) -> Loaded | None:
        return self._talk.loaded

    @property
    def step(self) -> Step | None:
        steps = self._loaded.episode.steps if self._loaded else []
        return steps[min(self._talk.entry, len(steps) - 1)] if steps else None

    @property
    def error(self) -> Failure | None:
        return (self.step.error if self.step else None) or (self._loaded.episode.error if self._loaded else None)

    def entry_of(self, loaded: Loaded) -> int:
        return min(self._talk.entry, len(loaded.episode.steps) - 1)

    @property
    def holds_keys(self) -> bool:
        return self._loaded is None and self.workspace.feed.loading and not self.session.has_slow_host

    def tabs(self) -> Sequence[str]:
        loaded = self._loaded
        if loaded is None or not loaded.episode.steps:
            return _TABS[:1]
        return [name * (name != "Score so far" or loaded.card.truth is not None) for name in _TABS]

    def update_panes(self) -> None:
        found, talk = self._latest.get(GetRow(self._row.key)), self._talk
        row = self._row = found.row if found and found.row else self._row
        self.workspace.news.see(row.key)
        self.has_clock, self.pace = row.pending is not None, 0.25 if row.pending else 0.1
        before = talk.loaded if talk.loaded and talk.loaded.row.key == row.key else None
        loaded = (self.workspace.feed.get(row) if row.format else None) or before
        talk.placeholder = self._why_empty()
        talk.show(loaded, "" if (seconds := waited(row)) is None else running_clock(seconds))
        if loaded and not before:
            talk.go_to(loaded.landing if self._wanted_entry is None else self._wanted_entry, centred=True)
            if talk.highlight and self._wanted_entry is None:
                self._search.open_on_match()
            elif talk.highlight:
                self.call_after_refresh(self._show_match)
        self._arrange(loaded)
        if loaded and self.tab:
            subject = (row.key, talk.entry, self.tab)
            version = (loaded, self._folds.closed, frozenset(self._folds.toggled))
            self._detail.show(lambda _: self._detail_lines(loaded), subject, version)
        self.main.redraw()
        self.main.label(tab_spans(self.tabs(), self.tab), position=self._position())
        self._card.update(loaded, self.session.scoring_config.scorer)

    def _show_match(self) -> None:
        self._talk.show_match(below=False, phrases=self._phrases)
        self.update()

    def _arrange(self, loaded: Loaded | None) -> None:
        self.tab = self.tab if self.tab < len(self.tabs()) and self.tabs()[self.tab] else 0
        main = self._detail if self.tab else self._talk
        if main is not self.main:
            self.main.display, main.display, self.main = False, True, main
            if self.maximized:
                self.maximize(main, container=False)
            self.set_focus(main)
        if loaded is None:
            return
        worth_showing = loaded.card.truth is not None and self.size.width >= _LEAST_WIDTH_FOR_CARD
        wanted = worth_showing or self.is_wide if self._card_wanted is None else self._card_wanted
        if self._card.display != wanted:
            self._card.display = wanted
        if self._focus_card:
            self._focus_card = False
            self.set_focus(self._card)

    def _why_empty(self) -> Line:
        suite, error = self.suite, self.workspace.feed.error
        if suite and suite.start_error:
            return line((str(suite.start_error), "bad"))
        return line((error, "bad") if error and self._row.format else ("Loading…", "muted"))

    def _detail_lines(self, loaded: Loaded) -> Iterable[Line]:
        episode, entry = loaded.episode, self.entry_of(loaded)
        yield line((loaded.timeline.title(entry), "strong"))
        if self.tab == 1:
            yield from loaded.timeline.change_lines(entry)
        elif self.tab == 2:
            yield from card_lines(episode, score_so_far(episode, loaded.card.rubric, entry + 1))
        else:
            yield from value_lines(episode.steps[entry].raw, "raw", self._folds)

    def _position(self) -> str:
        talk, loaded = self._talk, self._loaded
        if loaded is None:
            return ""
        number, calls = loaded.timeline.numbers.get(talk.entry), len(loaded.timeline.entries)
        place = f"step {number:,} of {calls:,}" if number else count(calls, "step")
        if not loaded.is_unfinished:
            return place
        return f"{place} · " + ("following" if talk.following else f"{self.workspace.keymap.label('bottom')} follows")

    def banner(self, width: int) -> Iterator[list[Span]]:
        row = self._row
        crumb = link(
            (self.suite.name if self.suite else row.run_name or self._listing.scope.title, "muted"), "screen.leave"
        )
        yield spread(
            [crumb, (" › ", "muted"), (episode_name(row), "strong")],
            [(f"  {facts(row, width // 2)}", "muted")],
            width,
        )
        stuck = stuck_after(self.suite) if self.suite else STUCK_SECONDS
        verdict = Line(verdict_spans(row, self.session.is_stale(row), stuck))
        lines = list(islice(wrap(verdict, width), 3))
        yield from [verdict.spans] if row.pending else (one.spans for one in lines[:1])
        if lines[1:] and not row.pending:
            yield [span for one in lines[1:] for span in one.spans]
        yield from annotation_lines(row, width)

    def action_leave(self) -> None:
        self.post_message(GoBack())

    def hints(self) -> Hints:
        if self.paused:
            return [
                ("advance", "advance"),
                ("resume", "continue"),
                ("console", "console"),
                ("override", "send another"),
                ("cancel_episode", "cancel"),
            ]
        opens = "go to it" if self.pane is self._card else "fold" if self.tab else "unfold"
        return [
            ("next_match", "next match"),
            ("open", opens),
            ("editor", "editor"),
            *self.investigation_hints(),
            ("view_image", "view"),
            *self.review_hints(),
            ("next_failure", "next failure"),
            ("next_problem", "problem"),
            ("diff", "diff"),
            ("search", "search"),
            ("scorecard", "ScoreCard"),
            ("right", "tab"),
            *self.review_hints(begun=False),
            ("copy", "copy"),
            ("report", "report"),
            ("next_pane", "pane"),
        ]

    def help_notes(self) -> dict[str, list[Line]]:
        return {"Marks": [Line(joined([(f"{symbol} {name}", role) for symbol, role, name in CLASSES.values()]))]}

    def undo(self) -> bool:
        if super().undo():
            return True
        searching = self._talk.highlight not in ("", self._opened_on)
        self._talk.highlight = self._detail.highlight = ""
        return searching

    def action_next_step(self) -> None:
        self._talk.go_to(self._talk.entry + 1)

    def action_previous_step(self) -> None:
        self._talk.go_to(self._talk.entry - 1)

    @property
    def may_next_problem(self) -> bool:
        return bool(self._loaded and self._loaded.problems)

    def action_next_problem(self) -> None:
        if self._loaded:
            self._talk.go_to_next_of(self._loaded.problems)

    def _other_failure(self, backwards: bool) -> None:
        def arrived(answer: AnyAnswer) -> None:
            if isinstance(answer, FoundRow) and answer.row:
                self.go_on_to(answer.row)
            else:
                self.say("There is no other failing episode in the list.")

        listing = self._listing
        self.session.ask_before_more_keys(
            NextFailure(listing.query, self._row.key, backwards, listing.outline), arrived
        )

    def action_next_failure(self) -> None:
        self._other_failure(backwards=False)

    def action_previous_failure(self) -> None:
        self._other_failure(backwards=True)

    def action_scorecard(self) -> None:
        if self.maximized:
            self.minimize()
        self._card_wanted = not self._card.display

    def action_open(self) -> None:
        if self.pane is self._card:
            if self._loaded and (steps := self._card.steps):
                self.minimize()
                self.tab = 0
                self._talk.go_to_next_of(list(map(self._loaded.entry_of_step, steps)))
        elif not self.tab:
            self._talk.toggle()
        elif isinstance(target := self._detail.target, tuple):
            self._folds.toggled ^= {target}
        elif isinstance(target, int) and self._loaded:
            self.tab = 0
            self._talk.go_to(self._loaded.entry_of_step(target), centred=True)

    def action_fold(self) -> None:
        if self.tab:
            self._folds = Folds(closed=not self._folds.closed)
        else:
            self._talk.toggle_all()

    def action_search(self) -> None:
        def search(text: str | None) -> None:
            if text is not None:
                self._detail.highlight, self.tab = text.lower(), 0
                self._search.start(text.lower())

        self.app.push_screen(Prompt("search: "), search)

    @property
    def may_next_match(self) -> bool:
        return bool(self._talk.highlight)

    def action_next_match(self) -> None:
        self.tab = 0
        self._search.go_on()
