"""Exports the rows of a list."""

import csv
import time
from collections.abc import Callable, Iterable
from functools import partial

from cube_tui.compare.messages import Sides
from cube_tui.export import file_kinds
from cube_tui.export.files import FileKind
from cube_tui.export.scores import Export
from cube_tui.protocol.answers import Fields
from cube_tui.protocol.requests import Freeze, ListFields, Query
from cube_tui.text import count
from cube_tui.ui.actions import files
from cube_tui.ui.actions.report import write_report
from cube_tui.ui.dialogs.choice import Choice
from cube_tui.ui.state.listing import Listing
from cube_tui.ui.view import View


def offer_export(view: View, listing: Listing) -> None:
    session, query, window = view.session, listing.query, listing.window
    if session.state.busy or session.frozen or session.state.scoring_errors or window.undecided:
        view.say("These scores are not final (scoring, frozen, or a broken rubric), so nothing is exported.", "warning")
        return

    def make(pieces: Callable[[Export], Iterable[str]]) -> str:
        client = session.client
        # Steps are counted, and all metadata known, only once every episode is read whole.
        while client.ask(ListFields(query, whole=pieces is not Export.junit), Fields).undecided:
            time.sleep(0.1)
        client.answer(Freeze(True))  # so that its rows and its totals are of one moment
        try:
            # Whatever the filter: what cannot be read might have matched it.
            unreadable = client.rows(Query(paths=query.paths, filters=("status:unreadable",)))
            return "".join(
                pieces(Export(client, query, session.scoring_config, [(row.path, row.reason) for row in unreadable]))
            )
        finally:
            client.send(Freeze(session.frozen))

    def save(ending: str, kind: FileKind, text: str) -> None:
        check = None
        if kind is file_kinds.CSV:
            check = partial(file_kinds.check_no_column_is_lost, columns=next(csv.reader([text[: text.index("\r")]])))
        files.save_as(view, f"scores.{ending}", text, kind=kind, check=check)

    def offer(ending: str, kind: FileKind, pieces: Callable[[Export], Iterable[str]]) -> None:
        session.background(partial(make, pieces), partial(save, ending, kind), before_more_keys=True)

    answers = {
        "c": ("CSV", partial(offer, "csv", file_kinds.CSV, Export.csv)),
        "u": ("JUnit XML", partial(offer, "xml", file_kinds.JUNIT, Export.junit)),
        "j": ("JSON", partial(offer, "json", file_kinds.JSON, Export.json)),
        "h": ("HTML report", partial(write_report, view, Sides(query=query), (), "html")),
    }
    noun = "filtered episode" if listing.filter_text else "episode"
    if not listing.live.refusal:
        view.app.push_screen(Choice(f"Export {count(window.totals.n, noun)}:", answers))
