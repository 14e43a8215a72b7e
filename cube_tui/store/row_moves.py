"""This module carries what has been worked out for each row from one frame to a later one.

A row's number holds in one frame only. Most rows are in the next frame too, unchanged but under other numbers. A row
whose file has been read again, or which the store has repacked, is removed and added anew. `row_hashes` tells which
episode such a row is.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from cube_tui.store.arrays import Array, Mask


@dataclass(frozen=True, eq=False)
class RowNumbering:
    """A numbering says how a frame numbered its rows. Keeping it does not keep the frame in memory."""

    spans: Mapping[object, slice] = field(default_factory=dict)  # The keys are the tokens of segments.
    size: int = 0


class RowMoves:
    def __init__(self, earlier: RowNumbering, later: RowNumbering) -> None:
        self._moves = [(earlier.spans[token], span) for token, span in later.spans.items() if token in earlier.spans]
        # `removed` is a mask over the earlier frame, and `added` over the later one.
        self.removed: Mask = np.ones(earlier.size, np.bool_)
        self.added: Mask = np.ones(later.size, np.bool_)
        for source, target in self._moves:
            self.removed[source] = False
            self.added[target] = False

    def carry(self, column: Array, default: float = 0) -> Array:
        """Return a column of the earlier frame as one of the later frame, with the default in the added rows."""
        carried = np.full(len(self.added), default, column.dtype)
        for source, target in self._moves:
            carried[target] = column[source]
        return carried
