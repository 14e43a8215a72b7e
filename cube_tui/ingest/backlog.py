"""What is waiting to be read, and in what order."""

from collections import OrderedDict, deque
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from cube_tui import zstd
from cube_tui.store.table import Table

_MOST_ROWS_IN_A_JOB = 2000


class Backlog:
    def __init__(self, table: Table) -> None:
        self._table = table
        self.urgent: OrderedDict[str, None] = OrderedDict()
        self.in_view: Sequence[str] = ()  # go first among those that are due
        self.any_due = False  # among the table's files; whoever marks one sets this
        # Paths that are new to the table, compressed: as strings, a million would take 100 MB.
        self._packed: deque[bytes] = deque()
        self._unpacked: deque[str] = deque()
        self.new = 0

    def add_urgent(self, path: str) -> None:
        self.urgent[path] = None
        self.urgent.move_to_end(path, last=False)

    def add_new(self, paths: list[str]) -> None:
        if paths:
            self._packed.append(zstd.compress("\0".join(paths).encode(errors="surrogatepass"), 1))
            self.new += len(paths)

    def clear(self) -> None:
        self.urgent, self._packed, self._unpacked, self.new = OrderedDict(), deque(), deque(), 0

    def put_back(self, paths: Iterable[str]) -> None:
        waiting = sorted(paths)
        is_new = np.ones(len(waiting), np.bool_)
        for segment, files, places in self._table.locate(waiting):
            segment.state["due"][files] = self.any_due = True
            is_new[places] = False
        self._unpacked.extendleft(waiting[place] for place in np.flatnonzero(is_new)[::-1])
        self.new += int(np.count_nonzero(is_new))

    @property
    def due(self) -> int:
        if not self.any_due:
            return 0
        number = sum(int(np.count_nonzero(segment.state["due"] & segment.live)) for segment in self._table.segments)
        self.any_due = number > 0
        return number

    def take_urgent(self, most: int, can_go: Callable[[str], bool]) -> list[str]:
        taken: list[str] = []
        for path in self.urgent:
            if len(taken) == most:
                break
            if can_go(path):
                taken.append(path)
        for path in taken:
            del self.urgent[path]
        return taken

    def take(self, most: int) -> list[str]:
        return (self._take_in_view(most) or self._take_due(most) if self.any_due else []) or self._take_new(most)

    def _take_in_view(self, most: int) -> list[str]:
        paths: list[str] = []
        for segment, files, _ in self._table.locate(sorted(set(self.in_view))):
            due = files[segment.state["due"][files]][: most - len(paths)]
            segment.state["due"][due] = False
            paths += [segment.paths[file] for file in due.tolist()]
        return paths

    def _take_due(self, most: int) -> list[str]:
        for segment in self._table.segments:
            if len(files := np.flatnonzero(segment.state["due"] & segment.live)[:most]):
                files = files[: 1 + np.searchsorted(np.cumsum(segment.row_counts[files]), _MOST_ROWS_IN_A_JOB)]
                segment.state["due"][files] = False
                return [segment.paths[file] for file in files.tolist()]
        self.any_due = False
        return []

    def _take_new(self, most: int) -> list[str]:
        if len(self._unpacked) < most and self._packed:
            self._unpacked += zstd.decompress(self._packed.popleft()).decode(errors="surrogatepass").split("\0")
        paths = [self._unpacked.popleft() for _ in range(min(most, len(self._unpacked)))]
        self.new -= len(paths)
        return list(dict.fromkeys(paths))
