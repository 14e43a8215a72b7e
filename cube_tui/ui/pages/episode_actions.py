"""What can be done with an episode, from any page that shows one."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

from cube_tui.export.bug_report import markdown_report, reproduce_command
from cube_tui.model.episode import Status
from cube_tui.model.row import UNREADABLE, Row
from cube_tui.model.suite import SuiteRun
from cube_tui.protocol.answers import AnyAnswer, FoundRow
from cube_tui.protocol.requests import AddRubric, BestPass, GetRow
from cube_tui.render.json_tree import Folds
from cube_tui.render.lines import plain_text
from cube_tui.render.marks import short_path
from cube_tui.scoring.diagnosis import culprit
from cube_tui.scoring.draft import draft_rubric
from cube_tui.suites.launch import send_order
from cube_tui.ui.feed import Loaded, load
from cube_tui.ui.pages import files
from cube_tui.ui.pages.base import Page
from cube_tui.ui.pages.diff import DiffPage
from cube_tui.ui.prompt import Choice
from cube_tui.ui.session import Live


class EpisodeActions(Page):
    @property
    def row(self) -> Row | None:
        raise NotImplementedError

    @property
    def run(self) -> SuiteRun | None:
        return self.session.suites.get(self.row.path) if self.row else None

    @cached_property
    def _latest(self) -> Live[FoundRow]:
        return Live(self.session, FoundRow)

    def current(self, row: Row) -> Row:
        """The row as it now stands, once that is known."""
        found = self._latest.get(GetRow(row.key))
        return found.row if found and found.row else row

    def entry_of(self, loaded: Loaded) -> int:
        """The step that copying takes."""
        return culprit(loaded.episode, loaded.card)

    def _with_steps(self, then: Callable[[Loaded], None]) -> None:
        def arrived(result: Loaded | str) -> None:
            if isinstance(result, str):
                self.shell.say(result, "bad")
            else:
                then(result)

        if row := self.row:
            if (loaded := self.feed.get(row)) and loaded.row == row:
                then(loaded)
            else:
                self.session.background(partial(load, self.session.client, row), arrived)

    def order(self, do: str, **details: Any) -> None:
        row, run = self.row, self.run
        if row and run and run.live and row.status is Status.INCOMPLETE:
            send_order(run.folder, do, episode=row.id, **details)
        else:
            self.shell.say("That episode is not running.")

    def do_mark(self) -> None:
        """Mark the episode for a diff, or unmark it"""
        if row := self.row:
            others = [marked for marked in self.session.marked if marked.key != row.key]
            self.session.marked = others if len(others) < len(self.session.marked) else [*others[-1:], row]

    def do_diff(self) -> None:
        """Diff with the marked episode, or with the task's best pass"""
        row, marked = self.row, self.session.marked
        if row is None or row.format == UNREADABLE:
            return

        def compare_with(other: Row | None) -> None:
            if other is None:
                mark = self.shell.keymap.label("mark")
                self.shell.say(f"This task has no other passing episode. Mark one with {mark} to compare.")
            else:
                self.shell.push(DiffPage(self.shell, row, other))

        def arrived(answer: AnyAnswer) -> None:
            compare_with(answer.row if isinstance(answer, FoundRow) else None)

        if len(marked) == 2:
            self.shell.push(DiffPage(self.shell, *marked))
        elif other := next((one for one in marked if one.key != row.key), None):
            compare_with(other)
        else:
            self.shell.ask_before_more_keys(BestPass(row.key), arrived)

    def _command(self, loaded: Loaded) -> str:
        return reproduce_command(loaded.episode, self.session.suites.get(loaded.row.path), self.session.rubric_paths)

    def _offer(self, to_file: bool, loaded: Loaded) -> None:
        episode, entry = loaded.episode, self.entry_of(loaded)
        error = (episode.steps[entry].error if episode.steps else None) or episode.error
        texts: dict[str, Callable[[], str]] = {}
        if episode.steps:
            texts["step"] = lambda: (
                f"{loaded.timeline.title(entry)}\n{plain_text(loaded.timeline.step_lines(entry, Folds()))}"
            )
        if error:
            texts["traceback"] = lambda: error.traceback or str(error)
        texts["command"] = lambda: self._command(loaded)

        def deliver(name: str) -> None:
            files.copy(self.shell, f"{episode.id}-{name}", texts[name](), to_file)

        self.shell.prompt = Choice(
            "Save:" if to_file else "Copy:", {name[0]: (name, partial(deliver, name)) for name in texts}
        )

    def do_copy(self) -> None:
        """Copy the step, the traceback or the command that reproduces it"""
        self._with_steps(partial(self._offer, False))

    def do_save(self) -> None:
        """Save one of those to a file"""
        self._with_steps(partial(self._offer, True))

    def do_report(self) -> None:
        """Write a Markdown bug report, with secrets redacted"""

        def write(loaded: Loaded) -> None:
            report = partial(markdown_report, loaded.episode, loaded.card, self._command(loaded))
            self.session.background(report, partial(files.save_as, self.shell, f"{loaded.episode.id}.md"))

        self._with_steps(write)

    def do_draft_rubric(self) -> None:
        """Draft a rubric from this episode, and score by it"""

        def adopt(path: str) -> None:
            self.session.rubric_paths.append(path)
            self.session.ask(AddRubric(path))
            self.shell.say(
                f"Scoring by {short_path(path)}. Edit it anywhere, or with {self.shell.keymap.label('edit_rubric')}.",
                "good",
            )

        def write(loaded: Loaded) -> None:
            episode = loaded.episode
            files.save_as(
                self.shell, f"{episode.task or episode.scenario or 'draft'}.rubric.yaml", draft_rubric(episode), adopt
            )

        self._with_steps(write)

    def do_edit_rubric(self) -> None:
        """Open the rubric in $EDITOR"""
        state, row = self.session.state, self.row
        claims = self.session.book.claims(row.scenario, row.task) if row else []
        paths = [*state.scheme_errors, *(rubric.path for rubric in (*claims, *self.session.book.rubrics))]
        if paths:
            number = state.scheme_errors.get(paths[0], "").removeprefix("line ").partition(":")[0]
            files.edit(self.shell, paths[0], int(number) if number.isdigit() else 1)
        else:
            self.shell.say(
                f"There is no rubric yet. {self.shell.keymap.label('draft_rubric')} drafts one from a good episode."
            )
