"""A cursor is a place in a list. It outlives the pane that shows it."""

from dataclasses import dataclass


@dataclass
class Cursor:
    index: int = 0
    top: int = 0
    rows: int = 20  # This many rows are in view.

    def keep_line(self, index: int) -> None:
        """Follow the cursor's item to its new index, and keep it on the same line of the screen."""
        self.top = max(0, self.top + index - self.index)
        self.index = index
