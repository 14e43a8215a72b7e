"""Running and cancelling the suite that a view shows."""

from typing import Any, ClassVar

from textual.binding import BindingType

from cube_tui.model.host_paths import host_of
from cube_tui.model.suite import SuiteRun
from cube_tui.scoring.diagnosis import origin
from cube_tui.ui.actions import files
from cube_tui.ui.actions.rubric import RubricActions
from cube_tui.ui.keys import bindings


class SuiteActions(RubricActions):
    BINDINGS: ClassVar[list[BindingType]] = bindings("cancel")

    @property
    def suite(self) -> SuiteRun | None:
        raise NotImplementedError

    def live_suites(self) -> list[str]:
        """The folders that cancelling stops."""
        return [self.suite.folder] if self.suite and self.suite.live else []

    @property
    def may_rerun(self) -> bool:
        suites = self.workspace.suites
        return self.suite is not None and suites.is_ours(self.suite) and not suites.is_going(self.suite)

    def rerun(self, **changes: Any) -> str:
        assert self.suite is not None
        return self.workspace.suites.start(self.suite.name, self.suite, **changes)

    @property
    def broken_at(self) -> tuple[str, int] | None:
        """The line that kept the suite from starting."""
        frame = origin(self.suite.start_error) if self.suite and self.suite.start_error else None
        return frame[:2] if frame else None

    @property
    def may_editor(self) -> bool:
        return self.broken_at is not None

    def action_editor(self) -> None:
        if place := self.broken_at:
            files.edit(self, *place, host_of(self.suite.folder) if self.suite else None)

    @property
    def may_cancel(self) -> bool:
        return bool(self.live_suites())

    def action_cancel(self) -> None:
        folders, known, suites = self.live_suites(), self.session.suites, self.workspace.suites
        if lost := next(filter(suites.is_out_of_reach, folders), ""):
            self.say(f"Nothing is cancelled, as {host_of(lost)} is out of reach.", "warning")
        elif any(folder in known and known[folder].stage == "close" for folder in folders):
            from cube_tui.ui.dialogs.choice import Choice

            answer = ("kill it", lambda: suites.cancel(folders, force=True))
            self.app.push_screen(Choice("benchmark.close() is still running.", {"k": answer}))
        else:
            suites.cancel(folders)
            self.say("Cancelling; benchmark.close() still runs.")
