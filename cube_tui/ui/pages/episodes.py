"""The list of episodes: is it running, what failed, and why."""

import os
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from cube_tui.model.episode import Status
from cube_tui.model.fields import QueryError
from cube_tui.model.filters import parse_filter
from cube_tui.model.row import UNREADABLE, Row
from cube_tui.model.suite import SuiteRun
from cube_tui.protocol.requests import Match
from cube_tui.render.episodes import stuck_after
from cube_tui.render.lines import BLANK, Line, line, width_of
from cube_tui.render.marks import joined, short_path, totals_spans
from cube_tui.render.suite import news_spans, percentile_text, stage_clock, verdict_span
from cube_tui.text import count, duration, score_text
from cube_tui.ui.pages.aggregates import AggregatesPage
from cube_tui.ui.pages.base import WIDE, Hints, Layout
from cube_tui.ui.pages.debugger import DebuggerPage
from cube_tui.ui.pages.exporting import offer_export
from cube_tui.ui.pages.fields import pick_field
from cube_tui.ui.pages.listing import Listing
from cube_tui.ui.pages.preview import Preview
from cube_tui.ui.pages.scope import Scope
from cube_tui.ui.pages.scorecard import ScoreCardPage
from cube_tui.ui.pages.sources import SourcesPage
from cube_tui.ui.pages.suite_actions import SuiteActions
from cube_tui.ui.prompt import Prompt

if TYPE_CHECKING:
    from cube_tui.ui.shell import Shell

_FILTER_AS_YOU_TYPE = 20_000  # rows
_USUAL_COLUMNS = [
    "episode",
    "status",
    "model",
    "run",
    "why",
    "time",
    "end",
    "score",
    "change",
    "steps",
    "coverage",
    "order",
    "safety",
    "tokens",
    "cost",
]
_OTHER_COLUMNS = ["scenario", "task", "agent", "variant", "trial", "format", "extraneous", "source_status", "tool"]


class EpisodesPage(SuiteActions):
    tabs = ("detail", "errors", "output", "checks", "timing")

    def __init__(self, shell: "Shell", scope: Scope) -> None:
        self.scope, self.title = scope, scope.title
        self.listing = Listing(shell.session, scope)
        self.listing.panel.when_empty = self._why_empty
        self._preview = Preview(shell.session, shell.feed)
        self._runs: list[SuiteRun] = []
        self._most_rows = 0
        super().__init__(shell, self.listing.panel)

    @property
    def row(self) -> Row | None:
        return self.listing.row

    @property
    def run(self) -> SuiteRun | None:
        return super().run or (self._runs[0] if self._runs and self.row is None else None)

    @property
    def _sources(self) -> SourcesPage:
        sources = self.shell.stack[0]
        assert isinstance(sources, SourcesPage)
        return sources

    @property
    def _filters(self) -> str:
        """All that narrows this list, for whatever shows totals of it."""
        return " ".join([self.scope.filter_text, *self.listing.filters]).strip()

    def live_runs(self) -> list[str]:
        return [folder for folder in self.shell.runs.live() if self.scope.covers(folder)]

    def update(self) -> None:
        self.listing.update()
        self._most_rows = max(self._most_rows, self.listing.window.size)
        suites = self.session.suites
        self._runs = [
            run for path in self.scope.paths if (run := suites.get(path) or suites.get(os.path.realpath(path)))
        ]
        self.has_clock = any(run.live for run in self._runs) or any(row.pending for row in self.listing.in_view())
        if self.run:
            self.listing.stuck_seconds = stuck_after(self.run)

    def banner(self) -> Iterator[Line]:
        yield from self.stale_lines()
        window = self.listing.window
        if window.undecided and window.size:
            yield line((f"Not whole yet: still reading {count(window.undecided, 'episode')}.", "warning"))
        if moved := window.movement:
            which = "episode mean" if window.totals.tasks_repeat else "mean"
            mean = f"{which} {score_text(moved.mean_before)} → {score_text(window.totals.mean)}"
            parts = [
                (f"{moved.rose:,} rose", "good"),
                (f"{moved.fell:,} fell", "bad"),
                (f"{moved.changed_status:,} changed status", ""),
            ]
            yield line(
                ("since the pin: " if self.session.pinned else "moved: ", "info strong"),
                *joined([*parts, (mean, "strong")]),
            )
        for run in sorted(self._runs, key=lambda run: (run.state != "running", run.exit_code == 0))[:3]:
            name = (run.name if len(self.scope.paths) > 1 else "", "")
            timing = (stage_clock(run) if run.live else duration(sum(run.wall.values())), "muted")
            yield Line(joined([name, verdict_span(run), timing, (percentile_text(run.percentiles), "muted")]))
            if news := news_spans(run):
                yield Line(news)

    def _why_empty(self) -> Iterator[Line]:
        keys, window = self.shell.keymap, self.listing.window
        unread = self.session.state.busy or not self.listing.live.is_current
        if self.listing.live.refusal:
            yield line((self.listing.live.refusal, "warning"))
            yield line((f"{keys.label('filter')} edits the filter, and {keys.label('back')} clears it.", "muted"))
        elif self.listing.filters and (window.undecided or self.session.state.busy):
            reading = count(window.undecided, "episode") if window.undecided else "files"
            yield line((f"No match so far; still reading {reading}…", "muted"))
            yield line((window.doubt and f"So far, {window.doubt}", "warning"))
        elif self.listing.filters:
            yield line(
                f"Nothing matches: {' '.join(self.listing.filters)}. ",
                (f"{keys.label('back')} clears the filter.", "muted"),
            )
            yield line((window.hint[:1].upper() + window.hint[1:], "warning"))
        elif unread or self.live_runs():
            yield line(("Starting…" if self.live_runs() else "Looking…", "muted"))
        elif self._runs:
            yield line("No episode ran. ", (f"{keys.label('run')} tries again.", "muted"))
        else:
            for path in self.scope.paths[:5]:
                yield line(
                    f"No episode in {short_path(path)}"
                    + ("." if os.path.exists(path) else ", which does not exist yet.")
                )
            if passed_over := sum(self.session.notices.passed_over_counts.values()):
                yield line(f"Passed over {count(passed_over, 'file')}; {keys.label('notices')} says which and why.")
            yield BLANK
            yield line(
                (
                    "Episodes appear here as they are written: procedure trajectories, cube-harness, "
                    "Inspect, Harbor and ATIF, capability reports, JUnit XML and loopsmith logs.",
                    "muted",
                )
            )

    def layout(self, width: int, height: int) -> Layout:
        listing, preview, run, wide = self.listing, self._preview, self.run, width >= WIDE
        window = listing.window
        notes = [
            ("checking" if self.session.is_unchecked(window) else "", "warning"),
            ("with errors" if listing.shown.include_errors else "", "info"),
            (self._filters, "warning strong"),
        ]
        earlier = [(f" · {count(window.superseded, 'earlier attempt')}", "muted")] if window.superseded else []
        room = width - (width // 4 + 21 if wide else 22 if window.size > 12 else 5) - width_of([*notes, *earlier])
        totals = [*totals_spans(window.totals, room, window.unreadable), *earlier] if listing.live.answer else []
        listing.panel.title = [*joined(notes), *([(" · ", "muted")] if any(text for text, _ in notes) else []), *totals]
        preview.show(self.tab, self.row, run, wide)
        alerts = ["checks"] if run and run.other_failed_checks else []
        preview.tabbed.title = self.tab_spans(alerts + (["errors"] if run and run.faults else []))
        lower = max(height * 2 // 5, min(height - window.size - 3, height * 2 // 3)) if window.size else height // 2
        if not wide:
            return Layout(listing.panel, [preview.tabbed], lower)
        self._sources.update()
        return Layout(
            listing.panel, [preview.steps, preview.tabbed], lower, self._sources.list, min(40, width // 4 - 2)
        )

    def hints(self) -> Hints:
        if self.focused is self._sources.list:
            return [("open", "open"), ("run", "run"), ("next_pane", "next pane")]
        running: Hints = (
            [("cancel", "cancel")]
            if any(run.live for run in self._runs)
            else [("run", "run"), ("rerun_failures", "failed again")]
        )
        rubric: Hints = [("edit_rubric", "edit rubric")] if self.session.book.rubrics else []
        rest: Hints = [
            ("aggregates", "totals"),
            *rubric,
            ("diff", "diff"),
            ("causes", "causes"),
            ("sort", "sort"),
            ("palette", "commands"),
        ]
        return [
            ("open", "open"),
            *(running[:1] if self.run else []),
            ("failures", "failures"),
            ("scorecard", "scorecard"),
            ("filter", "filter"),
            *(running[1:] if self.run else []),
            *rest,
        ]

    def undo(self) -> bool:
        listing = self.listing
        if super().undo():
            return True
        filtered = bool(listing.filter or listing.failures_only or listing.moved_only)
        listing.filter, listing.failures_only, listing.moved_only = "", False, False
        return filtered

    def do_open(self) -> None:
        """Open the episode, on the step that explains it"""
        if self.focused is self._sources.list:
            self._sources.do_open()
        elif row := self.row:
            self.shell.push(DebuggerPage(self.shell, row, self.listing))

    def do_scorecard(self) -> None:
        """Its ScoreCard"""
        if (row := self.row) and row.format != UNREADABLE:
            self.shell.push(
                ScoreCardPage(self.shell, row, lambda step: DebuggerPage(self.shell, row, self.listing, step))
            )

    def do_failures(self) -> None:
        """Only failures, or everything again"""
        self.listing.failures_only = not self.listing.failures_only

    def do_filter(self) -> None:
        """Filter by text and by field"""
        listing, previous = self.listing, self.listing.filter

        def apply(text: str, final: bool) -> None:
            try:
                parse_filter(text)
                prompt.remark = ("", "")
            except QueryError as error:
                prompt.remark = (str(error), "warning")
                self.shell.prompt = prompt
                return
            if final or self._most_rows < _FILTER_AS_YOU_TYPE:
                listing.filter = text.strip()

        prompt = Prompt(
            "/",
            previous,
            partial(apply, final=True),
            partial(apply, final=False),
            lambda: setattr(listing, "filter", previous),
        )
        self.shell.prompt = prompt

    def do_moved(self) -> None:
        """Only what moved, or everything again"""
        self.listing.moved_only = not self.listing.moved_only

    def do_sort(self) -> None:
        """Sort by any field"""
        listing = self.listing

        def choose(name: str, full_name: str) -> None:
            listing.sort_by(name, descending=False)
            listing.sort_column = {} if name in ("path", "updated", *_USUAL_COLUMNS) else {name: full_name}

        fields = ["path", *_USUAL_COLUMNS, "updated", *_OTHER_COLUMNS]
        pick_field(self.shell, "sort by", listing.query, fields, [listing.sort], choose)

    def do_reverse(self) -> None:
        """Reverse the order"""
        self.listing.sort_by(self.listing.sort, not self.listing.descending)

    def do_columns(self) -> None:
        """Add any field as a column, or take it away"""
        added = self.listing.added_columns

        def choose(name: str, full_name: str) -> None:
            if added.pop(name, None) is None:
                added[name] = full_name

        fields = [*_OTHER_COLUMNS, *(name for name in _USUAL_COLUMNS[2:])]
        pick_field(self.shell, "column", self.listing.query, fields, added, choose)

    def _aggregates(self, tab: str) -> None:
        query, filter_text = self.listing.query, self._filters

        def open_episodes(title: str, matches: tuple[Match, ...]) -> None:
            scope = Scope(title, self.scope.paths, (*query.matches, *matches), query.filters, filter_text)
            self.shell.push(EpisodesPage(self.shell, scope))

        self.shell.push(AggregatesPage(self.shell, query, filter_text, open_episodes, tab))

    def do_aggregates(self) -> None:
        """Totals: groups, matrix, command classes, two runs compared"""
        self._aggregates("groups")

    def do_causes(self) -> None:
        """Failures grouped by cause"""
        self._aggregates("causes")

    def do_include_errors(self) -> None:
        """Count errors in the mean, or leave them out"""
        self.session.include_errors = not self.session.include_errors

    def do_pin(self) -> None:
        """Pin today's scores as the baseline, or unpin"""
        self.session.pin(not self.session.pinned)
        self.shell.say(
            "Differences are now measured from these scores."
            if self.session.pinned
            else "Differences show the last change again."
        )

    def do_run(self) -> None:
        """Run the suite again"""
        if self.focused is self._sources.list:
            self._sources.do_run()
        else:
            self.rerun()

    def do_rerun_failures(self) -> None:
        """Run its failed tasks again"""
        tasks = tuple(task for task, passed in self.run.verdicts.items() if not passed) if self.run else ()
        if tasks or not self.run:
            self.rerun(tasks=tasks)
        else:
            self.shell.say("No task has failed.")

    def do_run_task(self) -> None:
        """Run this task alone"""
        if row := self.row:
            self.rerun(tasks=(row.scenario,))

    def do_step_task(self) -> None:
        """Start this task paused, to step it"""
        if (row := self.row) and (
            folder := self.rerun(tasks=(row.scenario,), paused=True, repeat=1, stress=False, reset_check="none")
        ):
            self.shell.push(
                DebuggerPage(
                    self.shell,
                    Row(folder, row.scenario, Status.INCOMPLETE, scenario=row.scenario, activity="queued"),
                    self.listing,
                )
            )

    def do_export(self) -> None:
        """Export these rows as CSV, JUnit XML or JSON"""
        offer_export(self.shell, self.listing, filtered=bool(self._filters))
