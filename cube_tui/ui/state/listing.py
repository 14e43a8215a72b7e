"""A window on a list of episodes, with a cursor that stays on its episode, whatever happens to the rest."""

from msgspec import structs

from cube_tui.model.row import Row, RowKey
from cube_tui.protocol.answers import GroupHeading, Window
from cube_tui.protocol.requests import WORST_FIRST, ListEpisodes, Outline, Query
from cube_tui.render.episode_list import Contents
from cube_tui.render.summary import COUNT_FILTERS
from cube_tui.ui.state.cursor import Cursor
from cube_tui.ui.state.scope import ListScope
from cube_tui.ui.state.session import Live, Session

_LEAST_MARGIN = 60  # rows fetched on each side of the cursor
_FAILURES, _MOVED = "is:failing ", "is:moved "  # with a space, which no typed filter ends in
_SHOWN_AS = {_FAILURES: "failures", _MOVED: "moved", **{f"{text} ": word for word, text in COUNT_FILTERS.items()}}
_NOWHERE = "/dev/null"  # an empty list of paths would mean all that is read


def _key(entry: Row | GroupHeading | None) -> RowKey | str | None:
    return entry.key if entry else None


class Listing:
    def __init__(self, session: Session, scope: ListScope) -> None:
        self._session, self.scope = session, scope
        self.filter = ""
        self.failures_only = self.moved_only = False
        self.sort, self.descending = WORST_FIRST, False
        self.outline: Outline | None = Outline()
        self.added_columns: dict[str, str] = {}  # each with its field's full name
        self.sort_column: dict[str, str] = {}
        self.cursor, self.contents = Cursor(), Contents()
        self.window, self.shown = Window(), self.query  # the last answer, and the query that it is for
        self.most_rows = 0
        self.live = Live(session, Window, steers_keys=True)
        self._entries: dict[int, Row | GroupHeading] = {}
        self._held: RowKey | str | None = None
        self._jumps = 0  # to places outside the window
        self._has_moved = False
        self._empty_at = session.version
        self._taken: object = None

    @property
    def query(self) -> Query:
        own = (_FAILURES * self.failures_only, _MOVED * self.moved_only, self.filter)
        return Query(
            paths=tuple(self.scope.paths) or (_NOWHERE,),
            filters=(*self.scope.filters, *filter(None, own)),
            matches=self.scope.matches,
            sort=self.sort,
            descending=self.descending,
            include_errors=self._session.include_errors,
        )

    @property
    def unfiltered(self) -> Query:
        return structs.replace(self.query, filters=self.scope.filters, sort="path", descending=False)

    @property
    def filters(self) -> list[str]:
        """Its own, as they hold for the rows on show."""
        return [_SHOWN_AS.get(text, text) for text in self.shown.filters[len(self.scope.filters) :]]

    @property
    def filter_text(self) -> str:
        """All that narrows it, for whatever shows totals of it."""
        own = ("failures" * self.failures_only, "moved" * self.moved_only, _SHOWN_AS.get(self.filter, self.filter))
        return " ".join(filter(None, (self.scope.filter_text, *own)))

    @property
    def title(self) -> str:
        """For its counts, which are of what the filters leave."""
        if not self.filters:
            return self.scope.title
        return f"{self.scope.title} › {'failures' if self.filters == ['failures'] else 'filtered'}"

    @property
    def is_filtered(self) -> bool:
        return bool(self.filter or self.failures_only or self.moved_only)

    def clear_filters(self) -> None:
        self.filter, self.failures_only, self.moved_only = "", False, False

    @property
    def as_scope(self) -> ListScope:
        return ListScope(self.scope.title, self.scope.paths, self.scope.matches, self.query.filters, self.filter_text)

    def entry_at(self, index: int) -> Row | GroupHeading | None:
        return self._entries.get(index)

    @property
    def entry(self) -> Row | GroupHeading | None:
        return self._entries.get(self.cursor.index)

    @property
    def row(self) -> Row | None:
        return self.entry if isinstance(self.entry, Row) else None

    def heading_of(self, index: int) -> GroupHeading | None:
        return next((one for one in reversed(self.window.headings) if one.place <= index), self.window.above)

    def moved(self) -> None:
        self.hold()
        window, index, margin = self.window, self.cursor.index, self.cursor.rows + 4
        end = window.start + len(self._entries)
        if self.entry is None:
            self._jumps += 1
        elif (window.start and index - margin < window.start) or (end < window.size and index + margin > end):
            self.live.ask_again()

    def go_to(self, row: Row) -> None:
        self._held, self._has_moved = row.key, True
        self._jumps += 1
        self.update()

    def to_the_top(self) -> None:
        self._held, self._has_moved, self.cursor.index, self.cursor.top = None, False, 0, 0
        self._jumps += 1

    def sort_by(self, name: str, descending: bool) -> None:
        self.sort, self.descending = name, descending
        self.to_the_top()

    def show_failures(self, only: bool) -> None:
        self.failures_only = only
        if only:
            self.outline = self.outline and Outline(self.outline.by)
            self.to_the_top()

    def show_only(self, word: str) -> None:
        """The episodes behind one of the counts; or, a second time, all again."""
        wanted = f"{COUNT_FILTERS[word]} "
        self.filter, self.failures_only = "" if self.filter == wanted else wanted, False

    def toggle(self, heading: GroupHeading) -> None:
        if self.outline:
            self.outline = structs.replace(self.outline, toggled=self.outline.toggled ^ {heading.key})

    def toggle_all(self) -> None:
        if self.outline:
            self._held = _key(self.heading_of(self.cursor.index))
            self.outline = Outline(self.outline.by, not self.outline.closed)

    def _request(self) -> ListEpisodes:
        query, margin, held = self.query, max(_LEAST_MARGIN, 2 * self.cursor.rows + 8), self._held
        same_rows = (query.paths, query.filters) == (self.shown.paths, self.shown.filters)
        row, heading = (None, held) if isinstance(held, str) else (held, None)
        return ListEpisodes(
            query,
            self.cursor.index if same_rows and self._has_moved else 0,
            row,
            margin,
            2 * margin,
            self.outline,
            heading,
        )

    @property
    def may_have_filled(self) -> bool:
        """It is empty, and has not asked since the index last changed."""
        return not (self.window.size or self.query.filters) and self._empty_at != self._session.version

    def update(self) -> None:
        live = self.live
        if live.request is not self._taken and isinstance(live.request, ListEpisodes):
            self._taken = live.request
            self._take(live.request, live.answer or Window())
        if self.may_have_filled:
            self._empty_at = self._session.version  # the first rows may have come, and the next key is meant for them
            self._jumps += 1
        live.follow(self._subject, self._request)

    @property
    def _subject(self) -> object:
        return self.query, self.outline, self._jumps

    def _take(self, request: ListEpisodes, window: Window) -> None:
        self.window, self.shown, self.most_rows = window, request.query, max(self.most_rows, window.size)
        self.contents.take((*window.rows, *window.sample))
        headings, rows = {heading.place: heading for heading in window.headings}, iter(window.rows)
        places = range(window.start, window.start + len(window.rows) + len(headings))
        self._entries = {place: headings.get(place) or next(rows) for place in places}
        held = next((place for place, entry in self._entries.items() if entry.key == self._held), None)
        if held is not None:
            self.cursor.keep_line(held)
        elif self.live.subject != self._subject:
            return
        elif (request.around or request.around_heading) == self._held:
            self.cursor.index = window.place
            if not isinstance(self._held, str) and isinstance(self.entry, GroupHeading) and not self.entry.closed:
                self.cursor.index += self._held is not None or not self._has_moved
            if self._has_moved:
                self._held = _key(self.entry)
        else:  # the cursor has gone on meanwhile
            self.live.ask_again()

    def hold(self) -> None:
        """Until the user has moved, the cursor stays on the first row, whichever that is."""
        self._held, self._has_moved = _key(self.entry), True

    def in_view(self) -> list[Row]:
        shown = (self._entries.get(place) for place in range(self.cursor.top, self.cursor.top + self.cursor.rows))
        return [entry for entry in shown if isinstance(entry, Row)]
