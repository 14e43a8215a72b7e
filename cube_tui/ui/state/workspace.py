"""All that the screens share."""

import os
from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING

from cube_tui.protocol.answers import Event
from cube_tui.render.overview import Entry
from cube_tui.search.terms import SearchTerm
from cube_tui.ui.keys import Keymap
from cube_tui.ui.setup import Setup
from cube_tui.ui.state.feed import EpisodeLoader
from cube_tui.ui.state.listing import Listing
from cube_tui.ui.state.news import News
from cube_tui.ui.state.overview_rows import OverviewRows
from cube_tui.ui.state.scope import ListScope
from cube_tui.ui.state.session import Session
from cube_tui.ui.state.suite_control import SuiteControl
from cube_tui.ui.state.theming import Theming

if TYPE_CHECKING:
    from cube_tui.suites.investigation.console import History

_MOST_LISTINGS = 200


class Workspace:
    def __init__(self, setup: Setup, colours: int, wake: Callable[[], None], bell: Callable[[], None]) -> None:
        self.setup, self.colours = setup, colours
        self.session = Session(setup, wake)
        self.feed = EpisodeLoader(self.session)
        self.suites = SuiteControl(self.session, self._follow_rerun, bell)
        self.board = OverviewRows(self.session, self.suites)
        self.news = News(self.session)
        self.keymap = Keymap(setup.keys)
        self.theming = Theming(setup.theme, setup.configured_theme, colours)
        self.everything = Listing(self.session, ListScope("all runs", list(self.session.folders)))
        self.listing = self.everything  # what Episodes and Totals show
        self.filter_history: list[str] = []
        self.search_history: list[SearchTerm] = []  # the last is the one on show
        self.wanted_tab = ""  # of the view that is being opened
        self._listings: dict[str, Listing] = {}

    @cached_property
    def console_history(self) -> "History":
        from cube_tui.suites.investigation.console import History

        return History()

    def update(self, runs_in_view: bool) -> None:
        self.board.update(runs_in_view)
        self.everything.scope.paths[:] = paths = self.board.paths
        self.everything.scope.title = self._title()
        self.news.update(
            [*self.session.folders, *sorted(self.suites.ever_started | {*paths} - {*self.session.folders})]
        )

    def _title(self) -> str:
        listed = self.board.listed
        names = [*self.setup.modules, *(os.path.basename(folder) or folder for folder in self.session.folders)]
        if len(listed) == 1 and not any(map(os.path.isfile, self.session.folders[:1])):
            return listed[0].name
        return names[0] if len(names) == 1 and len(listed) < 2 else "all runs"

    def listing_of(self, entry: Entry) -> Listing | None:
        """Each run keeps its cursor, sort and filter."""
        scope = self.board.scope_of(entry)
        if scope is None:
            return None
        listing = self._listings.pop(entry.key, None) or Listing(self.session, scope)
        listing.scope.title, listing.scope.paths[:] = scope.title, scope.paths
        self._listings[entry.key] = listing
        if len(self._listings) > _MOST_LISTINGS:
            del self._listings[next(iter(self._listings))]
        return listing

    def listing_for(self, event: Event) -> Listing:
        """Of the run that it is about; or, after a rescoring, of what moved."""
        entry = next((one for one in self.board.entries if one.run and one.run.key == event.run_key), None)
        listing = (self.listing_of(entry) if entry else None) or self.everything
        listing.moved_only |= event.kind == "rescored"
        return listing

    def key_of(self, listing: Listing) -> str | None:
        return next((key for key, known in self._listings.items() if known is listing), None)

    def listing_of_suites(self, title: str, folders: list[str]) -> Listing:
        listing = Listing(self.session, ListScope(title, folders))
        if len(folders) == 1:
            self._listings[f"cube {title}"] = listing
        return listing

    def _follow_rerun(self, old: str, new: str) -> None:
        for listing in {self.listing, self.everything}:
            listing.scope.follow(old, new)
        self.news.note_rerun(old)

    @property
    def own_problems(self) -> list[str]:
        return [*self.keymap.problems, *self.theming.problems]

    @property
    def notice_count(self) -> int:
        return len(self.own_problems) + sum(self.session.notices.counts.get(kind, 0) for kind in ("error", "warning"))

    def live_suites_in_view(self) -> list[str]:
        """Those that are this dashboard's concern: started here, or open in its list."""
        started = {*self.suites.started.values(), *self.suites.investigations}
        return [folder for folder in self.suites.live() if folder in started or self.listing.scope.covers(folder)]
