"""The store is the one door to the rows that have been read."""

from collections.abc import Sequence

from cube_tui.store.arrivals import Arrivals
from cube_tui.store.frame import Frame
from cube_tui.store.table import JoinedTable, Table
from cube_tui.store.values import HALF_WRITTEN


class Store(JoinedTable):
    def __init__(self, own: Table) -> None:
        super().__init__(own)
        self.table = self
        self.arrivals = Arrivals()
        self.on_added, self.on_dropped = self.arrivals.note_added, self.arrivals.note_dropped
        self.wants_steps = False

    def frame(self) -> Frame:
        return Frame(self.table)

    def note_change(self) -> None:
        self.change += 1

    def want_steps(self, paths: Sequence[str]) -> None:
        for segment, files, _ in self.locate(paths):
            new = files[~segment.state["steps_wanted"][files]]
            segment.state["steps_wanted"][new] = segment.state["due"][new] = True
            self.wants_steps |= bool(len(new))

    def pin_baseline(self, pinned: bool) -> None:
        self._own.pinned = pinned
        self._own.reset_baseline()

    def is_half_written(self, path: str) -> bool:
        found = self.find(path)
        return bool(found and found[0].state["flags"][found[1]] & HALF_WRITTEN)
