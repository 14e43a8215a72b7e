"""Finds the table's rows that annotations belong to, and lays these over its segments as columns.

Only a row whose id the file names is looked at, so with no annotations there is nothing to do.
"""

import os
import time
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

import numpy as np

from cube_tui.index.annotated import lay_over
from cube_tui.index.columns import Array
from cube_tui.index.packing import column_text
from cube_tui.index.segment import Segment
from cube_tui.index.table import Table
from cube_tui.ingest.annotations.entries import BY_FILE, Annotation, Look, added_up, entries_about
from cube_tui.ingest.annotations.file import AnnotationsFile
from cube_tui.model.episode import Status
from cube_tui.model.row import UNREADABLE, Row, RowKey
from cube_tui.protocol.reviewing import Candidate, Fingerprint

_LOOKUPS_TO_A_LISTING = 64  # one binary search costs as much as testing this many ids


@dataclass(frozen=True, slots=True)
class Finding:
    """What came of looking at one row's episode."""

    edition: int  # of the reading that gave the row
    look: Look
    fingerprint: Fingerprint | None = None
    sizes: tuple[int, ...] | None = None  # with no fingerprint: those that its record does not have
    error: str = ""

    def settles(self, edition: int, sizes: tuple[int, ...] | None) -> bool:
        ruled_out = sizes is not None and self.sizes is not None and set(sizes) <= set(self.sizes)
        return edition == self.edition and bool(self.fingerprint or self.error or ruled_out)


@dataclass
class _Cover:
    """Of one segment."""

    due: set[str] | None = None  # the ids to look at again. None: all
    annotated: dict[int, Row] = field(default_factory=dict)


def edition_of(segment: Segment, files: Iterable[int]) -> list[int]:
    """For each file, a number that changes with it, and with any other that it was read from."""
    needs = segment.files.unkept_texts("needs")
    return [hash((int(segment.state["stamp"][file]), needs.at(file))) for file in files]


class Joining:
    def __init__(self, table: Table, file: AnnotationsFile) -> None:
        self._table, self._file = table, file
        self.findings: dict[RowKey, Finding] = {}
        self.wanted: dict[RowKey, tuple[Candidate, int]] = {}  # each with its edition
        self._covers: dict[object, _Cover] = {}

    def look_again(self, ids: Collection[str]) -> None:
        for cover in self._covers.values() if ids else ():
            if cover.due is not None:
                cover.due.update(ids)

    def take(self, findings: dict[RowKey, Finding | None]) -> None:
        """None forgets one."""
        by_path: dict[str, set[str]] = {}
        for key, finding in findings.items():
            by_path.setdefault(key[0], set()).add(key[1])
            self.findings.pop(key, None)
            if finding:
                self.findings[key] = finding
        paths = sorted(by_path)
        for segment, _, places in self._table.locate(paths):
            if (cover := self._covers.get(segment.token)) and cover.due is not None:
                cover.due.update(*(by_path[paths[place]] for place in places.tolist()))

    def catch_up(self, seconds: float) -> bool:
        """Returns whether it ran out of time first."""
        if not (self._file.by_name or self._covers):
            return False
        deadline, covers = time.monotonic() + seconds, self._covers
        self._covers = {one.token: covers.get(one.token) or _Cover() for one in self._table.segments}
        for segment in self._table.segments:
            cover = self._covers[segment.token]
            if cover.due is None or cover.due:
                if time.monotonic() > deadline:
                    return True
                self._examine(segment, cover)
        return False

    def _examine(self, segment: Segment, cover: _Cover) -> None:
        numbers = _rows_named(segment, self._file.by_name if cover.due is None else cover.due)
        annotated, cover.due = dict(cover.annotated), set()
        editions = edition_of(segment, segment.file_of[numbers].tolist()) if len(numbers) else []
        for number, row, edition in zip(numbers.tolist(), segment.fetch(numbers), editions, strict=True):
            annotated.pop(number, None)
            if (annotation := self._annotation(row, edition)) != Annotation():
                annotated[number] = annotation.on(row)
        if annotated != cover.annotated:
            cover.annotated = annotated
            lay_over(segment, annotated)
            self._table.change += 1

    def _annotation(self, row: Row, edition: int) -> Annotation:
        """As far as is known. What it takes to know more is added to `wanted`."""
        look, entries = Look.of(row), self._file.entries_for(row)
        if row.status is Status.INCOMPLETE:
            entries = tuple(entry for entry in entries if entry.look.unfinished)
        if not entries or row.format == UNREADABLE:
            return Annotation()
        # Under another look it may still be the same record, read by another release or from a renamed folder.
        resembles = any(entry.look.resembles(look) for entry in entries)
        sizes = None if resembles else tuple({entry.fingerprint.size for entry in entries})
        finding = self.findings.get(row.key)
        if not (row.stale or (finding and finding.settles(edition, sizes))):
            self.wanted[row.key] = Candidate(row, sizes), edition
        # In a file that grows, it would otherwise go and come back with every write.
        if finding and finding.fingerprint and (finding.edition == edition or finding.look == look):
            return added_up(entries_about(finding.fingerprint, entries))
        return Annotation()


def _rows_named(segment: Segment, ids: Collection[str]) -> Array:
    texts = segment.rows.unkept_texts("id")
    if len(ids) * _LOOKUPS_TO_A_LISTING < len(texts):
        codes = [code for name in ids if (code := texts.code_of(column_text(name))) is not None]
        named = np.isin(texts.codes, codes)
    else:
        named = texts.where(ids.__contains__)
    if files := tuple(os.sep + name[1:] for name in ids if name.startswith(BY_FILE)):
        named |= segment.per_row(segment.paths.where(lambda path: path.endswith(files)))
    return np.flatnonzero(named & segment.per_row(segment.live))
