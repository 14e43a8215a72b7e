"""A selection of episodes with a cursor that stays on its episode, whatever happens to the rest."""

from cube_tui.live.query import Query
from cube_tui.live.selection import Selection
from cube_tui.model.row import Row
from cube_tui.render.columns import Column, arrange, header, row_line
from cube_tui.render.episodes import STUCK_SECONDS, episode_columns
from cube_tui.render.lines import Line
from cube_tui.ui.pages.scope import Scope
from cube_tui.ui.panels import ListPanel
from cube_tui.ui.session import Session

_SAMPLE = 120


class Listing:
    def __init__(self, session: Session, scope: Scope) -> None:
        self._session, self.scope = session, scope
        self.query = Query()
        self.failures_only = self.moved_only = False
        self.stuck_seconds = STUCK_SECONDS
        self._basis = self._current_basis()
        # Kept current under a filter too, so that changing the filter needs no sorting.
        self.selection = self._unfiltered = Selection(session.board, scope.tests(session.state.links))
        self.panel = ListPanel(lambda: len(self.selection), self._line, self._hold)
        self.panel.header = lambda width: header(self._columns(width), self.selection.sort, self.selection.descending)
        self.panel.marked = lambda line: (
            isinstance(line.target, Row) and any(line.target.key == row.key for row in session.marked)
        )
        self._held: Row | None = None
        self._arranged: tuple[object, list[Column[Row]]] = (None, [])

    @property
    def row(self) -> Row | None:
        return self.selection[self.panel.index] if len(self.selection) else None

    @property
    def filters(self) -> list[str]:
        return [text for text in ("failures" * self.failures_only, "moved" * self.moved_only, self.query.text) if text]

    def _hold(self) -> None:
        self._held = self.row

    def go_to(self, row: Row) -> None:
        self._held = row
        self.update()

    def _current_basis(self) -> tuple[object, object]:
        covered = list(self.scope.paths), self._session.state.links
        return covered, (self.query.text, self.failures_only, self.moved_only)

    def _select(self, scope_changed: bool) -> None:
        session, whole = self._session, self._unfiltered
        if scope_changed:
            whole.tests = self.scope.tests(session.state.links)
            whole.rebuild()
        if (whole.sort, whole.descending) != (self.selection.sort, self.selection.descending):
            whole.order_by(self.selection.sort, self.selection.descending)
        flags = Query(f"{'is:failing' * self.failures_only} {'is:moved' * self.moved_only}")
        tests = [*flags.tests, *self.query.tests]
        self.selection = Selection(session.board, tests, whole) if tests else whole
        self._arranged = None, []
        self.panel.cursor = 0  # unless its episode is still listed
        if self.query.needs_calls:
            session.engine.read_all_calls()

    def update(self) -> None:
        if (basis := self._current_basis()) != self._basis:
            self._select(scope_changed=basis[0] != self._basis[0])
            self._basis = basis
        session, selection = self._session, self.selection
        current = session.board.current(self._held) if self._held else None
        if current and (index := selection.index(current)) is not None:
            self.panel.top = max(
                0, self.panel.top + index - (self.panel.cursor or 0)
            )  # it keeps its line on screen too
            self.panel.cursor = index
        elif not session.state.busy:  # while the first rows arrive in any order, the cursor waits at the top
            self._hold()

    def sort(self, by: str, descending: bool) -> None:
        self.selection.order_by(by, descending)
        self.panel.click(0)

    def in_view(self) -> list[Row]:
        top = max(0, min(self.panel.top, len(self.selection) - self.panel.rows))
        return [self.selection[at] for at in range(top, min(len(self.selection), top + self.panel.rows))]

    def _columns(self, width: int) -> list[Column[Row]]:
        key = (width, self.selection.version, self.stuck_seconds)
        if self._arranged[0] != key:
            size = len(self.selection)
            sample = [self.selection[at] for at in range(0, size, 1 + size // _SAMPLE)]
            columns = episode_columns(sample, self._session.is_stale, self.stuck_seconds, self.selection.sort)
            self._arranged = key, arrange(columns, width)
        return self._arranged[1]

    def _line(self, index: int, width: int) -> Line:
        return row_line(self._columns(width), self.selection[index])
