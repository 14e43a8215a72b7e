"""The list of episodes: is it running, what failed, and why."""

import os
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from cube_tui.export.scores import Export
from cube_tui.live.query import Query, QueryError, Test
from cube_tui.live.selection import SORTS
from cube_tui.model.episode import Status
from cube_tui.model.row import UNREADABLE, Row
from cube_tui.model.suite import SuiteRun
from cube_tui.render.episodes import stuck_after
from cube_tui.render.lines import BLANK, Line, line
from cube_tui.render.marks import joined, short_path, totals_spans
from cube_tui.render.suite import news_spans, percentile_text, stage_clock, verdict_span
from cube_tui.text import count, duration, score_text
from cube_tui.ui.pages import files
from cube_tui.ui.pages.aggregates import AggregatesPage
from cube_tui.ui.pages.base import WIDE, Hints, Layout
from cube_tui.ui.pages.debugger import DebuggerPage
from cube_tui.ui.pages.listing import Listing
from cube_tui.ui.pages.overlays import Picker
from cube_tui.ui.pages.preview import Preview
from cube_tui.ui.pages.scope import Scope
from cube_tui.ui.pages.scorecard import ScoreCardPage
from cube_tui.ui.pages.sources import SourcesPage
from cube_tui.ui.pages.suite_actions import SuiteActions
from cube_tui.ui.prompt import Choice, Prompt

if TYPE_CHECKING:
    from cube_tui.ui.shell import Shell

_FILTER_AS_YOU_TYPE = 20_000  # rows


class EpisodesPage(SuiteActions):
    tabs = ("detail", "errors", "output", "checks", "timing")

    def __init__(self, shell: "Shell", scope: Scope) -> None:
        self.scope, self.title = scope, scope.title
        self.listing = Listing(shell.session, scope)
        self.listing.panel.when_empty = self._why_empty
        self._preview = Preview(shell.session)
        self._runs: list[SuiteRun] = []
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
        return " ".join([self.scope.filters, *self.listing.filters]).strip()

    def live_runs(self) -> list[str]:
        return [folder for folder in self.shell.runs.live() if self.scope.covers(folder)]

    def update(self) -> None:
        suites = self.session.board.suites
        self._runs = [suites[path] for path in self.scope.paths if path in suites]
        self.has_clock = any(run.live for run in self._runs) or any(row.pending for row in self.listing.in_view())
        if self.run:
            self.listing.stuck_seconds = stuck_after(self.run)
        self.listing.update()
        self.session.engine.visible = [row.path for row in self.listing.in_view()]

    def banner(self) -> Iterator[Line]:
        yield from self.stale_lines()
        selection, include_errors = self.listing.selection, self.session.include_errors
        if moved := selection.movement(include_errors):
            mean = f"mean {score_text(moved.mean_before)} → {score_text(selection.totals(include_errors).mean)}"
            parts = [
                (f"{moved.rose:,} rose", "good"),
                (f"{moved.fell:,} fell", "bad"),
                (f"{moved.changed_status:,} changed status", ""),
            ]
            yield line(
                ("since the pin: " if self.session.board.pinned else "moved: ", "info strong"),
                *joined([*parts, (mean, "strong")]),
            )
        for run in sorted(self._runs, key=lambda run: (run.state != "running", run.exit_code == 0))[:3]:
            name = (run.name if len(self.scope.paths) > 1 else "", "")
            timing = (stage_clock(run) if run.live else duration(sum(run.wall.values())), "muted")
            yield Line(joined([name, verdict_span(run), timing, (percentile_text(run.percentiles), "muted")]))
            if news := news_spans(run):
                yield Line(news)

    def _why_empty(self) -> Iterator[Line]:
        board, keys = self.session.board, self.shell.keymap
        if self.listing.filters:
            yield line(
                f"Nothing matches: {' '.join(self.listing.filters)}. ",
                (f"{keys.label('back')} clears the filter.", "muted"),
            )
        elif self.session.state.busy or self.live_runs():
            yield line(("Starting…" if self.live_runs() else "Looking…", "muted"))
        elif self._runs:
            yield line("No episode ran. ", (f"{keys.label('run')} tries again.", "muted"))
        else:
            for path in self.scope.paths[:5]:
                yield line(
                    f"No episode in {short_path(path)}"
                    + ("." if os.path.exists(path) else ", which does not exist yet.")
                )
            if board.passed_over:
                yield line(
                    f"Passed over {count(len(board.passed_over), 'file')}; {keys.label('notices')} says which and why."
                )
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
        selection = listing.selection
        totals = totals_spans(
            selection.totals(self.session.include_errors),
            width - (width // 4 + 21 if wide else 22 if len(selection) > 12 else 5) - len(self._filters),
            selection.unreadable,
        )
        notes = [
            ("with errors" if self.session.include_errors else "", "info"),
            (self._filters, "warning strong"),
        ]
        listing.panel.title = [*joined(notes), *([(" · ", "muted")] if any(text for text, _ in notes) else []), *totals]
        preview.show(self.tab, self.row, run, wide)
        alerts = ["checks"] if run and run.other_failed_checks else []
        preview.tabbed.title = self.tab_spans(alerts + (["errors"] if run and run.faults else []))
        lower = (
            max(height * 2 // 5, min(height - len(selection) - 3, height * 2 // 3)) if len(selection) else height // 2
        )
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
        rubric: Hints = [("edit_rubric", "edit rubric")] if self.session.state.grading.book.rubrics else []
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
        filtered = bool(listing.filters)
        listing.query, listing.failures_only, listing.moved_only = Query(), False, False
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
        listing, previous = self.listing, self.listing.query

        def apply(text: str, final: bool) -> None:
            try:
                query, prompt.remark = Query(text), ("", "")
            except QueryError as error:
                prompt.remark = (str(error), "warning")
                self.shell.prompt = prompt
                return
            if final or len(self.session.board.shown) < _FILTER_AS_YOU_TYPE:
                listing.query = query

        prompt = Prompt(
            "/",
            previous.text,
            partial(apply, final=True),
            partial(apply, final=False),
            lambda: setattr(listing, "query", previous),
        )
        self.shell.prompt = prompt

    def do_moved(self) -> None:
        """Only what moved, or everything again"""
        self.listing.moved_only = not self.listing.moved_only

    def do_sort(self) -> None:
        """Sort by a column"""
        now = self.listing.selection.sort
        self.shell.push(
            Picker(
                self.shell,
                "sort by",
                [(name, "in use" * (name == now), partial(self.listing.sort, name, False)) for name in SORTS],
            )
        )

    def do_reverse(self) -> None:
        """Reverse the order"""
        self.listing.sort(self.listing.selection.sort, not self.listing.selection.descending)

    def _aggregates(self, tab: str) -> None:
        def open_episodes(title: str, only: Test) -> None:
            tests = [*self.listing.selection.tests, only]
            scope = Scope(title, self.scope.paths, lambda row: all(test(row) for test in tests), self._filters)
            self.shell.push(EpisodesPage(self.shell, scope))

        self.shell.push(AggregatesPage(self.shell, self.listing.selection, self._filters, open_episodes, tab))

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
        board = self.session.board
        board.pinned = not board.pinned
        board.reset_baseline()
        self.shell.say(
            "Differences are now measured from these scores."
            if board.pinned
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
        state, selection = self.session.state, self.listing.selection
        if state.busy or self.session.frozen or state.grading_errors:
            self.shell.say(
                "These scores are not final (scoring, frozen, or a broken rubric), so nothing is exported.", "warning"
            )
            return
        rows = [selection[at] for at in range(len(selection))]
        errors = [(row.path, row.reason) for row in rows if row.format == UNREADABLE]
        export = Export(
            [row for row in rows if row.format != UNREADABLE],
            errors,
            state.grading.book,
            state.grading.scorer_name,
            self.session.include_errors,
        )
        formats = {
            "c": ("CSV", "csv", export.csv),
            "u": ("JUnit XML", "xml", export.junit),
            "j": ("JSON", "json", export.json),
        }
        answers = {
            key: (label, partial(self.session.background, make, partial(files.save_as, self.shell, f"scores.{ending}")))
            for key, (label, ending, make) in formats.items()
        }
        noun = "filtered episode" if self._filters else "episode"
        self.shell.prompt = Choice(f"Export {count(len(export.rows), noun)}:", answers)
