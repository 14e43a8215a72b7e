"""The first moments: start suites, look for results, and open one run on its episodes or several on the overview."""

import os
import time

from cube_tui.ui.navigation import ShowView
from cube_tui.ui.setup import Setup
from cube_tui.ui.state.workspace import Workspace

# Seconds from the first run that is listed, while the first look at the files goes on.
_KEYS_WAIT = 1.5
_VIEW_WAITS = 8.0  # after this, the overview stays


def first_view(setup: Setup) -> str:
    """One suite, or one file, needs no look at the files to tell."""
    named = [*setup.modules, *setup.paths]
    return (
        "episodes" if len(named) == 1 and not setup.home and (setup.modules or os.path.isfile(named[0])) else "overview"
    )


class Opening:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self.undecided = first_view(workspace.setup) == "overview" and not workspace.setup.demo
        self._first_run_at: float | None = None

    def start(self) -> None:
        workspace = self._workspace
        setup, session = workspace.setup, workspace.session

        def found(folders: list[str]) -> None:
            workspace.board.searching = False
            if new := [folder for folder in folders if not session.is_watched(folder)]:
                session.watch([*session.folders, *new])

        if setup.find_results:
            session.background(setup.find_results, found)
        for name in setup.modules:
            workspace.suites.start(name)

    @property
    def _waited(self) -> float:
        return 0.0 if self._first_run_at is None else time.monotonic() - self._first_run_at

    @property
    def holds_keys(self) -> bool:
        return self.undecided and self._waited < _KEYS_WAIT

    def give_up(self) -> None:
        """Once a key has been acted on, the view is the user's."""
        self.undecided = False

    def decide(self) -> ShowView | None:
        if not self.undecided:
            return None
        workspace, now = self._workspace, time.monotonic()
        board, home = workspace.board, workspace.setup.home
        listed = [entry for entry in board.entries if entry.run or entry.suite or entry.cube]
        live = [entry for entry in listed if entry.suite and entry.suite.live]
        if listed and self._first_run_at is None:
            self._first_run_at = now
        if home and len(live) == 1:  # which is what one comes back for
            self.undecided = False
            return ShowView("episodes", workspace.listing_of(live[0]))
        if not (board.is_complete or self._waited > _VIEW_WAITS or (len(listed) > 1 and not home)):
            return None
        self.undecided = False
        is_one_run = board.is_complete and len(listed) == 1 and not listed[0].cube and not workspace.setup.modules
        if hosts := workspace.session.state.hosts:  # one that has yet to answer may have more
            is_one_run &= all(host.phase == "connected" for host in hosts)
            return ShowView("episodes") if is_one_run else None
        return ShowView("episodes") if is_one_run or not (listed or home) else None
