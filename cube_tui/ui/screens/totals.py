"""Totals over the episodes that are listed. Every line opens its episodes."""

from collections.abc import Iterator, Sequence
from typing import ClassVar

from msgspec import structs
from textual.app import ComposeResult
from textual.binding import BindingType

from cube_tui.model.episode import Status
from cube_tui.model.fields import USUAL_GROUPS
from cube_tui.protocol.answers import Findings, Groups, Selected, Window
from cube_tui.protocol.messages import AnyRequest
from cube_tui.protocol.requests import CountFindings, GroupEpisodes, ListEpisodes, Match, Query
from cube_tui.render import sheets
from cube_tui.render.lines import Line, Span, line
from cube_tui.render.marks import joined
from cube_tui.render.summary import summary_spans
from cube_tui.render.tools import rare_outcome, tools_sheet, with_oddities
from cube_tui.search.messages import CountOddities, CountTools, Oddities, Tools, ToolTotals
from cube_tui.ui.actions.rubric import RubricActions
from cube_tui.ui.keys import bindings
from cube_tui.ui.navigation import ShowView
from cube_tui.ui.state.listing import Listing
from cube_tui.ui.state.session import Live
from cube_tui.ui.state.workspace import Workspace
from cube_tui.ui.view import Hints
from cube_tui.ui.widgets.causes import FAILING_MATCH
from cube_tui.ui.widgets.pane import tab_spans
from cube_tui.ui.widgets.sheet_table import SheetDetail, SheetTable

_TABS = ("Groups", "Matrix", "Commands", "Causes", "Tools")
_GROUPINGS = ("scenario", "task", "model", "agent", "variant", "run", "format", "status", "trial")
_USUAL = "scenario and model"
_GROUPS_AT_ONCE = 200
_HEADINGS = (
    "MEAN is over the scored episodes, or over tasks where tasks repeat.",
    "95% OF MEAN is its interval. 95% RANGE is that of the pass rate.",
    "ANY OF K and ALL OF K are pass@k and pass^k, for a task's k trials.",
    "IN PASSES is the share of the passes that call the tool at all.",
    "◆ marks what is odd, in passes too: a loop, or a tool that is rare there.",
)


class TotalsScreen(RubricActions):
    BINDINGS: ClassVar[list[BindingType]] = bindings("open group_by causes aggregates")
    TOP_VIEW = "totals"
    TITLES: ClassVar[dict[str, str]] = {"open": "Open its episodes", "aggregates": "Show the groups"}

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self.main = self._table = SheetTable()
        self._detail = SheetDetail(self.session)
        self._live = Live(self.session, Selected, steers_keys=True, rest=2)
        self._whole = Live(self.session, Window, rest=2)
        self._oddities = Live(self.session, Oddities, steers_keys=True, rest=2)
        self._answer: Selected | None = None
        self._by: tuple[str, ...] = USUAL_GROUPS
        self._most, self._model = _GROUPS_AT_ONCE, 0
        self._view: object = None
        self._made_from: object = None
        self._places: dict[object, int] = {}

    def body(self) -> ComposeResult:
        yield from (self._table, self._detail)

    def tabs(self) -> Sequence[str]:
        return _TABS

    @property
    def _query(self) -> Query:
        return structs.replace(self.workspace.listing.query, sort="path", descending=False)

    def _request(self) -> AnyRequest:
        query, most = self._query, self._most
        failing = structs.replace(query, matches=(*query.matches, FAILING_MATCH))
        return (
            GroupEpisodes(query, self._by, most),
            GroupEpisodes(query, ("scenario", "variant", "model", "agent"), most),
            CountFindings(query, most),
            GroupEpisodes(failing, ("cause",), most, largest_first=True),
            CountTools(query),
        )[self.tab]

    def _make_sheet(self, answer: Selected, oddities: Oddities | None) -> sheets.Sheet:
        if isinstance(answer, Findings):
            return sheets.classes_sheet(answer)
        if isinstance(answer, Tools):
            return tools_sheet(answer)
        assert isinstance(answer, Groups)
        if _TABS[self.tab] == "Matrix":
            return sheets.matrix_sheet(answer, self._model)
        if _TABS[self.tab] == "Causes":
            return with_oddities(sheets.causes_sheet(answer, FAILING_MATCH), oddities or Oddities())
        return sheets.groups_sheet(answer)

    @property
    def _unlisted(self) -> int:
        """They are fetched as the cursor nears them."""
        answer = self._answer
        listed = answer.groups if isinstance(answer, Groups) else answer.counts if isinstance(answer, Findings) else []
        return answer.size - len(listed) if answer and listed else 0

    def update_panes(self) -> None:
        table, workspace = self._table, self.workspace
        if workspace.wanted_tab in _TABS:
            self.tab, workspace.wanted_tab = _TABS.index(workspace.wanted_tab), ""
        if (view := (self.tab, self._by, self._query.matches, self._query.filters)) != self._view:
            self._places[repr(self._view)] = table.cursor.index
            self._view, self._answer, self._made_from, self._most = view, None, None, _GROUPS_AT_ONCE
            table.cursor.index, table.sheet = self._places.get(repr(view), 0), sheets.Sheet()
        if self._answer and self._unlisted and (table.order or table.index + table.rows >= table.length()):
            self._most = 4 * max(table.length(), self._answer.size - self._unlisted)
        answer = self._live.get(self._request())
        oddities = self._oddities.get(CountOddities(self._query)) if _TABS[self.tab] == "Causes" else None
        if answer is not None and (made_from := (id(answer), self._model, oddities)) != self._made_from:
            self._made_from, self._answer = made_from, answer
            table.show(self._make_sheet(answer, oddities))
        undecided = max((one.undecided for one in (self._answer, oddities) if one), default=0)
        is_whole = self._answer is not None and not (undecided or self._answer.doubt)
        table.when_empty = self._live.refusal or (table.sheet.empty if is_whole else "Adding up…")
        table.redraw()
        unknown = self._answer.unknown if isinstance(self._answer, Tools) else 0
        notes = [
            ("checking" * bool(self._answer and self.session.is_unchecked(self._answer)), "warning"),
            (f"still reading {undecided:,}" if undecided else "", "warning"),
            (f"{unknown:,} not known" if unknown else "", "warning"),
            ("errors count" * self.session.include_errors, "info"),
        ]
        table.label(
            tab_spans(_TABS, self.tab),
            joined(notes),
            f"{self._unlisted:,} more below" if self._unlisted else table.position,
        )
        self._update_detail()

    @property
    def _rare_outcome(self) -> Status | None:
        """Of the tool at the cursor. Those are the episodes that it shows and opens."""
        tool, answer = self._table.item, self._answer
        return rare_outcome(tool, answer) if isinstance(tool, ToolTotals) and isinstance(answer, Tools) else None

    def _update_detail(self) -> None:
        query, tool, status = self._query, self._table.item, self._rare_outcome
        whole = self._whole.get(ListEpisodes(query, count=0, before=1))
        if status:
            query = structs.replace(query, matches=(*query.matches, Match("status", (status.value,))))
        self._detail.update(self._table, query, names_runs=bool(whole and "run" in whole.varies))
        if status:
            number, usual = (tool.passes, "failures") if status is Status.PASSED else (tool.failures, "passes")
            title = f"{number:,} {status.value} with {tool.tool}"
            self._detail.label([("◆ ", "info"), (title, "strong"), (f", which mostly goes with {usual}", "muted")])

    def banner(self, width: int) -> Iterator[list[Span]]:
        listing = self.workspace.listing
        whole = self._whole.get(ListEpisodes(self._query, count=0, before=1))
        yield summary_spans(listing.title, whole.totals if whole else None, whole.unreadable if whole else 0, width)
        if listing.filter_text:
            yield [("Only what the filter lists: ", "warning"), (listing.filter_text, "warning strong")]

    def hints(self) -> Hints:
        return [
            ("open", "episodes"),
            ("right", "tab"),
            ("group_by", "group by"),
            ("include_errors", "count errors"),
            ("zoom", "zoom"),
        ]

    def help_notes(self) -> dict[str, list[Line]]:
        return {"Headings": list(map(line, _HEADINGS))}

    @property
    def may_open(self) -> bool:
        return self._table.item is not None

    def action_open(self) -> None:
        title, matches = self._table.sheet.opens(self._table.item)
        listing = Listing(self.session, self.workspace.listing.as_scope.narrowed(title, *matches))
        if status := self._rare_outcome:
            listing.show_only(status.value)
        self.post_message(ShowView("episodes", listing))

    def action_only(self, word: str) -> None:
        listing = Listing(self.session, self.workspace.listing.as_scope)
        listing.show_only(word)
        self.post_message(ShowView("episodes", listing))

    def action_group_by(self) -> None:
        from cube_tui.ui.actions.fields import pick_field

        def choose(name: str, _: str) -> None:
            self.tab, self._by = 0, USUAL_GROUPS if name == _USUAL else (name,)

        pick_field(
            self, "Group by", self._query, (*_GROUPINGS, _USUAL), (_USUAL,) if self._by[1:] else self._by, choose
        )

    def action_aggregates(self) -> None:
        self.tab = _TABS.index("Groups")

    def action_causes(self) -> None:
        self.tab = _TABS.index("Causes")

    def action_left(self) -> None:
        """In the matrix, it goes through the models first."""
        if self._table.sheet.models and self._model:
            self._model -= 1
        else:
            super().action_left()

    def action_right(self) -> None:
        if self._model + 1 < len(self._table.sheet.models):
            self._model += 1
        else:
            super().action_right()
