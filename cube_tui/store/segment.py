"""Some thousands of files with their rows. What was read never changes; a file that is read again moves on."""

import copy
from collections.abc import Iterable, Iterator, Sequence, Set
from functools import cached_property, lru_cache, reduce

import msgspec
import numpy as np

from cube_tui import zstd
from cube_tui.model import wire
from cube_tui.model.fields import META, METRIC
from cube_tui.model.file_result import FileNotes
from cube_tui.model.host_paths import host_of
from cube_tui.model.row import Row
from cube_tui.store.arrays import Array, Mask
from cube_tui.store.columns import ColumnSet, Texts
from cube_tui.store.merging import merge_columns
from cube_tui.store.packing import PackedSegment, pack_numbers

# What is known of each file, beyond what was read from it.
FILE_STATE = np.dtype(
    [
        ("stamp", np.int64),
        ("digest", np.int64),  # of the whole file, also in the pieces of one that has grown since they were packed
        ("seen", np.int32),  # the number of the last sweep that found it
        ("flags", np.uint8),
        ("live", np.bool_),  # else it is gone, or a later segment has it
        ("confirmed", np.bool_),  # it has been compared with the disk
        ("due", np.bool_),  # to be read again
        ("steps_wanted", np.bool_),  # a query needs more of it than a cheap listing has
        ("stale", np.bool_),  # its file is half written, and these rows are from before
        ("gone", np.bool_),  # of no more use to any session, so the stored index can forget it
        ("sent", np.bool_),  # to the machine that mirrors this table, if one does
    ]
)
# For each row that has moved, the row that it is measured from.
BASELINE = np.dtype(
    [
        ("moved", np.bool_),
        ("block", np.object_),
        ("slot", np.uint8),
        ("status", np.uint8),
        ("score", np.float64),
        ("verdict", np.int64),
    ]
)


@lru_cache(maxsize=8)
def _unpack_block(block: bytes) -> list[bytes]:
    return msgspec.msgpack.decode(zstd.decompress_frame(block), type=list[bytes])


def row_from(block: bytes, slot: int) -> Row:
    return wire.decode(_unpack_block(block)[slot], Row)


def ranges(starts: Array, lengths: Array) -> Array:
    """`start, start + 1, ...` for each pair, one after another."""
    lengths = lengths.astype(np.intp)
    numbers: Array = np.arange(lengths.sum()) + np.repeat(starts - (np.cumsum(lengths) - lengths), lengths)
    return numbers


class Segment:
    def __init__(self, packed: PackedSegment) -> None:
        self.packed = packed
        self.token = object()  # stands for it and its snapshots, without keeping them in memory
        self.files, self.rows = ColumnSet(packed.files), ColumnSet(packed.rows)
        self.paths = self.files.unkept_texts("path")
        self.first_path, self.last_path = self.paths[0], self.paths[self.files.size - 1]
        self.host = host_of(self.first_path)  # of all its files
        self.row_counts = self.files.integers("rows")
        self.state = np.zeros(self.files.size, FILE_STATE)
        self.state["stamp"], self.state["flags"] = self.files.integers("stamp"), self.files.integers("flags")
        self.state["digest"], self.state["live"] = self.files.integers("digest"), True
        self.baseline: Array | None = None
        self.stored_id: int | None = None
        self.is_piece = False  # holds the earlier rows of a growing file, whose last rows lie in a later segment

    @property
    def live(self) -> Mask:
        return self.state["live"]

    @property
    def weight(self) -> int:
        return max(self.files.size, self.rows.size)

    @property
    def live_weight(self) -> int:
        return max(int(np.count_nonzero(self.live)), int(self.row_counts[self.live].sum()))

    @cached_property
    def first_rows(self) -> Array:
        return (np.cumsum(self.row_counts, dtype=np.int64) - self.row_counts).astype(np.int32)

    @cached_property
    def file_of(self) -> Array:
        return np.repeat(self.paths.codes, self.row_counts)

    def rows_of(self, files: Array) -> Array:
        return ranges(self.first_rows[files], self.row_counts[files])

    def per_row(self, of_files: Array) -> Array:
        return np.repeat(of_files, self.row_counts)

    def texts(self, name: str) -> Texts:
        return self._row_paths if name == "path" else self.rows.texts(name)

    def present(self, name: str) -> Mask:
        """The rows that have a value there."""
        return self.rows.present(name)

    def recorded_fields(self, files: Mask, known: Set[str]) -> set[str]:
        """Return the metadata keys and metrics that an episode of those files has. `known` ones may be left out."""
        names = {*self.packed.rows.numbers, *self.packed.rows.texts} - known
        names = {name for name in names if name.startswith((META, METRIC))}
        if not ((names or self.packed.rows.rare) and files.any()):
            return set()
        rows = self.per_row(files)
        found = {name for name in names if self.present(name)[rows].any()}
        if rare := self.rows.rare:
            found.update(rare.names.pick(np.unique(rare.names.codes[rows[rare.entries]])))
        return found

    @cached_property
    def _row_paths(self) -> Texts:
        paths = copy.copy(self.paths)
        paths.codes = self.file_of
        return paths

    @cached_property
    def places(self) -> tuple[Array, Array]:
        """Each row's block, and its slot in that."""
        blocks = self.rows.integers("#block")
        return blocks.astype(np.min_scalar_type(len(self.packed.blocks))), self.rows.integers("#slot")

    @cached_property
    def tasks(self) -> tuple[Array, bytes]:
        """Each row's place among the hashes of its distinct tasks, and those."""
        hashes, places = np.unique(self.rows.integers("#task").astype(np.int64), return_inverse=True)
        return places.astype(np.min_scalar_type(len(hashes))), hashes.tobytes()

    def fetch(self, numbers: Array) -> list[Row]:
        blocks, places = self.packed.blocks, (column[numbers].tolist() for column in self.places)
        rows = [row_from(blocks[block], slot) for block, slot in zip(*places, strict=True)]
        for place in np.flatnonzero(self.state["stale"][self.file_of[numbers]]).tolist():
            rows[place].stale = True
        if self.baseline is not None:
            before = self.baseline[numbers]
            for place in np.flatnonzero(before["moved"]).tolist():
                rows[place].before = row_from(before["block"][place], int(before["slot"][place]))
        return rows

    def within(self, root: str) -> Mask:
        """The files that are that path, or lie below it."""
        found = np.zeros(self.files.size, np.bool_)
        folder = root.rstrip("/")
        if self.last_path >= folder and self.first_path < folder + "0":  # "0" follows "/"
            found[self.paths.place(folder + "/") : self.paths.place(folder + "0")] = True
            if (file := self.paths.code_of(root)) is not None:
                found[file] = True
        return found

    def within_any(self, roots: Iterable[str]) -> Mask:
        return reduce(np.logical_or, map(self.within, roots), np.zeros(self.files.size, np.bool_))

    def live_remarks(self, among: Mask | None = None) -> Iterator[tuple[str, FileNotes]]:
        among = self.live if among is None else among
        return ((self.paths[file], remarks) for file, remarks in self.packed.remarks.items() if among[file])

    def snapshot(self) -> "Segment":
        frozen = copy.copy(self)
        frozen.state = self.state.copy()
        return frozen


def merge(segments: Sequence[Segment]) -> Segment:
    """Their live files, as one. They share one `scoring`."""
    kept = [np.flatnonzero(segment.live) for segment in segments]
    paths = [
        values[file]
        for segment, files in zip(segments, kept, strict=True)
        for values in [segment.paths.values()]
        for file in files.tolist()
    ]
    file_order = np.array(sorted(range(len(paths)), key=paths.__getitem__), np.intp)
    counts = np.concatenate([segment.row_counts[files] for segment, files in zip(segments, kept, strict=True)])
    row_order = ranges((np.cumsum(counts, dtype=np.int64) - counts)[file_order], counts[file_order])
    rows = [segment.rows_of(files) for segment, files in zip(segments, kept, strict=True)]

    blocks: list[bytes] = []
    block_numbers, baselines, remarks = [], [], {}
    new_place, files_before = np.argsort(file_order), 0
    for segment, files, numbers in zip(segments, kept, rows, strict=True):
        used, renumbered = np.unique(segment.places[0][numbers], return_inverse=True)
        block_numbers.append(renumbered + len(blocks))
        blocks += [segment.packed.blocks[block] for block in used.tolist()]
        baselines.append(np.zeros(len(numbers), BASELINE) if segment.baseline is None else segment.baseline[numbers])
        for file, remark in segment.packed.remarks.items():
            if segment.live[file]:
                remarks[int(new_place[files_before + np.searchsorted(files, file)])] = remark
        files_before += len(files)

    row_columns = merge_columns([(one.rows, numbers) for one, numbers in zip(segments, rows, strict=True)], row_order)
    row_columns.numbers["#block"] = pack_numbers("I", np.concatenate(block_numbers)[row_order].astype("I").tobytes())
    file_columns = merge_columns([(one.files, files) for one, files in zip(segments, kept, strict=True)], file_order)
    first = segments[0].packed
    book = first.book if all(segment.packed.book == first.book for segment in segments) else "?"
    merged = Segment(PackedSegment(first.scoring, book, file_columns, row_columns, blocks, remarks))
    merged.state = np.concatenate([one.state[files] for one, files in zip(segments, kept, strict=True)])[file_order]
    if any(segment.baseline is not None for segment in segments):
        merged.baseline = np.concatenate(baselines)[row_order]
    return merged
