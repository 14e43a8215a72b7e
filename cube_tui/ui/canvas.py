"""Puts frames on the terminal, sending little more than the cells that changed.

Textual repaints a line from its widget's left edge, so the screen is tiled with narrow widgets.
"""

from itertools import pairwise

from rich.cells import cell_len
from rich.segment import Segment
from rich.style import Style
from textual.containers import Horizontal
from textual.geometry import Region
from textual.strip import Strip
from textual.widget import Widget

from cube_tui.render.lines import Span, to_ascii
from cube_tui.settings.themes import Palette
from cube_tui.ui.frame import Rows

_TILES = 10
_LEAST_TILE_WIDTH = 20


class Tile(Widget):
    DEFAULT_CSS = "Tile { width: 1fr; height: 100%; }"

    def __init__(self) -> None:
        super().__init__()
        self.strips: dict[int, Strip] = {}

    def render_line(self, y: int) -> Strip:
        return self.strips.get(y, Strip([])).adjust_cell_length(self.size.width)


class Canvas(Horizontal):
    def __init__(self, ascii_only: bool) -> None:
        self._tiles = [Tile() for _ in range(_TILES)]
        super().__init__(*self._tiles)
        self._ascii_only = ascii_only
        self._rows: Rows = []
        self._palette: Palette = {}
        self._role_styles: dict[str, Style] = {}
        self._cuts: list[int] = []
        self._straddled: dict[int, set[int]] = {}  # by row: the columns that a wide character lies across
        self.lines: dict[int, Strip] = {}

    def show(self, rows: Rows, palette: Palette, width: int) -> None:
        old, self._rows = self._rows, rows
        if palette != self._palette or len(old) != len(rows):
            self._palette, self._role_styles, self._straddled, old = palette, {}, {}, []
        changed = [y for y, row in enumerate(rows) if y >= len(old) or row != old[y]]
        for y in changed:
            self.lines[y] = self._strip(rows[y])
            self._straddled[y] = _straddled(self.lines[y].text)
        if changed and self._place_tiles(width):
            changed = list(range(len(rows)))
        tiles = [tile for tile, (start, end) in zip(self._tiles, pairwise(self._cuts), strict=True) if end > start]
        dirty: dict[Tile, list[Region]] = {}
        for y in changed:
            for tile, part in zip(tiles, self.lines[y].divide(sorted(set(self._cuts) - {0})), strict=False):
                if tile.strips.get(y) != part:
                    tile.strips[y] = part
                    dirty.setdefault(tile, []).append(Region(0, y, part.cell_length, 1))
        for tile, regions in dirty.items():
            tile.refresh(*regions)

    def _place_tiles(self, width: int) -> bool:
        """A cut through a wide character would blank it, so that tile joins the next. Returns whether any moved."""
        forbidden, cuts = set[int]().union(*self._straddled.values()), [0]
        for tile in range(1, _TILES + 1):
            cut = min(width, tile * max(_LEAST_TILE_WIDTH, -(-width // _TILES)))
            cuts.append(cuts[-1] if cut in forbidden else cut)
        if cuts == self._cuts:
            return False
        self._cuts = cuts
        for widget, (start, end) in zip(self._tiles, pairwise(cuts), strict=True):
            widget.styles.width, widget.strips = end - start, {}
        return True

    def _strip(self, spans: list[Span]) -> Strip:
        segments: list[Segment] = []
        for text, role in spans:
            text, style = to_ascii(text) if self._ascii_only else text, self._style(role)
            last = segments[-1].style if segments else None
            # Blanks need only the right ground. Each change of style costs some 45 bytes.
            if last and (
                last == style
                or (not text.strip(" ") and (last.bgcolor, last.reverse) == (style.bgcolor, style.reverse))
            ):
                segments[-1] = Segment(segments[-1].text + text, last)
            elif text:
                segments.append(Segment(text, style))
        return Strip(segments)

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
            faint = "rule" in names or (colour == "muted" and palette[colour] == "default")
            self._role_styles[role] = Style(
                color="default" if inverted else palette[colour],
                bgcolor=palette[ground],
                bold="strong" in names or "heading" in names or None,
                dim=(faint and not inverted) or None,
                reverse=inverted != ("reverse" in names) or None,
            )
        return self._role_styles[role]


def _straddled(text: str) -> set[int]:
    columns: set[int] = set()
    if not text.isascii() and any(cell_len(letter) == 2 for letter in set(text)):
        x = 0
        for letter in text:
            if (size := cell_len(letter)) == 2:
                columns.add(x + 1)
            x += size
    return columns
