"""Editing the rubric, and what the scores are measured from."""

from typing import ClassVar

from textual.binding import BindingType

from cube_tui.model.row import Row
from cube_tui.ui.actions import files
from cube_tui.ui.keys import bindings
from cube_tui.ui.view import View


class RubricActions(View):
    BINDINGS: ClassVar[list[BindingType]] = bindings("edit_rubric include_errors pin")

    @property
    def row(self) -> Row | None:
        """The episode at hand."""
        return None

    def _rubric_files(self) -> list[str]:
        """A broken one first, then the one that scores the episode at hand."""
        session, row = self.session, self.row
        claims = session.book.claims(row.scenario, row.task) if row else []
        return [
            *session.state.scoring_errors,
            *(rubric.path for rubric in (*claims, *session.book.rubrics) if rubric.path),
        ]

    @property
    def may_edit_rubric(self) -> bool:
        return bool(self.session.state.scoring_errors or self.session.book.rubrics)

    def action_edit_rubric(self) -> None:
        for path in self._rubric_files()[:1]:
            number = self.session.state.scoring_errors.get(path, "").removeprefix("line ").partition(":")[0]
            files.edit(self, path, int(number) if number.isdigit() else 1)

    def action_include_errors(self) -> None:
        self.session.include_errors = not self.session.include_errors
        self.say("Errors now count in the mean." if self.session.include_errors else "Errors are left out of the mean.")

    def action_pin(self) -> None:
        self.session.pin(not self.session.pinned)
        self.say(
            "Changes are now measured from these scores."
            if self.session.pinned
            else "Changes show the last move again."
        )
