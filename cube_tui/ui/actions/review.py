"""Giving an episode a verdict, tags or a note, and going on to the next."""

from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import ClassVar

from textual.binding import BindingType

from cube_tui.annotations.messages import Annotate, Annotated, Edit
from cube_tui.model.row import UNREADABLE, Row
from cube_tui.protocol.answers import Refused, Window
from cube_tui.protocol.messages import AnyAnswer
from cube_tui.protocol.requests import ListEpisodes
from cube_tui.render.annotations import annotation_spans
from cube_tui.render.marks import episode_name
from cube_tui.text import shorten
from cube_tui.ui.actions.suite import SuiteActions
from cube_tui.ui.keys import bindings
from cube_tui.ui.navigation import ShowView
from cube_tui.ui.state.listing import Listing
from cube_tui.ui.view import Hints

_LOOK_AHEAD = 200  # places in the list, in which the next episode is looked for


def _row_after(row: Row, window: AnyAnswer) -> Row | None:
    rows = [one for one in window.rows if one.format != UNREADABLE] if isinstance(window, Window) else []
    return next((later for one, later in pairwise(rows) if one.key == row.key), None)


class ReviewActions(SuiteActions):
    BINDINGS: ClassVar[list[BindingType]] = bindings("verdict_pass verdict_fail verdict_none tag note undo agreement")
    LISTS_EPISODES: ClassVar[bool] = False

    @property
    def listing(self) -> Listing:
        """The list that the episode at hand is one of."""
        return self.workspace.listing

    def go_on_to(self, row: Row) -> None:
        """The cursor moves and the list stays, so that what was just done remains in view."""
        listing = self.listing
        places = range(listing.cursor.top, listing.cursor.top + listing.cursor.rows + 2)
        listing.cursor.index = next(
            (place for place in places if (entry := listing.entry_at(place)) and entry.key == row.key),
            listing.cursor.index,
        )
        listing.go_to(row)

    @property
    def has_episode(self) -> bool:
        return self.row is not None and self.row.format not in ("", UNREADABLE)

    may_verdict_pass = may_verdict_fail = may_tag = may_note = has_episode

    @property
    def may_verdict_none(self) -> bool:
        return bool(self.row and self.row.verdict)

    @property
    def may_undo(self) -> bool:
        return bool(self.session.undoable)

    def review_hints(self, begun: bool = True) -> Hints:
        """They come early in the footer of whoever has begun to give verdicts, and late in any other."""
        if begun != self.may_undo:
            return []
        if begun:
            return [("verdict_pass", "pass"), ("verdict_fail", "fail"), ("undo", "undo"), ("agreement", "agreement")]
        return [("agreement", "verdicts")]  # that screen says how to begin

    def _send(self, request: Annotate, then: Callable[[Annotated], None]) -> None:
        def arrived(answer: AnyAnswer) -> None:
            if isinstance(answer, Annotated):
                then(answer)
                self.listing.live.ask_again()
            else:
                self.say(f"Not saved: {answer.why if isinstance(answer, Refused) else 'no answer came'}", "bad")

        self.session.ask_before_more_keys(request, arrived)

    def _confirm(self, row: Row, *more: str) -> None:
        now = "".join(text for text, _ in annotation_spans(row)).strip() or "No verdict, tag or note"
        self.say(" · ".join(filter(None, (episode_name(row), shorten(now, 40), *more))))

    def _annotate(self, row: Row | None, edit: Edit, go_on: bool = True) -> None:
        def saved(following: Row | None, done: Annotated) -> None:
            self.session.undoable.append(done.undo)
            if following or not go_on:
                self.go_on_to(following or done.row)
            # A list shows what was done, and so does an episode that stays open. A message would only cover them.
            ending = "the last in the list" * (go_on and not following)
            if ending or done.remark or (go_on and not self.LISTS_EPISODES):
                self._confirm(done.row, ending, done.remark)

        # Asked first, as the edit may take the episode out of a filtered list, or to another place in it.
        if row:
            listing, request = self.listing, Annotate(row.key, edit, seen=row)
            self.session.ask_before_more_keys(
                ListEpisodes(listing.query, around=row.key, count=_LOOK_AHEAD, outline=listing.outline),
                lambda window: self._send(request, partial(saved, _row_after(row, window) if go_on else None)),
            )

    def action_verdict_pass(self) -> None:
        self._annotate(self.row, Edit(verdict="pass"))

    def action_verdict_fail(self) -> None:
        self._annotate(self.row, Edit(verdict="fail"))

    def action_verdict_none(self) -> None:
        self._annotate(self.row, Edit(verdict="none"), go_on=False)

    def _ask(self, row: Row, label: str, text: str, edit_from: Callable[[str], Edit]) -> None:
        from cube_tui.ui.dialogs.annotation_prompt import AnnotationPrompt

        def closed(typed: str | None) -> None:
            if typed is not None and typed != shown:
                self._annotate(row, edit_from(typed), go_on=not prompt.stays)

        prompt = AnnotationPrompt(label, text, edit_from)
        shown = prompt.input.value
        self.app.push_screen(prompt, closed)

    def action_tag(self) -> None:
        def edit_from(text: str) -> Edit:
            tags = [tag for part in text.split(",") if (tag := part.strip())]
            return Edit(
                add=tuple(tag for tag in tags if tag not in had), remove=tuple(tag for tag in had if tag not in tags)
            )

        if row := self.row:
            had = row.tags
            self._ask(row, "tags, with commas between: ", "".join(f"{tag}, " for tag in had), edit_from)

    def action_note(self) -> None:
        if row := self.row:
            self._ask(row, "note: ", " ".join(row.note.splitlines()), lambda text: Edit(note=text.strip()))

    def action_undo(self) -> None:
        def undone(done: Annotated) -> None:
            self.go_on_to(done.row)
            self._confirm(done.row, "undone")

        self._send(self.session.undoable.pop(), undone)

    def action_agreement(self) -> None:
        self.post_message(ShowView("agreement"))
