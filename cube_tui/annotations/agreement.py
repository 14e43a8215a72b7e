"""This module checks the episodes' statuses against the user's verdicts."""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from cube_tui.annotations.entries import Entry
from cube_tui.annotations.messages import Agreement
from cube_tui.model.agreement import DISAGREEING, confusion_cell
from cube_tui.model.row import Row, RowKey
from cube_tui.query.selection import Selection


def fill_agreement(
    answer: Agreement, selection: Selection, entries: Mapping[RowKey, Sequence[Entry]], most: int | None
) -> None:
    numbers = np.flatnonzero(selection.counted & selection.frame.present("verdict"))
    rows = _one_for_each_verdict(selection.fetch(numbers), entries)
    cells = list(map(confusion_cell, rows))
    answer.cells = dict(Counter(filter(None, cells)))
    answer.size = len(rows)
    answer.left_out = dict(Counter(row.status.value for row, cell in zip(rows, cells, strict=True) if not cell))
    answer.disagreements = [row for row, cell in zip(rows, cells, strict=True) if cell in DISAGREEING][:most]


def _place(row: Row) -> tuple[str, int]:
    return row.path, row.position


def _one_for_each_verdict(rows: list[Row], entries: Mapping[RowKey, Sequence[Entry]]) -> list[Row]:
    """Return one row for each verdict, though it shows on every copy of its episode. The last graded copy counts."""
    chosen: dict[Entry | RowKey, Row] = {}
    for row in sorted(rows, key=lambda row: (bool(confusion_cell(row)), _place(row))):
        verdicts = [entry for entry in entries.get(row.key, ()) if entry.verdict]
        chosen[max(verdicts, key=lambda entry: entry.at) if verdicts else row.key] = row
    return sorted(chosen.values(), key=_place)
