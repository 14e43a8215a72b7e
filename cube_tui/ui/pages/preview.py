"""The panes under the list of episodes: what is happening in the one at the cursor, and in its run."""

import time
from collections.abc import Callable, Iterable, Iterator

from cube_tui.model.episode import Episode, Status
from cube_tui.model.row import UNREADABLE, Row
from cube_tui.model.suite import SuiteRun, percentiles
from cube_tui.protocol.answers import OpenedFile, Output
from cube_tui.protocol.requests import OpenFile, ReadOutput
from cube_tui.render.episodes import running_clock, waited
from cube_tui.render.json_tree import Folds
from cube_tui.render.lines import Line, fit, line, text_lines
from cube_tui.render.marks import joined, label_text, short_path
from cube_tui.render.suite import about_lines, check_lines, fault_lines, percentile_text, timing_lines
from cube_tui.scoring.diagnosis import culprit
from cube_tui.text import count, money, score_text
from cube_tui.ui.feed import Feed, Loaded
from cube_tui.ui.panels import TextPanel
from cube_tui.ui.session import Live, Session

_PREVIEW_STEPS = 2000
_OUTPUT_SECONDS = 0.5


def _note(text: str) -> Line:
    return line((text, "muted"))


def _or(lines: Iterable[Line], nothing: str) -> Iterator[Line]:
    empty = True
    for one in lines:
        empty = False
        yield one
    if empty:
        yield _note(nothing)


class Preview:
    def __init__(self, session: Session, feed: Feed) -> None:
        self._session, self._feed = session, feed
        self.steps, self.tabbed = TextPanel(), TextPanel()
        self._run_episodes, self._output = Live(session, OpenedFile, rest=3), Live(session, Output)

    def _loaded(self, row: Row | None) -> Loaded | None:
        """A large recording is not read just because the cursor passes over it."""
        if row is None or row.format == UNREADABLE or (row.steps or 0) > _PREVIEW_STEPS:
            return None
        return self._feed.get(row, only_if_small=True)

    def show(self, tab: str, row: Row | None, run: SuiteRun | None, wide: bool) -> None:
        loaded = self._loaded(row)
        subject = (tab, row.key if row and (run is None or tab == "detail") else run.folder if run else None)
        clock = running_clock(seconds) if row and (seconds := waited(row)) is not None else ""
        if wide:
            self.steps.title = [("steps", "strong")]
            self.steps.show(
                lambda: self._step_lines(row, loaded, clock, self.steps.width, self.steps.rows),
                row and row.key,
                (row, loaded, clock),
            )
        if tab == "output":
            self._show_output(run.folder if run else row.path if row else "", subject)
            return
        episodes = self._episodes_of(run) if run and tab == "errors" else [loaded.episode] if loaded else []
        makers: dict[str, Callable[[], Iterable[Line]]] = {
            "detail": lambda: self._detail(row, run, loaded, clock, wide),
            "errors": lambda: _or(fault_lines(run, episodes), "No errors."),
            "checks": lambda: check_lines(run) if run else [_note("Compliance checks belong to debug suites.")],
            "timing": lambda: (
                [*timing_lines(run), *about_lines(run)] if run else _or(_step_times(loaded), "No step times.")
            ),
        }
        version = (row, run, loaded, clock, wide, self._feed.error, list(map(id, episodes)))
        self.tabbed.show(makers[tab], subject, version)

    def _show_output(self, folder: str, subject: object) -> None:
        output = self._output.get(ReadOutput(folder)) if folder else Output()
        if time.monotonic() - self._output.asked_at > _OUTPUT_SECONDS:  # a log grows with no change to the index
            self._output.ask_again()
        self.tabbed.show(lambda: _output_lines(output), subject, [output], tail=True)

    def _episodes_of(self, run: SuiteRun) -> list[Episode]:
        opened = self._run_episodes.get(OpenFile(run.folder))
        return opened.episodes if opened else []

    def _detail(
        self, row: Row | None, run: SuiteRun | None, loaded: Loaded | None, clock: str, wide: bool
    ) -> Iterator[Line]:
        if row is None:
            yield from fault_lines(run, [])
            return
        used = 0
        width = self.tabbed.width
        for one in self._about(row, run, width, with_reason=not (wide and loaded and loaded.episode.error)):
            used += 1 + sum(len(text) for text, _ in one.spans) // (width + 1)
            yield one
        if not wide:
            yield from self._step_lines(row, loaded, clock, width, self.tabbed.rows - used)
        elif loaded and loaded.episode.steps:
            entry = culprit(loaded.episode, loaded.card) if row.failing else len(loaded.episode.steps) - 1
            yield line((fit(loaded.timeline.title(entry), width), "strong"))
            yield from loaded.timeline.step_lines(entry, Folds())

    @staticmethod
    def _about(row: Row, run: SuiteRun | None, width: int, with_reason: bool) -> Iterator[Line]:
        if row.reason and with_reason:
            yield line((row.reason, "bad" if row.failing else "warning" if row.status is not Status.PASSED else ""))
        if row.safety is not None:
            names = ("coverage", "order", "end_state", "safety")
            parts = [(f"{name.replace('_', ' ')} {score_text(getattr(row, name))}", "") for name in names]
            yield Line(joined([*parts, (f"{row.extraneous} extraneous", "")]))
        spent = ["" if row.tokens is None else count(row.tokens, "token"), money(row.cost)]
        facts = [text for text in (label_text(row), *(() if run else (row.model, *spent))) if text]
        path = (
            ""
            if run
            else fit(
                short_path(row.path), max(20, width - sum(len(fact) + 3 for fact in facts)), keep_end=True
            ).rstrip()
        )
        if facts or path:
            yield Line(joined([(text, "muted") for text in (*facts, path)]))

    def _step_lines(self, row: Row | None, loaded: Loaded | None, clock: str, width: int, rows: int) -> Iterator[Line]:
        """The stretch that matters: the end of a live episode, or up to the step that explains a failure."""
        if row is None or row.format == UNREADABLE:
            return
        if loaded is None:
            feed = self._feed
            yield _note("" if feed.loading else feed.error or "Open it to load its steps.")
            return
        pending, total = loaded.episode.pending, len(loaded.episode.steps)
        rows = max(1, rows - bool(pending))
        end = min(total, max(rows, culprit(loaded.episode, loaded.card) + 2)) if row.failing else total
        yield from (loaded.timeline.line(entry, width) for entry in range(max(0, end - rows), end))
        if pending:
            yield loaded.timeline.pending_line(pending, clock, width)


def _output_lines(output: Output | None) -> Iterator[Line]:
    if output and output.cut:
        yield _note(f"The end of {short_path(output.path)}")
    if output:
        yield from text_lines(output.text) if output.text else [_note("No output was captured.")]


def _step_times(loaded: Loaded | None) -> Iterator[Line]:
    if loaded and (times := [call.seconds for call in loaded.episode.calls if call.seconds is not None]):
        yield line(f"{count(len(times), 'timed step')}: {percentile_text(percentiles(times))}")
