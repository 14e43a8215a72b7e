"""What can be done with a list of episodes as a whole: arrange it, add it up, export it, or run its suite again."""

from collections.abc import Callable, Sequence
from typing import ClassVar

from textual.binding import BindingType

from cube_tui.protocol.requests import AUTOMATIC, WORST_FIRST, Outline
from cube_tui.ui.actions.investigate import Investigations
from cube_tui.ui.keys import bindings
from cube_tui.ui.navigation import ShowView

_USUAL_FIELDS = "episode status score change why steps time model run safety end coverage order tokens cost".split()  # noqa: SIM905
_OTHER_FIELDS = "scenario task agent variant trial format extraneous source_status tool updated tag note".split()  # noqa: SIM905
_GROUPINGS = ("run", "scenario", "task", "model", "agent", "variant", "status", "cause", "format", "trial", "verdict")
_NO_GROUPS, _USUAL_GROUPS, _WORST = "nothing", "run or scenario", "worst first"
_FILTER_AS_YOU_TYPE = 20_000  # rows


class ListActions(Investigations):
    BINDINGS: ClassVar[list[BindingType]] = bindings(
        "filter moved editor sort reverse columns group_by aggregates causes export run rerun_failures run_task audit"
    )
    LISTS_EPISODES = True

    def action_only(self, word: str) -> None:
        """A click on a count."""
        self.listing.show_only(word)

    @property
    def may_moved(self) -> bool:
        return self.listing.moved_only or self.listing.window.movement is not None

    def action_moved(self) -> None:
        self.listing.moved_only = not self.listing.moved_only

    def action_filter(self) -> None:
        from cube_tui.ui.dialogs.filter_prompt import FilterPrompt

        listing, before, history = self.listing, self.listing.filter, self.workspace.filter_history

        def preview(text: str, final: bool) -> None:
            if final or listing.most_rows < _FILTER_AS_YOU_TYPE:
                listing.filter = text
                self.update()

        def closed(text: str | None) -> None:
            preview(before if text is None else text.strip(), final=True)
            if text and text.strip():
                history[:] = [*(one for one in history if one != listing.filter), listing.filter]

        self.app.push_screen(FilterPrompt(self.session, listing.unfiltered, before, history, preview), closed)

    def _pick(
        self, title: str, fields: Sequence[str], in_use: Sequence[str], choose: Callable[[str, str], None]
    ) -> None:
        from cube_tui.ui.actions.fields import pick_field

        pick_field(self, title, self.listing.query, fields, in_use, choose)

    def action_sort(self) -> None:
        listing = self.listing

        def choose(name: str, full_name: str) -> None:
            listing.sort_by(WORST_FIRST if name == _WORST else name, descending=False)
            listing.sort_column = {} if name in (_WORST, "path", "updated", *_USUAL_FIELDS) else {name: full_name}

        self._pick(
            "Sort by",
            [_WORST, *_USUAL_FIELDS, "verdict", "path", *_OTHER_FIELDS],
            [_WORST if listing.sort == WORST_FIRST else listing.sort],
            choose,
        )

    def action_reverse(self) -> None:
        self.listing.sort_by(self.listing.sort, not self.listing.descending)

    def action_columns(self) -> None:
        added = self.listing.added_columns

        def choose(name: str, full_name: str) -> None:
            if added.pop(name, None) is None:
                added[name] = full_name

        self._pick("Add or remove a column", [*_OTHER_FIELDS, *_USUAL_FIELDS[1:]], list(added), choose)

    def action_group_by(self) -> None:
        listing = self.listing

        def choose(name: str, _: str) -> None:
            listing.outline = None if name == _NO_GROUPS else Outline(AUTOMATIC if name == _USUAL_GROUPS else name)

        by = listing.outline.by if listing.outline else _NO_GROUPS
        self._pick(
            "Group by", [_NO_GROUPS, *_GROUPINGS, _USUAL_GROUPS], [_USUAL_GROUPS if by == AUTOMATIC else by], choose
        )

    def action_aggregates(self) -> None:
        self.post_message(ShowView("totals", tab="Groups"))

    def action_causes(self) -> None:
        self.post_message(ShowView("totals", tab="Causes"))

    def action_export(self) -> None:
        from cube_tui.ui.actions.export import offer_export

        offer_export(self, self.listing)

    may_run = may_audit = Investigations.may_rerun

    def action_run(self) -> None:
        self.rerun()

    def action_audit(self) -> None:
        self.rerun(audit=True)

    @property
    def may_rerun_failures(self) -> bool:
        return self.may_rerun and self.suite is not None and not all(self.suite.verdicts.values())

    def action_rerun_failures(self) -> None:
        if self.suite:
            self.rerun(tasks=tuple(task for task, passed in self.suite.verdicts.items() if not passed))

    def action_run_task(self) -> None:
        if row := self.row:
            self.rerun(tasks=(row.scenario,))
