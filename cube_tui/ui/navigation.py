"""Where a screen can ask to go. The app does the going, so that no screen imports another."""

from dataclasses import dataclass

from textual.message import Message

from cube_tui.model.row import Row
from cube_tui.ui.state.listing import Listing

VIEWS = ("overview", "episodes", "compare", "totals")


@dataclass
class ShowView(Message):
    name: str
    listing: Listing | None = None  # the episodes that the views are to show from now on
    tab: str = ""


class GoBack(Message):
    pass


@dataclass
class ShowEpisode(Message):
    row: Row
    listing: Listing  # which gives the next failure
    on_card: bool = False
    entry: int | None = None  # to open on, if not the culprit
    highlight: str = ""  # in lower case
    phrases: tuple[str, ...] = ()  # around the match that is meant, where a step has several


@dataclass
class ShowDiff(Message):
    a: Row
    b: Row


class StartDemo(Message):
    pass


class Trail:
    """The way back. Coming round to a place again drops the loop."""

    def __init__(self) -> None:
        self._places: list[tuple[str, Listing]] = []

    def leave(self, here: tuple[str, Listing], to: tuple[str, Listing]) -> None:
        self._places.append(here)
        if to in self._places:
            del self._places[self._places.index(to) :]

    def back(self) -> tuple[str, Listing] | None:
        return self._places.pop() if self._places else None
