"""What has happened lately, and which failures the user has yet to see."""

from cube_tui.model.row import RowKey
from cube_tui.model.run import split_key
from cube_tui.protocol.answers import Activity, Event
from cube_tui.protocol.requests import ListActivity, Query
from cube_tui.ui.state.session import Live, Session

_MOST_EVENTS = 200


class News:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._live = Live(session, Activity, rest=8, least_rest=0.8)
        self.events: list[Event] = []
        self._answer: Activity | None = None
        self._seen: set[int] = set()  # the failures' numbers, above `_seen_up_to`
        self._seen_up_to = self._cleared = 0  # the last event, and how many failures, when all were marked seen
        self._total = 0
        self._replaced: set[str] = set()

    def update(self, paths: list[str]) -> None:
        if paths:
            self._live.get(ListActivity(Query(paths=tuple(paths)), _MOST_EVENTS))
        if (answer := self._live.answer) is not None and answer is not self._answer:
            self._answer, self.events, self._total = answer, answer.events, answer.new_failures
            for event in self.events:  # a cube goes by its name alone, however many runs of it there are
                if suite := self._session.suites.get(split_key(event.run_key)[0]):
                    event.run_name = suite.name
            self._seen |= {
                event.number
                for event in self.events
                if self.is_new(event) and event.row and event.row[0] in self._replaced
            }
            if self._total < self._cleared + len(self._seen):  # a folder was removed, or the service restarted
                self._cleared = max(0, self._total - len(self._seen) - sum(map(self.is_new, self.events)))

    def forget(self) -> None:
        """A new service numbers its events from the start."""
        self._seen, self._seen_up_to, self._cleared, self._total, self.events = set(), 0, 0, 0, []

    def is_new(self, event: Event) -> bool:
        return event.kind == "failure" and event.number > self._seen_up_to and event.number not in self._seen

    @property
    def unseen(self) -> int:
        return max(self._total - self._cleared - len(self._seen), sum(map(self.is_new, self.events)))

    @property
    def unseen_rows(self) -> set[RowKey]:
        return {event.row for event in self.events if event.row and self.is_new(event)}

    @property
    def newest_failure(self) -> Event | None:
        """One that is unseen, if there is any."""
        failures = [event for event in self.events if event.row]
        return next(filter(self.is_new, failures), failures[0] if failures else None)

    def see(self, row: RowKey) -> None:
        self._seen |= {event.number for event in self.events if event.row == row and self.is_new(event)}

    def note_rerun(self, folder: str) -> None:
        """The failures of a suite that has been run again are no longer news."""
        self._replaced.add(folder)
        self._answer = None

    def see_all(self) -> None:
        self._seen_up_to = max((event.number for event in self.events), default=0)
        self._seen, self._cleared = set(), self._total
