"""What has happened in all runs, the newest first."""

from collections.abc import Iterable, Sequence

from cube_tui.protocol.answers import Event
from cube_tui.render.lines import Line, cells, line, link
from cube_tui.render.trends import brief_event_lines, event_line
from cube_tui.ui.state.news import News
from cube_tui.ui.widgets.list_pane import ListPane


class ActivityPane(ListPane):
    QUIET_CURSOR = True

    def __init__(self, news: News) -> None:
        super().__init__()
        self._news = news
        self._held: Event | None = None
        self._widths = (0, 0)

    def length(self) -> int:
        return len(self._news.events)

    @property
    def event(self) -> Event | None:
        return self._news.events[self.index] if self._news.events else None

    def item_lines(self, index: int) -> Sequence[Line]:
        event = self._news.events[index]
        return [event_line(event, self._news.is_new(event), self._widths, self.text_width)]

    def why_empty(self) -> Iterable[Line]:
        return [line(("New failures, and runs that start, end or go silent, appear here.", "muted"))]

    def moved(self) -> None:
        self._held = self.event if self.index else None

    def update(self) -> None:
        events, unseen, most = self._news.events, self._news.unseen, self.text_width // 4
        if not self.in_focus:
            self._held, self.cursor.index = None, self.cursor.index if self.mouse_hover else 0
        if self._held in events and self._held:
            self.cursor.keep_line(events.index(self._held))
        widest = (
            max((cells(getattr(event, name)[:60]) for event in events), default=0) for name in ("run_name", "name")
        )
        self._widths = min(most, next(widest)), min(most, next(widest))
        self.redraw()
        self.label(
            [("Activity", "strong")], [link((f"{unseen:,} new", "bad strong"), "screen.newest_failure")] * bool(unseen)
        )


class ActivityBar(ActivityPane):
    ITEM_HEIGHT = 2

    def item_lines(self, index: int) -> Sequence[Line]:
        event = self._news.events[index]
        return brief_event_lines(event, self._news.is_new(event), self.text_width)
