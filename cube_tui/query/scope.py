"""The part of a frame that lies below some paths: its rows, its fields, and which attempts count."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from cube_tui.model.episode import Status
from cube_tui.model.file_result import FileNotes
from cube_tui.query.attempts import Attempts
from cube_tui.query.recorded_spend import with_recorded_spend
from cube_tui.store.arrays import Array, Mask
from cube_tui.store.frame import Frame


class Scope:
    def __init__(self, frame: Frame, roots: Sequence[str] | None) -> None:
        self.frame = frame
        self.files = frame.shown_files
        if roots is not None:
            self.files = [
                shown & segment.within_any(roots)
                for segment, shown in zip(frame.segments, frame.shown_files, strict=True)
            ]
        self.rows = frame.rows_of(self.files)
        self.attempts = Attempts(frame, self.rows)
        self.rows &= ~self.attempts.needless

    def remarks(self) -> Iterator[tuple[str, FileNotes]]:
        for segment, files in zip(self.frame.segments, self.files, strict=True):
            yield from segment.live_remarks(files)

    def remarks_alone(self) -> Iterator[FileNotes]:
        """Quicker, as their paths need not be unpacked."""
        for segment, files in zip(self.frame.segments, self.files, strict=True):
            yield from (remarks for file, remarks in segment.packed.remarks.items() if files[file])

    @cached_property
    def recorded_fields(self) -> set[str]:
        """The metadata keys and metrics that at least one of its episodes has."""
        found: set[str] = set()
        for segment, files in zip(self.frame.segments, self.files, strict=True):
            found |= segment.recorded_fields(files, known=found)
        return found

    @property
    def superseded(self) -> Mask:
        return self.attempts.superseded

    @cached_property
    def billed(self) -> Mask:
        """The episodes that count, and those that their own tool excludes, of which only the cost counts."""
        return self.rows & self.frame.readable & ~self.superseded

    @cached_property
    def counted(self) -> Mask:
        excluded = self.frame.has_status(Status.EXCLUDED)
        return self.billed & ~excluded if excluded.any() else self.billed

    @cached_property
    def replaced_spend(self) -> Array | None:
        """What each row's earlier attempts cost, whether they have rows or are only in their run's own total."""
        records = (record for remarks in self.remarks_alone() for record in remarks.runs)
        attempts = self.attempts
        return with_recorded_spend(self.frame, records, self.billed, attempts.replaced, attempts.replaced_spend)

    @cached_property
    def spend(self) -> Array | None:
        """Each row's cost with that of the attempts that it replaced. It is None if nothing records a cost."""
        frame = self.frame
        if (replaced := self.replaced_spend) is None:
            return frame.spend if frame.has_numbers("cost") or frame.has_numbers("#earlier_cost") else None
        return np.where(replaced != 0, np.nan_to_num(frame.spend) + replaced, frame.spend)
