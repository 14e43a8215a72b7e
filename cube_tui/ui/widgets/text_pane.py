"""A text pane wraps its text only as far as it is scrolled."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence

from cube_tui.render.lines import Line, wrap
from cube_tui.ui.widgets.pane import Pane

_SLICE_SECONDS = 0.02


class TextPane(Pane):
    """While the pane has the focus, a cursor stops on the lines that have a target."""

    def __init__(self, id: str | None = None) -> None:
        super().__init__(id)
        self.top = 0
        self._cursor: int | None = None
        self._at_end = False  # The pane stays on the last lines as more come.
        self._make: Callable[[int], Iterable[Line]] = lambda _: ()
        self._subject: object = None
        self._version: object = None
        self._lines: list[Line] = []
        self._rest: Iterator[Line] | None = None
        self._wrapped_to = 0

    def show(
        self, make: Callable[[int], Iterable[Line]], subject: object = None, version: object = None, tail: bool = False
    ) -> None:
        """Show what `make` returns for the width. A new subject starts at the top; a new version keeps its place."""
        if subject != self._subject:
            self.top = 0
            self._cursor = None
            self._at_end = tail
        elif version == self._version and version is not None:
            return
        self._make = make
        self._subject = subject
        self._version = version
        self._wrapped_to = 0

    def _fill(self, wanted: float, seconds: float) -> None:
        """Wrap more lines, until there are as many as are wanted or the time is up."""
        width = self.text_width
        if width != self._wrapped_to:
            self._lines = []
            self._wrapped_to = width
            self._rest = (part for line in self._make(width) for part in wrap(line, width))
        deadline = time.monotonic() + seconds
        while self._rest and len(self._lines) < wanted and time.monotonic() < deadline:
            if (line := next(self._rest, None)) is None:
                self._rest = None
            else:
                self._lines.append(line)

    def lines_in_view(self) -> Sequence[tuple[Line, bool]]:
        if self._at_end:
            self._fill(float("inf"), _SLICE_SECONDS)
        else:
            self._fill(self.top + 3 * self.rows, 0.5)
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
        if self._cursor is None or self._cursor not in self._targets():
            return None
        return self._lines[self._cursor].target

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
                furthest = max if by > 0 else min
                self._cursor = furthest(self._targets(), default=None)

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
