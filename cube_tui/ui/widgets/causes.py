"""Why it fails: the failures of a list, grouped by cause."""

from collections.abc import Iterable, Sequence

from cube_tui.model.episode import ERRORS, FAILING, Status
from cube_tui.protocol.answers import Groups
from cube_tui.protocol.requests import GroupEpisodes, Match, Query
from cube_tui.render.lines import Line, line
from cube_tui.render.trends import cause_line
from cube_tui.text import count
from cube_tui.ui.state.scope import Scope
from cube_tui.ui.state.session import Live, Session
from cube_tui.ui.widgets.list_pane import ListPane

FAILING_MATCH = Match("status", tuple(sorted(FAILING)))
_MOST_CAUSES = 50


class Causes(ListPane):
    QUIET_CURSOR = True

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._live = Live(session, Groups, rest=8, least_rest=2)
        self._answer: Groups | None = None
        self._scope: Scope | None = None

    def length(self) -> int:
        return len(self._answer.groups) if self._answer else 0

    def item_lines(self, index: int) -> Sequence[Line]:
        groups = self._answer.groups if self._answer else []
        return [cause_line(groups[index], groups[0].totals.n, self.text_width)]

    def why_empty(self) -> Iterable[Line]:
        return [line(("No episode has failed." if self._answer else "", "muted"))]

    def update(self, scope: Scope | None) -> None:
        if not self.is_shown:
            return
        self._scope, self._answer = scope, None
        if scope and scope.paths:
            query = Query(paths=tuple(scope.paths), filters=scope.filters, matches=(*scope.matches, FAILING_MATCH))
            self._answer = self._live.get(GroupEpisodes(query, ("cause",), _MOST_CAUSES, largest_first=True))
        self.redraw()
        totals = self._answer.totals if self._answer else None
        failed, errors = (totals.count(Status.FAILED), totals.count(*ERRORS)) if totals else (0, 0)
        remark = ", ".join(filter(None, (f"{failed:,} failed" * bool(failed), count(errors, "error") * bool(errors))))
        self.label([("Why it fails", "strong")], [(remark, "muted")] * bool(remark))

    @property
    def chosen(self) -> Scope | None:
        """The episodes of the cause at the cursor."""
        if not (self._scope and self._answer and self._answer.groups):
            return None
        cause = self._answer.groups[self.index].by["cause"]
        return self._scope.narrowed(f"{self._scope.title} › {cause}", FAILING_MATCH, Match("cause", (cause,)))
