"""The keys of the Compare view: two runs, task by task; or a leaderboard of more, from which two are chosen."""

from collections.abc import Sequence
from typing import ClassVar

from msgspec import structs
from textual.binding import BindingType

from cube_tui.compare.messages import (
    GridRow,
    GroupChange,
    Side,
    Standing,
    TaskChange,
)
from cube_tui.model.row import Row
from cube_tui.protocol.requests import Match
from cube_tui.render import comparison
from cube_tui.render.lines import Line, line
from cube_tui.ui.compare_view import GRID_TAB, GROUPS_TAB, KINDS, CompareView
from cube_tui.ui.keys import bindings
from cube_tui.ui.navigation import ShowDiff, ShowEpisode, ShowView
from cube_tui.ui.state.listing import Listing
from cube_tui.ui.state.scope import ListScope
from cube_tui.ui.state.workspace import Workspace
from cube_tui.ui.view import Hints

_GROUPINGS, _CONTESTANTS = ("scenario", "variant", "trial"), ("run", "model", "agent", "variant", "host")
_NOTES = (
    "B − A is the mean, over the tasks scored in both, of the task's difference.",
    "The verdict is clear only if the whole 95% interval is on one side of 0.",
    "The smallest gap is one that these tasks would show four times in five.",
    "STEPS, TIME, TOKENS and COST are means for an episode. SPENT is the run's.",
    "2/3 is how many of a task's trials pass, and ! that another was an error.",
)


class CompareScreen(CompareView):
    BINDINGS: ClassVar[list[BindingType]] = bindings(
        "open mark diff swap group_by filter list_episodes across next_step previous_step report"
    )
    TOP_VIEW = "compare"
    TITLES: ClassVar[dict[str, str]] = {
        "open": "Open the task, group or run",
        "mark": "Choose runs",
        "diff": "Diff it, or choose the run",
        "group_by": "Break it down by a field",
        "report": "Write a report",
        "next_step": "Show later runs of the grid",
        "previous_step": "Show earlier runs",
    }

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self._came_from_leaderboard = False

    def hints(self) -> Hints:
        if self._ranking:
            opens = "episodes" if self.tab == GRID_TAB else "compare"
            return [
                ("open", opens),
                ("mark", "choose"),
                ("right", "tab"),
                ("next_step", "more runs"),
                ("report", "report"),
                ("across", "across"),
            ]
        opens = "its tasks" if isinstance(self._item, GroupChange) else "open"
        return [
            ("open", opens),
            ("right", "tab"),
            ("group_by", "by"),
            ("swap", "swap"),
            ("report", "report"),
            ("mark", "other runs"),
            ("list_episodes", "episodes"),
            ("filter", "filter"),
            ("include_errors", "count errors"),
        ]

    def help_notes(self) -> dict[str, list[Line]]:
        return {"Figures": list(map(line, _NOTES))}

    def undo(self) -> bool:
        contest = self._contest
        if super().undo():
            return True
        if contest.within is not None:
            contest.within = None
            self._show_groups()
        elif contest.filter:
            contest.filter = ""
        elif self._pair and self._came_from_leaderboard:
            self.action_mark()
        elif self._answer is None and contest.by:
            contest.by = ()
        else:
            return False
        return True

    def _show_groups(self) -> None:
        self.action_tab(0 if self.is_tall else GROUPS_TAB)

    def _listing(self, title: str, sides: list[Side], matches: Sequence[Match] = ()) -> Listing:
        contest = self._contest
        query = contest.sides.query
        scope = ListScope(title, list(query.paths), (contest.match(sides), *matches), query.filters, contest.filter)
        return Listing(self.session, scope)

    def _show_diff(self, a: Row, b: Row, tab: str) -> None:
        self.workspace.wanted_tab = tab
        self.post_message(ShowDiff(a, b))

    @property
    def may_open(self) -> bool:
        return self._item is not None

    def action_open(self) -> None:
        item, pair, ranking, contest = self._item, self._pair, self._ranking, self._contest
        if isinstance(item, TaskChange) and pair:
            if item.a.row and item.b.row:
                self._show_diff(item.a.row, item.b.row, "Conversations")
            elif row := item.a.row or item.b.row:
                self.post_message(ShowEpisode(row, self._listing(item.name, pair.sides, item.matches)))
        elif isinstance(item, GroupChange) and pair:
            contest.by, contest.within = pair.by, tuple(item.by.values())
            self.action_tab(KINDS.index(max(KINDS, key=item.counts.__getitem__)))
            self.set_focus(self._table)
        elif isinstance(item, Standing) and ranking and len(ranking.sides) > 1 and not contest.marked:
            other = ranking.standings[item is ranking.standings[0]]
            order = (other, item) if other is ranking.standings[0] else (item, other)
            contest.mark([contest.key_of(ranking.sides[one.side]) for one in order])
            self._came_from_leaderboard = True
        elif isinstance(item, Standing) and contest.marked:
            self.action_mark()
        else:
            self.action_list_episodes()

    @property
    def may_list_episodes(self) -> bool:
        return self._item is not None

    def action_list_episodes(self) -> None:
        item, sides = self._item, self._answer.sides if self._answer else []
        if isinstance(item, TaskChange | GridRow):
            listing = self._listing(item.name, sides, item.matches)
        elif isinstance(item, GroupChange):
            matches = [Match(name, (value,)) for name, value in item.by.items()]
            listing = self._listing(comparison.group_name(item), sides, matches)
        elif isinstance(item, Standing):
            listing = self._listing(sides[item.side].name, [sides[item.side]])
        else:
            return
        self.post_message(ShowView("episodes", listing))

    @property
    def may_mark(self) -> bool:
        return self._pair is not None or isinstance(self._item, Standing)

    def action_mark(self) -> None:
        contest, item = self._contest, self._item
        self._came_from_leaderboard = self._pair is None
        if self._pair:
            contest.mark([])
            contest.choosing, self.tab = True, 0
        elif self._answer and isinstance(item, Standing):
            contest.toggle_mark(contest.key_of(self._answer.sides[item.side]))

    @property
    def may_diff(self) -> bool:
        item = self._item
        if isinstance(item, TaskChange):
            return bool(item.a.row and item.b.row)
        return isinstance(item, Standing) and len(self._contest.marked) == 1

    def action_diff(self) -> None:
        if isinstance(item := self._item, TaskChange) and item.a.row and item.b.row:
            self._show_diff(item.a.row, item.b.row, "Calls")
        else:
            self.action_mark()

    @property
    def may_swap(self) -> bool:
        return self._pair is not None

    def action_swap(self) -> None:
        if pair := self._pair:
            self._contest.mark([self._contest.key_of(side) for side in reversed(pair.sides)])

    may_group_by = may_swap

    def action_group_by(self) -> None:
        from cube_tui.ui.actions.fields import pick_field

        def choose(name: str, _: str) -> None:
            self._contest.by, self._contest.within = (name,), None
            self._show_groups()

        if pair := self._pair:
            best = {split.field: f"{split.share:.0%} of variance" for split in pair.splits}
            pick_field(self, "Break down by", self._contest.query, (*best, *_GROUPINGS), pair.by, choose, best)

    @property
    def may_report(self) -> bool:
        return self._answer is not None

    def action_report(self) -> None:
        from cube_tui.ui.actions.report import offer_report

        offer_report(self, self._contest.sides, self._contest.by)

    def action_across(self) -> None:
        from cube_tui.ui.actions.fields import pick_field

        contest = self._contest
        pick_field(
            self,
            "Compare across",
            contest.query,
            _CONTESTANTS,
            [contest.across],
            lambda name, _: contest.compare_across(name),
        )

    def action_filter(self) -> None:
        from cube_tui.ui.dialogs.filter_prompt import FilterPrompt

        contest, history = self._contest, self.workspace.filter_history

        def take(text: str, final: bool) -> None:
            if final:
                contest.filter = text
                history[:] = [*(one for one in history if one != text), *filter(None, [text])]
                self.update()

        everything = structs.replace(contest.query, filters=())
        self.app.push_screen(FilterPrompt(self.session, everything, contest.filter, history, take))

    @property
    def may_next_step(self) -> bool:
        return bool(self._ranking and self.tab == GRID_TAB and self._table.is_cut)

    def action_next_step(self) -> None:
        self._first_column += 1

    @property
    def may_previous_step(self) -> bool:
        return bool(self._ranking and self.tab == GRID_TAB and self._first_column)

    def action_previous_step(self) -> None:
        self._first_column -= 1
