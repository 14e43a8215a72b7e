"""Puts a followed file's rows into the table: its earlier ones stay where they are, as pieces, beside the last."""

import numpy as np

from cube_tui.ingest.following import Pieces
from cube_tui.store.baseline import carry_over
from cube_tui.store.segment import Segment
from cube_tui.store.table import Table
from cube_tui.store.values import RESUMED


def add_with_pieces(table: Table, new: Segment, pieces: dict[str, Pieces]) -> tuple[list[Segment], list[str]]:
    """Returns the segments that hold these files now, and the paths that must be read whole after all."""
    beside: list[Segment] = []
    lost = []
    for path, some in pieces.items():
        file = new.paths.code_of(path)
        held = [(segment, files) for segment, files, _ in table.locate([path])]
        kept = [segment for segment, _ in held if some.kept_rows and (segment.is_piece or some.keeps_all)]
        if file is None or not _are_as_expected(kept, some, new):
            new.live[[] if file is None else [file]] = False  # the table keeps the rows that it has until then
            lost.append(path)
            continue
        for old, files in held if some.new else ():
            if old not in kept and old.state["confirmed"][files].all():
                carry_over(old, files, new, np.array([file]), table.pinned)
        fresh = [Segment(packed) for packed in some.new]
        for piece in [*kept, *fresh]:
            piece.is_piece = True
            piece.packed.remarks.clear()  # the new reading has them as they are now
        for piece in fresh:
            table.add(piece, beside=kept)
            kept.append(piece)
        for piece in kept:
            piece.state["flags"] |= RESUMED
            for name in ("stamp", "digest", "seen"):
                piece.state[name] = new.state[name][file]
            piece.state["due"] = False
        beside += kept
    table.add(new, beside)
    return [*beside, new], lost


def _are_as_expected(kept: list[Segment], pieces: Pieces, new: Segment) -> bool:
    """Another worker may have read the file in between."""
    return sum(segment.rows.size for segment in kept) == pieces.kept_rows and all(
        segment.files.size == 1
        and segment.state["stamp"][0] == pieces.after
        and segment.packed.scoring == new.packed.scoring
        for segment in kept
    )
