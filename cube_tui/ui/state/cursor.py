"""A place in a list. It outlives the pane that shows it."""

from dataclasses import dataclass


@dataclass
class Cursor:
    index: int = 0
    top: int = 0
    rows: int = 20  # that are in view

    def keep_line(self, index: int) -> None:
        """Its item has moved to that index, and stays on the same line of the screen."""
        self.top, self.index = max(0, self.top + index - self.index), index
