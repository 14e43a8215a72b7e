"""The stored files of one machine are added, looked up and dropped here, by their paths."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from cube_tui.store.arrays import Array
from cube_tui.store.batches import FileBatch, MarkedFiles
from cube_tui.store.pieces import add_mirrored, add_with_pieces
from cube_tui.store.results import MirroredResults, PackedResults, Pieces
from cube_tui.store.segment import Segment
from cube_tui.store.table import Table
from cube_tui.store.values import HAS_DEPENDENCIES

_BITS_FOR_SETS = (1, 2, 4, 8, 16, 32, 64, 128)


class AddedFiles(NamedTuple):
    read: FileBatch  # These are all the files of the results, also those whose rows were not taken.
    stored: FileBatch
    rejected: list[str]  # Their earlier rows were not as the worker expected, so they must be read whole.


class DiskComparison(NamedTuple):
    new: list[str]
    known: FileBatch
    changed: FileBatch
    with_dependencies: list[str]  # These are unchanged themselves, but were also read from other paths.


class Piece(NamedTuple):
    """A piece holds some earlier rows of a growing file."""

    token: object  # It stays the same for as long as the piece is stored.
    batch: FileBatch


class StoredFiles:
    def __init__(self, table: Table) -> None:
        self._table = table
        self._free_bits = list(_BITS_FOR_SETS)
        self._sets_of_new_files = 0
        self._step_requests = self.new_set()
        self._has_step_requests = False
        self._compacted: tuple[int, bool] | None = None  # At this change number, there was nothing to merge.

    def new_set(self, *, new_results_join: bool = False) -> MarkedFiles:
        """Return an empty set. A file that is added or read again leaves it, or with `new_results_join` joins it."""
        bit = self._free_bits.pop()
        if new_results_join:
            self._sets_of_new_files |= bit
        return MarkedFiles(self._table, bit)

    @property
    def change(self) -> int:
        return self._table.change

    @property
    def is_empty(self) -> bool:
        return not self._table.segments

    @property
    def size(self) -> int:
        """Return about how many rows there are. Files with no rows may count too."""
        return sum(segment.live_weight for segment in self._table.segments)

    @property
    def has_unconfirmed(self) -> bool:
        """Return whether any rows are from the disk cache, and their files have yet to be checked."""
        return any((segment.live & ~segment.state["confirmed"]).any() for segment in self._table.segments)

    def __contains__(self, path: str) -> bool:
        return self._table.find(path) is not None

    def stamp_of(self, path: str) -> int | None:
        for segment, files, _ in self._table.locate([path]):
            return int(segment.state["stamp"][files[0]])
        return None

    def why_passed_over(self, path: str) -> str:
        """Return why the file holds no results, or an empty string if it does or is unknown."""
        for segment, files, _ in self._table.locate([path]):
            return segment.files.uncached_texts("passed_over").at(int(files[0]))
        return ""

    def find(self, paths: Iterable[str]) -> FileBatch:
        """Return the stored files among the paths, which must be distinct."""
        return FileBatch((segment, files) for segment, files, _ in self._table.locate(sorted(paths)))

    def all(self) -> FileBatch:
        return live_files(self._table.segments)

    def below(self, root: str) -> FileBatch:
        return FileBatch((one, np.flatnonzero(one.live & one.within(root))) for one in self._table.segments)

    def pieces(self) -> dict[str, list[Piece]]:
        """Return the pieces of each growing file, in the order of their rows."""
        pieces: dict[str, list[Piece]] = {}
        for segment in self._table.segments:
            if segment.is_piece:
                pieces.setdefault(segment.first_path, []).append(Piece(segment.token, live_files([segment])))
        return pieces

    def compare_with_disk(self, paths: list[str], stat_hashes: Sequence[int]) -> DiskComparison:
        """Compare the stamps that a walk has found with the stored ones, and confirm the files that are unchanged."""
        ordered, found_stamps = sorted(paths), np.array(stat_hashes, np.int64)
        if ordered != paths:
            found_stamps = found_stamps[sorted(range(len(paths)), key=paths.__getitem__)]
        is_new = np.ones(len(ordered), np.bool_)
        known: list[tuple[Segment, Array]] = []
        changed: list[tuple[Segment, Array]] = []
        with_dependencies: list[str] = []
        for segment, files, places in self._table.locate(ordered):
            is_new[places] = False
            same = segment.state["stamp"][files] == found_stamps[places]
            has_dependencies = segment.state["flags"][files] & HAS_DEPENDENCIES != 0
            segment.state["confirmed"][files[same & ~has_dependencies]] = True
            with_dependencies += [ordered[place] for place in places[same & has_dependencies].tolist()]
            known.append((segment, files))
            changed.append((segment, files[~same]))
        new = [ordered[place] for place in np.flatnonzero(is_new).tolist()]
        return DiskComparison(new, FileBatch(known), FileBatch(changed), sorted(set(with_dependencies)))

    def add(
        self, results: PackedResults, pieces: Mapping[str, Pieces] | None = None, leave_out: Collection[str] = ()
    ) -> AddedFiles:
        """Add what a worker has read, in place of the files' earlier results."""
        new = Segment(results, self._sets_of_new_files)
        new.live[[file for file in map(new.paths.code_of, leave_out) if file is not None]] = False
        wanted_pieces = {path: some for path, some in (pieces or {}).items() if path not in leave_out}
        holders, rejected = add_with_pieces(self._table, new, wanted_pieces)
        return AddedFiles(FileBatch([(new, np.arange(new.files.size))]), live_files(holders), rejected)

    def add_mirrored(self, results: MirroredResults) -> None:
        """Add what a host has sent, in place of the files' earlier results."""
        add_mirrored(self._table, results, self._sets_of_new_files)

    def drop(self, batch: FileBatch) -> None:
        """Remove files that no longer exist, from the disk cache too."""
        for segment, files in batch._parts:
            self._table.drop(segment, files)

    def keep_only(self, roots: Sequence[str]) -> None:
        """Unload the files that lie below none of the roots. The disk cache keeps them."""
        self._table.keep_only(roots)

    def mark_all_stale(self) -> None:
        """Mark all rows as out of date, and forget whose steps were wanted, so that queries ask for those again."""
        for segment in self._table.segments:
            segment.state["stale"] = True
            segment.state["steps_wanted"] = False

    def want_steps(self, paths: Sequence[str]) -> None:
        """Record that a query needs the steps of the files at these sorted paths, from now on."""
        for segment, files, _ in self._table.locate(paths):
            new = files[~segment.state["steps_wanted"][files]]
            if len(new):
                segment.state["steps_wanted"][new] = True
                self._step_requests.add(FileBatch([(segment, new)]))
                self._has_step_requests = True

    def take_step_requests(self) -> FileBatch:
        """Return the files whose steps have come to be wanted since the last call."""
        if not self._has_step_requests:
            return FileBatch([])
        requested = self._step_requests.members_of(self.all())
        self._step_requests.clear()
        self._has_step_requests = False
        return requested

    def compact(self, *, busy: bool) -> bool:
        """Do a little to make the rows smaller and quicker to query. Return whether there may be more to do."""
        if self._compacted != (self.change, busy) and self._table.compact(busy=busy):
            return True
        self._compacted = self.change, busy
        return False


def live_files(segments: Iterable[Segment]) -> FileBatch:
    return FileBatch((segment, np.flatnonzero(segment.live)) for segment in segments)
