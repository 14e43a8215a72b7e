"""Starts, follows and stops suites on the dashboard's behalf."""

import os
import threading
import time
from collections.abc import Callable, Iterable
from functools import partial
from typing import TYPE_CHECKING, Any

from cube_tui.model.host_paths import host_of
from cube_tui.model.suite import SuiteRun
from cube_tui.protocol.answers import Refused
from cube_tui.protocol.hosts import OrderSuite, StartSuite
from cube_tui.protocol.messages import AnyAnswer
from cube_tui.protocol.requests import LookAt
from cube_tui.suites.history.runs import is_alive
from cube_tui.suites.investigation.commands import is_ours, options_of
from cube_tui.suites.supervision.launch import LaunchError, launch, new_folder, send_order, unusual
from cube_tui.ui.state.session import Session

if TYPE_CHECKING:
    from cube_tui.suites.supervision.prewarm import Spares


def _raise_if_refused(answer: AnyAnswer) -> None:
    if isinstance(answer, Refused):
        raise LaunchError(answer.why)


class SuiteControl:
    def __init__(self, session: Session, on_rerun: Callable[[str, str], None], bell: Callable[[], None]) -> None:
        self._session, self._on_rerun, self._bell = session, on_rerun, bell
        self.started: dict[str, str] = {}  # the latest folder of each module started here
        self._host_runs = session.setup.host_runs
        self.ever_started: set[str] = set()
        self.investigations: set[str] = set()  # the runs of `why` and `replay` started here
        self._awaited = ""  # the last of them, until its end has been acted on
        self._watched: list[SuiteRun] = []
        self._spares = None
        if session.setup.rerun_on_save:
            from cube_tui.suites.supervision.prewarm import Spares

            self._spares = Spares()
            threading.Thread(target=self._watch_saves, args=(self._spares,), daemon=True).start()
        self._heard: dict[str, bool] = {}  # live runs, and whether each has failed yet

    def all(self) -> list[SuiteRun]:
        return sorted(self._session.suites.values(), key=lambda run: -run.started)

    def latest(self, *names: str) -> SuiteRun | None:
        """On the machine where suites are started."""
        runs = (run for run in self.all() if run.kind == "suite" and host_of(run.folder) == host_of(self._host_runs))
        return next((run for run in runs if run.name in names or run.module in names), None)

    def live(self) -> list[str]:
        known = (folder for folder, run in self._session.suites.items() if run.live)
        return [
            folder
            for folder in dict.fromkeys((*known, *self.started.values(), *self.investigations))
            if self._is_alive(folder)
        ]

    def _is_alive(self, folder: str) -> bool:
        """And within reach."""
        if not host_of(folder):
            return is_alive(folder)
        run = self._session.suites.get(folder)
        return (run is None or run.live) and not self.is_out_of_reach(folder)

    def is_out_of_reach(self, folder: str) -> bool:
        return any(host.name == host_of(folder) and host.phase == "lost" for host in self._session.state.hosts)

    def is_ours(self, run: SuiteRun) -> bool:
        """A host's run is only ever run again on that host, and only if the user has named it with --host."""
        return os.path.dirname(run.folder) == self._host_runs if self._host_runs else is_ours(run)

    def start(self, name: str, like: SuiteRun | None = None, **changes: Any) -> str:
        """`like` is the run to repeat: it lends its settings, and its place on screen."""
        options, shown = self._session.setup.options, like
        like = self.latest(name) or like if like and like.kind != "suite" else like
        if like is not None and name not in self.started and not self._host_runs:
            options = options_of(like)._replace(**unusual(options))
        earlier = like or self.latest(name)
        # A paused run waits for a person, so nothing queues behind it.
        suites = self._session.suites
        after = [folder for folder in self.live() if folder not in suites or not suites[folder].settings["paused"]]
        after = [folder for folder in after if host_of(folder) == host_of(self._host_runs)]
        options, verdicts = options._replace(**changes), earlier.verdicts if earlier else None
        if self._host_runs:
            folder = new_folder(self._host_runs, name)
            request = StartSuite(folder, name, unusual(options), tuple(after), verdicts)
            self._session.ask(request, partial(self._started_on_host, request))
        else:
            folder = launch(name, options, after=after, earlier=verdicts, spares=self._spares)
        self.started[name] = folder
        self.ever_started.add(folder)
        self._heard[folder] = False
        self._session.ask(LookAt(folder))
        for replaced in filter(None, (earlier, shown)):
            self._on_rerun(replaced.folder, folder)
        return folder

    def _started_on_host(self, request: StartSuite, answer: AnyAnswer) -> None:
        if isinstance(answer, Refused):
            self.ever_started.discard(request.folder)
            if self.started.get(request.name) == request.folder:
                del self.started[request.name]
        _raise_if_refused(answer)

    def investigate(self, folder: str) -> None:
        self.investigations.add(folder)
        self._awaited = folder
        self._session.ask(LookAt(folder))

    def take_finished_investigation(self) -> SuiteRun | None:
        run = self._session.suites.get(self._awaited)
        if run is None or run.live:
            return None
        self._awaited = ""
        return run

    def is_going(self, run: SuiteRun) -> bool:
        """It, or a later run of its cube that was started here."""
        latest = self.started.get(run.name, run.folder)
        return run.live or (latest != run.folder and latest in self.live())

    def cancel(self, folders: Iterable[str], force: bool = False) -> None:
        for folder in sorted(folders, reverse=True):  # the queued first, or they would start
            self.order(folder, "kill" if force else "cancel")

    def order(self, folder: str, do: str, **details: Any) -> None:
        if host_of(folder):
            self._session.ask(OrderSuite(folder, do, details), _raise_if_refused)
        else:
            send_order(folder, do, **details)

    def tick(self) -> None:
        suites = self._session.suites
        for folder, run in suites.items():
            if run.live or folder in self._heard:
                failed = run.finished > run.passed
                if self._session.setup.bell and (not run.live or failed > self._heard.get(folder, False)):
                    self._bell()
                self._heard[folder] = failed
                if not run.live:
                    del self._heard[folder]
        self._watched = [suites[folder] for folder in self.started.values() if folder in suites]

    def _watch_saves(self, spares: "Spares") -> None:
        """On a thread of its own, as the time from a save to its verdict starts here."""
        from cube_tui.suites.supervision.saves import POLL_SECONDS, SaveWatch

        saves = SaveWatch()
        while True:
            time.sleep(POLL_SECONDS)
            for run in self._watched:
                spares.prepare(run)
                if saves.saved_since(run):
                    self._session.post(partial(self._rerun, run))

    def _rerun(self, run: SuiteRun) -> None:
        if self.started.get(run.name) == run.folder:
            self.cancel([run.folder] if run.live else [])
            self.start(run.name, run, first=tuple(task for task, passed in run.verdicts.items() if not passed))
