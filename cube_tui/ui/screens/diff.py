"""Two episodes aligned by their calls."""

from collections.abc import Iterable, Iterator, Sequence
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import BindingType

from cube_tui.model.row import Row
from cube_tui.render.diff import Diff
from cube_tui.render.lines import Line, Span, fit, line
from cube_tui.render.marks import clock_time, episode_name, state_span
from cube_tui.text import score_text
from cube_tui.ui.keys import bindings
from cube_tui.ui.state.feed import load
from cube_tui.ui.state.workspace import Workspace
from cube_tui.ui.view import Hints, View
from cube_tui.ui.widgets.list_pane import ListPane
from cube_tui.ui.widgets.text_pane import TextPane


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
    BINDINGS: ClassVar[list[BindingType]] = bindings("next_problem next_step previous_step")
    TITLES: ClassVar[dict[str, str]] = {"next_problem": "Go to the next difference"}

    def __init__(self, workspace: Workspace, a: Row, b: Row) -> None:
        super().__init__(workspace)
        self.main = self._calls = Alignment()
        self._detail = TextPane(id="detail")

        def align() -> tuple[Diff, Row, Row] | str:
            first, second = load(self.session.client, a), load(self.session.client, b)
            if isinstance(first, str) or isinstance(second, str):
                return first if isinstance(first, str) else str(second)
            return (
                Diff(first.episode, second.episode),
                first.latest,
                second.latest,
            )  # a marked row may have been rescored

        self.session.background(align, self._arrived, before_more_keys=True)

    def _arrived(self, result: tuple[Diff, Row, Row] | str) -> None:
        calls = self._calls
        if isinstance(result, str):
            calls.trouble = result
            return
        calls.diff, a, b = result
        calls.sides = [
            (state_span(row.status.value, score_text(row.score)), self._name_of(row, a.run_key != b.run_key))
            for row in (a, b)
        ]
        calls.cursor.index = calls.diff.first or 0
        calls.cursor.top = max(0, calls.cursor.index - 3)

    def _name_of(self, row: Row, with_run: bool) -> str:
        if suite := self.session.suites.get(row.path):
            return f"{episode_name(row)} {clock_time(suite.started)}"
        return f"{row.run_name} › " * with_run + episode_name(row)

    def body(self) -> ComposeResult:
        yield from (self._calls, self._detail)

    def banner(self, width: int) -> Iterator[list[Span]]:
        diff = self._calls.diff
        yield diff.summary().spans if diff else []
        yield from (one.spans for one in diff.caveats()) if diff else ()

    def update_panes(self) -> None:
        diff, index = self._calls.diff, self._calls.index
        self._calls.redraw()
        self._calls.label([("Calls", "strong")], position=self._calls.position)
        self._detail.show(lambda _: diff.detail_lines(index) if diff and diff.pairs else (), index, [diff])
        self._detail.redraw()
        self._detail.label([("What differs", "strong")])

    def hints(self) -> Hints:
        return [("next_problem", "next difference"), ("next_pane", "pane"), ("zoom", "zoom")]

    def action_page_down(self) -> None:
        (self._detail if self._detail.overflows else self.pane).page(1)

    def action_page_up(self) -> None:
        (self._detail if self._detail.overflows else self.pane).page(-1)

    @property
    def may_next_problem(self) -> bool:
        return bool(self._calls.diff and self._calls.diff.differing)

    def action_next_problem(self) -> None:
        calls = self._calls
        differing = calls.diff.differing if calls.diff else [0]
        calls.go_to(next((at for at in differing if at > calls.index), differing[0]))

    def action_next_step(self) -> None:
        self._calls.move(1)

    def action_previous_step(self) -> None:
        self._calls.move(-1)
