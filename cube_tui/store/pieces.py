"""A growing file is stored in pieces, so that an append leaves its earlier rows where they are."""

from collections.abc import Mapping

import numpy as np

from cube_tui.store.baseline import carry_over
from cube_tui.store.results import MirroredResults, Pieces
from cube_tui.store.segment import Segment
from cube_tui.store.table import Table
from cube_tui.store.values import HALF_WRITTEN, RESUMED


def add_with_pieces(table: Table, new: Segment, pieces: Mapping[str, Pieces]) -> tuple[list[Segment], list[str]]:
    """Add a worker's results. Return the segments that now hold the files, and the paths that must be read whole."""
    beside: list[Segment] = []
    rejected = []
    for path, expected in pieces.items():
        file = new.paths.code_of(path)
        held = [(segment, files) for segment, files, _ in table.locate([path])]
        kept = [segment for segment, _ in held if expected.kept_rows and (segment.is_piece or expected.keeps_all)]
        if file is None or not _are_as_expected(kept, expected, new):
            if file is not None:
                new.live[file] = False  # The table keeps the rows that it has until then.
            rejected.append(path)
            continue
        for old, files in held:
            if expected.new and old not in kept and old.state["confirmed"][files].all():
                carry_over(old, files, new, np.array([file]), table.pinned)
        fresh = [Segment(packed) for packed in expected.new]
        for piece in [*kept, *fresh]:
            piece.is_piece = True
            piece.packed.remarks.clear()  # The new result has the file's notes as they are now.
        for piece in fresh:
            table.add(piece, beside=kept)
            kept.append(piece)
        for piece in kept:
            piece.state["flags"] |= RESUMED
            for name in ("stamp", "digest", "sets"):
                piece.state[name] = new.state[name][file]
        beside += kept
    table.add(new, beside)
    return [*beside, new], rejected


def _are_as_expected(kept: list[Segment], expected: Pieces, new: Segment) -> bool:
    """Return whether the stored pieces are those that the worker went on from. Another may have read the file since."""
    return sum(segment.rows.size for segment in kept) == expected.kept_rows and all(
        segment.files.size == 1
        and segment.state["stamp"][0] == expected.after
        and segment.packed.scoring == new.packed.scoring
        for segment in kept
    )


def add_mirrored(table: Table, results: MirroredResults, sets: int) -> None:
    """Add what a host has sent. The files get the bits in `sets`."""
    new = Segment(results.last, sets)
    new.state["stale"][list(map(new.paths.place, results.stale))] = True
    held = list(table.locate([new.first_path])) if results.new_pieces or results.kept_pieces else []
    pieces = [segment for segment, _, _ in held if segment.is_piece][: results.kept_pieces]
    for old, files, _ in held:
        if results.new_pieces and old not in pieces:
            carry_over(old, files, new, np.array([0]), table.pinned)
    for piece in map(Segment, results.new_pieces):
        piece.is_piece = True
        table.add(piece, beside=pieces)
        pieces.append(piece)
    table.add(new, beside=pieces)
    for piece in pieces:
        for name in ("stale", "digest", "sets"):
            piece.state[name] = new.state[name][0]
    # This comes last, since the host has already chosen which rows a half-written file keeps.
    new.state["flags"][list(map(new.paths.place, results.half_written))] |= HALF_WRITTEN
