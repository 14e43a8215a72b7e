"""The way from a span of `render` to the screen. No text passes a markup parser on it."""

from collections.abc import Sequence
from itertools import zip_longest
from typing import Protocol, cast

from textual.dom import DOMNode
from textual.geometry import Region
from textual.strip import Strip
from textual.widget import Widget

from cube_tui.render.lines import Span, fit_spans
from cube_tui.ui.styles import Styles


class _HasLooks(Protocol):
    looks: Styles


def styles_of(node: DOMNode) -> Styles:
    return cast(_HasLooks, node.app).looks


def changed_lines(old: Sequence[list[Span]], new: Sequence[list[Span]], width: int) -> list[Region]:
    return [Region(0, y, width, 1) for y, (before, after) in enumerate(zip_longest(old, new)) if before != after]


class Lines(Widget):
    """A few lines that do not scroll. It is as high as they are many."""

    ALLOW_SELECT = False

    def __init__(self, ground: str = "", id: str | None = None) -> None:
        super().__init__(id=id)
        self.auto_links = False
        self._ground = ground
        self._given: Sequence[list[Span]] = ()
        self._rows: list[list[Span]] = []

    def show(self, rows: Sequence[list[Span]]) -> None:
        if len(rows) != len(self._given):
            self.styles.height = len(rows)
        self._given, old = rows, self._rows
        self._rows = [fit_spans(row, self.size.width) for row in rows]
        if regions := changed_lines(old, self._rows, self.size.width):
            self.refresh(*regions)

    def on_resize(self) -> None:
        self.show(self._given)

    def render_line(self, y: int) -> Strip:
        spans = self._rows[y] if y < len(self._rows) else [(" " * self.size.width, "")]
        return styles_of(self).strip((text, f"{self._ground} {role}") for text, role in spans)
