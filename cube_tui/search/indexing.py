"""Builds the text index in the background, from the files that have gone quiet."""

import time
from collections.abc import Callable, Iterator

from cube_tui.search.coordinator import SearchCoordinator
from cube_tui.store.frame import Frame

_QUIET_SECONDS = 60.0
_FIRST_REST_SECONDS, _MOST_REST_SECONDS = 1.0, 20.0  # it doubles: the last files may still be with a worker
MOST_IN_THE_BACKGROUND = 250_000  # episodes. Past this, a search builds the index as it goes
_MOST_UNKEPT = 5000  # with no room for their text, reading them only finds their loops
_SLICE_SECONDS = 0.005


class Indexing:
    def __init__(self, searcher: SearchCoordinator, frame: Callable[[], Frame]) -> None:
        self._searcher, self._frame = searcher, frame
        self._roots: tuple[str, ...] | None = None
        self._next = self._rest = 0.0
        self._whole_at: int | None = None  # the table's change, if every episode was wanted then
        self._is_under_way = False
        self._tidying: Iterator[None] | None = None

    def turn(self, roots: tuple[str, ...], change: int, still_reading: bool) -> bool:
        """For when every file has been listed. Returns whether it has more at hand."""
        now = time.monotonic()
        if roots != self._roots:
            self._roots, self._rest, self._next = roots, _FIRST_REST_SECONDS, now + _FIRST_REST_SECONDS
        if self._tidying:
            if any(time.monotonic() > now + _SLICE_SECONDS for _ in self._tidying):
                return True
            self._tidying = None
        if self._is_under_way and self._searcher.searches.background.is_done:
            self._is_under_way, self._next = False, now  # Rows that the store has repacked are no longer wanted.
        if now < self._next or change == self._whole_at:
            return False
        self._next, self._rest = now + self._rest, min(2 * self._rest, _MOST_REST_SECONDS)
        frame, index = self._frame(), self._searcher.index
        if frame.change != change:  # the view is frozen
            return False
        self._whole_at = change
        if frame.size > (MOST_IN_THE_BACKGROUND if index.store.has_room else _MOST_UNKEPT):
            return False
        rows = frame.files.rows()
        young = abs(time.time() - frame.floats("updated")) < _QUIET_SECONDS
        look = self._searcher.searches.background_progress(frame)
        look.want(rows & ~young)
        self._is_under_way = not look.search.is_done
        if self._is_under_way or still_reading or (rows & young).any():
            self._whole_at = None
        index.refresh()
        if not still_reading:  # or the blocks of the files that are with a worker would seem of no use
            self._tidying = index.tidy(look, roots)
        return True
