"""A list pane shows a list of any length, with a cursor."""

import math
from collections.abc import Iterable, Sequence
from typing import ClassVar

from cube_tui.render.lines import Line, wrap
from cube_tui.ui.state.cursor import Cursor
from cube_tui.ui.widgets.pane import Pane


class ListPane(Pane):
    ALLOW_SELECT = False
    ITEM_HEIGHT: ClassVar[int] = 1
    QUIET_CURSOR: ClassVar[bool] = False  # A quiet cursor is shown only while the pane has the focus.

    def __init__(self, id: str | None = None) -> None:
        super().__init__(id)
        self.cursor = Cursor()
        self._header_rows = 0
        self._clicked_with_focus = False

    def length(self) -> int:
        raise NotImplementedError

    def item_lines(self, index: int) -> Sequence[Line]:
        raise NotImplementedError

    def header_line(self) -> Line | None:
        return None

    def empty_lines(self) -> Iterable[Line]:
        return ()

    def cursor_moved(self) -> None:
        """Note that the user has moved the cursor."""

    @property
    def index(self) -> int:
        return max(0, min(self.cursor.index, self.length() - 1))

    def lines_in_view(self) -> Sequence[tuple[Line, bool]]:
        cursor, length = self.cursor, self.length()
        if not length:
            return [(part, False) for line in self.empty_lines() for part in wrap(line, self.text_width - 1, hang=0)]
        header = self.header_line()
        self._header_rows = 0 if header is None else 1
        rows = cursor.rows = max(1, (self.rows - self._header_rows) // self.ITEM_HEIGHT)
        index = self.index
        margin = 1 if rows > 3 else 0
        cursor.top = max(0, min(max(cursor.top, index + margin - rows + 1), index - margin, length - rows))
        shows_cursor = self.in_focus or not self.QUIET_CURSOR
        lines = [
            (line, at == index and not number and shows_cursor)
            for at in range(cursor.top, min(length, cursor.top + rows))
            for number, line in enumerate(self.item_lines(at))
        ]
        return [(header, False), *lines] if header else lines

    def extent(self) -> tuple[int, int]:
        hidden = max(0, self.length() - self.cursor.rows)
        return self.cursor.top * self.ITEM_HEIGHT, self.rows + hidden * self.ITEM_HEIGHT

    @property
    def position(self) -> str:
        return f"{self.index + 1:,} of {self.length():,}" if self.length() > self.cursor.rows else ""

    def go_to(self, index: int) -> None:
        self.cursor.index = max(0, min(index, self.length() - 1))
        self.cursor_moved()

    def move(self, by: int) -> None:
        self.go_to(self.index + by)

    def page(self, direction: int) -> None:
        self.move(direction * max(2, self.cursor.rows - 1))

    def scroll_lines(self, by: int) -> None:
        """Scroll the list. The cursor comes along once it would leave the view."""
        cursor = self.cursor
        items = math.ceil(by / self.ITEM_HEIGHT) if by > 0 else by // self.ITEM_HEIGHT
        top = max(0, min(cursor.top + items, self.length() - cursor.rows))
        if top != cursor.top:
            cursor.top = top
            margin = 1 if cursor.rows > 3 else 0
            self.go_to(max(top + margin, min(self.index, top + cursor.rows - 1 - margin)))

    def click_line(self, y: int) -> None:
        index = self.cursor.top + (y - self._header_rows) // self.ITEM_HEIGHT
        if y >= self._header_rows and index < self.length():
            if index == self.index and self._clicked_with_focus:
                self.post_message(self.Opened())
            self.go_to(index)

    def focus_on_click(self) -> bool:
        self._clicked_with_focus = self.in_focus
        return super().focus_on_click()
