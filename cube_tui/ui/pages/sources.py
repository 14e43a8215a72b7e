"""Cubes, recorded runs and watched folders."""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from cube_tui.model.row import Row
from cube_tui.model.suite import SuiteRun
from cube_tui.protocol.answers import Window
from cube_tui.protocol.requests import ListEpisodes, Query
from cube_tui.render.lines import BLANK, Line, Span, fit, line, width_of
from cube_tui.render.marks import clock_time, episode_name, short_path, state_span, totals_spans
from cube_tui.render.suite import about_lines, news_spans, verdict_span
from cube_tui.settings.folders import runs_folder
from cube_tui.suites.cubes import Cube
from cube_tui.text import duration
from cube_tui.ui.pages.base import Hints, Layout, Page
from cube_tui.ui.pages.scope import Scope
from cube_tui.ui.panels import ListPanel, TextPanel
from cube_tui.ui.session import Live

if TYPE_CHECKING:
    from cube_tui.ui.shell import Shell

_MOST_FOLDERS = 12
_MOST_FAILURES = 50


@dataclass
class Entry:
    kind: str
    name: str
    paths: list[str]
    cube: Cube | None = None
    run: SuiteRun | None = None

    @property
    def key(self) -> tuple[str, str]:
        return self.kind, self.name if self.cube or not self.paths else self.paths[0]


class SourcesPage(Page):
    def __init__(self, shell: "Shell", open_scope: Callable[[Scope], None]) -> None:
        self._open_scope = open_scope
        self._entries: list[Entry] = []
        self._chosen: tuple[str, str] | None = None
        self._totals: dict[tuple[str, str], Live[Window]] = {}
        self._failures = Live(shell.session, Window, rest=5)
        self._seen: object = None
        self.list = ListPanel(lambda: len(self._entries), self._line, self._moved)
        self.list.title = [("cubes, folders and runs", "strong")]
        self.list.when_empty = self._nothing_found
        self._detail = TextPanel()
        super().__init__(shell, self.list)

    def update(self) -> None:
        session = self.session
        session.discover()
        if (seen := (session.version, session.discovery)) == self._seen:
            return
        self._seen, runs = seen, self.shell.runs.all()
        cubes = list(session.discovery.cubes) if session.discovery else []
        cubes += [
            Cube(name, name)
            for name in session.setup.modules
            if all(name not in (cube.name, cube.module) for cube in cubes)
        ]
        self._entries = []
        for cube in cubes:
            run = next((run for run in runs if run.name == cube.name or run.module == cube.module), None)
            self._entries.append(Entry("cube", cube.name, [run.folder] if run else [], cube, run))
        if len(session.folders) > 1:
            self._entries.append(Entry("all", "watched folders", session.folders))
        self._entries += [Entry("folder", short_path(folder), [folder]) for folder in session.folders[:_MOST_FOLDERS]]
        self._entries += [Entry("run", run.name, [run.folder], run=run) for run in runs]
        if len(runs) > 1:
            self._entries.append(Entry("all", "recorded runs", [runs_folder()]))
        self.list.cursor = next(
            (at for at, entry in enumerate(self._entries) if entry.key == self._chosen), self.list.cursor
        )

    def _moved(self) -> None:
        self._chosen = self.entry.key if self.entry else None

    @property
    def entry(self) -> Entry | None:
        return self._entries[self.list.index] if self._entries else None

    def _totals_spans(self, entry: Entry, width: int = 1000) -> list[Span]:
        if entry.key not in self._totals:
            self._totals[entry.key] = Live(self.session, Window, rest=5)
        query = Query(paths=tuple(entry.paths), include_errors=self.session.include_errors)
        window = self._totals[entry.key].get(ListEpisodes(query, count=0))
        if window is None:
            return []
        mark = [("checking · ", "warning")] if self.session.is_unchecked(window) else []
        return [*mark, *totals_spans(window.totals, width - width_of(mark), window.unreadable)]

    def _status(self, entry: Entry, width: int) -> list[Span]:
        if entry.cube and entry.cube.error:
            return [state_span("error", "broken"), (f"  {entry.cube.error}", "muted")]
        if entry.run:
            return [
                (f"{verdict_span(entry.run)[0]:<16} ", verdict_span(entry.run)[1]),
                (clock_time(entry.run.started), "muted"),
            ]
        if entry.cube:
            return [state_span("queued", "not run yet")]
        return self._totals_spans(entry, width)

    def _line(self, index: int, width: int) -> Line:
        entry = self._entries[index]
        kind = (f"{entry.kind:<7}", "muted")
        if self.shell.page is not self:  # as a side bar
            text, role = (
                state_span("error")
                if entry.cube and entry.cube.error
                else verdict_span(entry.run)
                if entry.run
                else (" ", "")
            )
            when = f" {clock_time(entry.run.started).split()[-1][:5]}" if entry.kind == "run" and entry.run else ""
            name = os.path.basename(entry.name) if entry.kind == "folder" else entry.name
            return line(kind, (text[0] + " ", role), fit(name, width - 9 - len(when), keep_end=True), (when, "muted"))
        room = min(max(len(one.name) for one in self._entries[:50]), width * 2 // 5)
        return line(kind, fit(entry.name, room, keep_end=True), "  ", *self._status(entry, width - room - 9))

    def _nothing_found(self) -> Iterator[Line]:
        discovery = self.session.discovery
        if discovery is None:
            yield line(("Looking for cubes…", "muted"))
            return
        yield line(discovery.error or discovery.where_it_looked)
        yield BLANK
        yield line(
            "No result folder at ./runs, ./logs, ./jobs, $CH_EXP_DIR or ~/cube_harness_results. "
            "Name one with: cube-tui watch PATH"
        )

    def banner(self) -> Iterator[Line]:
        discovery = self.session.discovery
        if discovery and self._entries and not any(entry.cube for entry in self._entries):
            yield line(
                (discovery.error, "bad")
                if discovery.error
                else (
                    f"No cube in {short_path(discovery.python)} or here; --python names another interpreter.",
                    "muted",
                )
            )

    def _detail_lines(self, entry: Entry, totals: list[Span], failures: list[Row]) -> Iterator[Line]:
        if entry.cube and entry.cube.error:
            yield line((entry.cube.error, "bad"))
        if run := entry.run:
            yield line(verdict_span(run), (f"  {duration(sum(run.wall.values()))}  ", "muted"), *news_spans(run))
        elif entry.cube:
            yield line(f"{entry.cube.module}: ", (f"press {self.shell.keymap.label('run')} to run its suite", "muted"))
        else:
            yield Line(totals)
        for row in failures:
            yield line((state_span(row.status.value)[0][:2], "bad"), f"{episode_name(row)}  ", (row.reason, "muted"))
        yield from about_lines(entry.run) if entry.run else ()

    def layout(self, width: int, height: int) -> Layout:
        entry = self.entry
        if entry is None:
            return Layout(self.list)
        self._detail.title = [(entry.name, "strong")]
        failing = Query(paths=tuple(entry.paths), filters=("is:failing",))
        failures = self._failures.get(ListEpisodes(failing, count=_MOST_FAILURES)) if entry.paths else None
        totals = [] if entry.run or entry.cube else self._totals_spans(entry)
        rows = failures.rows if failures else []
        self._detail.show(lambda: self._detail_lines(entry, totals, rows), entry.key, (self._seen, totals, rows))
        return Layout(
            self.list, [self._detail], max(height // 3, min(height - len(self._entries) - 2, height * 2 // 3))
        )

    def hints(self) -> Hints:
        return [("open", "open"), ("run", "run"), ("run_all", "run all"), ("cancel", "cancel"), ("palette", "commands")]

    def do_open(self) -> None:
        """Open its episodes; a cube that has never run is started"""
        if (entry := self.entry) and not entry.paths:
            self.do_run()
        elif entry:
            self._open_scope(Scope(os.path.basename(entry.name), entry.paths))

    def do_run(self) -> None:
        """Run the suite"""
        entry = self.entry
        if entry is None or not (entry.cube or (entry.run and self.shell.runs.may_rerun(entry.run))):
            self.shell.say("Move to a cube, or to one of its recorded runs, to run it.")
        else:
            self._open_scope(Scope(entry.name, [self.shell.runs.start(entry.name, None if entry.cube else entry.run)]))

    def do_run_all(self) -> None:
        """Run every cube, one after another"""
        if names := [entry.name for entry in self._entries if entry.cube]:
            self._open_scope(Scope("all cubes", [self.shell.runs.start(name) for name in names]))
        else:
            self.shell.say("There is no cube to run.")

    def do_cancel(self) -> None:
        """Cancel the run"""
        run = self.entry.run if self.entry else None
        self.shell.runs.cancel([run.folder] if run and run.live else [])
        self.shell.say("Cancelling." if run and run.live else "That is not running.")
