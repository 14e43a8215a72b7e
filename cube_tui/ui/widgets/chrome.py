"""The top bar."""

import time

from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical
from textual.content import Content
from textual.widgets import Tab, Tabs

from cube_tui.render.lines import Span, link, spread, width_of
from cube_tui.text import count
from cube_tui.ui.navigation import VIEWS, ShowView
from cube_tui.ui.state.workspace import Workspace
from cube_tui.ui.widgets.styled import Lines


class ViewTabs(Tabs, can_focus=False):
    """Each view has its own, which stays on that view."""

    def __init__(self, view: str, workspace: Workspace) -> None:
        labels = {name: f"{workspace.keymap.label(name)} {name.capitalize()}" for name in VIEWS}
        tabs = (Tab(Content(f"[{text}]" if name == view else f" {text} "), id=name) for name, text in labels.items())
        super().__init__(*tabs, active=view)
        self.styles.width = sum(len(text) + 2 for text in labels.values())

    def on_tab_clicked(self, event: Tab.Clicked) -> None:
        event.prevent_default().stop()
        self.post_message(ShowView(event.tab.id or ""))


class Masthead(Vertical):
    """The views, the signs of life, and below them what the screen has to say first."""

    def __init__(self, view: str, workspace: Workspace) -> None:
        super().__init__()
        self._view, self._workspace = view, workspace
        self._status, self.banner = Lines("bar", id="status"), Lines(id="banner")

    def compose(self) -> ComposeResult:
        with Horizontal(id="top-bar"):
            yield ViewTabs(self._view, self._workspace)
            yield self._status
        yield self.banner

    def update(self) -> None:
        parts = [part for part in self._signs() if part[0]]
        width = self._status.size.width
        while len(parts) > 1 and width_of(parts) + 2 * len(parts) > width:
            parts.pop()
        spans = [span for part in parts for span in (("  ", ""), part)][1:]
        self._status.show([spread([], [*spans, (" ", "")], width)])

    def _signs(self) -> list[Span]:
        """Those at the end are dropped first."""
        workspace = self._workspace
        session, unseen = workspace.session, workspace.news.unseen
        live, silent = len(workspace.board.live_entries), workspace.board.silent
        state, notices = session.state, workspace.notice_count
        return [
            link(("FROZEN" * session.frozen, "info strong"), "screen.freeze"),
            ("scoring {:,} of {:,}".format(*state.scored) if state.scored else "", "accent"),
            (f"scoring {state.waiting:,}" if state.waiting > 20 and not state.scored else "", "accent"),
            link((f"✗ {unseen:,} new" if unseen else "", "bad strong"), "screen.newest_failure"),
            link((f"! {count(notices, 'notice')}" if notices else "", "warning"), "screen.notices"),
            link((f"● {live} live" if live else "", "accent"), "screen.overview"),
            link((f"? {silent} silent" if silent else "", "warning"), "screen.overview"),
            ("pinned" * session.pinned, "info"),
            ("" if state.mode == "events" else state.mode, "muted"),
            (time.strftime("%H:%M"), "muted"),
        ]
