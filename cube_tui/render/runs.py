"""The table of runs."""

import time
from collections.abc import Callable, Sequence

from cube_tui.model.episode import ERRORS, FAILING, Status
from cube_tui.model.run import Run
from cube_tui.render.columns import Column
from cube_tui.render.lines import Span
from cube_tui.render.marks import age, leading_mean, state_span
from cube_tui.text import money, score_text


def _state(run: Run) -> Span:
    quiet = age(time.time() - run.updated) if run.updated else ""
    if run.state == "running":
        return state_span("running", "" if run.eta_seconds is None else f"about {age(max(60, run.eta_seconds))} left")
    if run.state == "silent":
        return state_span("stale", f"silent for {quiet}" if quiet else "silent")
    when = f" {quiet} ago" if quiet else ""
    if run.state == "interrupted":
        return state_span("interrupted", f"interrupted{when}")
    whole = not run.partial and 0 < run.totals.n == run.totals.count(Status.PASSED)
    return state_span("passed" if whole else "failed" if run.totals.count(*FAILING) else "unscored", f"ended{when}")


def _done(run: Run) -> Span:
    text = f"{run.done:,}" if run.planned is None else f"{run.done:,} of {run.planned:,}"
    return text, "warning" if run.partial and run.state != "running" else ""


def _counted(number: Callable[[Run], int], role: str) -> Callable[[Run], Span]:
    return lambda run: (f"{number(run):,}" if number(run) else "", role)


def _other(run: Run) -> int:
    """So that the counts add up to what is done."""
    return run.totals.n - run.totals.count(Status.PASSED, *FAILING, Status.INCOMPLETE, Status.INTERRUPTED)


def run_columns(runs: Sequence[Run]) -> list[Column[Run]]:
    def longest(text: Callable[[Run], str]) -> int:
        return max((len(text(run)) for run in runs[:500]), default=0)

    def name(run: Run) -> str:
        return run.name.removeprefix(f"{run.host}:") if run.host else run.name

    def model(run: Run) -> str:
        return "" if run.model in run.name else run.model

    named = max(len("RUN"), longest(name))
    counts = (
        ("PASS", lambda run: run.totals.count(Status.PASSED), "good", 0),
        ("FAIL", lambda run: run.totals.count(Status.FAILED), "bad", 0),
        ("ERROR", lambda run: run.totals.count(*ERRORS), "warning", 0),
        ("OTHER", _other, "muted", 1),
        ("RUNNING", lambda run: run.running, "accent", 3),
    )
    offered: list[Column[Run]] = [
        Column("RUN", min(16, named), name, most=min(48, named), wish=min(24, named), keep_end=True),
        Column("HOST", 4, lambda run: (run.host or "", "info"), most=longest(lambda run: run.host or ""), wish=12),
        Column("MODEL", 12, lambda run: (model(run), "muted"), most=min(34, longest(model)), keep_end=True, rank=4),
        Column("DONE", 4, _done, right=True),
        *(
            Column(title, max(5, len(title)), _counted(get, role), right=True, rank=rank)
            for title, get, role, rank in counts
        ),
        Column("MEAN", 4, lambda run: (score_text(leading_mean(run.totals)), "strong"), right=True),
        Column("COST", 7, lambda run: money(run.totals.cost), right=True, rank=5),
        Column("STATE", longest(lambda run: _state(run)[0]), _state),
    ]
    filled = [column for column in offered if any(column.span(run)[0] for run in runs)]
    return [column.widened_for(runs) if column.right else column for column in filled]
