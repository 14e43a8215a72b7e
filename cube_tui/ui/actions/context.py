"""Every action group is built from these parts."""

from collections.abc import Callable, Iterable
from typing import Any, Literal, NamedTuple, Protocol

from textual.message import Message
from textual.screen import Screen

from cube_tui.model.row import UNREADABLE, Row, RowKey
from cube_tui.protocol.answers import Answer, FoundRow
from cube_tui.protocol.requests import GetRow
from cube_tui.text import clean
from cube_tui.ui.navigation import ShowEpisode
from cube_tui.ui.state.listing import Listing
from cube_tui.ui.state.workspace import Workspace


class ViewAction(NamedTuple):
    name: str  # It is one of the names in `keys.ACTIONS`.
    run: Callable[[], object]
    applies: bool = True
    title: str = ""  # It replaces the usual title, where the screen can say more exactly what the action does.


class ActionGroup(Protocol):
    def actions(self) -> Iterable[ViewAction]: ...


def is_episode(row: Row | None) -> bool:
    """Tell whether the row is a recorded episode, and not an unreadable file or a task that has yet to start."""
    return row is not None and row.format not in ("", UNREADABLE)


class ActionContext:
    """The context is all that an action may do to its screen: show a message or a dialog, go elsewhere, or update."""

    def __init__(self, screen: Screen[None], workspace: Workspace, update: Callable[[], None]) -> None:
        self.screen = screen
        self.workspace = workspace
        self.session = workspace.session
        self.update = update

    def say(self, text: str, severity: Literal["information", "warning", "error"] = "information") -> None:
        self.screen.notify(clean(text), severity=severity, timeout=6 + len(text) / 40, markup=False)

    def show_dialog(self, dialog: Screen[Any], closed: Callable[[Any], None] | None = None) -> None:
        self.screen.app.push_screen(dialog, closed)

    def go(self, message: Message) -> None:
        self.screen.post_message(message)

    def open_episode(self, key: RowKey, listing: Listing | None = None) -> None:
        def arrived(answer: Answer) -> None:
            if isinstance(answer, FoundRow) and answer.row:
                self.go(ShowEpisode(answer.row, listing or self.workspace.everything))
            else:
                self.workspace.activity.mark_seen(key)
                self.say("That episode is no longer there.")

        self.session.ask_before_more_keys(GetRow(key), arrived)
