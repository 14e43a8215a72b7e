"""Running a suite's task again, to look closer: alone, paused, under pdb, with `why`, or as a replay."""

from typing import ClassVar

from textual.binding import BindingType

from cube_tui.model.episode import Status
from cube_tui.model.row import Row
from cube_tui.suites.investigation import commands as investigations
from cube_tui.ui.actions import files
from cube_tui.ui.actions.episode import EpisodeActions
from cube_tui.ui.keys import bindings
from cube_tui.ui.navigation import ShowEpisode, ShowView
from cube_tui.ui.view import Hints


class Investigations(EpisodeActions):
    BINDINGS: ClassVar[list[BindingType]] = bindings("step_task pdb why replay")

    @property
    def may_run_task(self) -> bool:
        return self.may_rerun and self.row is not None

    may_step_task = may_run_task

    @property
    def may_investigate(self) -> bool:
        """These run on this machine."""
        return self.may_rerun and self.suite is not None and investigations.is_ours(self.suite)

    @property
    def may_pdb(self) -> bool:
        return self.may_investigate and self.row is not None

    may_why = may_pdb

    def investigation_hints(self) -> Hints:
        """For an episode that gives cause to."""
        row = self.row
        suspect = row is not None and (row.failing or bool({"unproven", "flaky"} & {*(row.labels or ())}))
        return [("why", "why"), ("pdb", "pdb")] * suspect

    def action_step_task(self) -> None:
        if row := self.row:
            folder = self.rerun(tasks=(row.scenario,), paused=True, repeat=1, stress=False, reset_check="none")
            awaited = Row(folder, row.scenario, Status.INCOMPLETE, scenario=row.scenario, activity="queued")
            self.post_message(ShowEpisode(awaited, self.workspace.listing))

    def action_pdb(self) -> None:
        if self.row and self.suite:
            files.hand_over(self, *investigations.pdb_command(self.suite, self.row.scenario))

    def _follow(self, title: str, folder: str) -> None:
        self.workspace.suites.investigate(folder)
        self.post_message(ShowView("episodes", self.workspace.listing_of_suites(title, [folder])))

    def action_why(self) -> None:
        if self.row and self.suite:
            self._follow(f"why {self.row.scenario}", investigations.start_why(self.suite, self.row.scenario))

    @property
    def may_replay(self) -> bool:
        return (
            self.may_investigate and self.suite is not None and self.suite.kind == "suite" and bool(self.suite.finished)
        )

    def action_replay(self) -> None:
        if self.suite:
            self._follow(f"replay of {self.suite.name}", investigations.start_replay(self.suite))
