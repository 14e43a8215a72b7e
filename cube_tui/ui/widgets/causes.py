"""The "Why it fails" pane groups a list's failures by cause, and then lists what is odd about its episodes."""

from collections.abc import Iterable, Sequence

from msgspec import structs

from cube_tui.model.episode import ERRORS, FAILING, Status
from cube_tui.model.totals import Group
from cube_tui.protocol.answers import Groups
from cube_tui.protocol.requests import GroupEpisodes, Match, Query
from cube_tui.render.lines import Line, line
from cube_tui.render.oddities import oddities_in_brief, oddity_line, oddity_opens
from cube_tui.render.trends import cause_line
from cube_tui.search.messages import CountOddities, Oddities
from cube_tui.text import count
from cube_tui.ui.state.scope import ListScope
from cube_tui.ui.state.session import LiveQuery, Session
from cube_tui.ui.widgets.list_pane import ListPane

FAILING_MATCH = Match("status", tuple(sorted(FAILING)))
_MAX_CAUSES = 50


class Causes(ListPane):
    QUIET_CURSOR = True

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self._live = LiveQuery(session, Groups, backoff=8, min_interval=2)
        self._live_oddities = LiveQuery(session, Oddities, backoff=40, min_interval=2)
        self._answer: Groups | None = None
        self._oddities: Oddities | None = None
        self._scope: ListScope | None = None

    @property
    def _groups(self) -> list[Group]:
        return self._answer.groups if self._answer else []

    @property
    def _odd_counts(self) -> list[tuple[str, int]]:
        return list(self._oddities.counts.items()) if self._answer and self._oddities else []

    def length(self) -> int:
        return len(self._groups) + len(self._odd_counts)

    def item_lines(self, index: int) -> Sequence[Line]:
        groups = self._groups
        most = groups[0].totals.n if groups else 0
        if index < len(groups):
            return [cause_line(groups[index], most, self.text_width)]
        word, number = self._odd_counts[index - len(groups)]
        at_least = bool(self._oddities and word in self._oddities.incomplete)
        return [oddity_line(word, number, at_least, most, self.text_width)]

    def empty_lines(self) -> Iterable[Line]:
        return [line(("No episode has failed." if self._answer else "", "muted"))]

    def update(self, scope: ListScope | None) -> None:
        self._scope = scope
        self._answer = self._oddities = None
        if scope and scope.paths:
            query = Query(paths=tuple(scope.paths), filters=scope.filters, matches=scope.matches)
            failing = structs.replace(query, matches=(*scope.matches, FAILING_MATCH))
            self._answer = self._live.get(GroupEpisodes(failing, ("cause",), _MAX_CAUSES, largest_first=True))
            if self._answer and self._session.state.checked:  # The first paint does not wait for the oddities.
                self._oddities = self._live_oddities.get(CountOddities(query, patient=True))
        self.redraw()
        totals = self._answer.totals if self._answer else None
        failed, errors = (totals.count(Status.FAILED), totals.count(*ERRORS)) if totals else (0, 0)
        counts = []
        if failed:
            counts.append(f"{failed:,} failed")
        if errors:
            counts.append(count(errors, "error"))
        below = oddities_in_brief(self._oddities) if self._oddities and self.length() > self.rows else ""
        title = "What is odd" if self._odd_counts and not self._groups else "Why it fails"
        self.label([(title, "strong")], [(", ".join(counts), "muted")] if counts else [], below)

    @property
    def chosen(self) -> ListScope | None:
        """Return the episodes of the cause at the cursor."""
        if not (self._scope and self.length()):
            return None
        if self.index < len(self._groups):
            title = self._groups[self.index].by["cause"]
            matches: tuple[Match, ...] = (FAILING_MATCH, Match("cause", (title,)))
        else:
            title, matches = oddity_opens(self._odd_counts[self.index - len(self._groups)][0])
        return self._scope.narrowed(f"{self._scope.title} › {title}", *matches)
