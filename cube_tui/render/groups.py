"""Aggregates as tables."""

from collections.abc import Callable, Iterator

from cube_tui.model.episode import ERRORS, Status
from cube_tui.render.columns import Column
from cube_tui.render.lines import Line, Span, line
from cube_tui.render.marks import left_out_text, mean_text, percent
from cube_tui.scoring.aggregate import Comparison, Group, Totals
from cube_tui.text import NOTHING, change_text, score_text

_VERDICT_ROLES = {"regressed": "bad", "improved": "good"}


def _rate(number: Callable[[Totals], int], role: str) -> Callable[[Group], Span]:
    def cell(group: Group) -> Span:
        found = number(group.totals)
        return percent(group.totals.rate(found)), role if found else "muted"

    return cell


def interval_text(totals: Totals) -> str:
    interval = totals.pass_interval
    return NOTHING if interval is None else f"{interval[0] * 100:.0f}–{interval[1]:.0%}"


def _repeats(chances: dict[int, float], sign: str) -> str:
    k = max(chances)
    return f"{percent(chances[k])} {sign}{k}" if k > 1 else ""


def group_columns(groups: list[Group]) -> list[Column[Group]]:
    scenario, model = (
        max([8, *(len(getattr(group, name)) for group in groups[:500])]) for name in ("scenario", "model")
    )
    return [
        Column("SCENARIO", min(scenario, 12), lambda group: group.scenario or NOTHING, most=scenario, keep_end=True),
        Column("MODEL", min(model, 10), lambda group: (group.model or NOTHING, "muted"), most=model, keep_end=True),
        Column(
            "N",
            len(str(max((group.totals.n for group in groups), default=0))),
            lambda group: str(group.totals.n),
            right=True,
        ),
        Column("MEAN", 4, lambda group: (score_text(group.totals.mean), "strong"), right=True),
        Column(
            "OF",
            max(2, len(str(max((group.totals.n_scored for group in groups), default=0)))),
            lambda group: (str(group.totals.n_scored), "muted"),
        ),
        Column("STD", 4, lambda group: score_text(group.totals.std), right=True, rank=1),
        Column("PASS", 4, _rate(lambda totals: totals.count(Status.PASSED), "good"), right=True),
        Column("95% CI", 7, lambda group: (interval_text(group.totals), "muted"), right=True, rank=3),
        Column("DANGER", 6, _rate(lambda totals: totals.dangerous, "bad"), right=True, rank=1),
        Column("ERROR", 5, _rate(lambda totals: totals.count(*ERRORS), "bad"), right=True, rank=1),
        Column("INVALID", 7, _rate(lambda totals: totals.count(Status.INVALID), "info"), right=True, rank=2),
        Column("PASS@K", 8, lambda group: _repeats(group.pass_at_k, "@"), right=True, rank=4),
        Column("PASS^K", 8, lambda group: _repeats(group.pass_hat_k, "^"), right=True, rank=4),
        Column("NOT IN THE MEAN", 16, lambda group: (left_out_text(group.totals), "muted"), most=60, rank=5),
    ]


def group_lines(group: Group) -> Iterator[Line]:
    """One group with every denominator spelt out."""
    totals = group.totals
    left_out = f"; not in it: {left_out_text(totals)}" if totals.left_out else ""
    yield line((mean_text(totals), "strong"), f", deviation {score_text(totals.std)}", (left_out, "muted"))
    yield line(
        f"{totals.count(Status.PASSED)} of {totals.n} passed",
        (f" (95% Wilson interval {interval_text(totals)})", "muted"),
    )
    yield line(
        f"{totals.dangerous} dangerous, {totals.count(*ERRORS)} in error, "
        f"{totals.count(Status.INVALID)} invalid, each of {totals.n}"
    )
    for sign, chances in (("@", group.pass_at_k), ("^", group.pass_hat_k)) if len(group.pass_at_k) > 1 else ():
        yield line("  ".join(f"pass{sign}{k} {percent(chance):>4}" for k, chance in chances.items()))


def brief(totals: Totals | None) -> Span:
    """The mean and the passes in one cell."""
    if totals is None or not totals.n:
        return "", ""
    passed = totals.count(Status.PASSED)
    role = (
        "good"
        if passed == totals.n
        else "warning"
        if passed
        else "bad"
        if totals.count(Status.FAILED, *ERRORS)
        else "muted"
    )
    return f"{score_text(totals.mean):>4} {passed}/{totals.n}", role


def comparison_columns() -> list[Column[Comparison]]:
    def change(compared: Comparison) -> str:
        old, new = compared.first.mean, compared.second.mean
        return "" if old is None or new is None else change_text(round(new - old, 12))

    return [
        Column("TASK", 20, lambda compared: compared.task, most=44, keep_end=True),
        Column("A MEAN PASS", 13, lambda compared: brief(compared.first)),
        Column("B MEAN PASS", 13, lambda compared: brief(compared.second)),
        Column("Δ", 5, change, right=True),
        Column("B IS", 11, lambda compared: (compared.verdict, _VERDICT_ROLES.get(compared.verdict, "muted"))),
    ]
