"""The part of a filter that takes whole transcripts to decide."""

import numpy as np

from cube_tui.search.progress import Searches, SearchProgress
from cube_tui.search.terms import SearchTerm
from cube_tui.store.arrays import Mask
from cube_tui.store.frame import Frame


class TranscriptFilter:
    """A row that has not been searched is neither in nor out: it is left unlisted, and counted."""

    def __init__(self, searches: Searches, frame: Frame, patient: bool = False) -> None:
        """A `patient` one makes do with what the background has found."""
        self._searches, self._frame, self._patient = searches, frame, patient
        self._change = searches.change
        self.looks: dict[SearchTerm, SearchProgress] = {}
        self._needed: dict[SearchTerm, Mask] = {}
        self.uses = 0
        self.searched = self.waiting = self.unsearched = 0

    def look(self, search_term: SearchTerm, among: Mask | None = None) -> SearchProgress:
        """`among` are the rows for which it matters."""
        searches, frame = self._searches, self._frame
        if search_term not in self.looks:
            self.looks[search_term] = (
                searches.look_in_background(frame) if self._patient else searches.look(search_term, frame)
            )
        self._needed[search_term] = self._needed.get(search_term, False) | (frame.readable if among is None else among)
        self.uses += 1
        return self.looks[search_term]

    def settle(self, possible: Mask, holds: Mask | bool = True) -> Mask:
        """Has the possible rows searched. Returns those that are known to hold."""
        waiting, unknown = np.zeros_like(possible), np.zeros_like(possible)
        for search_term, look in self.looks.items():
            needed = possible & self._needed[search_term]
            if not self._patient:
                look.want(needed)
            waiting |= needed & look.waiting
            unknown |= needed & ~look.known
        unsearched = (unknown & ~waiting) | (possible & ~self._frame.readable)
        self.waiting, self.unsearched = int(np.count_nonzero(waiting)), int(np.count_nonzero(unsearched))
        self.searched = int(np.count_nonzero(possible)) - self.waiting - self.unsearched
        found: Mask = possible & holds & ~unknown & self._frame.readable
        return found

    def renew(self) -> bool:
        """Keeps its searches going. Returns whether they have got no further since it was made."""
        if self.looks and self._change != self._searches.change:
            return False
        for look in self.looks.values():
            self._searches.renew(look.search)
        return True
