"""Two runs, task by task."""

from collections.abc import Iterator
from typing import ClassVar

from msgspec import structs
from textual.app import ComposeResult
from textual.binding import BindingType

from cube_tui.model.run import Run
from cube_tui.protocol.answers import Groups
from cube_tui.protocol.requests import GroupEpisodes, Match
from cube_tui.render import sheets
from cube_tui.render.lines import Span
from cube_tui.render.marks import joined
from cube_tui.render.summary import summary_spans
from cube_tui.scoring.comparison import BY_TASK
from cube_tui.text import count
from cube_tui.ui.actions.rubric import RubricActions
from cube_tui.ui.keys import bindings
from cube_tui.ui.navigation import ShowView
from cube_tui.ui.state.listing import Listing
from cube_tui.ui.state.scope import Scope
from cube_tui.ui.state.session import Live
from cube_tui.ui.state.workspace import Workspace
from cube_tui.ui.view import Hints
from cube_tui.ui.widgets.runs import RunTable
from cube_tui.ui.widgets.sheet_table import SheetDetail, SheetTable


class CompareScreen(RubricActions):
    BINDINGS: ClassVar[list[BindingType]] = bindings("open mark diff swap")
    TOP_VIEW = "compare"
    TITLES: ClassVar[dict[str, str]] = {
        "open": "Open its episodes, or choose the run",
        "mark": "Choose runs",
        "diff": "Choose the second run",
    }

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self._board = workspace.board
        self.main = self._runs = RunTable(workspace.board)
        self._tasks, self._detail = SheetTable(), SheetDetail(self.session)
        self._live = Live(self.session, Groups, steers_keys=True, rest=4)
        self._made_from: object = None
        self._choosing = False

    def body(self) -> ComposeResult:
        self._tasks.display = self._detail.display = False
        yield from (self._runs, self._tasks, self._detail)

    @property
    def _pair(self) -> list[Run]:
        """The two that are marked; or the only two that there are, the earlier first."""
        runs = {run.key: run for run in self._board.runs}
        marked = [runs[key] for key in self._board.marked if key in runs]
        if len(runs) == 2 and not marked and not self._choosing:
            return sorted(runs.values(), key=lambda run: (run.started or 0, run.name))
        return marked if len(marked) == 2 else []

    def update_panes(self) -> None:
        pair, tasks = self._pair, self._tasks
        if self.main is not (main := tasks if pair else self._runs):
            self.minimize()
            self._runs.display, tasks.display, self._detail.display, self.main = not pair, bool(pair), bool(pair), main
            self.set_focus(main)
        if not pair:
            self._runs.update(("", ""))
            return
        query = structs.replace(self._board.query, matches=(Match("run_key", tuple(run.key for run in pair)),))
        answer = self._live.get(GroupEpisodes(query, BY_TASK))
        if (made_from := (id(answer), pair[0].key)) != self._made_from:
            self._made_from, tasks.when_empty = (
                made_from,
                "Adding up…" if answer is None else "Neither has an episode yet.",
            )
            tasks.show(sheets.comparison_sheet(answer, *pair) if answer else sheets.Sheet())
        tasks.redraw()
        verdicts = [one.verdict for one in tasks.sheet.items]
        changes = [
            (f"{verdicts.count(word):,} {word}", role if word in verdicts else "muted")
            for word, role in (("regressed", "bad"), ("improved", "good"))
        ]
        tasks.label(joined([(count(len(verdicts), "task"), "strong"), *changes]), position=tasks.position)
        self._detail.update(tasks, self._board.query)

    def banner(self, width: int) -> Iterator[list[Span]]:
        for side, run in zip("AB", self._pair, strict=False):
            yield summary_spans(f"{side}  {run.name}", run.totals, 0, width, links=False)
        if not self._pair:
            second = "another run" if self._board.marked else "two runs"
            advice = f"Choose {second} with {self.workspace.keymap.label('mark')}."
            yield [(advice if len(self._board.runs) > 1 else "It takes two runs to compare.", "strong")]

    def hints(self) -> Hints:
        return [("open", "episodes"), ("swap", "swap"), ("mark", "other runs")] if self._pair else [("mark", "choose")]

    def action_open(self) -> None:
        if not self._pair:
            self.action_mark()
        elif self._tasks.item is not None:
            title, matches = self._tasks.sheet.opens(self._tasks.item)
            self.post_message(
                ShowView("episodes", Listing(self.session, Scope(title, list(self._board.query.paths), matches)))
            )

    def action_mark(self) -> None:
        if self._pair:
            self._board.marked, self._choosing = [], True
        else:
            self._board.toggle_mark()

    @property
    def may_diff(self) -> bool:
        return len(self._board.marked) == 1

    action_diff = action_mark

    @property
    def may_swap(self) -> bool:
        return bool(self._pair)

    def action_swap(self) -> None:
        self._board.marked = [run.key for run in reversed(self._pair)]
