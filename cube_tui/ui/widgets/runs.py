"""The runs and cubes, as the overview's table and as a side bar."""

import time
from collections.abc import Iterable, Sequence

from cube_tui.model.natural_order import natural_key
from cube_tui.render.columns import Column, header
from cube_tui.render.lines import Line, Span, line
from cube_tui.render.overview import Entry, brief_lines, entry_line, overview_columns
from cube_tui.text import count
from cube_tui.ui.state.cursor import Cursor
from cube_tui.ui.state.overview_rows import OverviewRows
from cube_tui.ui.widgets.list_pane import ListPane


class RunTable(ListPane):
    GUTTER = 2

    def __init__(self, board: OverviewRows) -> None:
        super().__init__()
        self._board, self.cursor = board, board.cursor
        self._columns: list[Column[Entry]] = []
        self._arranged_for: object = None

    def length(self) -> int:
        return len(self._board.entries)

    def header_line(self) -> Line | None:
        entries = self._board.entries
        if (arranged_for := (self._board.version, self.text_width, int(time.time()) // 10)) != self._arranged_for:
            self._arranged_for, self._columns = arranged_for, overview_columns(entries, self.text_width)
        return (
            line(("No result or cube was found here.", "muted"))
            if entries[0].offer
            else header(self._columns, *self._board.order or ())
        )

    def item_lines(self, index: int) -> Sequence[Line]:
        return [entry_line(self._columns, self._board.entries[index])]

    def gutter_of(self, line: Line, at_cursor: bool) -> list[Span]:
        run = line.target.run if isinstance(line.target, Entry) else None
        marked = run is not None and run.key in self._board.marked
        return [("▸" if at_cursor else " ", "accent"), ("◆" if marked else " ", "info")]

    def why_empty(self) -> Iterable[Line]:
        return [line(("Looking for runs…", "muted"))]

    def moved(self) -> None:
        self._board.hold()

    def action_choose_column(self, number: int) -> None:
        """A click on a header sorts by it, and a second reverses that."""
        if number < len(self._columns):
            column = self._columns[number]
            key = column.sort_key if number else lambda entry: natural_key(entry.name)
            self._board.sort_by((column.title, self._board.order == (column.title, False)), key)

    def update(self, remark: Span) -> None:
        self.redraw()
        episodes = count(self._board.episodes, "episode")
        self.label([("Runs", "strong")], [remark, (episodes, "muted")] if self._board.runs else [], self.position)


class RunBar(ListPane):
    ITEM_HEIGHT = 2

    def __init__(self, board: OverviewRows) -> None:
        super().__init__()
        self._board, self.cursor = board, Cursor()
        self.has_moved = False  # and the list beside it has yet to follow

    def length(self) -> int:
        return len(self._board.entries) + 1

    @property
    def entry(self) -> Entry | None:
        """None on the first row, which stands for all runs."""
        return self._board.entries[self.index - 1] if self.index else None

    def item_lines(self, index: int) -> Sequence[Line]:
        if index:
            return brief_lines(self._board.entries[index - 1], self.text_width)
        return line("  All runs"), line((f"  {count(self._board.episodes, 'episode')}", "muted"))

    def moved(self) -> None:
        self.has_moved = True

    def update(self, key: str | None) -> None:
        """`key` is that of the run on show."""
        if not self.in_focus:
            entries = self._board.entries
            self.cursor.index = next((at for at, entry in enumerate(entries, 1) if entry.key == key), 0)
        self.redraw()
        self.label([("Runs", "strong")])
