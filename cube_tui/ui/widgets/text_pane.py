"""A text that is wrapped only as far as it is scrolled."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence

from cube_tui.render.lines import Line, wrap
from cube_tui.ui.widgets.pane import Pane

_SLICE_SECONDS = 0.02


class TextPane(Pane):
    """While it has the focus, a cursor stops on the lines that have a target."""

    def __init__(self, id: str | None = None) -> None:
        super().__init__(id)
        self.top = 0
        self._cursor: int | None = None
        self._at_end = False  # stays on the last lines as more come
        self._make: Callable[[int], Iterable[Line]] = lambda _: ()
        self._subject: object = None
        self._version: object = None
        self._lines: list[Line] = []
        self._rest: Iterator[Line] | None = None
        self._wrapped_to = 0

    def show(
        self, make: Callable[[int], Iterable[Line]], subject: object = None, version: object = None, tail: bool = False
    ) -> None:
        """`make` is given the width. A new subject starts from the top; a new version of one keeps its place."""
        if subject != self._subject:
            self.top, self._cursor, self._at_end = 0, None, tail
        elif version == self._version and version is not None:
            return
        self._make, self._subject, self._version, self._wrapped_to = make, subject, version, 0

    def _fill(self, wanted: float, seconds: float) -> None:
        if (width := self.text_width) != self._wrapped_to:
            self._lines, self._wrapped_to = [], width
            self._rest = (part for line in self._make(width) for part in wrap(line, width))
        deadline = time.monotonic() + seconds
        while self._rest and len(self._lines) < wanted and time.monotonic() < deadline:
            if (line := next(self._rest, None)) is None:
                self._rest = None
            else:
                self._lines.append(line)

    def lines_in_view(self) -> Sequence[tuple[Line, bool]]:
        self._fill(*((float("inf"), _SLICE_SECONDS) if self._at_end else (self.top + 3 * self.rows, 0.5)))
        if self._at_end and self._rest:
            self.set_timer(0.005, lambda: self.post_message(self.Changed()))
        last = max(0, len(self._lines) - self.rows)
        self.top = last if self._at_end else min(self.top, last)
        if self._cursor not in self._targets():
            self._cursor = next(iter(self._targets()), None)
        shown = enumerate(self._lines[self.top : self.top + self.rows], self.top)
        return [(line, at == self._cursor and self.in_focus) for at, line in shown]

    def extent(self) -> tuple[int, int]:
        return self.top, len(self._lines)

    def _targets(self) -> list[int]:
        shown = range(self.top, min(len(self._lines), self.top + self.rows))
        return [at for at in shown if self._lines[at].target is not None]

    @property
    def target(self) -> object:
        return (
            self._lines[self._cursor].target if self._cursor in self._targets() and self._cursor is not None else None
        )

    @property
    def overflows(self) -> bool:
        return len(self._lines) > self.rows

    def scroll_lines(self, by: int) -> None:
        self._fill(self.top + by + self.rows + 1, _SLICE_SECONDS)
        last = max(0, len(self._lines) - self.rows)
        self._at_end = by > 0 and self.top + by > last
        self.top = max(0, min(self.top + by, last))

    def move(self, by: int) -> None:
        if not self._step_cursor(by):
            self.scroll_lines(by)
            if not self._step_cursor(by) and abs(by) > 1:
                self._cursor = next(iter(self._targets()[:: -1 if by > 0 else 1]), None)

    def _step_cursor(self, by: int) -> bool:
        if abs(by) != 1 or not self.in_focus:
            return False
        ahead = [at for at in self._targets()[::by] if self._cursor is None or (at - self._cursor) * by > 0]
        if ahead:
            self._cursor = ahead[0]
        return bool(ahead)

    def click_line(self, y: int) -> None:
        if self.top + y in self._targets():
            self._cursor = self.top + y
            self.post_message(self.Opened())
