"""The part of a frame that lies below some paths: its rows, its fields, and which attempts count."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from cube_tui.index.columns import Mask
from cube_tui.index.frame import Frame
from cube_tui.index.ordering import TextKey
from cube_tui.model.fields import META, METRIC
from cube_tui.model.reading import Remarks


class Scope:
    def __init__(self, frame: Frame, roots: Sequence[str] | None) -> None:
        self.frame = frame
        self.files = frame.shown_files
        if roots is not None:
            self.files = [
                shown & np.logical_or.reduce([segment.within(root) for root in roots])
                for segment, shown in zip(frame.segments, frame.shown_files, strict=True)
            ]
        self.rows = frame.rows_of(self.files)

    def remarks(self) -> Iterator[tuple[str, Remarks]]:
        for segment, files in zip(self.frame.segments, self.files, strict=True):
            yield from segment.live_remarks(files)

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

    @cached_property
    def superseded(self) -> Mask:
        """The rows that a later attempt, or a copy, stands in for."""
        frame = self.frame
        superseded = np.zeros(frame.size, np.bool_)
        if not frame.has_numbers("#identity"):
            return superseded
        identities = frame.integers("#identity")
        identities[~self.rows] = 0
        ordered = np.sort(identities)
        repeated = ordered[1:][(ordered[1:] == ordered[:-1]) & (ordered[1:] != 0)]
        if len(repeated):
            rows = np.flatnonzero(np.isin(identities, repeated))
            times = np.nan_to_num(frame.floats("#attempted_at")[rows])
            paths = TextKey(frame, "path").values(rows)
            places = {path: place for place, path in enumerate(sorted(set(paths)))}
            rows = rows[np.lexsort([rows, np.array([places[path] for path in paths]), times, identities[rows]])]
            superseded[rows[:-1][identities[rows[:-1]] == identities[rows[1:]]]] = True
        return superseded

    @cached_property
    def counted(self) -> Mask:
        return self.rows & self.frame.readable & ~self.superseded
