"""The stored blocks of text, as one session knows them."""

import contextlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from cube_tui.formats.io.source import current_stamp
from cube_tui.model import wire
from cube_tui.search.call_blocks import call_findings
from cube_tui.search.ngram_filter import Damaged
from cube_tui.search.progress import FileHits, RowHits, SearchProgress
from cube_tui.search.terms import Hit, SearchTerm
from cube_tui.search.text_blocks import BlockHits, BlockSearch, Excerpt, unpack_hits
from cube_tui.search.text_store import Head, StoredBlock, TextStore
from cube_tui.search.worker import Scanned
from cube_tui.settings.folders import is_within
from cube_tui.store.arrays import Array


@dataclass(eq=False)
class TextBlock:
    listed: StoredBlock
    names: Array | None = None  # once its head has been read
    keys: Array | None = None
    has_needs: bool = True
    is_lost: bool = False
    _located: tuple[object, Array, Array] | None = None  # `rows_in` keeps its answer for the latest frame.

    def result(self, findings: BlockHits) -> FileHits:
        assert self.names is not None and self.keys is not None
        listed, counts, detail = self.listed, findings.counts, findings.detail
        return FileHits(listed.first, listed.last, self.names, self.keys, counts, detail, listed.id, findings.spans)

    def rows_in(self, hits: RowHits) -> tuple[Array, Array]:
        """Return the rows whose text this block holds as it is now, and their slots in the block."""
        assert self.names is not None and self.keys is not None
        version = hits.frame.numbering, hits.hashes.salt
        if self._located is None or self._located[0] != version:
            rows, slots, keys = hits.hashes.find(self.names, self.listed.first, self.listed.last)
            is_current = keys == self.keys[slots]
            self._located = version, rows[is_current], slots[is_current]
        return self._located[1:]


class TextIndex:
    def __init__(self, store: TextStore) -> None:
        self.store = store
        self.blocks: list[TextBlock] = []  # only ever added to
        self._by_id: dict[int, TextBlock] = {}
        self.in_use: set[int] = set()
        self._useless: set[int] = set()

    def close(self) -> None:
        if self.in_use or self._useless:
            self.store.tidy(self.in_use, self._useless)

    def refresh(self) -> None:
        """Other sessions add blocks too."""
        for listed in self.store.listed() or ():
            self._block_for(listed)

    def _block_for(self, listed: StoredBlock) -> TextBlock:
        return self._by_id.get(listed.id) or self._append(TextBlock(listed))

    def _append(self, block: TextBlock) -> TextBlock:
        self.blocks.append(self._by_id.setdefault(block.listed.id, block))
        return block

    def is_sound(self, block: TextBlock) -> bool:
        """Reads its head, and checks the files that no row's key vouches for."""
        if block.has_needs and not block.is_lost:
            if (data := self.store.part(block.listed.id, "head")) is None:
                self._miss(block)
                return False
            head = wire.decode(data, Head)
            block.names, block.keys = (np.frombuffer(one, np.uint64) for one in (head.names, head.keys))
            block.has_needs = bool(head.needs)
            if any(current_stamp(path) != stamp for path, stamp in head.needs.items()):
                self._drop(block)
        return not block.is_lost

    def _miss(self, block: TextBlock) -> None:
        """It could not be read. Another session's lock says nothing against it."""
        if not self.store.is_locked:
            self._drop(block)

    def _drop(self, block: TextBlock) -> None:
        block.is_lost = True
        self.in_use.discard(block.listed.id)
        self._useless.add(block.listed.id)

    def read(self, block: TextBlock, search_term: SearchTerm) -> BlockHits | Excerpt | None:
        """What can be told of it with no page opened, or else the pages to open. None if it is lost."""
        assert block.names is not None
        if search_term.kind != "calls":
            with contextlib.suppress(Damaged):
                return self.store.excerpt(block.listed.id, search_term) or BlockHits(
                    np.zeros(len(block.names), np.uint8)
                )
        elif (calls := self.store.part(block.listed.id, "calls")) is not None:
            return call_findings(bytes(calls))
        self._miss(block)
        return None

    def add(self, scanned: Scanned, keys: Array) -> TextBlock | None:
        """Store what was scanned, unless it is stored already. Return its block, or None if it is not kept."""
        if scanned.parts is None:
            return None
        listed = StoredBlock(0, scanned.first, scanned.last, scanned.characters)
        overlapping = self.store.listed(overlapping=listed)
        if overlapping is None or self._may_hold(map(self._block_for, overlapping), scanned.names, keys):
            return None
        head = wire.encode(Head(scanned.names.tobytes(), keys.tobytes(), scanned.needs))
        if not self.store.add(listed, head, *scanned.parts, self.in_use, {other.id for other in overlapping}):
            return None
        self.in_use.add(listed.id)
        return self._append(TextBlock(listed, scanned.names, keys, bool(scanned.needs)))

    def _may_hold(self, blocks: Iterable[TextBlock], names: Array, keys: Array) -> bool:
        """Return whether the blocks hold all those episodes as they are now, or a lock keeps that from being told.

        A search reads files whose text is stored if it found the index locked, or another session stored it meanwhile.
        """
        missing = set((names ^ keys).tolist())
        for block in blocks:
            if block.names is None and not self.is_sound(block) and not block.is_lost:
                return True
            if block.is_lost or block.names is None or block.keys is None:
                continue
            held = missing.intersection((block.names ^ block.keys).tolist())
            if held and (self.is_sound(block) or not block.is_lost):
                missing -= held
        return not missing

    def hits(self, search_term: SearchTerm, result: FileHits, slots: Iterable[int]) -> dict[int, list[Hit]] | None:
        """None if they were left in a block that has since gone."""
        if result.detail:
            return unpack_hits(result.detail, slots)
        excerpt = None if result.block is None else self.read(self._by_id[result.block], search_term)
        return BlockSearch(excerpt, search_term, result.spans).hits(slots) if isinstance(excerpt, Excerpt) else None

    def tidy(self, look: SearchProgress, roots: Sequence[str]) -> Iterator[None]:
        """Forgets the blocks whose files have mostly changed or gone. The look must cover all below the roots."""
        for block in list(self.blocks):
            first, last = block.listed.first, block.listed.last
            if block.is_lost or not any(is_within(first, root) and is_within(last, root) for root in roots):
                continue
            if block.names is not None or self.is_sound(block):
                live = np.count_nonzero(look.hits.shown[block.rows_in(look.hits)[0]])
                if block.names is not None and 2 * live < len(block.names):
                    self._drop(block)
            yield
        if self._useless:
            self.store.tidy((), self._useless)
            self._useless = set()
