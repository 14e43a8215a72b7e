"""Totals over a selection. Every line opens its episodes."""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

from msgspec import structs

from cube_tui.model.episode import FAILING
from cube_tui.model.fields import USUAL_GROUPS
from cube_tui.model.run import Run
from cube_tui.protocol.answers import Findings, Groups, Runs, Selected, Window
from cube_tui.protocol.requests import AnyRequest, CountFindings, GroupEpisodes, ListEpisodes, ListRuns, Match, Query
from cube_tui.render.columns import Column, arrange, header, row_line
from cube_tui.render.lines import Line, line
from cube_tui.render.marks import episode_name, totals_spans
from cube_tui.scoring.comparison import BY_TASK
from cube_tui.text import count, score_text
from cube_tui.ui.pages import sheets
from cube_tui.ui.pages.base import Hints, Layout, Page
from cube_tui.ui.pages.fields import pick_field
from cube_tui.ui.pages.sheets import Sheet
from cube_tui.ui.panels import ListPanel, TextPanel
from cube_tui.ui.session import Live

if TYPE_CHECKING:
    from cube_tui.ui.shell import Shell

_FAILING = Match("status", tuple(sorted(FAILING)))
_GROUPINGS = ("scenario", "task", "model", "agent", "variant", "run", "format", "status", "trial")
_GROUPS_AT_ONCE = 200
_EXAMPLES = 30


class AggregatesPage(Page):
    title = "totals"
    tabs = ("groups", "matrix", "classes", "causes", "runs")

    def __init__(
        self,
        shell: "Shell",
        query: Query,
        filters: str,
        open_episodes: Callable[[str, tuple[Match, ...]], None],
        tab: str,
    ) -> None:
        self._base, self._filters, self._open_episodes = structs.replace(query, sort="path"), filters, open_episodes
        self._live = Live(shell.session, Selected, steers_keys=True, rest=2)
        self._whole, self._examples = Live(shell.session, Window, rest=2), Live(shell.session, Window, rest=2)
        self._sheet, self._answer = Sheet(), Selected()
        self._made_from: object = None
        self._by: tuple[str, ...] = USUAL_GROUPS
        self._most = _GROUPS_AT_ONCE
        self._model = 0
        self._marked: Run | None = None
        self._pair: list[Run] = []
        self._list = ListPanel(
            lambda: len(self._sheet.items),
            lambda index, width: row_line(self._columns(width), self._sheet.items[index]),
        )
        self._list.header = lambda width: header(self._columns(width))
        self._list.when_empty = lambda: [line((self._why_empty(), "muted"))]
        self._list.marked = lambda one: bool(self._marked and getattr(one.target, "key", None) == self._marked.key)
        self._detail = TextPanel()
        super().__init__(shell, self._list)
        self.tab = tab
        self._view: object = None

    def _why_empty(self) -> str:
        is_whole = self._sheet.tab and not (self._answer.undecided or self._answer.doubt)
        return self._live.refusal or (self._sheet.empty if is_whole else "Adding up…")

    def _columns(self, width: int) -> list[Column[Any]]:
        return arrange(self._sheet.columns, width)

    def _query(self, *matches: Match) -> Query:
        base = self._base
        return structs.replace(base, matches=(*base.matches, *matches), include_errors=self.session.include_errors)

    def _request(self) -> AnyRequest:
        if self.tab == "runs" and self._pair:
            return GroupEpisodes(self._query(Match("run_key", tuple(run.key for run in self._pair))), BY_TASK)
        requests: dict[str, AnyRequest] = {
            "groups": GroupEpisodes(self._query(), self._by, self._most),
            "matrix": GroupEpisodes(self._query(), ("scenario", "variant", "model", "agent"), self._most),
            "classes": CountFindings(self._query(), self._most),
            "causes": GroupEpisodes(self._query(_FAILING), ("cause",), self._most, largest_first=True),
            "runs": ListRuns(self._query()),
        }
        return requests[self.tab]

    def _make_sheet(self, answer: Selected) -> Sheet:
        if isinstance(answer, Runs):
            return sheets.runs_sheet(answer.runs)
        if isinstance(answer, Findings):
            return sheets.classes_sheet(answer)
        assert isinstance(answer, Groups)
        makers: dict[str, Callable[[], Sheet]] = {
            "groups": lambda: sheets.groups_sheet(answer),
            "matrix": lambda: sheets.matrix_sheet(answer, self._model),
            "causes": lambda: sheets.causes_sheet(answer, _FAILING),
            "runs": lambda: sheets.comparison_sheet(answer, *self._pair),
        }
        return makers[self.tab]()

    def update(self) -> None:
        view = (self.tab, [run.key for run in self._pair], self._by)
        if view != self._view:
            self._view, self._sheet, self._answer = view, Sheet(), Selected()
            self._list.cursor, self._most, self._made_from = 0, _GROUPS_AT_ONCE, None
        if self._unlisted and self._list.index + self._list.rows >= len(self._sheet.items):
            self._most = 4 * max(len(self._sheet.items), self._answer.size - self._unlisted)
        answer = self._live.get(self._request())
        if answer is not None and (made_from := (id(answer), self._model)) != self._made_from:
            self._made_from, self._answer, self._sheet = made_from, answer, self._make_sheet(answer)

    @property
    def _unlisted(self) -> int:
        """They are fetched as the cursor nears them."""
        answer = self._answer
        listed = (
            answer.groups if isinstance(answer, Groups) else answer.counts if isinstance(answer, Findings) else None
        )
        return 0 if listed is None else answer.size - len(listed)

    def banner(self) -> Iterator[Line]:
        yield from self.stale_lines()
        if self._filters:
            yield line(("Only what the filter lists: ", "warning"), (self._filters, "warning strong"))
        if self._answer.undecided:
            yield line((f"Not whole yet: still reading {count(self._answer.undecided, 'episode')}.", "warning"))
        if self.tab == "runs" and self._pair:
            yield from (
                line((f"{side}  ", "muted"), run.name, (f"  {run.model}" * (run.model not in run.name), "muted"))
                for side, run in zip("AB", self._pair, strict=True)
            )
            verdicts = [one.verdict for one in self._sheet.items]
            yield line(
                (f"{verdicts.count('regressed')} regressed", "bad"),
                ", ",
                (f"{verdicts.count('improved')} improved", "good"),
                f", of {count(len(verdicts), 'task')}",
            )
        elif whole := self._whole.get(ListEpisodes(self._query(), count=0)):
            note = " (errors count)" * self.session.include_errors + " (checking)" * self.session.is_unchecked(whole)
            yield Line(
                [
                    *totals_spans(whole.totals, self._list.width - 12 - len(note)),
                    (f" · std {score_text(whole.totals.std)}", "muted"),
                    (note, "info"),
                ]
            )

    def layout(self, width: int, height: int) -> Layout:
        sheet = self._sheet
        self._list.title = [*self.tab_spans(), (f" {self._unlisted:,} more below" * bool(self._unlisted), "muted")]
        if not sheet.items:
            return Layout(self._list)
        item = sheet.items[self._list.index]
        self._detail.title = [(sheet.opens(item)[0], "strong")]
        subject, detail = (sheet.tab, self._list.index), sheet.detail
        if detail:
            self._detail.show(lambda: detail(item), subject, id(sheet))
        else:
            window = self._examples.get(ListEpisodes(self._query(*sheet.opens(item)[1]), count=_EXAMPLES))
            examples = [line(f"{episode_name(row)}  ", (row.reason, "muted")) for row in window.rows] if window else []
            self._detail.show(lambda: examples, subject, [window])
        return Layout(self._list, [self._detail], max(6, min(height - len(sheet.items) - 3, height // 2)))

    def hints(self) -> Hints:
        own: dict[str, Hints] = {
            "groups": [("group_by", "group by")],
            "matrix": [("left right", "model")],
            "runs": [] if self._pair else [("mark", "mark A"), ("diff", "compare with B")],
        }
        return [("open", "its episodes"), *own.get(self.tab, []), ("include_errors", "count errors"), ("back", "back")]

    def undo(self) -> bool:
        if super().undo():
            return True
        comparing, self._pair = bool(self._pair) and self.tab == "runs", []
        return comparing

    def do_open(self) -> None:
        """Open its episodes"""
        if self._sheet.items:
            self._open_episodes(*self._sheet.opens(self._sheet.items[self._list.index]))

    def do_group_by(self) -> None:
        """Group by any field"""

        def choose(name: str, _: str) -> None:
            self.tab, self._by = "groups", USUAL_GROUPS if self._by == (name,) else (name,)

        pick_field(self.shell, "group by", self._base, _GROUPINGS, self._by if len(self._by) == 1 else (), choose)

    def do_left(self) -> None:
        """Matrix: the model before"""
        self._model = max(0, self._model - 1)

    def do_right(self) -> None:
        """Matrix: the next model"""
        self._model = max(0, min(len(self._sheet.models) - 1, self._model + 1))

    def _run_at_cursor(self) -> Run | None:
        listed = self._sheet.tab == "runs" and self._sheet.items and not self._pair
        return self._sheet.items[self._list.index] if listed else None

    def do_mark(self) -> None:
        """Runs: mark the one to compare against"""
        run = self._run_at_cursor()
        self._marked = None if run and self._marked and run.key == self._marked.key else run

    def do_diff(self) -> None:
        """Runs: compare this one with the marked one"""
        other = self._run_at_cursor()
        if self._marked and other and other.key != self._marked.key:
            self._pair = [self._marked, other]
        else:
            self.shell.say(f"Under runs, mark one with {self.shell.keymap.label('mark')} and move to another.")

    def do_include_errors(self) -> None:
        """Count errors in the mean, or leave them out"""
        self.session.include_errors = not self.session.include_errors
