"""Below the list: the episode at the cursor, and for a suite, its errors, output, checks and timing."""

import time
from collections.abc import Iterable, Iterator
from itertools import chain

from textual.app import ComposeResult
from textual.containers import Horizontal

from cube_tui.model.episode import Episode, Status
from cube_tui.model.row import UNREADABLE, Row
from cube_tui.model.suite import SuiteRun, percentiles
from cube_tui.protocol.answers import GroupHeading, OpenedFile, RunOutput
from cube_tui.protocol.requests import OpenFile, ReadOutput
from cube_tui.render.code import diff_lines
from cube_tui.render.episodes import running_clock, waited
from cube_tui.render.faults import episode_error_lines, error_lines, fault_lines
from cube_tui.render.lines import Line, line, text_lines
from cube_tui.render.marks import episode_name, short_path
from cube_tui.render.suite import about_lines, check_lines, percentile_text, timing_lines
from cube_tui.render.summary import count_spans, mean_spans
from cube_tui.render.verdict import facts, verdict_lines
from cube_tui.suites.history.runs import diff_since_last_pass
from cube_tui.text import count
from cube_tui.ui.state.feed import Loaded
from cube_tui.ui.state.session import Live
from cube_tui.ui.state.workspace import Workspace
from cube_tui.ui.widgets.conversation import ConversationPane
from cube_tui.ui.widgets.pane import tab_spans
from cube_tui.ui.widgets.scorecard import ScoreCardPane
from cube_tui.ui.widgets.text_pane import TextPane

TABS = ("Steps", "Errors", "Output", "Checks", "Timing", "Edits")
_PREVIEW_STEPS = 2000
_OUTPUT_SECONDS = 0.5
_WITH_A_FOLDER = ("cube-harness", "harbor")  # and so perhaps a log


def _note(text: str) -> Line:
    return line((text, "muted"))


class Preview(Horizontal):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._session, self._feed = workspace.session, workspace.feed
        self.conversation, self.text, self.card = ConversationPane(), TextPane(id="detail"), ScoreCardPane()
        self._run_episodes, self._output = Live(self._session, OpenedFile, rest=3), Live(self._session, RunOutput)

    def compose(self) -> ComposeResult:
        yield from (self.conversation, self.text, self.card)

    @staticmethod
    def tabs(row: Row | None, run: SuiteRun | None) -> list[str]:
        if run:
            return [*TABS[:-1], TABS[-1] * bool(run.last_pass and run.changed)]
        ours = row is not None and row.format != UNREADABLE
        applies = (
            True,
            ours,
            row is not None and row.format in _WITH_A_FOLDER,
            False,
            row is not None and bool(row.times),
            False,
        )
        return [name * wanted for name, wanted in zip(TABS, applies, strict=True)]

    def _loaded(self, row: Row | None) -> Loaded | None:
        """A large recording is not read just because the cursor passes over it."""
        if row is None or row.format == UNREADABLE or (row.steps or 0) > _PREVIEW_STEPS:
            return None
        return self._feed.get(row, only_if_small=True)

    def update(self, entry: Row | GroupHeading | None, run: SuiteRun | None, tab: int, roomy: bool, wide: bool) -> None:
        """With little room, and no suite to follow, the steps give way to a few lines on the verdict."""
        row = entry if isinstance(entry, Row) else None
        loaded = self._loaded(row) if roomy or tab else None
        awaited = row is not None and self._feed.is_awaited(row) and self.conversation.display
        in_steps = not tab and roomy and (loaded is not None or awaited)
        self._arrange(in_steps, with_card=wide and roomy and not run)
        if in_steps:
            self._show_steps(row, loaded)
        else:
            self._show_text(TABS[tab], entry, run, loaded)
        if self.card.display:
            self.card.update(loaded, self._session.scoring_config.scorer)
        pane, tabs = self.conversation if in_steps else self.text, self.tabs(row, run)
        pane.redraw()
        alerts = ["Checks"] * bool(run and run.other_failed_checks) + ["Errors"] * bool(
            run and (run.faults or run.warnings)
        )
        name = episode_name(row) if row else entry.title if isinstance(entry, GroupHeading) else ""
        if run or roomy or tab:
            pane.label(tab_spans(tabs, tab, alerts), [(name, "muted")] * bool(name and (not tab or not run)))
        else:
            pane.label([(name, "strong")], [(facts(row), "muted")] if row and facts(row) else [])

    def _arrange(self, in_steps: bool, with_card: bool) -> None:
        shown, hidden = (self.conversation, self.text)[:: 1 if in_steps else -1]
        if hidden.display:
            had_focus, shown.display, hidden.display = hidden.in_focus, True, False
            if self.screen.maximized is hidden:
                self.screen.maximize(shown, container=False)
            if had_focus:
                self.screen.set_focus(shown)
        if self.card.display != with_card:
            self.card.display = with_card

    def _show_steps(self, row: Row | None, loaded: Loaded | None) -> None:
        pane, before = self.conversation, self.conversation.loaded
        pane.show(loaded, running_clock(seconds) if row and (seconds := waited(row)) is not None else "")
        if loaded and not (before and (before.row.key, before.is_unfinished) == (loaded.row.key, loaded.is_unfinished)):
            pane.go_to(
                pane.last if loaded.episode.format == "cube-tui" and not loaded.problems else loaded.landing,
                centred=True,
            )

    def _show_text(
        self, tab: str, entry: Row | GroupHeading | None, run: SuiteRun | None, loaded: Loaded | None
    ) -> None:
        row = entry if isinstance(entry, Row) else None
        subject = (tab, run.folder if run and tab != "Steps" else entry and entry.key)
        if tab == "Output":
            self._show_output(run.folder if run else row.path if row else "", subject)
            return
        episodes = self._episodes_of(run) if run and tab == "Errors" else [loaded.episode] if loaded else []

        def lines(width: int) -> Iterable[Line]:
            if tab == "Errors":
                found = fault_lines(run, episodes, error_lines) if run else chain(*map(episode_error_lines, episodes))
                return list(found) or [_note("No errors.")]
            if tab == "Edits":
                return diff_lines(diff_since_last_pass(run)) if run else ()
            if tab == "Checks":
                return [*check_lines(run), *_never_called(run)] if run else ()
            if tab == "Timing":
                return [*timing_lines(run), *about_lines(run)] if run else _step_times(loaded)
            if isinstance(entry, GroupHeading):
                return [Line(count_spans(entry.totals, links=False)), Line(mean_spans(entry.totals))]
            return (
                verdict_lines(row, width, self.text.rows) if row else fault_lines(run, [], error_lines) if run else ()
            )

        self.text.show(
            lines,
            subject,
            (entry, run, loaded, list(map(id, episodes)), row and row.status is Status.INCOMPLETE and time.time()),
        )

    def _show_output(self, folder: str, subject: object) -> None:
        output = self._output.get(ReadOutput(folder)) if folder else RunOutput()
        if time.monotonic() - self._output.asked_at > _OUTPUT_SECONDS:  # a log grows with no change to the index
            self._output.ask_again()
        self.text.show(lambda _: _output_lines(output), subject, [output], tail=True)

    def _episodes_of(self, run: SuiteRun) -> list[Episode]:
        opened = self._run_episodes.get(OpenFile(run.folder))
        return opened.episodes if opened else []


def _output_lines(output: RunOutput | None) -> Iterator[Line]:
    if output and output.cut:
        yield _note(f"The end of {short_path(output.path)}")
    if output:
        yield from text_lines(output.text) if output.text else [_note("No output was captured.")]


def _never_called(run: SuiteRun) -> Iterator[Line]:
    if run.never_called:
        yield line(("No episode called: ", "warning"), ", ".join(run.never_called))


def _step_times(loaded: Loaded | None) -> Iterator[Line]:
    if loaded and (times := [call.seconds for call in loaded.episode.calls if call.seconds is not None]):
        yield line(f"{count(len(times), 'timed step')}: {percentile_text(percentiles(times))}")
    elif loaded:
        yield _note("No step times.")
