"""The dashboard's list of episodes: which columns it has, and its rows and headings."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from operator import attrgetter

from cube_tui.model.episode import Status
from cube_tui.model.row import UNREADABLE, Row
from cube_tui.protocol.answers import GroupHeading
from cube_tui.render.annotations import remark_spans, verdict_column
from cube_tui.render.columns import Column, arrange
from cube_tui.render.episodes import change_span, field_column, status_span, step_times_span, time_span
from cube_tui.render.lines import Line, Span, cells, spread, width_of
from cube_tui.render.marks import episode_name, in_words, label_text, leading_mean
from cube_tui.render.summary import counts, partial_span
from cube_tui.text import NOTHING, change_text, money, score_text

_PARTS = {"safety": "SAFETY", "end_state": "END STATE", "coverage": "COVERAGE", "order": "ORDER"}
_SELF_EVIDENT = (Status.PASSED, Status.FAILED, Status.ERROR)
_WRONG_REWARD = re.compile(r"^wrong reward: (\S+), expected 1\.0 \((.+)\)$")  # what evaluate() said goes first
_TIME_THAT_MATTERS = 1.0


def short_name(row: Row, with_scenario: bool) -> str:
    """Without the scenario where a heading, or the whole list, says it."""
    if with_scenario or row.format in ("capability", "junit", UNREADABLE):
        return episode_name(row)
    return row.id


def why(row: Row, state: str) -> list[Span]:
    """`state` is the word for its mark, given where the mark alone would not tell."""
    if row.pending:
        return [(f"{state}: " * (state != "running"), "warning"), (row.pending.label, "accent")]
    flags = [name for name in ("flaky", "broke", "fixed", "unproven", "differs") if name in (row.labels or ())]
    says_its_state = row.status in _SELF_EVIDENT or (row.failing and row.reason) or row.reason.lower().startswith(state)
    reason = "" if state == "running" else _WRONG_REWARD.sub(r"\2 (reward \1)", row.reason)
    lead = ", ".join(filter(None, ("" if says_its_state else state, "earlier attempt" * row.superseded, *flags)))
    labels = label_text(row, leave_out=[*flags, "warning" * row.failing])
    return [
        *remark_spans(row),
        (f"{lead}: " if lead and reason else lead, "warning" if flags and "fixed" not in flags else "muted"),
        (reason, "" if row.failing else "muted"),
        (f" ({labels})" if labels and (lead or reason) else labels, "muted"),
    ]


def _grouped(number: int | None) -> str:
    return "" if number is None else f"{number:,}"


@dataclass
class Contents:
    """What a list's rows have had to show. It only grows, so that filters and arrivals swap no columns."""

    present: set[str] = field(default_factory=set)
    widths: dict[str, int] = field(default_factory=dict)

    def take(self, rows: Sequence[Row]) -> None:
        present, widths = self.present, self.widths
        ended = [row for row in rows if row.status is not Status.INCOMPLETE] or rows
        # A cheap listing has the steps of few of its episodes, and a column that is mostly blank looks broken.
        has_steps = 2 * sum(row.steps is not None for row in ended) > len(ended)
        present.update(["steps"] * has_steps)
        for row in rows:
            present.update(name for name in ("score", "tokens", "cost") if getattr(row, name) is not None)
            present.update(name for name in _PARTS if getattr(row, name) is not None)
            if row.verdict:
                present.add("verdict")
            if row.format == "cube-tui":
                present.update(("suite", "score", "steps", "time", "times"))
            elif (row.seconds or 0) >= _TIME_THAT_MATTERS or row.pending:
                present.update(["time", *["times"] * (bool(row.times) and has_steps), *["clock"] * bool(row.pending)])
            if row.status is not Status.PASSED or row.reason or row.labels or row.note or row.tags:
                present.add("why")
            if row.status is Status.INCOMPLETE and row.format != UNREADABLE:
                present.add("score")
            for name, text in (
                ("name", episode_name(row)),
                ("id", short_name(row, False)),
                ("model", row.model),
                ("run", row.run_name),
                ("score", score_text(row.score) + "?"),  # as when it is stale
                ("change", change_text(row.change)),
                ("steps", _grouped(row.steps)),
                ("tokens", _grouped(row.tokens)),
                ("cost", money(row.cost)),
            ):
                widths[name] = max(widths.get(name, 0), cells(text[:80]))


@dataclass(frozen=True)
class ListStyle:
    varies: Collection[str]
    grouped_by: str
    moved: bool
    sort: str
    added: Mapping[str, str]  # fields, each with its full name
    stuck_seconds: float

    @property
    def names_scenario(self) -> bool:
        return "scenario" in self.varies and self.grouped_by != "scenario"


def list_columns(
    contents: Contents, style: ListStyle, sample: list[Row], is_stale: Callable[[Row], bool], width: int
) -> list[Column[Row]]:
    """The reason outranks the measurement: higher ranks are dropped first."""
    present, widths, suite = contents.present, contents.widths, "suite" in contents.present

    def state(row: Row) -> Span:
        return status_span(row, style.stuck_seconds)

    def name(row: Row) -> list[Span]:
        mark, role = state(row)
        return [(mark[:2], role), *named.fitted(row)]

    def score(row: Row) -> Span:
        if row.score is None:
            return NOTHING * (row.status is not Status.INCOMPLETE), "muted"
        return (score_text(row.score) + "?", "warning") if is_stale(row) else (score_text(row.score), "strong")

    def number(title: str, least: int, cell: Callable[[Row], Span], rank: int) -> Column[Row]:
        field = title.lower()
        return Column(title, max(least, widths.get(field, 0)), cell, right=True, rank=rank, sort=field)

    def text(title: str, attribute: str, rank: int) -> Column[Row]:
        widest, read = max(len(title) + 1, widths.get(title.lower(), 0)), attrgetter(attribute)
        cell: Callable[[Row], Span] = lambda row: (read(row), "muted")  # noqa: E731
        return Column(title, min(12, widest), cell, most=min(26, widest), rank=rank, keep_end=True, sort=title.lower())

    longest = 2 + max(8, min(60, widths.get("name" if style.names_scenario else "id", 0)))
    tells_runs_apart = "run" in style.varies and style.grouped_by != "run"
    offered: list[tuple[bool, Column[Row]]] = [
        (True, Column("  EPISODE", min(longest, 24), name, most=longest, wish=min(longest, 30), sort="episode")),
        (tells_runs_apart, text("RUN", "run_name", 0)),
        ("model" in style.varies and style.grouped_by not in ("run", "model"), text("MODEL", "model", 3)),
        ("score" in present, number("SCORE", 5, score, 0)),
        ("verdict" in present, verdict_column()),
        (style.moved, number("CHANGE", 6, change_span, 1)),
        *((part in present, _part_column(part)) for part in _PARTS),
        ("steps" in present, number("STEPS", 5, lambda row: (_grouped(row.steps), "muted"), 2 if suite else 5)),
        (
            "time" in present,
            Column("TIME", 6, time_span, right=True, rank=1 if suite or "clock" in present else 6, sort="time"),
        ),
        ("times" in present, Column("STEP TIMES", 10, step_times_span, rank=1 if suite else 7)),
        ("tokens" in present, number("TOKENS", 7, lambda row: (_grouped(row.tokens), "muted"), 9)),
        ("cost" in present, number("COST", 7, lambda row: (money(row.cost), "muted"), 8)),
    ]
    asked_for = {style.sort, *style.added}
    columns = [
        replace(column, rank=0) if column.sort in asked_for else column
        for wanted, column in offered
        if wanted or column.sort in style.added
    ]
    shown = {column.sort for column in columns} | {"why"}
    columns += [field_column(name, full, sample) for name, full in style.added.items() if name not in shown]
    if "why" in present or suite or "why" in asked_for:
        reason: Column[Row] = Column("WHY", 20, lambda row: why(row, state(row)[0][2:]), most=400, sort="why")
        columns.append(replace(reason, wish=36 if suite else 50))
    arranged = arrange(columns, width)
    if any(column.rank == 4 and column.title not in {one.title for one in arranged} for column in columns):
        arranged = arrange([column for column in columns if column.rank != 4], width)  # all the parts, or none
    named: Column[Row] = Column(
        "", arranged[0].width - 2, lambda row: short_name(row, style.names_scenario), keep_end=True
    )
    return arranged


def _part_column(part: str) -> Column[Row]:
    def cell(row: Row) -> Span:
        value = getattr(row, part)
        return score_text(value), "muted" if value is None or value >= 1 else ""

    return Column(_PARTS[part], len(_PARTS[part]), cell, right=True, rank=4, sort=part.removesuffix("_state"))


def heading_line(heading: GroupHeading, grouped_by: str, filtered: bool, width: int) -> Line:
    totals, number = heading.totals, counts(heading.totals)
    title = in_words(heading.title) if grouped_by == "status" else heading.title
    left = [("▹ " if heading.closed else "▾ ", "muted"), (title or f"no {grouped_by.rpartition('.')[2]}", "heading")]
    if filtered or not totals.n:
        return Line(spread(left, [(f"  {heading.size:,} listed", "muted")], width), heading)
    ended = totals.n - totals.count(Status.INCOMPLETE)
    role = "good" if number["passed"] == totals.n else "" if number["failed"] + number["error"] else "muted"
    right = [(f"  {number['passed']:,}/{ended:,} passed", role)]
    if totals.count(Status.SCORED) and totals.pass_rate is None:
        right = [(f"  {totals.count(Status.SCORED):,} scored", "muted")]
    if totals.n_scored:
        right += [("   mean ", "muted"), (score_text(leading_mean(totals)), "strong")]
    if grouped_by == "run" and totals.partial:
        text, role = partial_span(totals)
        right.insert(0, (f"  {text} ", role))
    return Line(spread(left, right if width_of(right) < width - 12 else [], width), heading)
