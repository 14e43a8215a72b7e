"""Finds the table's rows that annotations belong to, and lays these over its segments as columns.

Only a row whose id the file names, apart from its numbering, is looked at. With no annotations there is nothing to do.
"""

import os
import time
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from cube_tui.annotations.entries import (
    BY_FILE,
    BY_NUMBER,
    Annotation,
    Entry,
    RowSummary,
    added_up,
    entries_about,
    stem_of,
)
from cube_tui.annotations.file import AnnotationsFile
from cube_tui.annotations.messages import Candidate, Fingerprint
from cube_tui.annotations.moves import Relatives, may_number_tasks, share_out
from cube_tui.model.episode import Status
from cube_tui.model.row import UNREADABLE, Row, RowKey
from cube_tui.store.arrays import Array
from cube_tui.store.overlay import lay_over
from cube_tui.store.segment import Segment
from cube_tui.store.store import Store
from cube_tui.store.values import column_text

_LOOKUPS_TO_A_LISTING = 128  # looking one name up costs as much as testing this many ids


@dataclass(frozen=True, slots=True)
class Finding:
    """What came of looking at one row's episode."""

    edition: int  # of the reading that gave the row
    look: RowSummary
    fingerprint: Fingerprint | None = None
    sizes: frozenset[int] | None = None  # with no fingerprint: those that its record does not have
    error: str = ""
    former_ids: frozenset[str] = frozenset()  # that were tried
    former: Sequence[str] = ()  # the digests that it had under those
    is_a_line: bool = False  # A host's rows do not tell.

    def settles(self, edition: int, candidate: Candidate) -> bool:
        if edition != self.edition:
            return False
        if self.fingerprint:
            needs_no_former_ids = bool(self.former_ids) and not self.former
            return needs_no_former_ids or candidate.former_ids <= self.former_ids
        sizes = candidate.sizes
        ruled_out = sizes is not None and self.sizes is not None and (sizes is self.sizes or sizes <= self.sizes)
        return ruled_out or bool(self.error)


@dataclass
class _Cover:
    """Of one segment."""

    due: set[str] | None = None  # the names to look at again. None: all
    annotated: dict[int, Row] = field(default_factory=dict)
    entries: dict[int, tuple[RowKey, list[Entry]]] = field(default_factory=dict)


def edition_of(segment: Segment, files: Iterable[int]) -> list[int]:
    """For each file, a number that changes with it, and with any other that it was read from."""
    needs = segment.files.unkept_texts("needs")
    return [hash((int(segment.state["stamp"][file]), needs.at(file))) for file in files]


class Joining:
    def __init__(self, store: Store, file: AnnotationsFile) -> None:
        self._store, self._table, self._file = store, store.table, file
        self.findings: dict[RowKey, Finding] = {}
        self.wanted: dict[RowKey, tuple[Candidate, int]] = {}  # each with its edition
        self._covers: dict[object, _Cover] = {}
        self._relatives: dict[tuple[str, str], Relatives] = {}  # by name and model
        self._models_with_numbers: set[str] = set()  # of the entries whose id has been a number

    def look_again(self, names: Collection[str]) -> None:
        if not names:
            return
        self._relatives.clear()
        self._models_with_numbers.update(entry.look.model for entry in self._file.by_name.get(BY_NUMBER, ()))
        for cover in self._covers.values():
            if cover.due is not None:
                cover.due.update(names)

    def take(self, findings: dict[RowKey, Finding | None]) -> None:
        """None forgets one."""
        by_path: dict[str, set[str]] = {}
        for key, finding in findings.items():
            by_path.setdefault(key[0], set()).add(stem_of(key[1]))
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

    @property
    def entries(self) -> dict[RowKey, list[Entry]]:
        """The entries of each row that has any."""
        found = {}
        for segment in self._table.segments:
            if cover := self._covers.get(segment.token):
                live = segment.per_row(segment.live)
                found.update({key: entries for number, (key, entries) in cover.entries.items() if live[number]})
        return found

    def _examine(self, segment: Segment, cover: _Cover) -> None:
        names = self._file.by_name if cover.due is None else cover.due
        numbers = _rows_named(segment, names, self._models_with_numbers)
        editions = edition_of(segment, segment.file_of[numbers].tolist()) if len(numbers) else []
        rows, own, moved = segment.fetch(numbers), {}, {}
        for row, edition in zip(rows, editions, strict=True):
            own[row.key], moved[row.key] = self._entries_of(row, edition)
        given, annotated, cover.due = share_out(own, moved), dict(cover.annotated), set()
        for number, row in zip(numbers.tolist(), rows, strict=True):
            annotated.pop(number, None)
            cover.entries.pop(number, None)
            if entries := given.get(row.key):
                cover.entries[number] = row.key, entries
                if (annotation := added_up(entries)) != Annotation():
                    annotated[number] = annotation.on(row)
        if annotated != cover.annotated:
            cover.annotated = annotated
            lay_over(segment, annotated)
            self._store.note_change()

    def _relatives_of(self, row: Row) -> Relatives | None:
        """Return the entries that the row may have got under another id."""
        stem = stem_of(row.id)
        name = BY_NUMBER if stem.isdecimal() and may_number_tasks(row.format) else stem
        if (name, row.model) not in self._relatives:
            entries = [entry for entry in self._file.by_name.get(name, ()) if entry.look.model == row.model]
            self._relatives[name, row.model] = Relatives(entries)
        relatives = self._relatives[name, row.model]
        has_other_ids = len(relatives.ids) > (row.id in relatives.ids)
        return relatives if has_other_ids and row.status is not Status.INCOMPLETE else None

    def _entries_of(self, row: Row, edition: int) -> tuple[list[Entry], list[Entry]]:
        """Return its entries under its id, and under others, as far as is known. The rest is added to `wanted`."""
        look, entries, relatives = RowSummary.of(row), self._file.entries_for(row), self._relatives_of(row)
        if row.status is Status.INCOMPLETE:
            entries = tuple(entry for entry in entries if entry.look.unfinished)
        if not (entries or relatives) or row.format == UNREADABLE:
            return [], []
        candidate, finding = _candidate(row, entries, relatives), self.findings.get(row.key)
        if not (row.stale or (finding and finding.settles(edition, candidate))):
            self.wanted[row.key] = candidate, edition
        # In a file that grows, it would otherwise go and come back with every write.
        if not (finding and finding.fingerprint and (finding.edition == edition or finding.look == look)):
            return [], []
        digests = {finding.fingerprint.content, finding.fingerprint.record, *finding.former}
        own = entries_about(finding.fingerprint, entries)
        own += [entry for entry in entries if entry.fingerprint.record in finding.former and entry not in own]
        return own, relatives.moved_to(row, digests, finding.is_a_line) if relatives else []


def _candidate(row: Row, entries: Sequence[Entry], relatives: Relatives | None) -> Candidate:
    """A row that looks like an entry is read in any case.

    One that does not may still be the same record, read by another release or from a renamed folder, and its size
    tells that cheaply. So it does for a line that has moved.
    """
    look, former_ids = RowSummary.of(row), relatives.ids if relatives else frozenset[str]()
    looks = [entry.look for entry in entries]
    if relatives and not row.place:
        looks += relatives.looks
    if any(one.resembles(look) for one in looks):
        return Candidate(row, None, former_ids)
    sizes = relatives.sizes if relatives and (row.place or row.host) else frozenset[int]()
    return Candidate(row, sizes | {entry.fingerprint.size for entry in entries} if entries else sizes, former_ids)


def _rows_named(segment: Segment, names: Collection[str], models_with_numbers: Collection[str]) -> Array:
    """Return the rows that entries under these names may be about. All that could swap ids come together."""
    texts = segment.rows.unkept_texts("id")
    if len(names) * _LOOKUPS_TO_A_LISTING < len(texts):
        stems = map(column_text, names)
        # In order, "$" follows "#" and "A" follows "@".
        ranges = [(stem + start, stem + end) for stem in stems for start, end in (("", "\1"), ("#", "$"), ("@", "A"))]
        codes = [code for start, end in ranges for code in range(texts.place(start), texts.place(end))]
        named = np.isin(texts.codes, codes)
    else:
        named = texts.where(lambda episode_id: stem_of(episode_id) in names)
    if BY_NUMBER in names or (models_with_numbers and any(map(str.isdecimal, names))):
        starts_with_a_digit = (texts.codes >= texts.place("0")) & (texts.codes < texts.place(":"))
        has_the_model = segment.texts("model").where(models_with_numbers.__contains__)
        named |= starts_with_a_digit & has_the_model & segment.texts("format").where(may_number_tasks)
    if files := tuple(os.sep + name[1:] for name in names if name.startswith(BY_FILE)):
        named |= segment.per_row(segment.paths.where(lambda path: path.endswith(files)))
    return np.flatnonzero(named & segment.per_row(segment.live))
