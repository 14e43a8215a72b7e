"""Draw the spans of `render` on the screen. No text passes through a markup parser on the way."""

from collections.abc import Sequence
from itertools import zip_longest
from typing import Protocol, cast

from textual.dom import DOMNode
from textual.geometry import Region
from textual.strip import Strip
from textual.widget import Widget

from cube_tui.render.lines import Span, fit_spans, link
from cube_tui.ui.styles import Styles


class _StyledApp(Protocol):
    theme_styles: Styles


def styles_of(node: DOMNode) -> Styles:
    return cast(_StyledApp, node.app).theme_styles


def action_link(span: Span, name: str) -> Span:
    """Make a click on the span run the screen's action of this name."""
    return link(span, f"screen.act({name!r})")


def changed_lines(old: Sequence[list[Span]], new: Sequence[list[Span]], width: int) -> list[Region]:
    return [Region(0, y, width, 1) for y, (before, after) in enumerate(zip_longest(old, new)) if before != after]


class Lines(Widget):
    """This widget shows a few lines that do not scroll, and is just high enough for them."""

    ALLOW_SELECT = False

    def __init__(self, background: str = "", id: str | None = None) -> None:
        super().__init__(id=id)
        self.auto_links = False
        self._background = background
        self._given: Sequence[list[Span]] = ()
        self._rows: list[list[Span]] = []

    def show(self, rows: Sequence[list[Span]]) -> None:
        if len(rows) != len(self._given):
            self.styles.height = len(rows)
        self._given = rows
        old = self._rows
        self._rows = [fit_spans(row, self.size.width) for row in rows]
        if regions := changed_lines(old, self._rows, self.size.width):
            self.refresh(*regions)

    def on_resize(self) -> None:
        self.show(self._given)

    def render_line(self, y: int) -> Strip:
        spans = self._rows[y] if y < len(self._rows) else [(" " * self.size.width, "")]
        return styles_of(self).strip((text, f"{self._background} {role}") for text, role in spans)
