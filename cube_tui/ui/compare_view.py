"""What the Compare view shows: it asks for the comparison, and fills the panes with it."""

from collections.abc import Iterator, Sequence
from operator import attrgetter

from textual.app import ComposeResult

from cube_tui.compare.messages import (
    Compare,
    Compared,
    Comparison,
    Kind,
    Leaderboard,
)
from cube_tui.render import comparison, leaderboard
from cube_tui.render.lines import Span
from cube_tui.render.marks import joined
from cube_tui.text import shorten
from cube_tui.ui.actions.rubric import RubricActions
from cube_tui.ui.state.compare_state import CompareState
from cube_tui.ui.state.session import Live
from cube_tui.ui.state.workspace import Workspace
from cube_tui.ui.widgets.comparison import Detail, Summary
from cube_tui.ui.widgets.pane import tab_spans
from cube_tui.ui.widgets.window_table import WINDOW, WindowTable

KINDS: tuple[Kind, ...] = ("regressed", "improved", "errors", "same", "unpaired")  # in the order of their tabs
GROUPS_TAB, GRID_TAB = len(KINDS), 1
_MOST_GROUPS, _GROUP_ROWS = 500, 6


def _tab_word(kind: Kind, pair: Comparison) -> str:
    return "errored" if kind == "errors" else comparison.kind_word(kind, pair.better)


class CompareView(RubricActions):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self.main = self._table = WindowTable()
        self._summary, self._groups, self._detail = Summary(), WindowTable(), Detail(self.session)
        self._contest = CompareState(workspace.board)
        self._live = Live(self.session, Compared, steers_keys=True, rest=4, least_rest=0.3)
        self._answer: Compared | None = None
        self._chosen = ""  # the sides that the answer is about
        self._made_from: object = None
        self._tab_is_chosen = False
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
        return KINDS[self.tab % len(KINDS)]

    @property
    def _item(self) -> object:
        return (self._groups if self._groups.in_focus else self._table).item

    def tabs(self) -> Sequence[str]:
        if ranking := self._ranking:
            return ["Leaderboard", "Tasks by run" * (len(ranking.sides) > 1 and ranking.size > 0)]
        if not (pair := self._pair):
            return ()
        kinds = [
            f"{pair.counts[kind]:,} {_tab_word(kind, pair)}"
            * bool(pair.counts[kind] or number < 2 or number == self.tab)
            for number, kind in enumerate(KINDS)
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
            grid_count=WINDOW * (self.tab == GRID_TAB),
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
            return next((number for number, kind in enumerate(KINDS) if pair.counts[kind]), 0)
        return self.tab if is_there else 0

    def _fill(self) -> None:
        table, name = self._table, attrgetter("name")
        if pair := self._pair:
            self._groups.turn_to(pair.by)
            groups = self._table if self.tab == GROUPS_TAB else self._groups
            groups.show(pair.groups, comparison.group_columns(pair, 41 if self.is_wide else 21), comparison.group_name)
            if groups is not table:
                tasks = pair.tasks.get(self._kind, [])
                table.show(tasks, comparison.task_columns(tasks, pair.better), name, pair.start, pair.size)
        elif (ranking := self._ranking) and self.tab == GRID_TAB:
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
            remark = [(comparison.CORRECTED, "muted")]
            groups.label([(f"By {', '.join(pair.by)}", "strong")], remark, self._group_position(groups))
        table.when_empty, table.marked = self._why_empty(), self._contest.marked if self._ranking else ()
        table.redraw()
        position = self._group_position(table) if pair and self.tab == GROUPS_TAB else table.position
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
                ("errors count" if self.session.include_errors and answer and answer.better != "lower" else "", "info"),
            ]
        )

    def _why_empty(self) -> str:
        if not self.workspace.board.runs:
            return "It takes two runs to compare." if self.workspace.board.is_complete else "Looking for runs…"
        if self._answer is None or self._answer.doubt or not self._live.is_current:
            return self._live.refusal or "Comparing…"
        if self._pair and self.tab < 2:
            return f"No task is {_tab_word(self._kind, self._pair)} in B."
        return "No episodes." if self._ranking else "No tasks."

    def banner(self, width: int) -> Iterator[list[Span]]:
        contest = self._contest
        if contest.filter:
            yield [("Only what the filter lists: ", "warning"), (contest.filter, "warning strong")]

    def action_tab(self, number: int) -> None:
        self.tab, self._tab_is_chosen = number, True
