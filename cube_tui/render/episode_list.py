"""The dashboard's list of episodes chooses its columns and their widths here, and draws its groups' headings."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

from cube_tui.model.episode import Status
from cube_tui.model.row import UNREADABLE, Row
from cube_tui.protocol.answers import GroupHeading
from cube_tui.render import episodes
from cube_tui.render.annotations import VERDICT
from cube_tui.render.columns import Column, arrange
from cube_tui.render.episodes import field_column, status_span
from cube_tui.render.lines import Line, Span, cells, spread, width_of
from cube_tui.render.marks import episode_name, in_words, leading_mean
from cube_tui.render.summary import counts, partial_span
from cube_tui.text import change_text, score_text

_MIN_SECONDS_SHOWN = 1.0  # A recorded run has a column of times only if an episode took this long.
_PARTS_DROP_ORDER = 4
_MEASURED = (episodes.MODEL, episodes.RUN, episodes.STEPS, episodes.TOKENS, episodes.COST)


def short_name(row: Row, with_scenario: bool) -> str:
    """Return an episode's name. The scenario is left out where a heading, or the whole list, says it."""
    if with_scenario or row.format in ("capability", "junit", UNREADABLE):
        return episode_name(row)
    return row.id


@dataclass
class Contents:
    """This records what a list's rows have had to show. It only grows, so that filters and arrivals swap no columns."""

    present: set[str] = field(default_factory=set)
    widths: dict[str, int] = field(default_factory=dict)

    def _widen(self, name: str, texts: set[str]) -> None:
        self.widths[name] = max([self.widths.get(name, 0), *(cells(text[:80]) for text in texts)])

    def take(self, rows: Sequence[Row]) -> None:
        """Note which columns these rows fill, and how wide their cells are."""
        ended = [row for row in rows if row.status is not Status.INCOMPLETE] or rows
        # A cheap listing has the steps of few of its episodes, and a column that is mostly blank looks broken.
        has_steps = 2 * sum(row.steps is not None for row in ended) > len(ended)
        if has_steps:
            self.present.add("steps")
        for row in rows:
            self.present.update(_filled_by(row, has_steps))
        self._widen("name", {episode_name(row) for row in rows})
        self._widen("id", {short_name(row, with_scenario=False) for row in rows})
        self._widen("score", {score_text(row.score) + "?" for row in rows})  # A stale score has this mark.
        self._widen("change", {change_text(row.change) for row in rows})
        for column in _MEASURED:
            self._widen(column.sort, {column.span(row)[0] for row in rows})


@dataclass(frozen=True)
class ListStyle:
    varies: Collection[str]
    grouped_by: str
    moved: bool
    sort: str
    added: Mapping[str, str]  # This maps each field that the user asks for to its full name.
    stuck_seconds: float

    @property
    def names_scenario(self) -> bool:
        return "scenario" in self.varies and self.grouped_by != "scenario"


def _filled_by(row: Row, has_steps: bool) -> set[str]:
    """Return the names of the columns that a row has something for, and `suite` or `clock` if it is one or has one."""
    filled = {name for name in ("score", "tokens", "cost", *episodes.PARTS) if getattr(row, name) is not None}
    if row.verdict:
        filled.add("verdict")
    if row.format == "cube-tui":
        filled.update(("suite", "score", "steps", "time", "times"))
    elif (row.seconds or 0) >= _MIN_SECONDS_SHOWN or row.pending:
        filled.add("time")
        if row.times and has_steps:
            filled.add("times")
        if row.pending:
            filled.add("clock")
    if row.status is not Status.PASSED or row.reason or row.labels or row.note or row.tags:
        filled.add("why")
    if row.status is Status.INCOMPLETE and row.format != UNREADABLE:
        filled.add("score")
    return filled


def _name_column(contents: Contents, style: ListStyle) -> Column[Row]:
    def marked_name(row: Row) -> list[Span]:
        status, role = status_span(row, style.stuck_seconds)
        return [(status[:2], role), (short_name(row, style.names_scenario), "")]

    longest = 2 + max(8, min(60, contents.widths.get("name" if style.names_scenario else "id", 0)))
    return replace(
        episodes.NAME,
        title=f"  {episodes.NAME.title}",
        cell=marked_name,
        width=min(longest, 24),
        preferred_width=min(longest, 30),
        max_width=longest,
    )


def _why_column(style: ListStyle, is_suite: bool) -> Column[Row]:
    def why(row: Row) -> list[Span]:
        state = status_span(row, style.stuck_seconds)[0][2:]
        return episodes.why_spans(row, state)

    return replace(episodes.WHY, cell=why, width=20, preferred_width=36 if is_suite else 50, max_width=400)


def list_columns(
    contents: Contents, style: ListStyle, sample: list[Row], is_stale: Callable[[Row], bool], width: int
) -> list[Column[Row]]:
    """Return the columns that fit the width. Measurements are dropped before the reason is."""
    present = contents.present
    is_suite = "suite" in present

    def fixed(column: Column[Row], min_width: int, drop_order: int) -> Column[Row]:
        return replace(column, width=max(min_width, contents.widths.get(column.sort, 0)), drop_order=drop_order)

    def flexible(column: Column[Row], drop_order: int) -> Column[Row]:
        widest = max(len(column.title) + 1, contents.widths.get(column.sort, 0))
        return replace(column, width=min(12, widest), max_width=min(26, widest), drop_order=drop_order)

    def score(row: Row) -> Span:
        if row.score is None and row.status is Status.INCOMPLETE:
            return "", "muted"
        return episodes.score_span(row, is_stale(row))

    offered: list[tuple[bool, Column[Row]]] = [
        (True, _name_column(contents, style)),
        ("run" in style.varies and style.grouped_by != "run", flexible(episodes.RUN, 0)),
        ("model" in style.varies and style.grouped_by not in ("run", "model"), flexible(episodes.MODEL, 3)),
        ("score" in present, fixed(replace(episodes.SCORE, cell=score), 5, 0)),
        ("verdict" in present, VERDICT),
        (style.moved, fixed(episodes.CHANGE, 6, 1)),
        *(
            (part in present, fixed(column, len(column.title), _PARTS_DROP_ORDER))
            for part, column in episodes.PARTS.items()
        ),
        ("steps" in present, fixed(episodes.STEPS, 5, 2 if is_suite else 5)),
        ("time" in present, fixed(episodes.TIME, 6, 1 if is_suite or "clock" in present else 6)),
        ("times" in present, fixed(episodes.STEP_TIMES, 10, 1 if is_suite else 7)),
        ("tokens" in present, fixed(episodes.TOKENS, 7, 9)),
        ("cost" in present, fixed(episodes.COST, 7, 8)),
    ]
    asked_for = {style.sort, *style.added}
    columns = [
        replace(column, drop_order=0) if column.sort in asked_for else column
        for is_wanted, column in offered
        if is_wanted or column.sort in style.added
    ]
    shown = {column.sort for column in columns} | {"why"}
    columns += [field_column(name, full_name, sample) for name, full_name in style.added.items() if name not in shown]
    if "why" in present or is_suite or "why" in asked_for:
        columns.append(_why_column(style, is_suite))
    arranged = arrange(columns, width)
    parts = [column for column in columns if column.drop_order == _PARTS_DROP_ORDER]
    if {part.title for part in parts} <= {column.title for column in arranged}:
        return arranged
    # The parts of a score are shown together or not at all.
    return arrange([column for column in columns if column not in parts], width)


def heading_line(heading: GroupHeading, grouped_by: str, filtered: bool, width: int) -> Line:
    totals, number = heading.totals, counts(heading.totals)
    title = in_words(heading.title) if grouped_by == "status" else heading.title
    left = [("▹ " if heading.closed else "▾ ", "muted"), (title or f"no {grouped_by.rpartition('.')[2]}", "heading")]
    if filtered or not totals.n:
        return Line(spread(left, [(f"  {heading.size:,} listed", "muted")], width), heading)
    ended = totals.n - totals.count(Status.INCOMPLETE)
    role = "" if number["failed"] or number["error"] else "muted"
    if number["passed"] == totals.n:
        role = "good"
    right = [(f"  {number['passed']:,}/{ended:,} passed", role)]
    if totals.count(Status.SCORED) and totals.pass_rate is None:
        right = [(f"  {totals.count(Status.SCORED):,} scored", "muted")]
    elif totals.count(Status.UNSCORED) == totals.n:
        right = [(f"  {totals.n:,} unscored", "muted")]
    if totals.n_scored:
        right += [("   mean ", "muted"), (score_text(leading_mean(totals)), "strong")]
    if grouped_by == "run" and totals.partial:
        text, role = partial_span(totals)
        right.insert(0, (f"  {text} ", role))
    return Line(spread(left, right if width_of(right) < width - 12 else [], width), heading)
