"""A window on a list of episodes, with a cursor that stays on its episode, whatever happens to the rest."""

from cube_tui.model.row import Row, RowKey
from cube_tui.protocol.answers import Window
from cube_tui.protocol.requests import ListEpisodes, Query
from cube_tui.render.columns import Column, arrange, header, row_line
from cube_tui.render.episodes import STUCK_SECONDS, episode_columns
from cube_tui.render.lines import BLANK, Line
from cube_tui.ui.pages.scope import Scope
from cube_tui.ui.panels import ListPanel
from cube_tui.ui.session import Live, Session

_LEAST_MARGIN = 60  # rows fetched on each side of the cursor
_FAILURES, _MOVED = "is:failing ", "is:moved "  # with a space, which no typed filter ends in
_SHOWN_AS = {_FAILURES: "failures", _MOVED: "moved"}


class Listing:
    def __init__(self, session: Session, scope: Scope) -> None:
        self._session, self.scope = session, scope
        self.filter = ""
        self.failures_only = self.moved_only = False
        self.sort, self.descending = "path", False
        self.added_columns: dict[str, str] = {}  # each with its field's full name
        self.sort_column: dict[str, str] = {}
        self.stuck_seconds = STUCK_SECONDS
        self.window, self.shown = Window(), self.query  # the last answer, and the query that it is for
        self.live = Live(session, Window, steers_keys=True)
        self.panel = ListPanel(lambda: self.window.size, self._line, self._moved)
        self.panel.header = lambda width: header(self._columns(width), self.shown.sort, self.shown.descending)
        self.panel.marked = lambda line: (
            isinstance(line.target, Row) and any(line.target.key == row.key for row in session.marked)
        )
        self._held: RowKey | None = None
        self._jumps = 0  # to places outside the window
        self._has_moved = False
        self._empty_at = session.version
        self._taken: object = None
        self._arranged: tuple[object, list[Column[Row]]] = (None, [])

    @property
    def query(self) -> Query:
        own = (_FAILURES * self.failures_only, _MOVED * self.moved_only, self.filter)
        return Query(
            paths=tuple(self.scope.paths),
            filters=(*self.scope.filters, *filter(None, own)),
            matches=self.scope.matches,
            sort=self.sort,
            descending=self.descending,
            include_errors=self._session.include_errors,
        )

    @property
    def filters(self) -> list[str]:
        """Its own, as they hold for the rows on show."""
        return [_SHOWN_AS.get(text, text) for text in self.shown.filters[len(self.scope.filters) :]]

    def _row_at(self, index: int) -> Row | None:
        at = index - self.window.start
        return self.window.rows[at] if 0 <= at < len(self.window.rows) else None

    @property
    def row(self) -> Row | None:
        return self._row_at(self.panel.index)

    def _moved(self) -> None:
        self._held, self._has_moved = self.row.key if self.row else None, True
        window, index, margin = self.window, self.panel.index, self.panel.rows + 4
        end = window.start + len(window.rows)
        if self.row is None:
            self._jumps += 1
        elif (window.start and index - margin < window.start) or (end < window.size and index + margin > end):
            self.live.ask_again()

    def go_to(self, row: Row) -> None:
        self._held = row.key
        self._jumps += 1
        self.update()

    def sort_by(self, name: str, descending: bool) -> None:
        self.sort, self.descending, self._held = name, descending, None
        self._jumps += 1
        self.panel.cursor = 0

    def _request(self) -> ListEpisodes:
        query, margin = self.query, max(_LEAST_MARGIN, 2 * self.panel.rows + 8)
        same_rows = (query.paths, query.filters) == (self.shown.paths, self.shown.filters)
        return ListEpisodes(query, self.panel.index if same_rows else 0, self._held, margin, 2 * margin)

    def update(self) -> None:
        live = self.live
        if live.request is not self._taken and isinstance(live.request, ListEpisodes):
            self._taken = live.request
            self._take(live.request, live.answer or Window())
        if not (self.window.size or self.query.filters) and self._empty_at != self._session.version:
            self._empty_at = self._session.version  # the first rows may have come, and the next key is meant for them
            self._jumps += 1
        live.follow(self._subject, self._request)

    @property
    def _subject(self) -> object:
        return self.query, self._jumps

    def _take(self, request: ListEpisodes, window: Window) -> None:
        self.window, self.shown, self._arranged = window, request.query, (None, [])
        held = next((at for at, row in enumerate(window.rows, window.start) if row.key == self._held), None)
        if held is not None:
            self.panel.top = max(0, self.panel.top + held - (self.panel.cursor or 0))  # it keeps its line on screen too
            self.panel.cursor = held
        elif self.live.subject == self._subject and request.around == self._held:
            self.panel.cursor = window.place
            # While the first rows arrive in any order, the cursor waits at the top.
            if self._has_moved or not self.live.asked_while_busy:
                self._held = self.row.key if self.row else None
        elif self.live.subject == self._subject:  # the cursor has gone on meanwhile
            self.live.ask_again()

    def in_view(self) -> list[Row]:
        top = max(0, min(self.panel.top, self.window.size - self.panel.rows))
        return [row for at in range(top, top + self.panel.rows) if (row := self._row_at(at))]

    def _columns(self, width: int) -> list[Column[Row]]:
        added = {**self.added_columns, **self.sort_column}
        key = (width, self.stuck_seconds, added)
        if self._arranged[0] != key:
            sample = self.window.sample or self.window.rows
            columns = episode_columns(sample, self._session.is_stale, self.stuck_seconds, self.shown.sort, added)
            self._arranged = key, arrange(columns, width)
        return self._arranged[1]

    def _line(self, index: int, width: int) -> Line:
        row = self._row_at(index)
        return row_line(self._columns(width), row) if row else BLANK
