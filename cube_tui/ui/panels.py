"""Scrolling lists and texts. Only the lines in view are ever made."""

import time
from collections.abc import Callable, Iterable, Iterator

from cube_tui.render.lines import Line, Span, wrap

GUTTER = 2


class Panel:
    def __init__(self) -> None:
        self.title: list[Span] = []
        self.top = 0
        self.cursor: int | None = None
        self.width, self.rows = 78, 10
        self.highlight = ""

    def __len__(self) -> int:
        raise NotImplementedError

    def __bool__(self) -> bool:
        return True

    def heading(self, width: int) -> Line | None:
        return None

    def visible(self, width: int, rows: int) -> list[Line]:
        raise NotImplementedError

    def position(self) -> str:
        raise NotImplementedError

    def move(self, by: int) -> None:
        raise NotImplementedError

    def click(self, index: int) -> None:
        raise NotImplementedError

    def is_marked(self, line: Line) -> bool:
        return False


class ListPanel(Panel):
    def __init__(
        self, size: Callable[[], int], line: Callable[[int, int], Line], on_move: Callable[[], None] = lambda: None
    ) -> None:
        super().__init__()
        self._size, self._line, self._on_move = size, line, on_move
        self.cursor = 0
        self.header: Callable[[int], Line] | None = None
        self.when_empty: Callable[[], Iterable[Line]] = lambda: ()
        self.marked: Callable[[Line], bool] = lambda _: False

    def __len__(self) -> int:
        return self._size()

    @property
    def index(self) -> int:
        return max(0, min(self.cursor or 0, len(self) - 1))

    def heading(self, width: int) -> Line | None:
        return self.header(width) if self.header and len(self) else None

    def visible(self, width: int, rows: int) -> list[Line]:
        self.width, self.rows = width, rows
        if not len(self):
            return [part for line in self.when_empty() for part in wrap(line, width)][:rows]
        self.cursor = index = self.index
        margin = 1 if rows > 3 else 0
        self.top = max(0, min(max(self.top, index + margin - rows + 1), index - margin, len(self) - rows))
        return [self._line(at, width) for at in range(self.top, min(len(self), self.top + rows))]

    def position(self) -> str:
        return f"{self.index + 1:,}/{len(self):,}" if len(self) > self.rows else ""

    def move(self, by: int) -> None:
        self.click(self.index + by)

    def click(self, index: int) -> None:
        self.cursor = max(0, min(index, len(self) - 1))
        self._on_move()

    def is_marked(self, line: Line) -> bool:
        return self.marked(line)


class TextPanel(Panel):
    """Wraps as far as it is scrolled, and the rest in idle moments. The cursor stops on lines that have a target."""

    def __init__(self, selectable: bool = False) -> None:
        super().__init__()
        self.selectable = selectable
        self.at_end = False  # stays on the last lines as more come
        self._make: Callable[[], Iterable[Line]] = tuple
        self._content: object = None
        self._subject: object = None
        self._lines: list[Line] = []
        self._rest: Iterator[Line] | None = None
        self._sought = ""

    def __len__(self) -> int:
        return len(self._lines)

    def show(
        self, make: Callable[[], Iterable[Line]], subject: object = None, version: object = None, tail: bool = False
    ) -> None:
        """A new subject starts from the top; a new version of the same one keeps its place."""
        if subject != self._subject:
            self.top, self.cursor, self.at_end, self._sought = 0, None, tail, self.highlight
        elif version == self._content and version is not None:
            return
        self._make, self._subject, self._content = make, subject, version
        self._restart()

    def _restart(self) -> None:
        self._lines = []
        self._rest = (part for line in self._make() for part in wrap(line, self.width))

    def fill(self, wanted: float = float("inf"), seconds: float = 0.012) -> bool:
        """Returns whether there is more to do."""
        deadline = time.monotonic() + seconds
        while self._rest and len(self._lines) < wanted and time.monotonic() < deadline:
            line = next(self._rest, None)
            if line is None:
                self._rest = None
                break
            self._lines.append(line)
            if self._sought and self._holds(line, self._sought):
                self.top, self._sought = len(self._lines) - 3 if len(self._lines) > self.rows else 0, ""
        return self._rest is not None

    @staticmethod
    def _holds(line: Line, text: str) -> bool:
        return text in "".join([part for part, _ in line.spans]).lower()

    def next_match(self) -> bool:
        below = range(self.top + self.rows, len(self._lines))
        found = next((at for at in below if self._holds(self._lines[at], self.highlight)), None)
        if found is not None:
            self.top, self.at_end = max(0, found - 2), False
        return found is not None

    def visible(self, width: int, rows: int) -> list[Line]:
        if (width, rows) != (self.width, self.rows):
            self.width, self.rows = width, rows
            self._restart()
        self.fill(float("inf") if self.at_end else self.top + 2 * rows, seconds=0.02 if self.at_end else 0.5)
        last = max(0, len(self._lines) - rows)
        self.top = last if self.at_end else min(self.top, last)
        if self.selectable and (self.cursor not in self._targets()):
            self.cursor = next(iter(self._targets()), None)
        return self._lines[self.top : self.top + rows]

    def _targets(self) -> list[int]:
        shown = range(self.top, min(len(self._lines), self.top + self.rows))
        return [at for at in shown if self._lines[at].target is not None]

    @property
    def target(self) -> object:
        return self._lines[self.cursor].target if self.cursor is not None and self.cursor < len(self._lines) else None

    def position(self) -> str:
        if len(self._lines) <= self.rows:
            return ""
        return f"{self.top + 1:,}–{self.top + self.rows:,} of {len(self._lines):,}{'+' if self._rest else ''}"

    def move(self, by: int) -> None:
        self._sought, self.at_end = "", False
        if self._step_cursor(by):
            return
        self.fill(self.top + by + self.rows, seconds=0.02)
        last = max(0, len(self._lines) - self.rows)
        self.at_end = by > 0 and self.top + by >= last + (0 if by > self.rows else 1)
        self.top = max(0, min(self.top + by, last))
        if not self._step_cursor(by) and abs(by) > 1:
            self.cursor = None

    def _step_cursor(self, by: int) -> bool:
        if not self.selectable or abs(by) != 1:
            return False
        ahead = [at for at in self._targets()[::by] if self.cursor is None or (at - self.cursor) * by > 0]
        if ahead:
            self.cursor = ahead[0]
        return bool(ahead)

    def click(self, index: int) -> None:
        if self.selectable and index in self._targets():
            self.cursor = index
