"""What each search has found in each row, and which rows it has yet to reach. `ingest.searcher` does the work.

A row has a name, from its path and id, and a key, which also changes with its files. A result counts for the rows
whose keys it has. A row whose file has changed keeps its earlier result until it has been searched again.
"""

import itertools
import time
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from hashlib import blake2b

import numpy as np

from cube_tui.model.fields import QueryError
from cube_tui.search.matching import compiled, encoded
from cube_tui.search.terms import CALLS, SearchTerm
from cube_tui.store.arrays import Array, Mask
from cube_tui.store.columns import Texts
from cube_tui.store.frame import Frame
from cube_tui.store.segment import Segment, ranges
from cube_tui.store.values import VOLATILE

FAILED, OUT_OF_REACH = -1, -2  # in the place of a count
_MOST_SEARCHES, _IN_USE_SECONDS = 4, 2.0
_RETRY_SECONDS = 5.0
_ODD = np.uint64(0x9E3779B97F4A7C15)


def _hashes(texts: Iterable[str]) -> Array:
    return np.frombuffer(b"".join([blake2b(encoded(text), digest_size=8).digest() for text in texts]), np.uint64)


def names_of(paths: Iterable[str], ids: Iterable[str]) -> Array:
    names: Array = _hashes(paths) * _ODD + _hashes(ids)
    return names


def _hashed(texts: Texts) -> Array:
    hashes: Array = _hashes(texts.values())[texts.codes]
    return hashes


@dataclass(eq=False)
class FileHits:
    """Of searching some episodes, which lie between two paths."""

    first: str
    last: str
    names: Array
    keys: Array
    counts: Array
    detail: bytes = b""
    block: int | None = None  # in the stored index
    spans: bytes = b""
    why: str = ""  # they could not be searched
    number: int = field(default_factory=itertools.count().__next__)


class SegmentHits:
    """One search, in one segment."""

    def __init__(self, segment: Segment, salt: int) -> None:
        self.segment, size = segment, segment.rows.size
        self.counts, self.slots = np.zeros(size, np.int32), np.zeros(size, np.int32)
        self.result_of = np.full(size, -1, np.int32)
        self.fresh, self.wanted = np.zeros(size, np.bool_), np.zeros(size, np.bool_)
        self.results: dict[int, FileHits] = {}
        self.blocks_seen = 0  # of the searcher's list
        self._versions = self._current_versions(salt)

    def _current_versions(self, salt: int) -> Array:
        segment = self.segment
        versions: Array = segment.state["stamp"].astype(np.uint64) + np.uint64(salt)
        if "needs" in segment.packed.files.texts:
            versions += segment.files.keep("#needs", lambda: _hashed(segment.files.unkept_texts("needs")))
        if len(volatile := np.flatnonzero(segment.state["flags"] & VOLATILE)):  # a stamp does not tell for these
            rows = segment.rows_of(volatile)
            np.add.at(versions, segment.file_of[rows], segment.rows.floats("updated")[rows].view(np.uint64))
        return versions

    def follow(self, segment: Segment, salt: int) -> None:
        """A growing file's earlier rows stay in their segment, under a new stamp."""
        self.segment = segment
        before, self._versions = self._versions, self._current_versions(salt)
        if (changed := before != self._versions).any():
            self.fresh &= ~segment.per_row(changed)
            self.blocks_seen = 0

    @cached_property
    def _names(self) -> tuple[Array, Array]:
        """Each row's, and their order."""

        def make() -> tuple[Array, Array]:
            names = _hashed(self.segment.paths)[self.segment.file_of] * _ODD + _hashed(self.segment.texts("id"))
            return names, np.argsort(names)

        return self.segment.rows.keep("#names", make)

    def names(self, rows: Array) -> Array:
        names: Array = self._names[0][rows]
        return names

    def keys(self, rows: Array) -> Array:
        keys: Array = self._names[0][rows] + self._versions[self.segment.file_of[rows]]
        return keys

    def spans(self, first: str, last: str) -> bool:
        return first <= self.segment.last_path and self.segment.first_path <= last

    def locate(self, names: Array) -> tuple[Array, Array]:
        """The rows that have those names, and the place of each among the names."""
        own, order = self._names
        starts = own.searchsorted(names, sorter=order)
        lengths = own.searchsorted(names, "right", order) - starts
        return order[ranges(starts, lengths)], np.repeat(np.arange(len(names)), lengths)

    def take(self, result: FileHits, only_if_fresh: bool = False) -> None:
        rows, slots = self.locate(result.names)
        fresh = self.keys(rows) == result.keys[slots]
        better = fresh if only_if_fresh else fresh | ~self.fresh[rows]
        if result.why:
            better = better & ~self.fresh[rows]
        self.enter(result, rows[better], slots[better], fresh[better])

    def enter(self, result: FileHits, rows: Array, slots: Array, fresh: Mask | bool = True) -> None:
        if not len(rows):
            return
        replaces = self.result_of[rows].max() >= 0
        self.counts[rows], self.slots[rows], self.fresh[rows] = result.counts[slots], slots, fresh
        self.result_of[rows], self.results[result.number] = result.number, result
        if replaces:
            self.results = {one: self.results[one] for one in np.unique(self.result_of).tolist() if one >= 0}

    @property
    def due(self) -> Mask:
        return self.wanted & ~self.fresh

    def by_result(self, rows: Array) -> Iterator[tuple[FileHits, Array]]:
        """Those of the rows that have one."""
        rows = rows[self.result_of[rows] >= 0]
        rows = rows[np.argsort(self.result_of[rows], kind="stable")]
        for some in np.split(rows, np.flatnonzero(np.diff(self.result_of[rows])) + 1) if len(rows) else ():
            yield self.results[int(self.result_of[some[0]])], some


class Search:
    def __init__(self, search_term: SearchTerm) -> None:
        self.search_term = search_term
        self.ledgers: dict[object, SegmentHits] = {}  # by their segments' tokens
        self.frame: Frame | None = None
        self.asked_at = self.rests_until = self._retry_at = 0.0
        self.has_begun = self.has_news = False
        self.refusal = ""

    def follow(self, frame: Frame, salt: int) -> None:
        """Carries what was found over to the segments that hold those rows now."""
        if frame is self.frame:
            return
        old, self.frame, self.ledgers = self.ledgers, frame, {}
        results: list[FileHits] | None = None
        retries = time.monotonic() > self._retry_at
        for segment, _ in frame.spans():
            if ledger := old.get(segment.token):
                ledger.follow(segment, salt)
            else:
                ledger = SegmentHits(segment, salt)
                if results is None:
                    known = {number: one for other in old.values() for number, one in other.results.items()}
                    results = [known[number] for number in sorted(known)]
                for result in results:
                    if ledger.spans(result.first, result.last):
                        ledger.take(result)
            if retries:
                ledger.fresh &= ledger.counts != OUT_OF_REACH
            ledger.wanted &= segment.per_row(segment.live)
            self.ledgers[segment.token] = ledger
        if retries:
            self._retry_at = time.monotonic() + _RETRY_SECONDS

    def take(self, result: FileHits, only_if_fresh: bool = False) -> None:
        for ledger in self.ledgers.values():
            if ledger.spans(result.first, result.last):
                ledger.take(result, only_if_fresh)
        self.has_news = True

    def forget(self, result: FileHits) -> None:
        """Its block is gone, and its hits with it."""
        for ledger in self.ledgers.values():
            if ledger.results.pop(result.number, None):
                rows = ledger.result_of == result.number
                ledger.result_of[rows], ledger.counts[rows], ledger.fresh[rows], ledger.blocks_seen = -1, 0, False, 0
        self.has_news = True

    def failures(self) -> Iterator[tuple[str, str]]:
        """The files that could not be searched as they are now, and why."""
        for ledger in self.ledgers.values():
            rows = np.flatnonzero(ledger.counts < 0)
            rows = rows[ledger.segment.live[ledger.segment.file_of[rows]]]
            yield from ((result.first, result.why) for result, _ in ledger.by_result(rows))

    @property
    def is_done(self) -> bool:
        last_reached_first = reversed(self.ledgers.values())
        return bool(self.refusal) or not any(ledger.due.any() for ledger in last_reached_first)


class SearchProgress:
    """How a search stands in a frame."""

    def __init__(self, search: Search, frame: Frame) -> None:
        self.search, self._frame, self._ledgers = search, frame, search.ledgers
        ledgers = search.ledgers
        counts = frame.gather(lambda segment: ledgers[segment.token].counts, np.int32)
        self.waiting: Mask = ~frame.gather(lambda segment: ledgers[segment.token].fresh) & frame.readable
        self.known: Mask = frame.gather(lambda segment: ledgers[segment.token].result_of >= 0) & (counts >= 0)
        self.counts: Array = np.maximum(counts, 0, out=counts)

    def want(self, rows: Mask) -> None:
        rows = rows & self._frame.readable
        for segment, span in self._frame.spans():
            ledger = self._ledgers[segment.token]
            if (rows[span] & ~ledger.wanted).any():
                ledger.wanted |= rows[span]
                ledger.blocks_seen = 0

    def ledgers_with_files(self) -> list[tuple[SegmentHits, Mask]]:
        """The files that the frame shows. A segment's own mask says nothing once it has been merged into another."""
        shown = dict(zip(self._frame.segments, self._frame.shown_files, strict=True))
        return [(self._ledgers[segment.token], shown[segment]) for segment, _ in self._frame.spans()]

    def by_result(self, rows: Array) -> Iterator[tuple[FileHits, Array, Array]]:
        """For rows in ascending order: each result, with the rows that it holds and their slots in it."""
        starts = {segment.token: span.start for segment, span in self._frame.spans()}
        for segment, own in self._frame.split(rows):
            ledger = self._ledgers[segment.token]
            for result, some in ledger.by_result(own):
                yield result, some + starts[segment.token], ledger.slots[some]


class Searches:
    def __init__(self) -> None:
        self.change = 0  # rises when they have got further
        self.asked: dict[SearchTerm, Search] = {}  # the latest last
        self.background = Search(CALLS)
        self._salt = 0

    def read_under(self, layouts: str) -> None:
        """Another layout finds other text in the same file."""
        self._salt = zlib.crc32(layouts.encode())

    def look(self, search_term: SearchTerm, frame: Frame) -> SearchProgress:
        """Raises QueryError for a regex that is not valid, or has proved too slow."""
        if search_term.kind == "regex":
            compiled(search_term.text)
        search = self.asked.get(search_term) or Search(search_term)
        self.renew(search)
        for old in list(self.asked.values())[:-_MOST_SEARCHES]:
            if search.asked_at - old.asked_at > _IN_USE_SECONDS:
                del self.asked[old.search_term]
        if search.refusal:
            raise QueryError(search.refusal)
        search.follow(frame, self._salt)
        return SearchProgress(search, frame)

    def look_in_background(self, frame: Frame) -> SearchProgress:
        self.background.follow(frame, self._salt)
        return SearchProgress(self.background, frame)

    def renew(self, search: Search) -> None:
        """Only a search that is still asked about goes on."""
        self.asked.pop(search.search_term, None)
        self.asked[search.search_term], search.asked_at = search, time.monotonic()
