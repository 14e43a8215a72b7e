"""The overview's table of runs and cubes."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from cube_tui.model.episode import FAILING, Status
from cube_tui.model.host_paths import host_of
from cube_tui.model.hosts import HostState
from cube_tui.model.row import Row
from cube_tui.model.run import Run
from cube_tui.model.suite import SuiteRun
from cube_tui.render.columns import Column, arrange, row_line
from cube_tui.render.episodes import STUCK_SECONDS, waited
from cube_tui.render.hosts import lost_for
from cube_tui.render.lines import Line, Span, cells, fit, line, spread
from cube_tui.render.marks import STATES, age, ago, clock_time, leading_mean, percent
from cube_tui.render.suite import verdict_span
from cube_tui.render.summary import counts
from cube_tui.text import count, money, score_text

_SAMPLE = 500


class Cube(Protocol):
    """A cube, as discovery gives it."""

    @property
    def name(self) -> str: ...
    @property
    def module(self) -> str: ...
    @property
    def error(self) -> str | None: ...
    @property
    def folder(self) -> str: ...
    @property
    def place(self) -> tuple[str, int] | None: ...


@dataclass
class Entry:
    key: str
    name: str
    run: Run | None = None
    suite: SuiteRun | None = None
    cube: Cube | None = None
    is_earlier: bool = False  # a run in a cube's history
    history: list[str] = field(default_factory=list)  # for the row that folds them: all the cube's runs
    is_open: bool = False
    unreadable: int = 0
    offer: str = ""
    longest_call: Row | None = None  # the episode whose call in flight began first
    lost: HostState | None = None  # its host, while that is out of reach

    @property
    def host(self) -> str:
        return host_of(self.suite.folder if self.suite else self.run.path if self.run else "")

    @property
    def title(self) -> str:
        if not (self.is_earlier and self.suite):
            return self.name
        return f"  {clock_time(self.suite.started)} {self.suite.kind}".removesuffix(" suite")


def state_of(entry: Entry) -> tuple[Span, Span]:
    """Its mark, and its state in words. Only a run that is whole and has no failure gets a tick."""
    run, suite = entry.run, entry.suite
    if entry.cube and entry.cube.error and not suite:
        return STATES["error"], (f"broken: {entry.cube.error}", "warning")
    if entry.lost:  # whatever it was then, it may be otherwise now
        return STATES["stale"], (f"as of {lost_for(entry.lost)} ago", "warning")
    if suite:
        return _suite_state(suite, run)
    if run is None:
        return STATES["queued"], ("not run yet", "muted")
    quiet = time.time() - (run.updated or time.time())
    wait = waited(entry.longest_call) or 0 if entry.longest_call else 0
    if run.state == "running" and wait > STUCK_SECONDS and (quiet > STUCK_SECONDS or run.running == 1):
        return STATES["stuck"], (f"waiting for {age(wait)}", "warning")
    if run.state == "running":
        return STATES["running"], (_going(run), "accent")
    if run.state == "silent":
        return STATES["stale"], (f"silent for {age(quiet)}", "warning")
    when = f" {ago(run.updated)}" if run.updated else ""
    if run.state == "interrupted" or run.partial:
        return STATES["interrupted"], (
            f"{'interrupted' if run.state == 'interrupted' else 'cut short'}{when}",
            "warning",
        )
    if run.warnings and not run.totals.count(*FAILING):
        return STATES["unverifiable"], ("has a warning", "warning")
    totals = run.totals  # loose files do not say whether more will come
    whole = 0 < totals.n == totals.count(Status.PASSED)
    return STATES["passed" if whole else "failed" if totals.count(*FAILING) else "unscored"], (
        f"{'ended' if run.planned or run.started else 'written'}{when}",
        "muted",
    )


def _going(run: Run) -> str:
    if run.eta_seconds is not None:
        return "under 1m left" if run.eta_seconds < 60 else f"about {age(run.eta_seconds + 30)} left"
    return f"{run.running:,} running" if run.running else "running"


def _suite_state(suite: SuiteRun, run: Run | None) -> tuple[Span, Span]:
    text, role = verdict_span(suite)
    mark, words = (text[0], role), text[2:]
    if suite.live:
        return mark, (f"{run.running} running" if run and run.running and suite.stage == "episodes" else words, role)
    if suite.changed and suite.last_pass:
        return mark, (suite.news.partition(";")[0], role)
    if (
        suite.kind == "suite"
        and suite.state == "finished"
        and not (suite.start_error or suite.not_run)
        and "/" in words
    ):
        return mark, (f"{'passed' if suite.exit_code == 0 else 'ended'} {ago(suite.ended or suite.started)}", "muted")
    return mark, (words, role)


def progress_bar(run: Run | None, width: int) -> list[Span]:
    """With no plan there is nothing to measure a live run against. A count above zero never rounds away."""
    total = run and (run.planned or (run.totals.n if run.state == "finished" and not run.partial else 0))
    if run is None or not total:
        return [(" " * width, "")]
    number = counts(run.totals)
    other = max(0, run.done - number["passed"] - number["failed"] - number["error"])
    parts = [number["passed"], number["failed"], number["error"], other, max(0, total - run.done)]
    sizes = [max(bool(part), round(part * width / sum(parts))) for part in parts]
    sizes[sizes.index(max(sizes))] += width - sum(sizes)
    looks = (("■", "good"), ("□", "bad"), ("□", "warning"), ("□", "muted"), ("·", "rule"))
    return [(symbol * size, role) for (symbol, role), size in zip(looks, sizes, strict=True)]


def done_span(run: Run | None) -> Span:
    if run is None:
        return "", ""
    cut_short = run.partial and run.state != "running"
    plan = "/?" * cut_short if run.planned is None else f"/{run.planned:,}"
    return f"{run.done:,}{plan}", "warning strong" if cut_short else ""


def _pass_rate(run: Run) -> Span:
    """Of the episodes that have ended. A run with no verdict at all has none."""
    rate = run.totals.pass_rate_so_far
    if rate is None:
        return "–", "muted"
    return percent(rate), "warning" if run.partial and run.state != "running" else "strong"


def _of_run(cell: Callable[[Run], Span]) -> Callable[[Entry], Span]:
    return lambda entry: cell(entry.run) if entry.run else ("", "")


def _model(entry: Entry) -> Span:
    run = entry.run
    is_news = run and not entry.suite and run.model != run.name.removeprefix(f"{run.host}:")
    return run.model if run and is_news else "", "muted"


def _counted(word: str, role: str) -> Callable[[Entry], Span]:
    return _of_run(lambda run: (f"{number:,}" if (number := counts(run.totals)[word]) else "", role))


def _host_column(entries: Sequence[Entry]) -> list[Column[Entry]]:
    size = max((len(entry.host) for entry in entries), default=0)
    return [Column("HOST", max(4, min(size, 10)), lambda entry: (entry.host, "info"), most=min(size, 24))] * bool(size)


def overview_columns(entries: Sequence[Entry], width: int) -> list[Column[Entry]]:
    sample = [entry for entry in entries[:_SAMPLE] if entry.run or entry.suite or entry.cube]

    def widest(cell: Callable[[Entry], Span], least: int = 0) -> int:
        return max([least, *(cells(cell(entry)[0][:80]) for entry in sample)])

    def bare_title(entry: Entry) -> str:
        return entry.title.removeprefix(f"{entry.host}:") if entry.host else entry.title

    def name(entry: Entry) -> list[Span]:
        mark, role = state_of(entry)[0]
        return [(mark + " ", role), (fit(bare_title(entry), arranged[0].width - 2, keep_end=True), "")]

    def optional(title: str, cell: Callable[[Entry], Span], rank: int, right: bool = True) -> list[Column[Entry]]:
        size = widest(cell)
        return [
            Column(title, max(len(title), min(size, 14)), cell, right, min(size, 30), rank=rank, keep_end=True)
        ] * bool(size)

    def bar(entry: Entry) -> list[Span]:
        return progress_bar(entry.run, next(column.width for column in arranged if column.title == "PROGRESS"))

    named = 2 + widest(lambda entry: (bare_title(entry), ""), 8)
    done, failed, errors = (lambda entry: done_span(entry.run)), _counted("failed", "bad"), _counted("error", "warning")
    columns: list[Column[Entry]] = [
        Column("  RUN", min(named, 14), name, most=min(named, 50), wish=min(named, 24)),
        *_host_column(entries),
        *optional("MODEL", _model, 5, right=False),
        Column("PROGRESS", 10, bar, most=24 if width > 110 else 14),
        Column("DONE", widest(done, 5), done, right=True),
        Column("PASS", 4, _of_run(_pass_rate), right=True),
        Column("FAIL", widest(failed, 4), failed, right=True),
        Column("ERR", widest(errors, 3), errors, right=True),
        *optional("MEAN", _of_run(lambda run: (score_text(leading_mean(run.totals)), "")), 4),
        *optional("COST", _of_run(lambda run: (money(run.totals.cost), "")), 3),
        Column(
            "STATE",
            15,
            lambda entry: state_of(entry)[1],
            most=widest(lambda entry: state_of(entry)[1], 18),
            wish=min(26, widest(lambda entry: state_of(entry)[1])),
        ),
        *optional(
            "LAST WRITE",
            _of_run(lambda run: (ago(run.updated) if run.updated and run.state == "running" else "", "muted")),
            6,
        ),
    ]
    arranged = [column.sorted_by_title() for column in arrange(columns, width)]
    return arranged


def _special_line(entry: Entry) -> Line | None:
    if entry.offer:
        return line(("+ ", "accent"), entry.name, target=entry)
    if entry.unreadable:
        return line((f"! {count(entry.unreadable, 'file')} could not be read", "warning"), target=entry)
    if entry.history:
        return line(
            (f"  {'▾' if entry.is_open else '▹'} {count(len(entry.history) - 1, 'earlier run')}", "muted"), target=entry
        )
    return None


def entry_line(columns: Sequence[Column[Entry]], entry: Entry) -> Line:
    return _special_line(entry) or row_line(columns, entry)


def brief_lines(entry: Entry, width: int) -> tuple[Line, Line]:
    """For a side bar."""
    if special := _special_line(entry):
        return special, line()
    (mark, role), (words, words_role) = state_of(entry)
    done, done_role = done_span(entry.run)
    first = [(mark + " ", role), (fit(entry.title, width - 3 - len(done), keep_end=True) + " ", ""), (done, done_role)]
    words = fit(words.removeprefix("ended ").removeprefix("written ").removeprefix("about "), width - 13).rstrip()
    return Line(first, entry), Line(spread([("  ", ""), *progress_bar(entry.run, 10)], [(words, words_role)], width))
