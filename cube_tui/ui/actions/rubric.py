"""These actions edit the rubric, and choose what the scores count and are measured from."""

from collections.abc import Iterator
from dataclasses import dataclass

from cube_tui.model.row import Row
from cube_tui.ui.actions import files
from cube_tui.ui.actions.context import ActionContext, ViewAction


@dataclass
class RubricActions:
    context: ActionContext
    row: Row | None = None

    def actions(self) -> Iterator[ViewAction]:
        session = self.context.session
        yield ViewAction("edit_rubric", self._edit, bool(session.state.scoring_errors or session.rubrics.rubrics))
        yield ViewAction("include_errors", self._toggle_errors)
        yield ViewAction("pin", self._toggle_pin)

    def _edit(self) -> None:
        """Open a broken rubric at its fault, or else the rubric that scores the episode at the cursor."""
        session, row = self.context.session, self.row
        errors = session.state.scoring_errors
        claims = session.rubrics.claims(row.scenario, row.task) if row else []
        paths = [*errors, *(rubric.path for rubric in (*claims, *session.rubrics.rubrics) if rubric.path)]
        if paths:
            number = errors.get(paths[0], "").removeprefix("line ").partition(":")[0]
            files.edit(self.context, paths[0], int(number) if number.isdigit() else 1)

    def _toggle_errors(self) -> None:
        session = self.context.session
        session.include_errors = not session.include_errors
        if session.include_errors:
            self.context.say("Errors now count in the mean.")
        else:
            self.context.say("Errors are left out of the mean.")

    def _toggle_pin(self) -> None:
        session = self.context.session
        session.pin(not session.pinned)
        if session.pinned:
            self.context.say("Changes are now measured from these scores.")
        else:
            self.context.say("Changes show the last move again.")
