"""The scores against the user's own verdicts, and the episodes on which they differ."""

from collections.abc import Iterable, Iterator, Sequence
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import BindingType

from cube_tui.annotations.messages import Agreement, CheckAgreement
from cube_tui.model.agreement import DISAGREEING, Confusion
from cube_tui.model.row import Row
from cube_tui.protocol.answers import ScoringSummary
from cube_tui.protocol.requests import Match, Query
from cube_tui.render.annotations import agreement_lines, disagreement_columns, why_no_agreement
from cube_tui.render.columns import Column, arrange, header, row_line
from cube_tui.render.lines import Line, Span, line, spread
from cube_tui.render.marks import joined
from cube_tui.text import count
from cube_tui.ui.actions.rubric import RubricActions
from cube_tui.ui.keys import bindings
from cube_tui.ui.navigation import ShowEpisode, ShowView
from cube_tui.ui.state.listing import Listing
from cube_tui.ui.state.session import Live
from cube_tui.ui.state.workspace import Workspace
from cube_tui.ui.view import Hints
from cube_tui.ui.widgets.list_pane import ListPane
from cube_tui.ui.widgets.preview import Preview
from cube_tui.ui.widgets.text_pane import TextPane

_MOST_DISAGREEMENTS = 2000
_NOTES = (
    "Agreement is the share of your verdicts that the scorer repeats.",
    "Kappa takes out what chance would give: 1 is perfect, 0 is no better than chance.",
)


class _Disagreements(ListPane):
    GUTTER = 2

    def __init__(self) -> None:
        super().__init__()
        self.episodes: list[Row] = []
        self.when_empty = ""
        self._offered: list[Column[Row]] = []
        self._columns: list[Column[Row]] = []

    @property
    def row(self) -> Row | None:
        return self.episodes[self.index] if self.episodes else None

    def show(self, episodes: list[Row]) -> None:
        """The cursor stays on its episode, while that is there."""
        if episodes is not self.episodes:
            held = self.row and self.row.key
            self.cursor.index = next((at for at, row in enumerate(episodes) if row.key == held), self.index)
            self.episodes, self._offered = episodes, disagreement_columns(episodes)
        self.redraw()

    def length(self) -> int:
        return len(self.episodes)

    def header_line(self) -> Line:
        self._columns = arrange(self._offered, self.text_width)
        return header(self._columns)

    def item_lines(self, index: int) -> Sequence[Line]:
        return [row_line(self._columns, self.episodes[index])]

    def why_empty(self) -> Iterable[Line]:
        return [line((self.when_empty, "muted"))]


class AgreementScreen(RubricActions):
    BINDINGS: ClassVar[list[BindingType]] = bindings("open aggregates")
    TITLES: ClassVar[dict[str, str]] = {"open": "Open the episode", "aggregates": "List the disagreements"}

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self.main = self._table = _Disagreements()
        self._figures, self._preview = TextPane(), Preview(workspace)
        self._figures.styles.height = 10
        self._live = Live(self.session, Agreement, steers_keys=True)
        self._answer: Agreement | None = None
        self._settled: tuple[Query, ScoringSummary, Confusion] | None = None
        self._before: Confusion | None = None

    def body(self) -> ComposeResult:
        yield from (self._figures, self._table, self._preview)

    @property
    def row(self) -> Row | None:
        return self._table.row

    @property
    def _is_whole(self) -> bool:
        answer = self._answer
        return not (answer is None or answer.undecided or self._live.asked_while_busy)

    def _remember(self, query: Query, answer: Agreement) -> None:
        """What the last rubric or scorer gave is shown for as long as it is about the same verdicts."""
        table, scoring_config = Confusion(**answer.cells), self.session.scoring_config
        if self._settled and self._settled[0] == query and self._settled[1] != scoring_config:
            self._before = self._settled[2]
        elif self._settled != (query, scoring_config, table):
            self._before = None
        self._settled = query, scoring_config, table

    def update_panes(self) -> None:
        query = self.workspace.listing.query
        answer = self._answer = self._live.get(CheckAgreement(query, _MOST_DISAGREEMENTS))
        if answer and self._is_whole and answer.change >= self.session.state.change and not self.session.state.busy:
            self._remember(query, answer)
        before = self._before if self._is_whole else None
        self._figures.show(lambda _: self._figure_lines(answer, before), "", [answer, before, self._is_whole])
        self._figures.redraw()
        self._figures.label([("The scorer against your verdicts", "strong")], joined(self._signs()))
        table = Confusion(**answer.cells) if answer else Confusion()
        self._table.when_empty = "The scorer agrees with every verdict." * bool(table.n and self._is_whole)
        self._table.show(answer.disagreements if answer else [])
        unlisted = table.disagreed - self._table.length()
        title = [(count(table.disagreed, "disagreement") if table.n else "Disagreements", "strong")]
        self._table.label(title, [(f"{unlisted:,} not listed", "warning")] * bool(unlisted), self._table.position)
        self._preview.display = bool(tabs := self.tabs())
        if tabs:
            self.tab = self.tab if tabs[self.tab] else 0
            self._preview.update(self.row, None, self.tab, roomy=True, wide=self.is_wide)
        elif self.pane is not self._figures:
            self.set_focus(self._table)

    def tabs(self) -> Sequence[str]:
        return Preview.tabs(self.row, None) if self.row and self.is_tall else ()

    def _signs(self) -> list[Span]:
        return [("still checking" * (not self._is_whole and not self._live.refusal), "warning")]

    def _figure_lines(self, answer: Agreement | None, before: Confusion | None) -> Iterator[Line]:
        keys = self.workspace.keymap
        if answer and answer.cells:
            yield from agreement_lines(answer, before, links=True)
        elif answer and self._is_whole:
            why = why_no_agreement(answer)
            yield line(f"{why[:1].upper()}{why[1:]}.")
            way = f"{keys.label('verdict_pass')} passes it and {keys.label('verdict_fail')} fails it"
            yield line((f"On an episode, in the list or open, {way}.", "muted"))
        else:
            yield line((self._live.refusal, "warning"))

    def banner(self, width: int) -> Iterator[list[Span]]:
        listing, answer = self.workspace.listing, self._answer
        reviewed = f"your verdict on {answer.size:,} of {count(answer.totals.n, 'episode')}" if answer else ""
        yield spread([(listing.scope.title, "strong")], [(f"  {reviewed}", "muted")], width)
        if listing.filter_text:
            yield [("Only what the filter lists: ", "warning"), (listing.filter_text, "warning strong")]

    def hints(self) -> Hints:
        return [("open", "open"), ("aggregates", "list them"), ("edit_rubric", "rubric")]

    def help_notes(self) -> dict[str, list[Line]]:
        return {"Figures": list(map(line, _NOTES))}

    def _listing(self, title: str, cells: tuple[str, ...]) -> Listing:
        listing = Listing(self.session, self.workspace.listing.as_scope.narrowed(title, Match("agreement", cells)))
        listing.sort, listing.outline = "path", None
        return listing

    @property
    def may_open(self) -> bool:
        return self.row is not None

    may_aggregates = may_open

    def action_open(self) -> None:
        if row := self.row:
            self.post_message(ShowEpisode(row, self._listing("disagreements", DISAGREEING)))

    def action_aggregates(self) -> None:
        self.post_message(ShowView("episodes", self._listing("disagreements", DISAGREEING)))

    def action_open_cell(self, name: str) -> None:
        self.post_message(ShowView("episodes", self._listing(name.replace("_", " "), (name,))))
