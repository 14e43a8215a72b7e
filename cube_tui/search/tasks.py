"""Shares of a search: the files that go to one worker or one host, and what is made of their answers."""

import time
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

import numpy as np

from cube_tui.model.host_paths import host_of
from cube_tui.search.call_blocks import call_findings, pack_calls
from cube_tui.search.progress import FAILED, FileHits, Search, SegmentHits, names_of
from cube_tui.search.terms import Searched
from cube_tui.search.text_blocks import BlockHits, pack_hits
from cube_tui.store.arrays import Array
from cube_tui.store.table import files_at
from cube_tui.store.values import HALF_WRITTEN, RESUMED, VOLATILE, column_text

_MOST_FILES = 1000
_CHANGING = HALF_WRITTEN | RESUMED | VOLATILE
_LEAST_REST_SECONDS, _REST = 0.5, 4


@dataclass(eq=False)
class Share:
    """Some files, with the rows that they had when they were handed out."""

    search: Search
    needs: dict[str, str]  # by path, in order
    is_settled: bool
    is_a_repeat: bool
    names: Array  # in order
    keys: Array
    files: Array  # the place of each row's path
    started: float = field(default_factory=time.monotonic)

    def __post_init__(self) -> None:
        self.paths = list(self.needs)
        self._answered = np.zeros(len(self.names), np.bool_)

    def keys_of(self, names: Array) -> Array:
        """0 for an episode that has come since."""
        places = np.minimum(self.names.searchsorted(names), len(self.names) - 1)
        known = self.names[places] == names
        self._answered[places[known]] = True
        return np.where(known, self.keys[places], np.uint64(0))

    def failures(self, why: dict[str, str], code: int = FAILED) -> Iterator[FileHits]:
        """For the rows of those files that no answer has covered."""
        left = np.flatnonzero(~self._answered)
        left = left[np.argsort(self.files[left], kind="stable")]
        for rows in np.split(left, np.flatnonzero(np.diff(self.files[left])) + 1) if len(left) else ():
            if (path := self.paths[self.files[rows[0]]]) in why:
                cause = why[path] or "its steps could not be read"
                yield FileHits(path, path, self.names[rows], self.keys[rows], np.full(len(rows), code), why=cause)

    def result_from(self, done: dict[str, list[Searched]]) -> FileHits:
        """Of another host's answer."""
        episodes = [(path, one) for path, some in done.items() for one in some]
        names = names_of((path for path, _ in episodes), (column_text(one.id) for _, one in episodes))
        if self.search.search_term.kind == "calls":
            findings = call_findings(pack_calls([(one.marks, one.tools) for _, one in episodes]))
        else:
            hits = {slot: one.hits for slot, (_, one) in enumerate(episodes) if one.hits}
            findings = BlockHits(np.array([len(one.hits) for _, one in episodes], np.int32), pack_hits(hits))
        return FileHits(self.paths[0], self.paths[-1], names, self.keys_of(names), findings.counts, findings.detail)

    def end(self) -> None:
        """A file that keeps changing must not keep a core busy."""
        if self.is_a_repeat and len(self.paths) < _MOST_FILES:
            now = time.monotonic()
            self.search.rests_until = now + max(_LEAST_REST_SECONDS, _REST * (now - self.started))


def next_share(search: Search, ledger: SegmentHits, busy: Collection[str], ways: int, here: bool) -> Share | None:
    """Of the files that are due in that ledger, on this machine or on one other. They are split so many ways."""
    segment, due = ledger.segment, ledger.due
    if time.monotonic() < search.rests_until:
        due &= ledger.result_of < 0
    if not due.any() or (not here and segment.first_path.startswith("/") and segment.last_path.startswith("/")):
        return None
    files = np.unique(segment.file_of[due])
    changing = segment.state["flags"][files] & _CHANGING != 0
    chosen: dict[str, int] = {}
    kind = None
    most = min(_MOST_FILES, -(-len(files) // ways))
    for file, path, changes in zip(files.tolist(), segment.paths.pick(files), changing.tolist(), strict=True):
        if path not in busy and path.startswith("/") == here:
            kind = kind or (changes, host_of(path))
            if kind == (changes, host_of(path)):
                chosen[path] = file
                if len(chosen) == most:
                    break
    if kind is None:
        return None
    paths, own = list(chosen), np.array(list(chosen.values()))
    held = [(ledger, own, np.arange(len(own)))]
    for other in search.ledgers.values():  # a growing file's rows lie in several segments
        if other is not ledger and other.spans(paths[0], paths[-1]):
            found = files_at(other.segment, paths)
            places = np.flatnonzero((found >= 0) & other.segment.live[found])
            held.append((other, found[places], places))
    parts = [
        (one.names(rows), one.keys(rows), np.repeat(places, one.segment.row_counts[some]))
        for one, some, places in held
        for rows in [one.segment.rows_of(some)]
    ]
    names, keys, of_rows = map(np.concatenate, zip(*parts, strict=True))
    names, first = np.unique(names, return_index=True)
    needs = segment.files.unkept_texts("needs")
    is_a_repeat = bool((ledger.result_of[segment.rows_of(own)] >= 0).any())
    return Share(
        search,
        dict(zip(paths, needs.pick(needs.codes[own]), strict=True)),
        not kind[0],
        is_a_repeat,
        names,
        keys[first],
        of_rows[first],
    )
