"""Two runs, task by task; or a leaderboard of more, from which two are chosen."""

from collections.abc import Iterator, Sequence
from operator import attrgetter
from typing import ClassVar

from msgspec import structs
from textual.app import ComposeResult
from textual.binding import BindingType

from cube_tui.model.row import Row
from cube_tui.protocol.comparing import (
    Compare,
    Compared,
    Comparison,
    GridRow,
    GroupChange,
    Kind,
    Leaderboard,
    Side,
    Standing,
    TaskChange,
)
from cube_tui.protocol.requests import Match
from cube_tui.render import comparison, leaderboard
from cube_tui.render.lines import Line, Span, line
from cube_tui.render.marks import joined
from cube_tui.text import shorten
from cube_tui.ui.actions.rubric import RubricActions
from cube_tui.ui.keys import bindings
from cube_tui.ui.navigation import ShowDiff, ShowEpisode, ShowView
from cube_tui.ui.state.contest import Contest
from cube_tui.ui.state.listing import Listing
from cube_tui.ui.state.scope import Scope
from cube_tui.ui.state.session import Live
from cube_tui.ui.state.workspace import Workspace
from cube_tui.ui.view import Hints
from cube_tui.ui.widgets.comparison import Detail, Summary
from cube_tui.ui.widgets.pane import tab_spans
from cube_tui.ui.widgets.window_table import WINDOW, WindowTable

_KINDS: dict[Kind, str] = {
    "regressed": "worse",
    "improved": "better",
    "errors": "errored",
    "same": "same",
    "unpaired": "unpaired",
}
_GROUPS_TAB, _GRID_TAB = len(_KINDS), 1
_MOST_GROUPS, _GROUP_ROWS = 500, 6
_GROUPINGS, _CONTESTANTS = ("scenario", "variant", "trial"), ("run", "model", "agent", "variant", "host")
_NOTES = (
    "B − A is the mean, over the tasks scored in both, of the task's difference.",
    "The verdict is clear only if the whole 95% interval is on one side of 0.",
    "STEPS, TIME, TOKENS and COST are means for an episode. SPENT is the run's.",
    "2/3 is how many of a task's trials pass, and ! that another was an error.",
)


class CompareScreen(RubricActions):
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
        self.main = self._table = WindowTable()
        self._summary, self._groups, self._detail = Summary(), WindowTable(), Detail(self.session)
        self._contest = Contest(workspace.board)
        self._live = Live(self.session, Compared, steers_keys=True, rest=4, least_rest=0.3)
        self._answer: Compared | None = None
        self._chosen = ""  # the sides that the answer is about
        self._made_from: object = None
        self._tab_is_chosen = self._came_from_leaderboard = False
        self._first_column = 0

    def body(self) -> ComposeResult:
        self._groups.display = False
        yield from (self._summary, self._groups, self._table, self._detail)

    @property
    def _pair(self) -> Comparison | None:
        return self._answer if isinstance(self._answer, Comparison) else None

    @property
    def _ranking(self) -> Leaderboard | None:
        return self._answer if isinstance(self._answer, Leaderboard) else None

    @property
    def _kind(self) -> Kind:
        return list(_KINDS)[self.tab % len(_KINDS)]

    @property
    def _item(self) -> object:
        return (self._groups if self._groups.in_focus else self._table).item

    def tabs(self) -> Sequence[str]:
        if ranking := self._ranking:
            return ["Leaderboard", "Tasks by run" * (len(ranking.sides) > 1 and ranking.size > 0)]
        if not (pair := self._pair):
            return ()
        kinds = [
            f"{pair.counts[kind]:,} {word}" * bool(pair.counts[kind] or number < 2 or number == self.tab)
            for number, (kind, word) in enumerate(_KINDS.items())
        ]
        return [*kinds, f"by {', '.join(pair.by)}" * (bool(pair.by) and not self.is_tall)]

    def _request(self) -> Compare:
        contest, start = self._contest, self._table.wanted_start
        return Compare(
            sides=contest.sides,
            by=contest.by,
            by_best_split=True,
            within=contest.within,
            kind=self._kind,
            start=start,
            count=WINDOW,
            grid_count=WINDOW * (self.tab == _GRID_TAB),
            with_rows=True,
            most_groups=_MOST_GROUPS,
            leaderboard=contest.is_a_leaderboard,
        )

    def _ask(self) -> None:
        contest = self._contest
        if (chosen := repr((contest.across, contest.marked * (len(contest.marked) == 2)))) != self._chosen:
            self._chosen, self._answer, self.tab, self._tab_is_chosen, contest.within = chosen, None, 0, False, None
        if not self.workspace.board.runs:
            self._answer = None
        self._table.turn_to(view := (chosen, type(self._answer), self.tab, repr(contest.within)))
        answer = self._live.get(request := self._request()) if self.workspace.board.runs else None
        if answer is None:
            self._made_from = None
            if self._live.refusal and self._live.subject == request:
                self._answer = None
            return
        before, self._answer = (type(self._answer), self.tab), answer
        self.tab = self._fitting_tab()
        if before != (type(answer), self.tab):
            self._ask()
        elif (made_from := (id(answer), view, self._first_column, self.is_wide)) != self._made_from:
            self._made_from = made_from
            self._fill()

    def _fitting_tab(self) -> int:
        """Until one is chosen, the first that has a task."""
        is_there = self.tab < len(self.tabs()) and bool(self.tabs()[self.tab])
        if (pair := self._pair) and not (self._tab_is_chosen and is_there):
            return next((number for number, kind in enumerate(_KINDS) if pair.counts[kind]), 0)
        return self.tab if is_there else 0

    def _fill(self) -> None:
        table, name = self._table, attrgetter("name")
        if pair := self._pair:
            self._groups.turn_to(pair.by)
            groups = self._table if self.tab == _GROUPS_TAB else self._groups
            groups.show(pair.groups, comparison.group_columns(pair, 41 if self.is_wide else 21), comparison.group_name)
            if groups is not table:
                tasks = pair.tasks.get(self._kind, [])
                table.show(tasks, comparison.task_columns(tasks), name, pair.start, pair.size)
        elif (ranking := self._ranking) and self.tab == _GRID_TAB:
            columns = leaderboard.grid_columns(ranking, ranking.grid, self._first_column)
            table.show(ranking.grid, columns, name, ranking.start, ranking.size)
        elif ranking:
            standings = leaderboard.standing_columns(ranking, 31 if self.is_wide else 15)
            table.show(ranking.standings, standings, lambda one: self._contest.key_of(ranking.sides[one.side]))

    def update_panes(self) -> None:
        self._ask()
        answer, pair, table, groups = self._answer, self._pair, self._table, self._groups
        self._summary.update(answer, self._notes(), self._contest.across, self.size.height // 2 - 2)
        if groups.display != (with_groups := bool(pair and pair.by and self.is_tall)):
            groups.display = with_groups
        if pair and with_groups:
            groups.styles.height = min(len(pair.groups), _GROUP_ROWS) + 3
            groups.redraw()
            remark = [(comparison.UNCORRECTED, "muted")]
            groups.label([(f"By {', '.join(pair.by)}", "strong")], remark, self._group_position(groups))
        table.when_empty, table.marked = self._why_empty(), self._contest.marked if self._ranking else ()
        table.redraw()
        position = self._group_position(table) if pair and self.tab == _GROUPS_TAB else table.position
        within = " · ".join(map(comparison.value_text, self._contest.within or ()))
        title = [(f"{shorten(within, 20)}: ", "info strong")] * bool(within)
        table.label([*title, *tab_spans(self.tabs(), self.tab)], position=position)
        self._detail.update(answer, self._item, self.is_tall, self.is_wide)

    def _group_position(self, table: WindowTable) -> str:
        unlisted = self._pair.n_groups - len(self._pair.groups) if self._pair else 0
        return table.position + f", and {unlisted:,} not listed" * bool(unlisted)

    def _notes(self) -> list[Span]:
        answer = self._answer
        return joined(
            [
                ("checking" * bool(answer and self.session.is_unchecked(answer)), "warning"),
                (f"still reading {answer.undecided:,}" if answer and answer.undecided else "", "warning"),
                ("errors count" * self.session.include_errors, "info"),
            ]
        )

    def _why_empty(self) -> str:
        if not self.workspace.board.runs:
            return "It takes two runs to compare." if self.workspace.board.is_complete else "Looking for runs…"
        if self._answer is None or self._answer.doubt or not self._live.is_current:
            return self._live.refusal or "Comparing…"
        if self._pair and self.tab < 2:
            return f"No task is {_KINDS[self._kind]} in B."
        return "No episodes." if self._ranking else "No tasks."

    def banner(self, width: int) -> Iterator[list[Span]]:
        contest = self._contest
        if contest.filter:
            yield [("Only what the filter lists: ", "warning"), (contest.filter, "warning strong")]

    def hints(self) -> Hints:
        if self._ranking:
            opens = "episodes" if self.tab == _GRID_TAB else "compare"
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

    def action_tab(self, number: int) -> None:
        self.tab, self._tab_is_chosen = number, True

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
        self.action_tab(0 if self.is_tall else _GROUPS_TAB)

    def _listing(self, title: str, sides: list[Side], matches: Sequence[Match] = ()) -> Listing:
        contest = self._contest
        query = contest.sides.query
        scope = Scope(title, list(query.paths), (contest.match(sides), *matches), query.filters, contest.filter)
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
            self.action_tab(list(_KINDS).index(max(_KINDS, key=item.counts.__getitem__)))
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
        return bool(self._ranking and self.tab == _GRID_TAB and self._table.is_cut)

    def action_next_step(self) -> None:
        self._first_column += 1

    @property
    def may_previous_step(self) -> bool:
        return bool(self._ranking and self.tab == _GRID_TAB and self._first_column)

    def action_previous_step(self) -> None:
        self._first_column -= 1
