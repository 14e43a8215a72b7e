"""This screen aligns two episodes by their calls."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial

from textual.app import ComposeResult

from cube_tui.model.row import Row
from cube_tui.render.diff import Diff
from cube_tui.render.lines import Line, Span, fit, line, spread
from cube_tui.render.marks import clock_time, episode_name, state_span
from cube_tui.text import score_text
from cube_tui.ui.actions.context import ViewAction
from cube_tui.ui.navigation import ShowDiff
from cube_tui.ui.state.workspace import Workspace
from cube_tui.ui.view import View
from cube_tui.ui.widgets.conversation import ConversationPane
from cube_tui.ui.widgets.footer import Hints
from cube_tui.ui.widgets.list_pane import ListPane
from cube_tui.ui.widgets.pane import tab_spans
from cube_tui.ui.widgets.text_pane import TextPane
from cube_tui.ui.widgets.two_episodes import Conversations, TwoEpisodes, load_both

_TABS = ("Calls", "Conversations")
_CALLS, _CONVERSATIONS = range(2)


class _AlignedCalls(ListPane):
    def __init__(self) -> None:
        super().__init__()
        self.diff: Diff | None = None
        self.error = ""
        self.sides: list[tuple[Span, str]] = []  # Each side has a verdict and a name.

    def length(self) -> int:
        return len(self.diff.pairs) if self.diff else 0

    def item_lines(self, index: int) -> Sequence[Line]:
        return [self.diff.line(index, self.text_width)] if self.diff else []

    def header_line(self) -> Line:
        half = (self.text_width - 3) // 2
        spans: list[Span] = []
        for side, (verdict, name) in zip("AB", self.sides, strict=True):
            fitted = fit(name, half - len(verdict[0]) - 3, keep_end=True)
            spans += [(f"{side} ", "muted"), verdict, (f" {fitted}", "strong"), ("   ", "")]
        return Line(spans[:-1])

    def empty_lines(self) -> Iterable[Line]:
        return [line(self.error or ("Neither makes a call." if self.diff else "Loading…"))]


class DiffScreen(View):
    def __init__(self, workspace: Workspace, request: ShowDiff) -> None:
        super().__init__(workspace, request.top_view)
        self._calls = _AlignedCalls()
        self._detail = TextPane(id="detail")
        self._conversations = Conversations()
        self._episodes: TwoEpisodes | None = None
        self.tab = _CONVERSATIONS if request.on_conversations else _CALLS
        self._show_panes_of_tab()
        load = partial(load_both, self.session.client, request.a, request.b)
        self.session.background(load, self._arrived, before_more_keys=True)

    def body(self) -> ComposeResult:
        yield from (self._calls, self._detail, self._conversations)

    def own_actions(self) -> Iterator[ViewAction]:
        calls = self._calls
        yield ViewAction("open", self._open, title="Read it, or unfold it")
        yield ViewAction("fold", self._fold, self.tab == _CONVERSATIONS)
        yield ViewAction("next_step", partial(self._go_to, calls.index + 1))
        yield ViewAction("previous_step", partial(self._go_to, calls.index - 1))
        if calls.diff and calls.diff.differing:
            go_on = partial(self._go_to_next_of, calls.diff.differing)
            yield ViewAction("next_problem", go_on, title="Go to the next difference")
        if self.tab == _CALLS and self._detail.overflows:
            yield ViewAction("page_down", partial(self._detail.page, 1))
            yield ViewAction("page_up", partial(self._detail.page, -1))

    def hints(self) -> Hints:
        return [
            ("next_problem", "next difference"),
            ("open", "read" if self.tab == _CALLS else "unfold"),
            ("next_pane", "pane"),
            ("zoom", "zoom"),
        ]

    def tabs(self) -> Sequence[str]:
        return _TABS

    def action_tab(self, number: int) -> None:
        self.tab = number
        self.minimize()
        self._show_panes_of_tab()
        self.set_focus(self.main)
        if self._calls.length():
            self._conversations.go_to(self._calls.index)

    def _show_panes_of_tab(self) -> None:
        self._calls.display = self._detail.display = self.tab == _CALLS
        self._conversations.display = self.tab == _CONVERSATIONS
        self.main = self._calls if self.tab == _CALLS else self._conversations.panes[1]

    def _arrived(self, result: TwoEpisodes | str) -> None:
        calls = self._calls
        if isinstance(result, str):
            calls.error = result
            return
        self._episodes = result
        calls.diff = result.diff
        a, b = result.a.latest, result.b.latest  # A row may have been rescored since it was marked.
        calls.sides = [
            (state_span(row.status.value, score_text(row.score)), self._name_of(row, other))
            for row, other in ((a, b), (b, a))
        ]
        calls.cursor.index = calls.diff.first or 0
        calls.cursor.top = max(0, calls.cursor.index - 3)

    def _name_of(self, row: Row, other: Row) -> str:
        if suite := self.session.suite_of(row):
            return f"{episode_name(row)} {clock_time(suite.started)}"
        if row.run_key == other.run_key:
            return episode_name(row)
        return f"{row.run_name} › {row.id if row.scenario == other.scenario and row.task else episode_name(row)}"

    def banner(self, width: int) -> Iterator[list[Span]]:
        diff = self._calls.diff
        yield spread(diff.summary().spans if diff else [], tab_spans(_TABS, self.tab), width)
        if diff:
            yield from (caveat.spans for caveat in diff.caveats())

    def update_panes(self) -> None:
        calls, diff, index = self._calls, self._calls.diff, self._calls.index
        self._conversations.show(self._episodes, calls.error or "Loading…")
        if self.tab == _CONVERSATIONS:
            room = self.size.width // 2 - 16
            titles = [
                [(f"{side} ", "muted"), verdict, (" " + fit(name, room, keep_end=True).rstrip(), "strong")]
                for side, (verdict, name) in zip("AB", calls.sides, strict=False)
            ]
            self._conversations.update(titles or [[], []])
            return
        calls.redraw()
        calls.label([("Calls", "strong")], position=calls.position)
        self._detail.show(lambda _: diff.detail_lines(index) if diff and diff.pairs else (), index, [diff])
        self._detail.redraw()
        self._detail.label([("What differs", "strong")])

    def _open(self) -> None:
        if self.tab == _CALLS:
            self.action_tab(_CONVERSATIONS)
        elif isinstance(self.pane, ConversationPane):
            self.pane.toggle()

    def _fold(self) -> None:
        for pane in self._conversations.panes:
            pane.toggle_all()

    def _go_to(self, index: int) -> None:
        """Move to a line of the alignment. Both conversations follow."""
        if self._calls.length():
            self._calls.go_to(index)
            self._conversations.go_to(self._calls.index)

    def _go_to_next_of(self, indexes: Sequence[int]) -> None:
        self._go_to(next((index for index in indexes if index > self._calls.index), indexes[0]))
