"""The text of some hundreds of episodes, packed so that it is quick to search.

Transcripts repeat themselves, so a block holds each distinct passage once, and says where each occurs. The passages lie
on pages that are compressed one by one, and its sieve tells which few of them a search has to open.
"""

from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain
from typing import Literal, NamedTuple

import numpy as np
from msgspec import Struct

from cube_tui import zstd
from cube_tui.model import wire
from cube_tui.search.matching import decoded, encoded, regex_spans, snippet, text_span
from cube_tui.search.ngram_filter import EVERY_PAGE, Stored, checked, sieve_of, sift
from cube_tui.search.terms import Hit, SearchTerm
from cube_tui.search.transcript import PARTS, ROLES, Passage, section_of
from cube_tui.store.arrays import Array
from cube_tui.store.disk_cache import with_checksum

_FULL_CHARACTERS, _FULL_PASSAGES = 2**22, 2**17
_PAGE_CHARACTERS = 2**16
_BETWEEN = b"\xff"  # which UTF-8 never holds
_FEW_HITS = 16
TextPart = Literal["body", "sieve", "pages"]


class Page(Struct, array_like=True, gc=False):
    start: int  # among the bytes of the pages
    stop: int
    first_text: int
    folds_as_ascii: bool  # so its case can be folded with no decoding


class Body(Struct, array_like=True):
    pages: list[Page]
    texts: int
    occurrences: bytes  # the number of a text, for each passage of each episode
    ends: bytes  # of each episode's passages
    places: bytes


class PackedText(NamedTuple):
    """Each piece that is read alone is sealed."""

    body: bytes
    sieve: bytes
    pages: bytes

    def part(self, name: TextPart) -> bytes:
        found: bytes = getattr(self, name)
        return found


class Excerpt(NamedTuple):
    """As much of a block as one search needs."""

    body: Body
    pages: list[tuple[Page, bytes]]


class BlockHits(Struct):
    counts: Array  # for each episode, its hits; or, where calls are sought, its marks
    detail: bytes = b""  # the hits, unless they are left in the block; or the calls
    spans: bytes = b""  # of a regex whose hits are left there, so that showing them does not run it again


def _needle(search_term: SearchTerm) -> bytes:
    return encoded(search_term.text.casefold())


def _folded(data: bytes, page: Page) -> bytes:
    if page.folds_as_ascii:
        return data.lower()
    return _BETWEEN.join([encoded(decoded(text).casefold()) for text in data.split(_BETWEEN)])


def excerpt_of(part: Callable[[TextPart], Stored], search_term: SearchTerm) -> Excerpt | None:
    """None if the block cannot hold it. Raises Damaged."""
    wanted = sift(part("sieve"), _needle(search_term)) if search_term.kind == "text" else EVERY_PAGE
    if not wanted:
        return None
    body, stored = wire.decode(checked(part("body")[:]), Body), part("pages")
    pages = [page for number, page in enumerate(body.pages) if wanted >> number & 1]
    return Excerpt(body, [(page, bytes(checked(stored[page.start : page.stop]))) for page in pages])


class BlockBuilder:
    def __init__(self) -> None:
        self._numbers: dict[str, int] = {}
        self._occurrences, self._ends, self._places = array("I"), array("I"), array("I")
        self.characters = 0

    @property
    def is_full(self) -> bool:
        return self.characters >= _FULL_CHARACTERS or len(self._occurrences) >= _FULL_PASSAGES

    def add(self, texts: Sequence[str], places: Iterable[Passage]) -> None:
        numbers = self._numbers
        for text in texts:
            if text not in numbers:
                numbers[text] = len(numbers)
                self.characters += len(text)
        self._occurrences.extend(map(numbers.__getitem__, texts))
        self._places.extend(chain.from_iterable(places))
        self._ends.append(len(self._occurrences))

    def _by_page(self) -> Iterator[tuple[int, list[str]]]:
        """The number of each page's first text, and its texts."""
        texts, first, size = list(self._numbers), 0, 0
        for after, text in enumerate(texts, 1):
            size += len(text)
            if size >= _PAGE_CHARACTERS or after == len(texts):
                yield first, texts[first:after]
                first, size = after, 0

    def build(self, with_sieve: bool) -> PackedText:
        pages, packed, folded = [], bytearray(), []
        for first, texts in self._by_page():
            data, start = _BETWEEN.join(map(encoded, texts)), len(packed)
            packed += with_checksum(zstd.compress(data, 1))
            as_ascii = all(text.isascii() or encoded(text.casefold()) == encoded(text).lower() for text in texts)
            pages.append(Page(start, len(packed), first, as_ascii))
            if with_sieve:
                folded.append(_folded(data, pages[-1]))
        occurrences, places = (zstd.compress(one.tobytes(), 1) for one in (self._occurrences, self._places))
        body = Body(pages, len(self._numbers), occurrences, self._ends.tobytes(), places)
        return PackedText(with_checksum(wire.encode(body)), sieve_of(folded) if folded[1:] else b"", bytes(packed))


class BlockSearch:
    """One block, searched for one thing."""

    def __init__(self, excerpt: Excerpt, search_term: SearchTerm, spans: bytes = b"") -> None:
        """`spans` are those of its earlier findings."""
        self._body, self._sought = excerpt.body, search_term
        self._spans = wire.decode(zstd.decompress_frame(spans), dict[int, tuple[int, int]]) if spans else {}
        self._texts = (self._matches if search_term.kind == "regex" else self._holders)(excerpt)  # by their numbers
        self._matching = self._passages_that_match()
        self._bounds = np.searchsorted(self._matching, np.frombuffer(bytes(4) + self._body.ends, np.uint32))
        self.counts: Array = np.diff(self._bounds).astype(np.int32)

    def _holders(self, excerpt: Excerpt) -> dict[int, bytes]:
        needle = _needle(self._sought)
        found: dict[int, bytes] = {}
        for page, packed in excerpt.pages:
            data = zstd.decompress_frame(packed)
            folded = _folded(data, page) + _BETWEEN
            texts = None if page.folds_as_ascii else data.split(_BETWEEN)  # folding has moved their bounds
            passed, after = 0, 0  # texts, and their bytes
            while (at := folded.find(needle, after, -1)) >= 0:
                passed += folded.count(_BETWEEN, after, at)
                start, end = folded.rfind(_BETWEEN, 0, at) + 1, folded.index(_BETWEEN, at)
                found[page.first_text + passed] = texts[passed] if texts else data[start:end]
                passed, after = passed + 1, end + 1
        return found

    def _matches(self, excerpt: Excerpt) -> dict[int, bytes]:
        texts = {
            number: text
            for page, packed in excerpt.pages
            for number, text in enumerate(zstd.decompress_frame(packed).split(_BETWEEN), page.first_text)
        }
        if not self._spans:
            spans = regex_spans(self._sought.text, map(decoded, texts.values()))
            self._spans = {number: span for number, span in zip(texts, spans, strict=True) if span}
        return {number: texts[number] for number in self._spans}

    def _passages_that_match(self) -> Array:
        if not self._texts:
            return np.zeros(0, np.intp)
        holds = np.zeros(self._body.texts, np.bool_)
        holds[list(self._texts)] = True
        found = np.flatnonzero(holds.take(self._occurrences))
        if self._sought.only:
            wanted = np.array([[section_of(role, part) == self._sought.only for part in PARTS] for role in ROLES])
            found = found[wanted[self._places[found, 2], self._places[found, 3]]]
        return found

    @cached_property
    def _occurrences(self) -> Array:
        return np.frombuffer(zstd.decompress_frame(self._body.occurrences), np.uint32)

    @cached_property
    def _places(self) -> Array:
        return np.frombuffer(zstd.decompress_frame(self._body.places), np.uint32).reshape(-1, 4)

    def hits(self, slots: Iterable[int]) -> dict[int, list[Hit]]:
        """For each of those episodes."""
        snippets: dict[int, tuple[str, str, str]] = {}

        def hit(number: int, place: list[int]) -> Hit:
            if number not in snippets:
                text = decoded(self._texts[number])
                snippets[number] = snippet(text, *self._spans.get(number) or text_span(self._sought, text))
            entry, call, role, part = place
            return Hit(entry, call or None, ROLES[role], PARTS[part], *snippets[number])

        found = {}
        for slot in slots:
            own = self._matching[self._bounds[slot] : self._bounds[slot + 1]]
            found[slot] = list(map(hit, self._occurrences[own].tolist(), self._places[own].tolist()))
        return found

    def findings(self, block_is_kept: bool) -> BlockHits:
        """Many snippets are left until they are in view, where the block can be searched again at little cost."""
        if not len(self._matching):
            return BlockHits(self.counts)
        if block_is_kept and len(self._matching) > _FEW_HITS:
            return BlockHits(self.counts, spans=zstd.compress(wire.encode(self._spans), 1) if self._spans else b"")
        return BlockHits(self.counts, pack_hits(self.hits(np.flatnonzero(self.counts).tolist())))


def pack_hits(hits: dict[int, list[Hit]]) -> bytes:
    return zstd.compress(wire.encode({slot: wire.encode(some) for slot, some in hits.items()}), 1)


def unpack_hits(packed: bytes, slots: Iterable[int]) -> dict[int, list[Hit]]:
    by_slot = wire.decode(zstd.decompress_frame(packed), dict[int, bytes])
    return {slot: wire.decode(by_slot[slot], list[Hit]) for slot in slots}
