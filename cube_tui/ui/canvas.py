"""The one widget. It repaints only the cells that changed, which is what keeps a slow link quiet."""

from rich.segment import Segment
from rich.style import Style
from textual.geometry import Region
from textual.strip import Strip
from textual.widget import Widget

from cube_tui.settings.themes import Palette
from cube_tui.ui.frame import Rows
from cube_tui.views.lines import Span, cells, to_ascii


class Canvas(Widget):
    DEFAULT_CSS = "Canvas { width: 100%; height: 100%; }"
    ALLOW_SELECT = False

    def __init__(self, ascii_only: bool) -> None:
        super().__init__()
        self._ascii_only = ascii_only
        self._rows: Rows = []
        self._palette: Palette = {}
        self._role_styles: dict[str, Style] = {}

    def show(self, rows: Rows, palette: Palette) -> None:
        old, self._rows = self._rows, rows
        if palette != self._palette or len(old) != len(rows):
            self._palette, self._role_styles = palette, {}
            self.refresh()
        elif changed := [
            _changed(y, *pair) for y, pair in enumerate(zip(old, rows, strict=True)) if pair[0] != pair[1]
        ]:
            self.refresh(*changed)

    def render_line(self, y: int) -> Strip:
        if y >= len(self._rows):
            return Strip.blank(self.size.width)
        spans = [(to_ascii(text), role) for text, role in self._rows[y]] if self._ascii_only else self._rows[y]
        # Segments are left apart: a repaint sends every segment that it touches, whole.
        return Strip([Segment(text, self._style(role)) for text, role in spans if text])

    def _style(self, role: str) -> Style:
        palette = self._palette
        if role.startswith("="):  # a picture's own colours
            return self._style("") + Style.parse(role[1:])
        if role not in self._role_styles:
            names = role.split()
            colour = next((name for name in names if name in palette and name not in ("bar", "cursor")), "text")
            colour = "accent" if "heading" in names else "muted" if "rule" in names else colour
            ground = next((name for name in names if name in ("bar", "cursor")), "background")
            inverted = ground != "background" and palette[ground] == "default"
            self._role_styles[role] = Style(
                color="default" if inverted else palette[colour],
                bgcolor=palette[ground],
                bold=True if "strong" in names or "heading" in names else None,
                dim=True
                if "rule" in names or (colour == "muted" and palette[colour] == "default" and not inverted)
                else None,
                reverse=True if inverted != ("reverse" in names) else None,
            )
        return self._role_styles[role]


def _changed(y: int, old: list[Span], new: list[Span]) -> Region:
    shortest = min(len(old), len(new))
    head = next((at for at in range(shortest) if old[at] != new[at]), shortest)
    tail = next((at for at in range(shortest - head) if old[-1 - at] != new[-1 - at]), shortest - head)
    return Region(
        sum(cells(text) for text, _ in new[:head]), y, sum(cells(text) for text, _ in new[head : len(new) - tail]), 1
    )
