"""The user's annotations as columns. They lie over a segment's own, and are never stored or merged with them."""

from collections.abc import Mapping

import numpy as np

from cube_tui.model.fields import FIELDS
from cube_tui.model.row import Row
from cube_tui.store.arrays import Array
from cube_tui.store.packing import PackedTexts, code_type, pack_texts
from cube_tui.store.segment import Segment
from cube_tui.store.values import column_text

_FIELDS = ("verdict", "note", "tag", "agreement")


def _column(texts: Mapping[int, str], size: int) -> PackedTexts:
    distinct = sorted({"", *texts.values()})
    places = {text: place for place, text in enumerate(distinct)}
    codes = np.zeros(size, code_type(len(distinct)))
    codes[list(texts)] = [places[text] for text in texts.values()]
    return pack_texts(distinct, codes.tobytes())


def lay_over(segment: Segment, annotated: Mapping[int, Row]) -> None:
    """In the place of any that lay there. `annotated` has the rows by their numbers."""
    size = segment.rows.size
    columns = {
        name: _column({number: column_text(FIELDS[name].get(row)) for number, row in annotated.items()}, size)
        for name in _FIELDS
    }
    segment.rows.lay_over(columns if annotated else {})


def fetch_annotated(segment: Segment, numbers: Array) -> list[Row]:
    rows = segment.fetch(numbers)
    if segment.rows.overlay:
        verdicts, notes, tags = map(segment.texts, _FIELDS[:3])
        for row, number in zip(rows, numbers.tolist(), strict=True):
            row.verdict, row.note = verdicts.at(number), notes.at(number)
            row.tags = tuple(filter(None, tags.at(number).split("\n")))
    return rows
