"""Aggregates as tables."""

from collections.abc import Callable, Iterator
from functools import partial

from cube_tui.model.episode import ERRORS, Status
from cube_tui.model.fields import FIELDS
from cube_tui.model.filters import as_number
from cube_tui.model.totals import Group, Totals
from cube_tui.render.columns import Column
from cube_tui.render.intervals import mean_interval_text
from cube_tui.render.lines import Line, Span, line
from cube_tui.render.marks import in_words, leading_mean, left_out_text, mean_text, percent, totals_spans
from cube_tui.scoring.estimates import mean_of
from cube_tui.text import NOTHING, as_text, money, score_text


def _rate(number: Callable[[Totals], int], role: str) -> Callable[[Group], Span]:
    def cell(group: Group) -> Span:
        found = number(group.totals)
        return percent(group.totals.rate(found)), role if found else "muted"

    return cell


def _pass_rate(group: Group) -> Span:
    rate = group.totals.pass_rate
    return percent(rate), "good" if rate else "muted"


def interval_text(totals: Totals) -> str:
    interval = totals.pass_interval
    return NOTHING if interval is None else f"{interval[0] * 100:.0f}–{interval[1]:.0%}"


def _repeats(chances: dict[int, float], sign: str) -> str:
    k = max(chances, default=0)
    return f"{percent(chances[k])} {sign}{k}" if k > 1 else ""


def value_text(group: Group, name: str) -> str:
    """Text in metadata that could be taken for a number is quoted."""
    value = group.by[name]
    looks_like_a_number = isinstance(value, str) and name not in FIELDS and as_number(value) is not None
    return (
        NOTHING
        if value is None
        else f'"{value}"'
        if looks_like_a_number
        else as_text(in_words(value) if name == "status" else value)
    )


def _key_columns(groups: list[Group]) -> Iterator[Column[Group]]:
    for position, name in enumerate(groups[0].by if groups else ()):
        if position and name in ("agent", "variant") and len({as_text(group.by[name]) for group in groups}) == 1:
            continue
        widest = max(len(name), *(len(value_text(group, name)) for group in groups[:500]))
        cell = partial(_key_cell, name, "muted" if position else "")
        yield Column(
            name.upper(),
            min(widest, 10 if position else 12),
            cell,
            most=min(widest, 60),
            wish=min(widest, 26),
            keep_end=True,
        )


def _key_cell(name: str, role: str, group: Group) -> Span:
    return value_text(group, name), role


def _denominator(totals: Totals) -> str:
    return f"{totals.n_tasks:,} tasks" if totals.tasks_repeat else f"{totals.n_scored:,} scored"


def _mean_interval(totals: Totals) -> str:
    return mean_interval_text(mean_of(totals)).replace(" to ", "–" if totals.is_a_share else " to ")


def group_columns(groups: list[Group]) -> list[Column[Group]]:
    def width(text: Callable[[Totals], str]) -> int:
        return max((len(text(group.totals)) for group in groups), default=0)

    def partly(totals: Totals) -> str:
        return str(totals.partial or "")

    def rate(title: str, number: Callable[[Totals], int], role: str, rank: int) -> Column[Group]:
        any_has = any(number(group.totals) for group in groups)
        return Column(title, len(title) * any_has, _rate(number, role), right=True, rank=rank)

    def text(title: str, cell: Callable[[Totals], str], role: str, rank: int) -> Column[Group]:
        size = width(cell) and max(len(title), width(cell))
        return Column(title, size, lambda group: (cell(group.totals), role), right=True, rank=rank)

    repeats = 8 * any(len(group.pass_at_k) > 1 for group in groups)
    offered: list[Column[Group]] = [
        *_key_columns(groups),
        text("EPISODES", lambda totals: f"{totals.n:,}", "", 0),
        text("RUN IS AT", partly, "warning", 0),
        Column("PASSED", 6, _pass_rate, right=True),
        text("95% RANGE", interval_text, "muted", 4),
        text("MEAN", lambda totals: score_text(leading_mean(totals)), "strong", 0),
        text("95% OF MEAN", _mean_interval, "muted", 3),
        text("MEAN OF", _denominator, "muted", 3),
        rate("ERRORS", lambda totals: totals.count(*ERRORS), "warning", 2),
        rate("DANGEROUS", lambda totals: totals.dangerous, "bad", 2),
        rate("INVALID", lambda totals: totals.count(Status.INVALID), "info", 5),
        text("COST", lambda totals: money(totals.cost), "", 1),
        text("DEVIATION", lambda totals: "" if totals.std is None else score_text(totals.std), "muted", 7),
        Column("ANY OF K", repeats, lambda group: _repeats(group.pass_at_k, "@"), right=True, rank=6),
        Column("ALL OF K", repeats, lambda group: _repeats(group.pass_hat_k, "^"), right=True, rank=6),
        Column(
            "NOT IN THE MEAN",
            width(left_out_text) and 16,
            lambda group: (left_out_text(group.totals), "muted"),
            most=60,
            rank=8,
        ),
    ]
    return [column for column in offered if column.width]


def _by_episode(totals: Totals) -> str:
    """What follows a mean of tasks."""
    interval = mean_interval_text(mean_of(totals))
    return f" (95% from {interval}); by episode {score_text(totals.mean)} of {totals.n_scored:,}"


def summary_lines(totals: Totals) -> Iterator[Line]:
    by_episode = _by_episode(totals) if totals.tasks_repeat else ""
    left_out = f" (not in it: {left_out_text(totals)})" if totals.left_out else ""
    yield Line([*totals_spans(totals), (by_episode + left_out, "muted")])


def group_lines(group: Group) -> Iterator[Line]:
    """One group with every denominator spelt out."""
    totals = group.totals
    by_episode = _by_episode(totals) if totals.tasks_repeat else ""
    left_out = f"; not in it: {left_out_text(totals)}" if totals.left_out else ""
    yield line((mean_text(totals), "strong"), f"{by_episode}, deviation {score_text(totals.std)}", (left_out, "muted"))
    if totals.partial:
        yield line((f"Its run is not complete: {totals.partial}", "warning"))
    if totals.pass_rate is not None:
        clustered = ", clustered by task" if totals.effective_n < totals.n_for_pass_rate else ""
        yield line(
            f"{totals.count(Status.PASSED)} of {totals.n_for_pass_rate} passed",
            (f" (95% interval {interval_text(totals)}{clustered})", "muted"),
        )
    yield line(
        f"{totals.dangerous} dangerous, {totals.count(*ERRORS)} in error, "
        f"{totals.count(Status.INVALID)} invalid, each of {totals.n}"
    )
    for sign, chances in (("@", group.pass_at_k), ("^", group.pass_hat_k)) if len(group.pass_at_k) > 1 else ():
        yield line("  ".join(f"pass{sign}{k} {percent(chance):>4}" for k, chance in chances.items()))


def brief(totals: Totals | None) -> Span:
    """The mean, and the passes among those that have ended, in one cell."""
    if totals is None or not totals.n:
        return "", ""
    if totals.count(Status.SCORED) and totals.pass_rate is None:
        return f"{score_text(leading_mean(totals)):>4}", ""
    passed = totals.count(Status.PASSED)
    role = (
        "good"
        if 0 < passed == totals.n - totals.count(Status.INCOMPLETE)
        else "warning"
        if passed
        else "bad"
        if totals.count(Status.FAILED, *ERRORS)
        else "muted"
    )
    return f"{score_text(leading_mean(totals)):>4} {passed}/{totals.n - totals.count(Status.INCOMPLETE)}", role
