"""These columns show totals. The tables of runs and of groups choose among them, through `Column.of`."""

from collections.abc import Callable

from cube_tui.model.episode import ERRORS, Status
from cube_tui.model.totals import Totals
from cube_tui.render.columns import Column
from cube_tui.render.intervals import mean_interval_text
from cube_tui.render.lines import Span
from cube_tui.render.marks import leading_mean, left_out_text, percent
from cube_tui.scoring.estimates import mean_of
from cube_tui.text import NOTHING, money, score_text


def pass_interval_text(totals: Totals) -> str:
    interval = totals.pass_interval
    return NOTHING if interval is None else f"{interval[0] * 100:.0f}–{interval[1]:.0%}"


def _figure(title: str, text: Callable[[Totals], str], role: str = "") -> Column[Totals]:
    return Column(title, lambda totals: (text(totals), role), right=True)


def _count(title: str, get_count: Callable[[Totals], int], role: str) -> Column[Totals]:
    """Return a column of counts, in which zero is left blank."""
    return _figure(title, lambda totals: f"{get_count(totals):,}" if get_count(totals) else "", role)


def _rate(title: str, get_count: Callable[[Totals], int], role: str) -> Column[Totals]:
    def cell(totals: Totals) -> Span:
        number = get_count(totals)
        return percent(totals.rate(number)), role if number else "muted"

    return Column(title, cell, right=True)


def _pass_rate(totals: Totals) -> Span:
    return percent(totals.pass_rate), "good" if totals.pass_rate else "muted"


def _pass_rate_with_interval(totals: Totals) -> str:
    return "" if totals.pass_rate is None else f"{percent(totals.pass_rate)} ({pass_interval_text(totals)})"


def _mean_interval(totals: Totals) -> str:
    text = mean_interval_text(mean_of(totals))
    return text.replace(" to ", "–") if totals.is_a_share else text


def _denominator(totals: Totals) -> str:
    return f"{totals.n_tasks:,} tasks" if totals.tasks_repeat else f"{totals.n_scored:,} scored"


EPISODES = _figure("EPISODES", lambda totals: f"{totals.n:,}")
TASKS = _figure("TASKS", lambda totals: f"{totals.n_tasks:,}")
PARTIAL = _figure("RUN IS AT", lambda totals: str(totals.partial or ""), "warning")
COST = _figure("COST", lambda totals: money(totals.cost))

MEAN = _figure("MEAN", lambda totals: score_text(leading_mean(totals)), "strong")
MEAN_INTERVAL = _figure("95% OF MEAN", _mean_interval, "muted")
MEAN_OF = _figure("MEAN OF", _denominator, "muted")
DEVIATION = _figure("DEVIATION", lambda totals: "" if totals.std is None else score_text(totals.std), "muted")
LEFT_OUT = Column[Totals]("NOT IN THE MEAN", lambda totals: (left_out_text(totals), "muted"))

PASS_COUNT = _count("PASS", lambda totals: totals.count(Status.PASSED), "good")
FAIL_COUNT = _count("FAIL", lambda totals: totals.count(Status.FAILED), "bad")
ERROR_COUNT = _count("ERRORS", lambda totals: totals.count(*ERRORS), "warning")
DANGEROUS_COUNT = _count("DANGEROUS", lambda totals: totals.dangerous, "bad")

PASS_RATE = Column("PASSED", _pass_rate, right=True)
PASS_INTERVAL = _figure("95% RANGE", pass_interval_text, "muted")
PASS_RATE_WITH_INTERVAL = _figure("PASSED", _pass_rate_with_interval)
ERROR_RATE = _rate("ERRORS", lambda totals: totals.count(*ERRORS), "warning")
DANGEROUS_RATE = _rate("DANGEROUS", lambda totals: totals.dangerous, "bad")
INVALID_RATE = _rate("INVALID", lambda totals: totals.count(Status.INVALID), "info")
