"""A scope is the part of a frame that lies below some paths. It decides which of its rows count."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from cube_tui.model.episode import Status
from cube_tui.query.attempts import RepeatedEpisodes
from cube_tui.query.recorded_spend import with_recorded_spend
from cube_tui.store.arrays import Array, Mask
from cube_tui.store.frame import Frame


class QueryScope:
    def __init__(self, frame: Frame, roots: Sequence[str] | None) -> None:
        """Limit the scope to the files under `roots`, or take the whole frame if `roots` is None."""
        self.frame = frame
        self.files = frame.files if roots is None else frame.files.within(roots)
        self.rows = self.files.rows()
        self.attempts = RepeatedEpisodes(frame, self.rows)
        self.rows &= ~self.attempts.placeholders

    @cached_property
    def recorded_fields(self) -> set[str]:
        """Return the metadata keys and metrics that at least one of its episodes has."""
        return self.files.recorded_fields()

    @property
    def superseded(self) -> Mask:
        return self.attempts.superseded

    @cached_property
    def counted_or_excluded(self) -> Mask:
        """Return the episodes whose cost counts: the counted ones, and those that their own tool excludes."""
        return self.rows & self.frame.readable & ~self.superseded

    @cached_property
    def counted(self) -> Mask:
        """Return the episodes that count in the totals."""
        excluded = self.frame.has_status(Status.EXCLUDED)
        return self.counted_or_excluded & ~excluded if excluded.any() else self.counted_or_excluded

    @cached_property
    def replaced_spend(self) -> Array | None:
        """Return what each row's earlier attempts cost, whether they have rows or are only in their run's own total."""
        return with_recorded_spend(
            self.frame,
            self.files.run_records(),
            self.counted_or_excluded,
            self.attempts.replaced,
            self.attempts.replaced_spend,
        )

    @cached_property
    def spend(self) -> Array | None:
        """Return each row's cost with that of the attempts that it replaced, or None if nothing records a cost."""
        frame, replaced = self.frame, self.replaced_spend
        if replaced is None:
            return frame.spend if frame.has_spend else None
        return np.where(replaced != 0, np.nan_to_num(frame.spend) + replaced, frame.spend)
