"""A text that floats over the view: help, or the notices."""

from collections.abc import Callable, Iterable, Iterator
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from cube_tui.model.host_paths import host_of
from cube_tui.render.lines import BLANK, Line, Span, fit, heading, line
from cube_tui.render.marks import counted_once_text, short_path
from cube_tui.suites.history.runs import by_cube
from cube_tui.text import count
from cube_tui.ui.dialogs.floating import Floating
from cube_tui.ui.keys import bindings
from cube_tui.ui.state.workspace import Workspace
from cube_tui.ui.widgets.pane import FAR
from cube_tui.ui.widgets.text_pane import TextPane

_KEY_WIDTH, _COLUMN_WIDTH = 8, 35


class Sheet(Floating[None]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("q,enter,question_mark,exclamation_mark", "close"),
        *bindings("down up top bottom page_down page_up"),
    ]

    def __init__(
        self, title: str, make: Callable[[int], Iterable[Line]], version: Callable[[], object] = lambda: 0
    ) -> None:
        super().__init__()
        self._title, self._make, self._version, self._pane = title, make, version, TextPane()

    def compose(self) -> ComposeResult:
        yield self._pane

    def on_mount(self) -> None:
        self.set_interval(0.5, self.on_pane_changed)

    def on_pane_changed(self) -> None:
        pane = self._pane
        pane.show(self._make, self._title, [self._version()])
        pane.redraw()
        pane.label(
            [(self._title, "strong")], [("q closes", "muted")], "more below" * (pane.top + pane.rows < pane.extent()[1])
        )

    def _scroll(self, by: int) -> None:
        self._pane.scroll_lines(by)
        self.on_pane_changed()

    def action_down(self) -> None:
        self._scroll(1)

    def action_up(self) -> None:
        self._scroll(-1)

    def action_top(self) -> None:
        self._scroll(-FAR)

    def action_bottom(self) -> None:
        self._scroll(FAR)

    def action_page_down(self) -> None:
        self._scroll(self._pane.rows - 1)

    def action_page_up(self) -> None:
        self._scroll(1 - self._pane.rows)


def help_sheet(sections: dict[str, list[tuple[str, str]]], notes: dict[str, list[Line]]) -> Sheet:
    """Each section has keys, with what they do."""

    def lines(width: int) -> Iterator[Line]:
        across = max(1, width // _COLUMN_WIDTH)
        for title, keys in sections.items():
            yield heading(title)
            down = -(-len(keys) // across)
            for row in range(down):
                spans: list[Span] = []
                for key, does in keys[row::down]:
                    spans += [
                        (f"{key:<{_KEY_WIDTH - 1}} ", "accent strong"),
                        (fit(does, width // across - max(_KEY_WIDTH, len(key) + 1)), ""),
                    ]
                yield Line(spans)
            yield BLANK
        for title, text in notes.items():
            yield heading(title)
            yield from text
            yield BLANK

    return Sheet("Help", lines)


def notices_sheet(workspace: Workspace) -> Sheet:
    def lines(_: int) -> Iterator[Line]:
        answer = workspace.session.notices
        listed, passed_over = answer.passed_over, sum(answer.passed_over_counts.values())
        yield heading(count(workspace.notice_count, "notice"))
        found = [
            f"{short_path(notice.path)}: {notice.message}" if notice.path else short_path(notice.message)
            for notice in answer.notices
            if notice.kind != "suite fault"  # its run shows that
        ]
        yield from (line(("! ", "warning"), text) for text in (*workspace.own_problems, *found))
        yield BLANK
        for latest, *_earlier in by_cube(workspace.session.suites.values()):
            if latest.warnings:
                name = ":".join(filter(None, (host_of(latest.folder), latest.name)))
                yield heading(f"{count(len(latest.warnings), 'warning')} in the latest run of {name}")
                yield from (line(("! ", "warning"), text) for text in latest.warnings)
                yield BLANK
        if answer.counted_once:
            yield heading("Counted once")
            yield from (line(counted_once_text(repeat)) for repeat in answer.counted_once)
            yield BLANK
        some = f", the first {len(listed):,} listed" if len(listed) < passed_over else ""
        yield heading(f"Passed over {count(passed_over, 'file')}", (some, "muted"))
        yield from (line(f"{short_path(path)}  ", (why, "muted")) for path, why in listed)

    def version() -> object:
        session = workspace.session
        return session.notices, workspace.own_problems, [suite.warnings for suite in session.suites.values()]

    return Sheet("Notices", lines, version)
