"""The list of episodes."""

import os
from collections.abc import Iterator, Sequence

from cube_tui.model.host_paths import host_of
from cube_tui.model.row import Row, RowKey
from cube_tui.protocol.answers import GroupHeading
from cube_tui.protocol.requests import WORST_FIRST
from cube_tui.render.columns import Column, header, row_line
from cube_tui.render.episode_list import ListStyle, heading_line, list_columns
from cube_tui.render.episodes import STUCK_SECONDS
from cube_tui.render.lines import BLANK, Line, Span, line, link
from cube_tui.render.marks import STATES, in_words, joined, short_path
from cube_tui.text import count
from cube_tui.ui.state.workspace import Workspace
from cube_tui.ui.widgets.list_pane import ListPane


class EpisodeTable(ListPane):
    GUTTER = 2

    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace, self.listing = workspace, workspace.listing
        self.stuck_seconds = STUCK_SECONDS
        self._columns: list[Column[Row]] = []
        self._unseen: set[RowKey] = set()

    def length(self) -> int:
        return self.listing.window.size

    def header_line(self) -> Line:
        listing = self.listing
        window, shown = listing.window, listing.shown
        added = {**listing.added_columns, **listing.sort_column}
        style = ListStyle(
            window.varies, window.grouped_by, bool(window.movement), shown.sort, added, self.stuck_seconds
        )
        sample, is_stale = window.sample or window.rows, self._workspace.session.is_stale
        self._columns = list_columns(listing.contents, style, sample, is_stale, self.text_width)
        return header(self._columns, shown.sort, shown.descending)

    def item_lines(self, index: int) -> Sequence[Line]:
        entry = self.listing.entry_at(index)
        # The top line always says which group is in view.
        if index == self.cursor.top and index != self.index and isinstance(entry, Row):
            entry = self.listing.heading_of(index) or entry
        if isinstance(entry, GroupHeading):
            return [
                heading_line(entry, self.listing.window.grouped_by, bool(self.listing.shown.filters), self.text_width)
            ]
        return [row_line(self._columns, entry) if entry else BLANK]

    def gutter_of(self, line: Line, at_cursor: bool) -> list[Span]:
        key = line.target.key if isinstance(line.target, Row) else None
        marked = any(row.key == key for row in self._workspace.session.marked)
        flag = ("◆", "info") if marked else ("•", "bad strong") if key in self._unseen else (" ", "")
        return [("▸" if at_cursor else " ", "accent"), flag]

    def moved(self) -> None:
        self.listing.moved()
        if row := self.listing.row:
            self._workspace.news.see(row.key)

    def action_choose_column(self, number: int) -> None:
        """A click on a header sorts by it, and a second reverses that."""
        if number < len(self._columns):
            name = self._columns[number].sort
            self.listing.sort_by(name, descending=self.listing.sort == name and not self.listing.descending)

    def update(self) -> None:
        workspace = self._workspace
        self.listing, self.cursor, self._unseen = (
            workspace.listing,
            workspace.listing.cursor,
            workspace.news.unseen_rows,
        )
        self.redraw()
        listing, window, shown = self.listing, self.listing.window, self.listing.shown
        order = "worst first" if shown.sort == WORST_FIRST else f"by {shown.sort}"
        order = order.replace("worst", "best") if shown.descending else order
        grouping = f" by {in_words(window.grouped_by.rpartition('.')[2])}" * bool(window.grouped_by)
        title = [
            link((f"Episodes{grouping}", "strong"), "screen.group_by"),
            link((f", {order}", "muted"), "screen.sort"),
        ]
        narrowing = " ".join(filter(None, (listing.scope.filter_text, *listing.filters)))
        notes = [
            ("checking" * workspace.session.is_unchecked(window), "warning"),
            (f"still reading {window.undecided:,}" if window.undecided else "", "warning"),
            ("errors count" * shown.include_errors, "info"),
            link((narrowing, "warning strong"), "screen.filter"),
        ]
        remark = joined(notes) or [link((f"{workspace.keymap.label('filter')} filter", "muted"), "screen.filter")]
        if joined(notes) and sum(len(text) for text, _ in (*title, *remark)) > self.outer_size.width - 9:
            title, remark = remark, []  # what narrows the list outranks how it is ordered
        self.label(title, remark, " · ".join(filter(None, (self._earlier, self._place))))

    @property
    def _earlier(self) -> str:
        number = self.listing.window.superseded
        return f"{count(number, 'earlier attempt')} not counted" if number else ""

    @property
    def _place(self) -> str:
        """Headings take a place in the list, but are no episodes."""
        listing, window = self.listing, self.listing.window
        if window.size <= self.cursor.rows:
            return ""
        if heading := listing.heading_of(self.index):
            within = self.index - heading.place
            return f"{within:,} of {heading.size:,} in {heading.title[-30:] or 'this group'}" if within else ""
        return self.position

    def why_empty(self) -> Iterator[Line]:
        workspace, listing = self._workspace, self.listing
        keys, session, window = workspace.keymap, workspace.session, listing.window
        suites = [session.suites[path] for path in listing.scope.paths if path in session.suites]
        if listing.live.refusal:
            yield line((listing.live.refusal, "warning"))
            if listing.filters:
                yield line((f"{keys.label('filter')} edits the filter, and {keys.label('back')} clears it.", "muted"))
        elif listing.filters and (window.undecided or session.state.busy):
            reading = count(window.undecided, "episode") if window.undecided else "files"
            yield line((f"No match so far; still reading {reading}…", "muted"))
            yield line((window.doubt and f"So far, {window.doubt}", "warning"))
        elif listing.filters:
            nothing = (
                "Nothing has failed."
                if listing.filters == ["failures"]
                else f"Nothing matches: {' '.join(listing.filters)}."
            )
            yield line(nothing, (f" {keys.label('back')} clears the filter.", "muted"))
            if listing.filter in STATES:
                yield line((f"Words search names and reasons. For a status, write status:{listing.filter}", "warning"))
            yield line((window.hint[:1].upper() + window.hint[1:], "warning"))
        elif any(map(listing.scope.covers, workspace.suites.live())):
            yield line(("Starting…", "muted"))
        elif session.state.busy or not listing.live.is_current:
            yield line(("Looking…", "muted"))
        elif suites:
            yield line("No episode ran. ", (f"{keys.label('run')} tries again.", "muted"))
        else:
            yield from self._where_it_looked()

    def _where_it_looked(self) -> Iterator[Line]:
        keys, session = self._workspace.keymap, self._workspace.session
        for path in session.folders[:5]:
            missing = not (host_of(path) or os.path.exists(path))
            yield line(f"No episode in {short_path(path)}{', which does not exist yet.' if missing else '.'}")
        if passed_over := sum(session.notices.passed_over_counts.values()):
            yield line(f"Passed over {count(passed_over, 'file')}; {keys.label('notices')} says which and why.")
        yield from [BLANK] * bool(session.folders)
        way = f"{keys.label('overview')} then {keys.label('add_folder')}"
        advice = f"Episodes appear here as they are written. {way} watches another folder."
        yield line((advice, "muted"))
