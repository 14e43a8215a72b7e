"""Two episodes aligned by their calls."""

from collections.abc import Iterable, Iterator, Sequence
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import BindingType

from cube_tui.model.row import Row
from cube_tui.render.diff import Diff
from cube_tui.render.lines import Line, Span, fit, line, spread
from cube_tui.render.marks import clock_time, episode_name, state_span
from cube_tui.text import score_text
from cube_tui.ui.keys import bindings
from cube_tui.ui.state.workspace import Workspace
from cube_tui.ui.view import Hints, View
from cube_tui.ui.widgets.conversation import ConversationPane
from cube_tui.ui.widgets.list_pane import ListPane
from cube_tui.ui.widgets.pane import tab_spans
from cube_tui.ui.widgets.text_pane import TextPane
from cube_tui.ui.widgets.two_episodes import Conversations, TwoEpisodes, load_both

_TABS = ("Calls", "Conversations")


class Alignment(ListPane):
    def __init__(self) -> None:
        super().__init__()
        self.diff: Diff | None = None
        self.trouble = ""
        self.sides: list[tuple[Span, str]] = []  # each one's verdict and name

    def length(self) -> int:
        return len(self.diff.pairs) if self.diff else 0

    def item_lines(self, index: int) -> Sequence[Line]:
        return [self.diff.line(index, self.text_width)] if self.diff else []

    def header_line(self) -> Line:
        half, spans = (self.text_width - 3) // 2, []
        for side, (verdict, name) in zip("AB", self.sides, strict=True):
            spans += [
                (f"{side} ", "muted"),
                verdict,
                (" " + fit(name, half - len(verdict[0]) - 3, keep_end=True), "strong"),
                ("   ", ""),
            ]
        return Line(spans[:-1])

    def why_empty(self) -> Iterable[Line]:
        return [line(self.trouble or ("Neither makes a call." if self.diff else "Loading…"))]


class DiffScreen(View):
    BINDINGS: ClassVar[list[BindingType]] = bindings("open next_problem next_step previous_step fold")
    TITLES: ClassVar[dict[str, str]] = {"next_problem": "Go to the next difference", "open": "Read it, or unfold it"}

    def __init__(self, workspace: Workspace, a: Row, b: Row) -> None:
        wanted, workspace.wanted_tab = workspace.wanted_tab, ""
        if wanted in _TABS:  # only Compare asks for one
            self.TOP_VIEW = "compare"  # type: ignore[misc]
        super().__init__(workspace)
        self._calls, self._detail, self._talks = Alignment(), TextPane(id="detail"), Conversations()
        self._two: TwoEpisodes | None = None
        self.tab = _TABS.index(wanted) if wanted in _TABS else 0
        self._arrange()
        self.session.background(lambda: load_both(self.session.client, a, b), self._arrived, before_more_keys=True)

    def _arrange(self) -> None:
        self._calls.display = self._detail.display = not self.tab
        self._talks.display = bool(self.tab)
        self.main = self._talks.panes[1] if self.tab else self._calls

    def _arrived(self, result: TwoEpisodes | str) -> None:
        calls = self._calls
        if isinstance(result, str):
            calls.trouble = result
            return
        self._two, calls.diff = result, result.diff
        a, b = result.a.latest, result.b.latest  # a marked row may have been rescored
        calls.sides = [
            (state_span(row.status.value, score_text(row.score)), self._name_of(row, other))
            for row, other in ((a, b), (b, a))
        ]
        calls.cursor.index = calls.diff.first or 0
        calls.cursor.top = max(0, calls.cursor.index - 3)

    def _name_of(self, row: Row, other: Row) -> str:
        if suite := self.session.suites.get(row.path):
            return f"{episode_name(row)} {clock_time(suite.started)}"
        if row.run_key == other.run_key:
            return episode_name(row)
        return f"{row.run_name} › {row.id if row.scenario == other.scenario and row.task else episode_name(row)}"

    def body(self) -> ComposeResult:
        yield from (self._calls, self._detail, self._talks)

    def tabs(self) -> Sequence[str]:
        return _TABS

    def action_tab(self, number: int) -> None:
        self.tab = number
        self.minimize()
        self._arrange()
        self.set_focus(self.main)
        if self._calls.length():
            self._talks.go_to(self._calls.index)

    def banner(self, width: int) -> Iterator[list[Span]]:
        diff = self._calls.diff
        yield spread(diff.summary().spans if diff else [], tab_spans(_TABS, self.tab), width)
        yield from (one.spans for one in diff.caveats()) if diff else ()

    def update_panes(self) -> None:
        calls, diff, index = self._calls, self._calls.diff, self._calls.index
        self._talks.show(self._two, calls.trouble or "Loading…")
        if self.tab:
            room = self.size.width // 2 - 16
            titles = [
                [(f"{side} ", "muted"), verdict, (" " + fit(name, room, keep_end=True).rstrip(), "strong")]
                for side, (verdict, name) in zip("AB", calls.sides, strict=False)
            ]
            self._talks.update(titles or [[], []])
            return
        calls.redraw()
        calls.label([("Calls", "strong")], position=calls.position)
        self._detail.show(lambda _: diff.detail_lines(index) if diff and diff.pairs else (), index, [diff])
        self._detail.redraw()
        self._detail.label([("What differs", "strong")])

    def hints(self) -> Hints:
        return [
            ("next_problem", "next difference"),
            ("open", "unfold" if self.tab else "read"),
            ("next_pane", "pane"),
            ("zoom", "zoom"),
        ]

    def action_open(self) -> None:
        if not self.tab:
            self.action_tab(1)
        elif isinstance(self.pane, ConversationPane):
            self.pane.toggle()

    @property
    def may_fold(self) -> bool:
        return bool(self.tab)

    def action_fold(self) -> None:
        for pane in self._talks.panes:
            pane.toggle_all()

    def action_page_down(self) -> None:
        (self._detail if self._detail.overflows and not self.tab else self.pane).page(1)

    def action_page_up(self) -> None:
        (self._detail if self._detail.overflows and not self.tab else self.pane).page(-1)

    def _go_to(self, index: int) -> None:
        """Both conversations follow the calls."""
        if self._calls.length():
            self._calls.go_to(index)
            self._talks.go_to(self._calls.index)

    @property
    def may_next_problem(self) -> bool:
        return bool(self._calls.diff and self._calls.diff.differing)

    def action_next_problem(self) -> None:
        calls = self._calls
        differing = calls.diff.differing if calls.diff else [0]
        self._go_to(next((at for at in differing if at > calls.index), differing[0]))

    def action_next_step(self) -> None:
        self._go_to(self._calls.index + 1)

    def action_previous_step(self) -> None:
        self._go_to(self._calls.index - 1)
