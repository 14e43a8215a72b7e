"""Two episodes aligned by their calls."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from cube_tui.model.row import Row
from cube_tui.render.diff import Diff
from cube_tui.render.lines import Line, fit, line
from cube_tui.render.marks import clock_time, episode_name, state_span
from cube_tui.text import score_text
from cube_tui.ui.feed import load
from cube_tui.ui.pages.base import Hints, Layout, Page
from cube_tui.ui.panels import ListPanel, Panel, TextPanel

if TYPE_CHECKING:
    from cube_tui.ui.shell import Shell


class DiffPage(Page):
    title = "diff"

    def __init__(self, shell: "Shell", a: Row, b: Row) -> None:
        self._rows = a, b
        self._diff: Diff | None = None
        self._trouble = ""
        self._list = ListPanel(lambda: len(self._diff.pairs) if self._diff else 0, self._line)
        self._list.header = self._header
        self._list.when_empty = lambda: [line(self._trouble or ("Neither makes a call." if self._diff else "Loading…"))]
        self._detail = TextPanel()
        super().__init__(shell, self._list)

        def align() -> Diff | str:
            first, second = load(self.session.client, a), load(self.session.client, b)
            if isinstance(first, str) or isinstance(second, str):
                return first if isinstance(first, str) else str(second)
            self._rows = first.latest, second.latest  # a marked row may have been rescored since
            return Diff(first.episode, second.episode)

        self.session.background(align, self._arrived)

    def _arrived(self, result: Diff | str) -> None:
        if isinstance(result, str):
            self._trouble = result
        else:
            self._diff, self._list.cursor = result, (result.divergence or 1) - 1
            self._list.title = result.summary().spans
            self._list.top = max(0, self._list.cursor - 3)

    def _line(self, index: int, width: int) -> Line:
        assert self._diff is not None
        return self._diff.line(index, width)

    def _header(self, width: int) -> Line:
        half, spans = (width - 3) // 2, []
        for side, row in zip("AB", self._rows, strict=True):
            text, role = state_span(row.status.value, score_text(row.score))
            run = self.session.suites.get(row.path)
            name = episode_name(row) + (f" {clock_time(run.started)}" if run else "")
            spans += [
                (f"{side} ", "muted"),
                (text, role),
                (" " + fit(name, half - len(text) - 3, keep_end=True), "strong"),
                ("   ", ""),
            ]
        return Line(spans[:-1])

    def banner(self) -> Iterator[Line]:
        if self._diff:
            yield from self._diff.caveats()

    def layout(self, width: int, height: int) -> Layout:
        diff, index = self._diff, self._list.index
        if diff is None or not diff.pairs:
            return Layout(self._list)
        self._detail.title = [("what differs", "strong")]
        self._detail.show(lambda: diff.detail_lines(index), index, diff)
        return Layout(self._list, [self._detail], max(height // 3, height - len(diff.pairs) - 3))

    @property
    def paged(self) -> Panel:
        return self._detail if len(self._detail) > self._detail.rows else self.focused

    def hints(self) -> Hints:
        return [
            ("next_problem", "next difference"),
            ("previous_step next_step", "step"),
            ("next_pane", "pane"),
            ("back", "back"),
        ]

    def do_next_problem(self) -> None:
        """The next difference"""
        differing = [at for at, pair in enumerate(self._diff.pairs if self._diff else ()) if not pair.same]
        if differing:
            self._list.click(next((at for at in differing if at > self._list.index), differing[0]))

    def do_next_step(self) -> None:
        """The next call"""
        self._list.move(1)

    def do_previous_step(self) -> None:
        """The call before"""
        self._list.move(-1)
