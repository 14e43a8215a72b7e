"""The part of a frame that lies below some paths: its rows, its fields, and which attempts count."""

from collections.abc import Iterator, Sequence
from functools import cached_property

from cube_tui.index.attempts import Attempts
from cube_tui.index.columns import Mask
from cube_tui.index.frame import Frame
from cube_tui.model.fields import META, METRIC
from cube_tui.model.reading import Remarks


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

    def remarks(self) -> Iterator[tuple[str, Remarks]]:
        for segment, files in zip(self.frame.segments, self.files, strict=True):
            yield from segment.live_remarks(files)

    def remarks_alone(self) -> Iterator[Remarks]:
        """Quicker, as their paths need not be unpacked."""
        for segment, files in zip(self.frame.segments, self.files, strict=True):
            yield from (remarks for file, remarks in segment.packed.remarks.items() if files[file])

    @cached_property
    def recorded_fields(self) -> set[str]:
        """The metadata keys and metrics that at least one of its episodes has."""
        found: set[str] = set()
        for segment, files in zip(self.frame.segments, self.files, strict=True):
            names = {*segment.packed.rows.numbers, *segment.packed.rows.texts} - found
            names = {name for name in names if name.startswith((META, METRIC))}
            if names and files.any():
                rows = segment.per_row(files)
                found.update(name for name in names if segment.present(name)[rows].any())
        return found

    @property
    def superseded(self) -> Mask:
        return self.attempts.superseded

    @cached_property
    def counted(self) -> Mask:
        return self.rows & self.frame.readable & ~self.superseded
