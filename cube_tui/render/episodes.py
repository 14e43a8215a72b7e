"""The table of episodes."""

import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from operator import attrgetter

from cube_tui.model.episode import Status
from cube_tui.model.fields import field_named
from cube_tui.model.row import UNREADABLE, Row
from cube_tui.model.suite import SuiteRun
from cube_tui.render.annotations import remark_spans, verdict_column
from cube_tui.render.columns import Column
from cube_tui.render.lines import Span
from cube_tui.render.marks import episode_name, label_text, state_span
from cube_tui.text import NOTHING, change_text, duration, money, score_text

STUCK_SECONDS = 30.0
_SPARKS = str.maketrans("01234567", "▁▂▃▃▄▅▅▆")  # never full height, so that rows stay apart


def step_times_span(row: Row) -> Span:
    return row.times[-10:].translate(_SPARKS), "accent"


def stuck_after(run: SuiteRun) -> float:
    """Well before the timeout, however short that is."""
    return min(STUCK_SECONDS, float(run.settings["timeout"]) / 3)


def waited(row: Row) -> float | None:
    """How long the call in flight has taken so far."""
    return max(0.0, time.time() - row.pending.since) if row.pending and row.activity == "running" else None


def status_span(row: Row, stuck_seconds: float = STUCK_SECONDS) -> Span:
    if row.format == "cube-tui" and (waited(row) or 0) > stuck_seconds:
        return state_span("stuck")
    return state_span(row.state(time.time()))


def running_clock(seconds: float) -> str:
    return f"{seconds:.1f}s" if seconds < 1 else f"{int(seconds)}s" if seconds < 60 else duration(seconds)


def time_span(row: Row) -> Span:
    seconds = waited(row)
    return (
        (duration(row.seconds), "") if seconds is None else ("<1s" if seconds < 1 else running_clock(seconds), "accent")
    )


def change_span(row: Row) -> Span:
    labels = row.labels or {}
    if change := row.change:
        return change_text(change), "good" if change > 0 else "bad"
    if row.before is not None and row.status is not Status.INCOMPLETE:
        return "moved", "info"
    for name, role in (("flaky", "warning"), ("broke", "bad"), ("fixed", "good")):
        if name in labels:
            return name, role
    return "", ""


def _why(row: Row) -> Span | list[Span]:
    if row.pending:
        return row.pending.label, "accent"
    labels = ", ".join(filter(None, ("earlier attempt" * row.superseded, label_text(row))))
    text = f"({labels}) {row.reason}" if labels else row.reason
    return [*remark_spans(row), (text, "" if row.failing else "muted")]


def _component(name: str) -> Callable[[Row], Span]:
    read = attrgetter(name)
    return lambda row: (score_text(value := read(row)), "muted" if value is None or value >= 1 else "")


def episode_columns(
    sample: list[Row],
    is_stale: Callable[[Row], bool] = lambda row: row.stale,
    stuck_seconds: float = STUCK_SECONDS,
    sort: str = "",
    added: Mapping[str, str] | None = None,
) -> list[Column[Row]]:
    """The columns that have something to say about rows like these, and the `added` fields, each with its full name."""

    def score(row: Row) -> Span:
        return (score_text(row.score) + "?", "warning") if is_stale(row) else (score_text(row.score), "strong")

    def some(attribute: str) -> bool:
        return any(getattr(row, attribute) not in (None, "") for row in sample)

    def varies(attribute: str) -> bool:
        return len({getattr(row, attribute) for row in sample if row.format != UNREADABLE}) > 1

    def longest(text: Callable[[Row], str]) -> int:
        return max((len(text(row)) for row in sample), default=0)

    timed = any(row.format == "cube-tui" for row in sample) or 2 * sum(row.safety is not None for row in sample) <= len(
        sample
    )
    named = max(12, min(56, longest(episode_name) + 2))
    modes = any("mode" in (row.labels or ()) for row in sample)
    offered: list[tuple[bool, Column[Row]]] = [
        (True, Column("EPISODE", min(named, 26), episode_name, most=named, keep_end=True, sort="episode")),
        (
            True,
            Column(
                "STATUS",
                max(12, longest(lambda row: status_span(row)[0])),
                lambda row: status_span(row, stuck_seconds),
                sort="status",
            ),
        ),
        (True, Column("SCORE", 5, score, right=True, sort="score")),
        (some("verdict"), verdict_column()),
        (True, Column("Δ", 5, change_span, right=True, rank=1, sort="change")),
        (
            some("coverage"),
            Column("COV", 4, _component("coverage"), right=True, rank=5 if timed else 2, sort="coverage"),
        ),
        (some("coverage"), Column("ORD", 4, _component("order"), right=True, rank=8 if timed else 3, sort="order")),
        (some("safety"), Column("END", 4, _component("end_state"), right=True, rank=8 if timed else 3, sort="end")),
        (some("safety"), Column("SAFE", 4, _component("safety"), right=True, rank=8 if timed else 3, sort="safety")),
        (
            True,
            Column(
                "STEPS",
                5,
                lambda row: NOTHING if row.steps is None else str(row.steps),
                right=True,
                rank=2 if timed else 5,
                sort="steps",
            ),
        ),
        (True, Column("TIME", 6, time_span, right=True, rank=2 if timed else 8, sort="time")),
        (
            some("times"),
            Column(
                "STEP TIMES",
                10,
                step_times_span,
                rank=(3 if not some("cost") else 7) if timed else 9,
            ),
        ),
        (
            varies("model") or modes,
            Column(
                "MODEL",
                12,
                lambda row: (row.model, "muted"),
                most=min(24, longest(attrgetter("model"))),
                rank=1 if modes else 7,
                sort="model",
            ),
        ),
        (
            varies("run"),
            Column(
                "RUN",
                12,
                lambda row: (row.run_name, "muted"),
                most=min(26, longest(attrgetter("run_name"))),
                rank=10 if some("coverage") else 2,
                sort="run",
            ),
        ),
        (
            some("tokens"),
            Column(
                "TOKENS",
                7,
                lambda row: "" if row.tokens is None else str(row.tokens),
                right=True,
                rank=10,
                sort="tokens",
            ),
        ),
        (some("cost"), Column("COST", 7, lambda row: money(row.cost), right=True, rank=10, sort="cost")),
        (True, Column("WHY", 14, _why, most=200, wish=44, rank=6, sort="why")),
    ]
    columns = [column for wanted, column in offered if wanted]
    for name, full_name in (added or {}).items():
        if all(column.sort != name for column in columns):
            columns.insert(-1, field_column(name, full_name, sample))
    return [
        replace(column, rank=0) if column.sort and column.sort in (sort, *(added or ())) else column
        for column in columns
    ]


def field_column(name: str, full_name: str, sample: list[Row]) -> Column[Row]:
    field = field_named(full_name)
    values = [value for row in sample if (value := field.value(row)) is not None]
    widest = max([len(name), *(len(field.show(value)) for value in values)])
    numbers = bool(values) and all(isinstance(value, int | float) for value in values)
    return Column(name.upper(), min(widest, 14), field.text, right=numbers, most=min(widest, 32), sort=name)
