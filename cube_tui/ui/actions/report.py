"""Writes a report of what a screen shows."""

from functools import partial

from cube_tui.compare.messages import Sides
from cube_tui.export import file_kinds
from cube_tui.model.episode import ScoringError
from cube_tui.model.fields import QueryError
from cube_tui.protocol.requests import Freeze
from cube_tui.ui.actions import files
from cube_tui.ui.dialogs.choice import Choice
from cube_tui.ui.view import View

_WAIT_SECONDS = 10.0


def offer_report(view: View, sides: Sides, by: tuple[str, ...] = ()) -> None:
    answers = {
        "h": ("HTML", partial(write_report, view, sides, by, "html")),
        "m": ("Markdown", partial(write_report, view, sides, by, "md")),
    }
    view.app.push_screen(Choice("Write a report:", answers))


def write_report(view: View, sides: Sides, by: tuple[str, ...], ending: str) -> None:
    session = view.session
    if not session.state.checked or session.state.scored or session.frozen or session.state.scoring_errors:
        view.say("These scores are not final (scoring, frozen, or a broken rubric), so no report is made.", "warning")
        return

    def make() -> str | Exception:
        from cube_tui.export.report import Wanted, make_report

        client, markdown = session.client, ending == "md"
        try:
            # The first has all read that it needs, and the second is of one moment, however the runs move on.
            make_report(client, session.scoring_config, Wanted(sides, by, wait_seconds=_WAIT_SECONDS), markdown)
            client.answer(Freeze(True))
            return make_report(client, session.scoring_config, Wanted(sides, by), markdown)
        except (QueryError, ScoringError) as error:
            return error
        finally:
            client.send(Freeze(session.frozen))

    def done(report: str | Exception) -> None:
        if isinstance(report, str):
            files.save_as(view, f"report.{ending}", report, kind=file_kinds.REPORT)
        else:
            view.say(f"No report: {report}", "warning")

    view.say("Making the report…")
    session.background(make, done)
