"""The list of episodes: what failed, and why."""

import os
from collections.abc import Iterator, Sequence
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Horizontal, Vertical

from cube_tui.model.row import Row
from cube_tui.model.suite import SuiteRun
from cube_tui.protocol.answers import GroupHeading
from cube_tui.render.episodes import STUCK_SECONDS, stuck_after
from cube_tui.render.lines import Line, Span, line, link, spread, width_of, wrap
from cube_tui.render.marks import STATES, joined, state_span
from cube_tui.render.suite import diagnosis_lines, news_spans, percentile_text, stage_clock, verdict_span
from cube_tui.render.summary import movement_spans, summary_spans
from cube_tui.text import duration
from cube_tui.ui.actions.listing import ListActions
from cube_tui.ui.keys import bindings
from cube_tui.ui.navigation import ShowEpisode, ShowView
from cube_tui.ui.state.listing import Listing
from cube_tui.ui.state.workspace import Workspace
from cube_tui.ui.view import Hints
from cube_tui.ui.widgets.episode_table import EpisodeTable
from cube_tui.ui.widgets.preview import Preview
from cube_tui.ui.widgets.side_bar import SideBar

_CLOCK_PACE, _CROWDED_PACE, _CROWD = 0.25, 0.5, 8  # seconds between updates, with few and many episodes in flight
_LAST_TAB_FOR_A_FAULT = 2  # steps, errors and output say why a suite did not start
_FILTER_HELP = (
    "Words search names, models and reasons. All terms must hold.",
    "! negates a term, and a comma means or. Any metadata key is a field.",
    "status:failed,error  model:x  run:x  tool:kick  class:forbidden",
    "score<0.5  change<0  steps>20  time>60  is:flaky  category:sql",
    "verdict:fail  verdict:none  tag:x  note:x  agreement:false",
)


class EpisodesScreen(ListActions):
    BINDINGS: ClassVar[list[BindingType]] = bindings("open failures fold next_step previous_step scorecard")
    TITLES: ClassVar[dict[str, str]] = {
        "open": "Open the episode",
        "scorecard": "Open its ScoreCard",
        "fold": "Fold or unfold all groups",
        "next_step": "Go to the next group",
        "previous_step": "Go to the group before",
        "run": "Run the suite again",
    }

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self.main = self._table = EpisodeTable(workspace)
        self._preview, self._side = Preview(workspace), SideBar(workspace)
        self._suites: list[SuiteRun] = []
        self._table_height: int | None = None

    def body(self) -> ComposeResult:
        yield Horizontal(self._side, Vertical(self._table, self._preview), id="columns")

    @property
    def row(self) -> Row | None:
        return self.listing.row

    @property
    def suite(self) -> SuiteRun | None:
        return super().suite or (self._suites[0] if self._suites and self.row is None else None)

    def live_suites(self) -> list[str]:
        starting = [folder for folder in self.workspace.suites.started.values() if folder not in self.session.suites]
        live = [suite.folder for suite in self._suites if suite.live]
        return [*live, *filter(self.listing.scope.covers, starting)]

    @property
    def holds_keys(self) -> bool:
        """The first rows are about to come, and the next key is meant for them."""
        listing = self.listing
        return not (listing.window.size or listing.is_filtered) and (
            self.session.state.busy or listing.may_have_filled or not listing.live.is_current
        )

    def tabs(self) -> Sequence[str]:
        return Preview.tabs(self.row, self.suite)

    def update_panes(self) -> None:
        self._side.update(shown=self.is_wide)
        listing, known = self.listing, self.session.suites
        listing.update()
        self._suites = [
            run for path in listing.scope.paths if (run := known.get(path) or known.get(os.path.realpath(path)))
        ]
        self.has_clock = any(run.live for run in self._suites) or any(row.pending for row in listing.in_view())
        self.pace = (
            (_CROWDED_PACE if listing.window.totals.running > _CROWD else _CLOCK_PACE) if self.has_clock else 0.1
        )
        self._table.stuck_seconds = stuck_after(self.suite) if self.suite else STUCK_SECONDS
        self._table.update()
        self._open_a_replays_difference()
        did_not_start = self.suite is not None and self.suite.start_error is not None
        if (listing.entry and not self.tabs()[self.tab]) or (did_not_start and self.tab > _LAST_TAB_FOR_A_FAULT):
            self.tab = 0
        zoomed = self.maximized is not None and self.maximized.parent is self._preview
        roomy = self.is_tall or bool(self._suites) or bool(self.tab)
        self._preview.set_class(roomy, "-roomy")
        self._fit_table()
        self._preview.update(listing.entry, self.suite, self.tab, roomy or zoomed, self.is_wide)

    def _open_a_replays_difference(self) -> None:
        replay = self.workspace.suites.take_finished_investigation()
        if replay and replay.differences and replay in self._suites and self.is_active:
            self.open_row((replay.folder, next(iter(replay.differences))), self.listing)

    def _fit_table(self) -> None:
        """A suite says at its start how many rows it needs, and its steps get the rest."""
        suites, listing = self._suites, self.listing
        known = len(suites) == len(listing.scope.paths) == 1 and suites[0].total and suites[0].kind != "why"
        rows = max(suites[0].total, listing.most_rows, 4) + 3 if known else 0
        height = rows if 0 < rows < self.size.height // 2 else None
        if height != self._table_height:
            self._table_height = self._table.styles.height = height
            self._preview.set_class(height is not None, "-filling")

    def banner(self, width: int) -> Iterator[list[Span]]:
        listing, keys = self.listing, self.workspace.keymap
        window = listing.window
        yield summary_spans(listing.title, window.totals if listing.live.answer else None, window.unreadable, width)
        for run in sorted(self._suites, key=lambda run: (run.state != "running", run.exit_code == 0))[:2]:
            name = (run.name if len(listing.scope.paths) > 1 else "", "")
            timing = (stage_clock(run) if run.live else duration(sum(run.wall.values())), "muted")
            head = joined([name, verdict_span(run), timing])
            news = news_spans(run) or [(percentile_text(run.percentiles), "muted")]
            yield from [[*head, ("   ", ""), *news]] if width_of([*head, *news]) + 3 <= width else [head, news]
            yield from (part.spans for one in diagnosis_lines(run) for part in wrap(one, width))
        if moved := window.movement:
            offers = [
                link((keys.label("moved"), "accent strong"), "screen.moved"),
                link((" show", "muted"), "screen.moved"),
            ]
            yield spread(movement_spans(moved, window.totals, self.session.pinned), offers, width)

    def hints(self) -> Hints:
        if self.pane in self._side.panes:
            return [("open", "open"), ("next_pane", "pane"), ("zoom", "zoom")]
        return [
            ("open", "open"),
            ("editor", "editor"),
            *self.investigation_hints(),
            *self.review_hints(),
            ("failures", "all" if self.listing.failures_only else "failures"),
            ("cancel", "cancel"),
            ("run", "run"),
            *[("audit", "audit")] * bool(self.suite and self.suite.exit_code == 0 and self.suite.free_passes is None),
            ("filter", "filter"),
            *([("right", "tab")] if self.suite else [("edit_rubric", "rubric")]),
            ("sort", "sort"),
            ("find", "find"),
            ("replay", "replay"),
            ("rerun_failures", "run failed"),
            *self.review_hints(begun=False),
            ("group_by", "group"),
            ("columns", "column"),
            ("newest_failure", "newest failure"),
            ("next_pane", "pane"),
            ("zoom", "zoom"),
        ]

    def help_notes(self) -> dict[str, list[Line]]:
        named = [state for state in STATES if state not in ("incomplete", "provider_error", "cancelled", "unreadable")]
        others = [("• a failure not yet seen", "bad"), ("◆ marked", "info"), ("0.50? a stale score", "warning")]
        return {"Filters": list(map(line, _FILTER_HELP)), "Marks": [Line(joined([*map(state_span, named), *others]))]}

    def undo(self) -> bool:
        if super().undo():
            return True
        if filtered := self.listing.is_filtered:
            self.listing.clear_filters()
        return filtered

    def action_open(self) -> None:
        entry = self.listing.entry
        if self.pane in self._side.panes:
            self._open_from_the_side()
        elif isinstance(entry, GroupHeading):
            self.listing.hold()
            self.listing.toggle(entry)
        elif entry:
            self.post_message(ShowEpisode(entry, self.listing, entry=self._entry_chosen()))

    def _entry_chosen(self) -> int | None:
        """The entry to open on, if one was chosen in the preview."""
        preview = self._preview
        if self.pane is preview.card and preview.card.steps and preview.conversation.loaded:
            return preview.conversation.loaded.entry_of_step(preview.card.steps[0])
        return preview.conversation.entry if self.pane is preview.conversation else None

    def _open_from_the_side(self) -> None:
        side = self._side
        if self.pane is side.causes and (scope := side.causes.chosen):
            self.post_message(ShowView("episodes", Listing(self.session, scope)))
        elif self.pane is side.activity and (event := side.activity.event):
            if event.row:
                self.open_row(event.row)
                return
            self.post_message(ShowView("episodes", self.workspace.listing_for(event)))
        self.set_focus(self._table)

    may_scorecard = ListActions.has_episode

    def action_scorecard(self) -> None:
        if row := self.row:
            self.post_message(ShowEpisode(row, self.listing, on_card=True))

    def action_failures(self) -> None:
        self.listing.show_failures(not self.listing.failures_only)
        self.set_focus(self._table)

    @property
    def may_fold(self) -> bool:
        return bool(self.listing.window.grouped_by)

    may_next_step = may_previous_step = may_fold

    def action_fold(self) -> None:
        self.listing.toggle_all()

    def action_next_step(self) -> None:
        if heading := self.listing.heading_of(self._table.index):
            self._table.go_to(heading.place + 1 + heading.size * (not heading.closed))

    def action_previous_step(self) -> None:
        if heading := self.listing.heading_of(max(0, self._table.index - 1)):
            self._table.go_to(heading.place)
