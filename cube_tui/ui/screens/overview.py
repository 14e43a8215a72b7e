"""Every run and cube: how far it has got, how it is going, and what has just failed."""

import os
import time
from collections.abc import Iterator
from functools import partial
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Horizontal

from cube_tui.model.episode import FAILING
from cube_tui.model.suite import SuiteRun
from cube_tui.render.lines import Line, Span, line, link
from cube_tui.render.marks import joined, short_path, state_span
from cube_tui.render.overview import Entry
from cube_tui.ui.actions.suite import SuiteActions
from cube_tui.ui.keys import bindings
from cube_tui.ui.navigation import ShowView, StartDemo
from cube_tui.ui.state.listing import Listing
from cube_tui.ui.state.workspace import Workspace
from cube_tui.ui.view import Hints
from cube_tui.ui.widgets.activity import ActivityPane
from cube_tui.ui.widgets.causes import Causes
from cube_tui.ui.widgets.run_detail import RunDetail
from cube_tui.ui.widgets.runs import RunTable

_PACE = 0.5
_RESCORED_SECONDS = 120
_LEAST_PANE = 3  # rows
_RUN_STATES = (
    ("running", "live"),
    ("stale", "silent, or held up by one call"),
    ("interrupted", "stopped short"),
    ("failed", "has failures"),
    ("passed", "all passed"),
)


class OverviewScreen(SuiteActions):
    BINDINGS: ClassVar[list[BindingType]] = bindings(
        "open failures moved mark diff aggregates causes add_folder add_host remove_folder run run_all editor"
    )
    TOP_VIEW = "overview"
    TITLES: ClassVar[dict[str, str]] = {
        "open": "Open its episodes",
        "failures": "List the failures",
        "mark": "Mark two runs to compare",
        "diff": "Compare with the marked run",
        "aggregates": "Add up this run",
    }

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self._board, self.pace = workspace.board, _PACE
        self.main = self._runs = RunTable(workspace.board)
        self._detail, self._causes, self._activity = (
            RunDetail(workspace),
            Causes(self.session),
            ActivityPane(workspace.news),
        )
        self._selected = Horizontal(self._detail, self._causes, id="selected-run")

    def body(self) -> ComposeResult:
        yield self._runs
        yield self._selected
        yield self._activity

    def update_panes(self) -> None:
        board, session = self._board, self.session
        if self.workspace.setup.home and board.live.answer:
            session.discover()
        self._fit_table()
        scope = board.scope_of(board.entry) if board.entry else None
        checking = board.live.answer is not None and session.is_unchecked(board.live.answer)
        self._runs.update(("checking · " * checking + "errors count · " * session.include_errors, "warning"))
        self._detail.update(board.entry, scope)
        self._causes.update(scope)
        self._activity.update()

    def _fit_table(self) -> None:
        """It grows in steps, and never shrinks, so that the frames stay still."""
        least, most = (7, self.size.height * 2 // 5 + 2) if not self.is_tall else (9, self.size.height // 2)
        step = 4 if self.is_tall else 1
        wanted = max(least, self._runs.outer_size.height, 3 + -(-len(self._board.entries) // step) * step)
        if not self.maximized and self._runs.outer_size.height != min(wanted, most):
            self._runs.styles.height = min(wanted, most)

    def fit_panes(self, rows: int) -> None:
        """The selected run gives way, so that the activity keeps its frame and a line."""
        table = self._runs.styles.height
        left = rows - int(table.value if table else 0) - _LEAST_PANE
        self._selected.styles.max_height = None if self.maximized else max(_LEAST_PANE, left)

    def banner(self, width: int) -> Iterator[list[Span]]:
        rescored = next((event for event in self.workspace.news.events if event.kind == "rescored"), None)
        if rescored and time.time() - rescored.time < _RESCORED_SECONDS:
            yield [link((f"◆ {rescored.text[:1].upper()}{rescored.text[1:]}", "info strong"), "screen.moved")]
        elif self.workspace.setup.demo:
            keys = self.workspace.keymap
            yield [
                ("Demo. ", "info strong"),
                link((keys.label("newest_failure"), "accent strong"), "screen.newest_failure"),
                (" opens the newest failure. ", "muted"),
                link((keys.label("edit_rubric"), "accent strong"), "screen.edit_rubric"),
                (" edits the rubric: save, and scores move.", "muted"),
            ]

    def hints(self) -> Hints:
        entry = self._board.entry
        opens = "open" if self.pane is not self._runs or not (entry and (entry.run or entry.suite)) else "episodes"
        return [
            ("open", "run" if entry and entry.cube and not entry.suite and self.pane is self._runs else opens),
            ("editor", "editor"),
            ("failures", "failures"),
            ("moved", "what moved"),
            *([("run", "run")] if entry and entry.suite else []),
            ("cancel", "cancel"),
            ("mark", "compare"),
            ("find", "find"),
            ("add_folder", "folder"),
            ("newest_failure", "newest failure"),
            ("run_all", "run all"),
            ("edit_rubric", "rubric"),
            ("next_pane", "pane"),
            ("zoom", "zoom"),
        ]

    def help_notes(self) -> dict[str, list[Line]]:
        bar = [("■", "good"), (" passed  ", ""), ("□", "bad"), (" did not pass  ", ""), ("·", "rule"), (" to come", "")]
        states = joined([state_span(state, words) for state, words in _RUN_STATES])
        return {
            "Marks": [Line(states), Line(bar), line("PASS is of all episodes that are done; MEAN leaves errors out.")]
        }

    @property
    def may_back(self) -> bool:
        return bool(self.maximized or self._board.marked or self._board.order or self.pane is not self._runs)

    def action_back(self) -> None:
        if self.undo():
            return
        if self.pane is self._runs:
            self._board.marked = []
            self._board.sort_as_usual()
        self.set_focus(self._runs)

    @property
    def _listing(self) -> Listing | None:
        return self.workspace.listing_of(self._board.entry) if self._board.entry else None

    @property
    def may_open(self) -> bool:
        return self._board.entry is not None

    def action_open(self) -> None:
        entry, event = self._board.entry, self._activity.event
        if self.pane is self._activity:
            if event and event.row:
                self.open_row(event.row)
            elif event:
                self.post_message(ShowView("episodes", self.workspace.listing_for(event)))
        elif self.pane is self._causes and (scope := self._causes.chosen):
            self.post_message(ShowView("episodes", Listing(self.session, scope)))
        elif entry:
            self._board.hold()
            self._open(entry)

    def _open(self, entry: Entry) -> None:
        if entry.offer == "demo":
            self.post_message(StartDemo())
        elif entry.offer:
            self._watch(".") if entry.offer == "here" else self.action_add_folder()
        elif entry.history:
            self._board.toggle_history(entry.name)
        elif listing := self._listing:
            self.post_message(ShowView("episodes", listing))
        else:
            self.action_run()

    @property
    def may_failures(self) -> bool:
        return bool(self._board.runs or (self._board.live.answer and self._board.live.answer.unreadable))

    def action_failures(self) -> None:
        """Of the run at the cursor; or, if it has none, of all."""
        run = self._board.entry.run if self._board.entry else None
        listing = (self._listing if run and run.totals.count(*FAILING) else None) or self.workspace.everything
        listing.filter, listing.moved_only = "", False
        listing.show_failures(True)
        self.post_message(ShowView("episodes", listing))

    @property
    def may_moved(self) -> bool:
        return any(event.kind == "rescored" for event in self.workspace.news.events)

    def action_moved(self) -> None:
        self.workspace.everything.moved_only = True
        self.post_message(ShowView("episodes", self.workspace.everything))

    @property
    def may_aggregates(self) -> bool:
        return bool(self._board.entry and self._board.entry.run)

    may_causes = may_aggregates

    def action_aggregates(self) -> None:
        self.post_message(ShowView("totals", self._listing, "Groups"))

    def action_causes(self) -> None:
        self.post_message(ShowView("totals", self._listing, "Causes"))

    @property
    def may_mark(self) -> bool:
        return self.may_aggregates and len(self._board.runs) > 1

    @property
    def may_diff(self) -> bool:
        return self.may_mark and len(self._board.marked) == 1

    def action_mark(self) -> None:
        if self._board.toggle_mark():
            self.post_message(ShowView("compare"))
        elif self._board.marked:
            self.say(f"Move to another run, and press {self.workspace.keymap.label('mark')} to compare the two.")

    action_diff = action_mark

    def _watch(self, path: str | None) -> None:
        if path:
            self.session.watch([*self.session.folders, path])
            self.say(f"Watching {short_path(self.session.folders[-1]) if path != '.' else os.getcwd()}")

    def action_add_folder(self) -> None:
        from cube_tui.ui.dialogs.folders import FolderPicker

        self.app.push_screen(FolderPicker(), self._watch)

    def action_add_host(self) -> None:
        from cube_tui.ui.dialogs.hosts import HostPrompt

        self.app.push_screen(HostPrompt(self.session))

    @property
    def may_remove_folder(self) -> bool:
        return bool(self.session.folders)

    def action_remove_folder(self) -> None:
        from cube_tui.ui.dialogs.picker import Option, Picker

        def remove(folder: str) -> None:
            self.session.watch([other for other in self.session.folders if other != folder])
            self.say(f"No longer watching {short_path(folder)}. Its files are untouched.")

        options = [Option(short_path(folder), "", partial(remove, folder)) for folder in self.session.folders]
        self.app.push_screen(Picker("Stop watching", options))

    @property
    def suite(self) -> SuiteRun | None:
        return self._board.entry.suite if self._board.entry else None

    @property
    def broken_at(self) -> tuple[str, int] | None:
        entry = self._board.entry
        return super().broken_at or (entry.cube.place if entry and entry.cube else None)

    @property
    def may_run(self) -> bool:
        return self.may_rerun if self.suite else bool(self._board.entry and self._board.entry.cube)

    def action_run(self) -> None:
        if entry := self._board.entry:
            like = None if entry.cube else entry.suite
            name = entry.cube.name if entry.cube else entry.name
            folder = self.workspace.suites.start(name, like)
            self.post_message(ShowView("episodes", self.workspace.listing_of_suites(name, [folder])))

    @property
    def may_run_all(self) -> bool:
        return bool(self.session.discovery and self.session.discovery.cubes)

    def action_run_all(self) -> None:
        idle = (one for one in self._board.entries if not (one.suite and self.workspace.suites.is_going(one.suite)))
        for name in [entry.cube.name for entry in idle if entry.cube]:
            self.workspace.suites.start(name)
