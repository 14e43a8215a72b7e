"""The hits of a search of every transcript, as they come in. Enter opens the step."""

from collections.abc import Iterable, Iterator, Sequence
from typing import ClassVar

from msgspec import structs
from textual.app import ComposeResult
from textual.binding import BindingType

from cube_tui.model.row import Row
from cube_tui.protocol.requests import Query
from cube_tui.render.annotations import annotation_spans
from cube_tui.render.columns import Column, header, row_line
from cube_tui.render.hits import found_spans, hit_columns, place_text, progress_spans, snippet_spans
from cube_tui.render.lines import Line, Span, fit, line, spread, width_of
from cube_tui.render.marks import episode_name, state_span
from cube_tui.render.summary import count_spans
from cube_tui.search.messages import FoundHit, Hits, SearchText, holding
from cube_tui.search.terms import SECTIONS, SearchTerm
from cube_tui.ui.actions.review import ReviewActions
from cube_tui.ui.keys import bindings
from cube_tui.ui.navigation import ShowEpisode, ShowView
from cube_tui.ui.state.listing import Listing
from cube_tui.ui.state.session import Live
from cube_tui.ui.state.workspace import Workspace
from cube_tui.ui.view import Hints
from cube_tui.ui.widgets.list_pane import ListPane
from cube_tui.ui.widgets.pane import tab_spans
from cube_tui.ui.widgets.text_pane import TextPane

_PAGE = 100  # hits. The page at the cursor is fetched with the one on each side
_NEIGHBOURS = 8  # characters


def _phrases(found: FoundHit) -> tuple[str, ...]:
    """The match with what is on each side of it, as a line may break on the other. A call is shown in other words."""
    hit = found.hit
    if not found.number or hit.part == "call":
        return ()
    sides = hit.before[-_NEIGHBOURS:] + hit.match, hit.match + hit.after[:_NEIGHBOURS]
    return tuple(side.strip().lower() for side in sides if side.strip() != hit.match.strip())


class _HitList(ListPane):
    GUTTER = 2

    def __init__(self) -> None:
        super().__init__()
        self.hits, self.when_empty = Hits(), line()
        self.has_moved = False
        self._columns: list[Column[FoundHit]] = []

    def show(self, hits: Hits) -> None:
        """A cursor that has been moved stays on its hit, while others arrive above it."""
        held, self.hits = self.found, hits
        if held and self.has_moved:
            for index, one in enumerate(hits.found, hits.start):
                if (one.row.key, one.number) == (held.row.key, held.number):
                    self.cursor.top += index - self.cursor.index
                    self.cursor.index = index

    def moved(self) -> None:
        self.has_moved = True

    def at(self, index: int) -> FoundHit | None:
        place = index - self.hits.start
        return self.hits.found[place] if 0 <= place < len(self.hits.found) else None

    @property
    def found(self) -> FoundHit | None:
        return self.at(self.index)

    def length(self) -> int:
        return self.hits.size

    def header_line(self) -> Line:
        self._columns = hit_columns(self.hits.found, self.text_width, self.hits.runs > 1)
        return header(self._columns)

    def item_lines(self, index: int) -> Sequence[Line]:
        found = self.at(index)
        return [row_line(self._columns, found) if found else line(("…", "muted"))]

    def why_empty(self) -> Iterable[Line]:
        return [self.when_empty]


class SearchScreen(ReviewActions):
    BINDINGS: ClassVar[list[BindingType]] = bindings("open filter next_step previous_step list_episodes aggregates")
    TITLES: ClassVar[dict[str, str]] = {
        "open": "Open the step",
        "filter": "Filter what is searched",
        "next_step": "Go to the next episode",
        "previous_step": "Go to the episode before",
        "list_episodes": "List the episodes with a hit",
    }

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self.main = self._list = _HitList()
        self._snippet = TextPane()
        self._snippet.styles.height = 5
        self._live = Live(self.session, Hits, steers_keys=True)
        self._subject: tuple[SearchTerm, Query] | None = None
        self._answer: Hits | None = None

    def body(self) -> ComposeResult:
        yield from (self._list, self._snippet)

    @property
    def _sought(self) -> SearchTerm:
        return structs.replace(self.workspace.search_history[-1], only=("", *SECTIONS)[self.tab])

    def tabs(self) -> Sequence[str]:
        return ["All", *map(str.capitalize, SECTIONS)]

    @property
    def _is_listing_files(self) -> bool:
        """More episodes may yet turn up."""
        session = self.session
        return self._live.asked_while_busy or bool(self._answer and session.is_unchecked(self._answer))

    def update_panes(self) -> None:
        if self.workspace.wanted_tab:  # a new search
            self.tab, self.workspace.wanted_tab = 0, ""
        pane, search_term = self._list, self._sought
        query = structs.replace(self.workspace.listing.query, sort="path", descending=False)
        if (search_term, query) != self._subject:
            self._subject, self._answer = (search_term, query), None
            pane.hits, pane.has_moved, pane.cursor.index = Hits(), False, 0
        place = max(0, pane.index // _PAGE - 1) * _PAGE
        answer = self._live.get(
            SearchText(query, search_term.text, search_term.kind == "regex", place, 3 * _PAGE, search_term.only)
        )
        if answer is not None and answer is not self._answer:
            pane.show(answer)
            self._answer = answer
        if refusal := self._live.refusal if self._live.is_current else "":
            pane.hits, self._answer = Hits(), None
        self.pace = 0.1 if self._answer and not self._answer.undecided else 0  # the rest of an answer shows at once
        pane.when_empty = line((refusal, "bad") if refusal else self._why_no_hit())
        pane.redraw()
        pane.label(tab_spans(self.tabs(), self.tab), position=pane.position)
        self._show_snippet(pane.found)

    def _why_no_hit(self) -> Span:
        answer = self._answer
        if answer is None or answer.undecided or answer.doubt or self._is_listing_files:
            return "Searching…", "muted"
        if answer.unsearched:
            why = self.workspace.keymap.label("notices")
            return f"No match in those that could be read. {why} tells what is wrong with the others.", "warning"
        elsewhere = " here. The other tabs may have one" * bool(self.tab)
        return (f"No match{elsewhere}." if answer.searched else "There is no episode to search."), "muted"

    def _show_snippet(self, found: FoundHit | None) -> None:
        parts = [annotation_spans(found.row), snippet_spans(found.hit)] if found else []
        self._snippet.show(lambda _: [Line(spans) for spans in parts if spans], found, [found])
        self._snippet.redraw()
        if found is None:
            self._snippet.label([])
            return
        place = (f", {place_text(found)}", "muted")
        others = f"{found.number + 1:,} of {found.of:,} in this episode" * (found.of > 1)
        self._snippet.label([(episode_name(found.row), "strong"), place], [state_span(found.row.status.value)], others)

    def banner(self, width: int) -> Iterator[list[Span]]:
        listing, search_term, hits = self.workspace.listing, self._sought, self._list.hits
        counts = count_spans(hits.totals) if hits.size else []
        written = f"/{search_term.text}/" if search_term.kind == "regex" else f'"{search_term.text}"'
        title = fit(listing.scope.title, max(8, (width - width_of(counts)) // 3), keep_end=True).rstrip()
        yield spread([(title, "muted"), (" › ", "muted"), (written, "strong")], [("  ", ""), *counts], width)
        if listing.filter_text:
            yield [("Only what the filter lists: ", "warning"), (listing.filter_text, "warning strong")]
        progress = progress_spans(self._answer, self._is_listing_files) if self._answer else []
        yield spread(found_spans(hits, width - width_of(progress) - 2), progress, width)

    def hints(self) -> Hints:
        return [
            ("open", "open"),
            *self.review_hints(),
            ("right", "where"),
            ("find", "find"),
            ("filter", "filter"),
            ("list_episodes", "episodes"),
            ("next_step", "next episode"),
        ]

    @property
    def _with_a_hit(self) -> Listing:
        scope, search_term = self.workspace.listing.as_scope, self._sought
        title = f"{scope.title} › {search_term.text}"
        return Listing(self.session, scope.narrowed(title, holding(search_term)))

    @property
    def suite(self) -> None:
        return None

    @property
    def row(self) -> Row | None:
        return self._list.found.row if self._list.found else None

    @property
    def listing(self) -> Listing:
        """In the order of the hits, so that going on to the next episode passes over none."""
        listing = self._with_a_hit
        listing.sort, listing.outline = "path", None
        return listing

    def go_on_to(self, row: Row) -> None:
        hits = self._list.hits
        places = (place - one.number for place, one in enumerate(hits.found, hits.start) if one.row.key == row.key)
        if (place := next(places, None)) is None:
            self.action_next_step()  # the episode at hand has more hits than are fetched
        else:
            self._list.go_to(place)

    @property
    def may_open(self) -> bool:
        return self._list.found is not None

    may_next_step = may_previous_step = may_list_episodes = may_aggregates = may_open

    def action_open(self) -> None:
        if found := self._list.found:
            self._list.moved()
            hit, marked = found.hit, found.hit.match.strip().lower()
            self.post_message(
                ShowEpisode(found.row, self.listing, entry=hit.entry, highlight=marked, phrases=_phrases(found))
            )

    def action_next_step(self) -> None:
        if (found := self._list.found) and (after := self._list.index + found.of - found.number) < self._list.length():
            self._list.go_to(after)

    def action_previous_step(self) -> None:
        if found := self._list.found:
            index = self._list.index - (found.number or 1)
            self._list.go_to(index - (earlier.number if (earlier := self._list.at(index)) else 0))

    def action_list_episodes(self) -> None:
        self.post_message(ShowView("episodes", self._with_a_hit))

    def action_aggregates(self) -> None:
        self.post_message(ShowView("totals", self._with_a_hit, "Groups"))

    def action_only(self, word: str) -> None:
        """A click on a count."""
        listing = self._with_a_hit
        listing.show_only(word)
        self.post_message(ShowView("episodes", listing))

    def action_filter(self) -> None:
        from cube_tui.ui.dialogs.filter_prompt import FilterPrompt

        listing, history = self.workspace.listing, self.workspace.filter_history

        def take(text: str, final: bool) -> None:
            if final:
                listing.filter = text
                history[:] = [*(one for one in history if one != text), *filter(None, [text])]
                self.update()

        self.app.push_screen(FilterPrompt(self.session, listing.unfiltered, listing.filter, history, take))
