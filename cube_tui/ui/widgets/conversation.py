"""This pane shows an episode as one scrolling transcript.

A place in it is a passage and a line within that. Lines above the view are never made, so any step opens at once.
"""

from bisect import bisect_left
from collections.abc import Sequence

from cube_tui.render.conversation import ConversationView, Passage, Unfolding
from cube_tui.render.lines import Line, line, wrap
from cube_tui.ui.state.episode_loader import EpisodeDetails
from cube_tui.ui.widgets.pane import FAR, Pane

Place = tuple[int, int]  # A place is the index of a passage, and a line of it.
_MAX_CACHED_PASSAGES = 400
_MIN_JUMP = 2000  # A scroll of this many lines or more goes by passages.


class ConversationPane(Pane):
    def __init__(self, id: str | None = None, pictures: bool = False) -> None:
        super().__init__(id)
        self.unfolding = Unfolding()
        self.loaded: EpisodeDetails | None = None
        self.entry = 0  # The cursor is on this entry of the timeline.
        self.following = False
        self.placeholder = line()
        self._pictures = pictures
        self._conversation: ConversationView | None = None
        self._passages: list[Passage] = []
        self._cache: dict[Passage, list[Line]] = {}
        self._cached_size = (0, 0)
        self._top: Place = (0, 0)
        self._reveal: float | None = None  # The next redraw brings the cursor into view, this share of the way down.

    def show(self, loaded: EpisodeDetails | None, clock: str = "") -> None:
        if loaded is not self.loaded:
            if not (loaded and self.loaded and loaded.row.key == self.loaded.row.key):
                self.unfolding = Unfolding()
                self._passages = []
                self._top = (0, 0)
                self.entry = 0
            self.loaded = loaded
            self._rebuild()
        if self._conversation and clock != self._conversation.clock:
            self._conversation.clock = clock
            self._cache.pop((self.last, 0), None)

    def _rebuild(self) -> None:
        top = self._passages[self._top[0]] if self._passages else (0, 0)
        self._cache = {}
        self._cached_size = (self.text_width, self.rows)
        rows = max(6, self.rows - 4) if self._pictures else 0
        self._conversation = ConversationView(self.loaded.timeline, self.unfolding, rows) if self.loaded else None
        self._passages = self._conversation.passages() if self._conversation else []
        index = min(bisect_left(self._passages, top), max(0, len(self._passages) - 1))
        self._top = index, self._top[1] if self._passages and self._passages[index] == top else 0
        self.entry = self.last if self.following else min(self.entry, self.last)

    @property
    def last(self) -> int:
        return self._conversation.outcome if self._conversation else 0

    def _lines(self, index: int) -> list[Line]:
        passage = self._passages[index]
        if passage not in self._cache and self._conversation:
            if len(self._cache) > _MAX_CACHED_PASSAGES:
                self._cache.clear()
            self._cache[passage] = self._conversation.lines(passage, self.text_width)
        return self._cache[passage]

    def _shifted(self, place: Place, by: int) -> Place:
        index, offset = place[0], place[1] + by
        while offset < 0 and index > 0:
            index -= 1
            offset += len(self._lines(index))
        while offset >= len(self._lines(index)) and index < len(self._passages) - 1:
            offset -= len(self._lines(index))
            index += 1
        return index, max(0, min(offset, len(self._lines(index)) - 1))

    def _places(self) -> list[Place]:
        """Return the places that are in view."""
        found: list[Place] = []
        index, offset = self._top
        while index < len(self._passages) and len(found) < self.rows:
            found += [(index, at) for at in range(offset, min(len(self._lines(index)), offset + self.rows))]
            index, offset = index + 1, 0
        return found[: self.rows]

    def _cursor_place(self) -> Place:
        index = bisect_left(self._passages, (self.entry, 0))
        return index, next((at for at, text in enumerate(self._lines(index)) if text.target is not None), 0)

    def _end_of(self, index: int) -> Place:
        return index, len(self._lines(index)) - 1

    def _last_top(self) -> Place:
        return self._shifted(self._end_of(len(self._passages) - 1), 1 - self.rows)

    def _top_that_shows(self, cursor: Place, share: float) -> Place:
        """Return a top that shows the cursor's line, and as much of its passage as fits."""
        top = self._shifted(cursor, -int(share * self.rows)) if share else min(self._top, (cursor[0], 0))
        with_its_end = min(self._shifted(self._end_of(cursor[0]), 1 - self.rows), self._shifted(cursor, -1))
        return max(top, with_its_end, self._shifted(cursor, 2 - self.rows))

    def _place_top(self) -> None:
        if self._cached_size != (self.text_width, self.rows):
            self._rebuild()
            self._reveal = self._reveal or 0
        cursor = self._cursor_place()
        self._top = self._shifted(self._top, 0)
        if self.following:
            self._top = min(self._last_top(), cursor)
        elif self._reveal is not None:
            self._top = self._top_that_shows(cursor, self._reveal)
        self._reveal = None
        if len(self._places()) < self.rows:
            self._top = self._last_top()

    def lines_in_view(self) -> Sequence[tuple[Line, bool]]:
        if not self._passages:
            return [(part, False) for part in wrap(self.placeholder, self.text_width)]
        self._place_top()
        cursor = self._cursor_place()
        return [(self._lines(place[0])[place[1]], place == cursor) for place in self._places()]

    def extent(self) -> tuple[int, int]:
        """Estimate the extent, taking each passage that is out of view to be as long as the average one in view."""
        places = self._places()
        if not places:
            return 0, 0
        (first, offset), (last, end) = places[0], places[-1]
        each = max(2, self.rows // (last - first + 1))
        above = first * each + offset
        return above, above + len(places) + len(self._lines(last)) - 1 - end + (len(self._passages) - 1 - last) * each

    def go_to(self, entry: int, centred: bool = False) -> None:
        self.entry = max(0, min(entry, self.last))
        self._reveal = 0.45 if centred else 0
        self.following = self.entry == self.last and bool(self.loaded and self.loaded.is_unfinished)

    def go_to_next_of(self, entries: Sequence[int]) -> None:
        """Go to the next of these entries or, from the last one, to the first."""
        self.go_to(min((entry for entry in entries if entry > self.entry), default=min(entries)), centred=True)

    def scroll_lines(self, by: int) -> None:
        if not self._passages:
            return
        self._place_top()
        if abs(by) >= _MIN_JUMP:
            top, total = self.extent()
            self._top = max(0, min(len(self._passages) - 1, (top + by) * len(self._passages) // total)), 0
        else:
            self._top = self._shifted(self._top, by)
        self.following = False
        self._place_top()
        entries = [self._passages[index][0] for index, _ in self._places()]
        self.entry = max(entries[0], min(self.entry, entries[-1]))

    def move(self, by: int) -> None:
        """Move to the next step, once the rest of this one has been scrolled into view."""
        if not self._passages:
            return
        if abs(by) >= FAR:
            self.go_to(0 if by < 0 else self.last)
            self._top = (0, 0) if by < 0 else self._last_top()
            self._reveal = None
            return
        self._place_top()
        entry, places = self.entry, self._places()
        edge = places[-1 if by > 0 else 0]
        beyond = self._shifted(edge, by)
        if beyond != edge and self._passages[beyond[0]][0] == entry:
            self.scroll_lines(by)
        elif by < 0 and entry and self._passages[edge[0]][0] == entry:
            self.scroll_lines(by)
            self.entry = entry - 1
        else:
            self.go_to(entry + by)

    def page(self, direction: int) -> None:
        before = self._top
        self.scroll_lines(direction * max(2, self.rows - 2))
        if self._top == before:
            self.move(direction * FAR)

    def toggle(self) -> None:
        self.unfolding.toggled ^= {self.entry}
        self._rebuild()
        self._reveal = 0

    def toggle_all(self) -> None:
        self.unfolding = Unfolding(not self.unfolding.everything)
        self._rebuild()
        self._reveal = 0

    def click_line(self, y: int) -> None:
        if y < len(places := self._places()):
            entry = self._passages[places[y][0]][0]
            if entry == self.entry:
                self.post_message(self.Opened())
            self.entry = entry
            self.following = False

    def _match_from(self, place: Place, phrases: Sequence[str] = ()) -> Place | None:
        """Return the next match in the cursor's entry. Given phrases, its line must hold one of them."""
        for index in range(place[0], bisect_left(self._passages, (self.entry + 1, 0))):
            if self._conversation and self._conversation.may_hold(self._passages[index], self.highlight):
                for at, shown in enumerate(self._lines(index)):
                    text = "".join(text for text, _ in shown.spans).lower()
                    if (index, at) >= place and any(phrase in text for phrase in phrases or (self.highlight,)):
                        return index, at
        return None

    def show_match(self, below: bool, phrases: Sequence[str] = ()) -> bool:
        """Scroll to a match in the cursor's entry, unfolding it if need be, and return whether there is one.

        With `below`, the matches that are already in view are passed over.
        """
        if not self._passages:
            return False
        self._place_top()
        start = (self._cursor_place()[0], 0)
        if not below and not self.unfolding.is_open(self.entry) and self._match_from(start, phrases) is None:
            self.toggle()
            self._place_top()
        places = self._places()
        start = (places[-1][0], places[-1][1] + 1) if below else start
        found = (self._match_from(start, phrases) if phrases else None) or self._match_from(start)
        if found and found not in places:
            self._top = self._shifted(found, -2)
            self.following = False
        return found is not None
