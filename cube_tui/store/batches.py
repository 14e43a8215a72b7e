"""Batches and sets let other packages handle a million stored files without holding their paths as strings."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from cube_tui.model.file_result import FileNotes
from cube_tui.model.row import Row
from cube_tui.store.arrays import Array, Mask
from cube_tui.store.outdated import ScoringRules, lack_steps, scored_otherwise
from cube_tui.store.segment import Segment
from cube_tui.store.table import Table
from cube_tui.store.values import HALF_WRITTEN, RESUMED, VOLATILE


class FileContents(NamedTuple):
    """This is what the store holds of some files that were scored in one way. `paths` gives the files their places."""

    scoring_key: str
    rubrics_key: str
    paths: list[str]
    row_counts: list[int]
    digests: list[int]
    rows: list[Row]
    notes: dict[int, FileNotes]  # The keys are places.
    passed_over: list[str]
    stale: list[int]  # This and the next hold places.
    half_written: list[int]


class FileBatch:
    """A batch refers to some stored files. It is valid until files are added, dropped or compacted.

    A growing file appears once for each of its pieces that is in the batch.
    """

    def __init__(self, parts: Iterable[tuple[Segment, Array]]) -> None:
        self._parts = [(segment, files) for segment, files in parts if len(files)]

    def __bool__(self) -> bool:
        return bool(self._parts)

    def paths(self) -> list[str]:
        return [path for segment, files in self._parts for path in segment.paths.pick(files)]

    def each(self) -> Iterator[tuple[str, "FileBatch"]]:
        """Yield each file's path, with a batch of that file alone."""
        for segment, files in self._parts:
            for file in files.tolist():
                yield segment.paths[file], FileBatch([(segment, np.array([file]))])

    def first(self, count: int) -> "FileBatch":
        parts = []
        for segment, files in self._parts:
            parts.append((segment, files[:count]))
            count = max(0, count - len(files))
        return FileBatch(parts)

    def _where(self, test: Callable[[Segment, Array], Mask]) -> "FileBatch":
        return FileBatch((segment, files[test(segment, files)]) for segment, files in self._parts)

    def where_path(self, test: Callable[[str], bool]) -> "FileBatch":
        return self._where(lambda segment, files: np.fromiter(map(test, segment.paths.pick(files)), np.bool_))

    def volatile(self) -> "FileBatch":
        """Return the files whose rows may change though the files do not, such as those of a live suite."""
        return self._where(lambda segment, files: segment.state["flags"][files] & VOLATILE != 0)

    def not_volatile(self) -> "FileBatch":
        return self._where(lambda segment, files: segment.state["flags"][files] & VOLATILE == 0)

    def resumed(self) -> "FileBatch":
        """Return the files that were read on from a bookmark, and not from their start."""
        return self._where(lambda segment, files: segment.state["flags"][files] & RESUMED != 0)

    def half_written(self) -> "FileBatch":
        return self._where(lambda segment, files: segment.state["flags"][files] & HALF_WRITTEN != 0)

    def with_steps_wanted(self) -> "FileBatch":
        return self._where(lambda segment, files: segment.state["steps_wanted"][files])

    def with_several_rows(self) -> "FileBatch":
        return self._where(lambda segment, files: segment.row_counts[files] > 1)

    def outdated(self, rules: ScoringRules) -> "FileBatch":
        """Return the files that would give other rows, or fuller ones, if they were read under these rules."""
        return self._where(
            lambda segment, files: (scored_otherwise(segment, rules) | lack_steps(segment, rules))[files]
        )

    def notes(self) -> Iterator[tuple[str, FileNotes]]:
        """Yield the path and the notes of each file that has notes."""
        for segment, files in self._parts:
            if notes := segment.packed.remarks:
                yield from ((segment.paths[file], notes[file]) for file in files.tolist() if file in notes)

    def dependencies(self) -> Iterator[tuple[str, str]]:
        """Yield each file's path, with a JSON list of the other paths that it was read from and their stamps."""
        for segment, files in self._parts:
            column = segment.files.uncached_texts("needs")
            for file in files.tolist():
                yield segment.paths[file], column.at(file)

    def contents(self) -> Iterator[FileContents]:
        for segment, files in self._parts:
            state, notes = segment.state[files], segment.packed.remarks
            reasons = segment.files.uncached_texts("passed_over")
            yield FileContents(
                scoring_key=segment.packed.scoring,
                rubrics_key=segment.packed.book,
                paths=segment.paths.pick(files),
                row_counts=segment.row_counts[files].tolist(),
                digests=state["digest"].tolist(),
                rows=segment.fetch(segment.rows_of(files)),
                notes={place: notes[file] for place, file in enumerate(files.tolist()) if file in notes},
                passed_over=reasons.pick(reasons.codes[files]),
                stale=np.flatnonzero(state["stale"]).tolist(),
                half_written=np.flatnonzero(state["flags"] & HALF_WRITTEN).tolist(),
            )

    def confirm(self) -> None:
        """Record that these files are still as they were when they were read."""
        for segment, files in self._parts:
            segment.state["confirmed"][files] = True


class MarkedFiles:
    """This is a set of stored files, kept as one bit for each file. Only its owner knows what it means.

    A file leaves the set when it is dropped. `StoredFiles.new_set` says what happens when it is read again.
    """

    def __init__(self, table: Table, bit: int) -> None:
        self._table = table
        self._bit = np.uint8(bit)

    def _members(self, segment: Segment) -> Mask:
        members: Mask = (segment.state["sets"] & self._bit != 0) & segment.live
        return members

    def count(self) -> int:
        return sum(int(np.count_nonzero(self._members(segment))) for segment in self._table.segments)

    def add(self, batch: FileBatch) -> None:
        for segment, files in batch._parts:
            segment.state["sets"][files] |= self._bit

    def remove(self, batch: FileBatch) -> None:
        for segment, files in batch._parts:
            segment.state["sets"][files] &= ~self._bit

    def clear(self) -> None:
        for segment in self._table.segments:
            segment.state["sets"] &= ~self._bit

    def members_of(self, batch: FileBatch) -> FileBatch:
        return batch._where(lambda segment, files: segment.state["sets"][files] & self._bit != 0)

    def missing_from(self, batch: FileBatch) -> FileBatch:
        """Return the files of the batch that are not in this set."""
        return batch._where(lambda segment, files: segment.state["sets"][files] & self._bit == 0)

    def all_missing(self) -> FileBatch:
        """Return every stored file that is not in this set."""
        return FileBatch((one, np.flatnonzero(one.live & ~self._members(one))) for one in self._table.segments)

    def some_members(self, most_files: int, most_rows: int) -> FileBatch:
        """Return some members that are stored together. The batch is empty only if the set is."""
        return _first_batch(((one, self._members(one)) for one in self._table.segments), most_files, most_rows)

    def some_missing(self, most_files: int, most_rows: int) -> FileBatch:
        """Return some files that are not in this set and are stored together. Pieces are left out."""
        candidates = ((one, one.live & ~self._members(one)) for one in self._table.segments if not one.is_piece)
        return _first_batch(candidates, most_files, most_rows)


def _first_batch(candidates: Iterable[tuple[Segment, Mask]], most_files: int, most_rows: int) -> FileBatch:
    """Return files of the first segment that has any. A file with over `most_rows` rows comes alone."""
    for segment, chosen in candidates:
        files = np.flatnonzero(chosen)[:most_files]
        if len(files):
            fitting = int(np.searchsorted(np.cumsum(segment.row_counts[files]), most_rows, "right"))
            return FileBatch([(segment, files[: max(1, fitting)])])
    return FileBatch([])
