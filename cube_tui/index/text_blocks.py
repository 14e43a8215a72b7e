"""The text of some hundreds of episodes, packed so that it is quick to search.

Transcripts repeat themselves, so a block holds each distinct passage once, and says where each occurs. Its signature
has a bit for each run of four bytes, by which most blocks are passed over unopened.
"""

from array import array
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import chain

import numpy as np
from msgspec import Struct

from cube_tui import zstd
from cube_tui.index.columns import Array
from cube_tui.model import wire
from cube_tui.model.search import Hit, Sought
from cube_tui.scoring.finding import decoded, encoded, regex_spans, snippet, text_span
from cube_tui.scoring.transcript import PARTS, ROLES, Passage, section_of

_FULL_CHARACTERS, _FULL_PASSAGES = 2**21, 2**17
_BETWEEN = b"\xff"  # which UTF-8 never holds
_GRAM = 4
_SIGNATURE_POWER, _LEAST_POWER = 21, 9  # of two, in bits
_MOST_FILL = 0.25  # before it is halved once more
_HASHED_AT_ONCE = 2**16
_FEW_HITS = 16


class Body(Struct, array_like=True):
    texts: bytes
    folds_as_ascii: bool  # so its case can be folded with no decoding
    occurrences: bytes  # the number of a text, for each passage of each episode
    ends: bytes  # of each episode's passages
    places: bytes


class Findings(Struct):
    counts: Array  # for each episode, its hits; or, where calls are sought, its marks
    detail: bytes = b""  # the hits, unless they are left in the block; or the calls


def _folded(texts: bytes) -> bytes:
    return _BETWEEN.join([encoded(decoded(text).casefold()) for text in texts.split(_BETWEEN)])


def _hashes(data: bytes, start: int, number: int) -> Array:
    grams: Array = np.ndarray(number, "<u4", data, start, (1,))
    hashes: Array = (grams * np.uint32(0x9E3779B1)) >> np.uint32(32 - _SIGNATURE_POWER)
    return hashes


def _signature(folded: bytes) -> bytes:
    bits, grams = np.zeros(2**_SIGNATURE_POWER, np.bool_), len(folded) - _GRAM + 1
    for start in range(0, grams, _HASHED_AT_ONCE):
        bits[_hashes(folded, start, min(_HASHED_AT_ONCE, grams - start)).astype(np.intp)] = True
    while len(bits) > 2**_LEAST_POWER and np.count_nonzero(bits) < _MOST_FILL * len(bits):
        bits = bits.view(np.uint16) != 0
    return np.packbits(bits, bitorder="little").tobytes()


class Probe:
    """Tells from a signature that a block does not hold a text."""

    def __init__(self, sought: Sought) -> None:
        needle = encoded(sought.text.casefold())
        grams = len(needle) - _GRAM + 1 if sought.kind == "text" else 0
        self._hashes: list[int] = _hashes(needle, 0, grams).tolist() if grams > 0 else []

    @property
    def can_tell(self) -> bool:
        return bool(self._hashes)

    def rules_out(self, signature: bytes | memoryview) -> bool:
        shift = _SIGNATURE_POWER - (len(signature).bit_length() + 2)
        return not all(signature[bit >> shift + 3] >> (bit >> shift & 7) & 1 for bit in self._hashes)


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

    def build(self, with_signature: bool) -> tuple[Body, bytes]:
        texts = _BETWEEN.join(map(encoded, self._numbers))
        as_ascii = all(text.isascii() or encoded(text.casefold()) == encoded(text).lower() for text in self._numbers)
        occurrences, places = (zstd.compress(one.tobytes(), 1) for one in (self._occurrences, self._places))
        body = Body(zstd.compress(texts, 2), as_ascii, occurrences, self._ends.tobytes(), places)
        return body, _signature(texts.lower() if as_ascii else _folded(texts)) if with_signature else b""


class BlockSearch:
    """One block, searched for one thing."""

    def __init__(self, body: Body, sought: Sought) -> None:
        self._body, self._sought = body, sought
        self._data = zstd.decompress_frame(body.texts)
        self._spans: list[tuple[int, int] | None] = []
        self._matching = self._passages_that_match()
        self._bounds = np.searchsorted(self._matching, np.frombuffer(bytes(4) + body.ends, np.uint32))
        self.counts: Array = np.diff(self._bounds).astype(np.int32)

    def _passages_that_match(self) -> Array:
        if self._sought.kind == "regex":
            self._spans = regex_spans(self._sought.text, map(decoded, self._data.split(_BETWEEN)))
            holds = [span is not None for span in self._spans]
        else:
            needle = encoded(self._sought.text.casefold())
            folded = self._data.lower() if self._body.folds_as_ascii else _folded(self._data)
            holds = [needle in text for text in folded.split(_BETWEEN)] if needle in folded else []
        self._occurrences = np.frombuffer(zstd.decompress_frame(self._body.occurrences) if holds else b"", np.uint32)
        found = np.flatnonzero(np.array(holds, np.bool_).take(self._occurrences))
        if self._sought.only and len(found):
            wanted = np.array([[section_of(role, part) == self._sought.only for part in PARTS] for role in ROLES])
            found = found[wanted[self._places[found, 2], self._places[found, 3]]]
        return found

    @cached_property
    def _places(self) -> Array:
        return np.frombuffer(zstd.decompress_frame(self._body.places), np.uint32).reshape(-1, 4)

    def hits(self, slots: Iterable[int]) -> dict[int, list[Hit]]:
        """For each of those episodes."""
        texts = self._data.split(_BETWEEN)
        snippets: dict[int, tuple[str, str, str]] = {}

        def hit(number: int, place: list[int]) -> Hit:
            if number not in snippets:
                text = decoded(texts[number])
                snippets[number] = snippet(
                    text, *(self._spans and self._spans[number]) or text_span(self._sought, text)
                )
            entry, call, role, part = place
            return Hit(entry, call or None, ROLES[role], PARTS[part], *snippets[number])

        found = {}
        for slot in slots:
            own = self._matching[self._bounds[slot] : self._bounds[slot + 1]]
            found[slot] = list(map(hit, self._occurrences[own].tolist(), self._places[own].tolist()))
        return found

    def findings(self, block_is_kept: bool) -> Findings:
        """Many snippets are left until they are in view, where the block can be searched again at little cost."""
        if not len(self._matching) or (block_is_kept and len(self._matching) > _FEW_HITS):
            return Findings(self.counts)
        return Findings(self.counts, pack_hits(self.hits(np.flatnonzero(self.counts).tolist())))


def pack_hits(hits: dict[int, list[Hit]]) -> bytes:
    return zstd.compress(wire.encode({slot: wire.encode(some) for slot, some in hits.items()}), 1)


def unpack_hits(packed: bytes, slots: Iterable[int]) -> dict[int, list[Hit]]:
    by_slot = wire.decode(zstd.decompress_frame(packed), dict[int, bytes])
    return {slot: wire.decode(by_slot[slot], list[Hit]) for slot in slots}
