"""Running and cancelling the suite that a page shows."""

from typing import Any

from cube_tui.model.suite import SuiteRun
from cube_tui.ui.pages.episode_actions import EpisodeActions
from cube_tui.ui.prompt import Choice


class SuiteActions(EpisodeActions):
    def live_runs(self) -> list[str]:
        """The folders that cancelling stops."""
        return [self.run.folder] if self.run and self.run.live else []

    def rerun(self, **changes: Any) -> str | None:
        run: SuiteRun | None = self.run
        if run is None or not self.shell.runs.may_rerun(run):
            self.shell.say("Only a debug suite that was recorded here can be run again.")
        elif run.live or self.shell.runs.started.get(run.name, run.folder) in self.shell.runs.live():
            self.shell.say(f"It is still going; {self.shell.keymap.label('cancel')} cancels it.")
        else:
            return self.shell.runs.start(run.name, run, **changes)
        return None

    def do_cancel(self) -> None:
        """Cancel the suite"""
        folders, suites = self.live_runs(), self.session.suites
        if not folders:
            self.shell.say("Nothing here is running.")
        elif any(folder in suites and suites[folder].stage == "close" for folder in folders):
            answer = ("kill it", lambda: self.shell.runs.cancel(folders, force=True))
            self.shell.prompt = Choice("benchmark.close() is still running.", {"k": answer})
        else:
            self.shell.runs.cancel(folders)
            self.shell.say("Cancelling; benchmark.close() still runs.")

    def do_cancel_episode(self) -> None:
        """Cancel this episode only"""
        self.order("cancel")
