"""What can be done with an episode, and with its suite, from any view that shows one."""

from collections.abc import Callable
from functools import partial
from typing import Any, ClassVar

from textual.binding import BindingType

from cube_tui.model.episode import Status
from cube_tui.model.suite import SuiteRun
from cube_tui.protocol.answers import FoundRow
from cube_tui.protocol.messages import AnyAnswer
from cube_tui.protocol.requests import AddRubric, BestPass
from cube_tui.render.json_tree import Folds
from cube_tui.render.lines import plain_text
from cube_tui.render.marks import short_path
from cube_tui.ui.actions import files
from cube_tui.ui.actions.review import ReviewActions
from cube_tui.ui.dialogs.choice import Choice
from cube_tui.ui.keys import bindings
from cube_tui.ui.navigation import ShowDiff
from cube_tui.ui.state.feed import Loaded, load


class EpisodeActions(ReviewActions):
    BINDINGS: ClassVar[list[BindingType]] = bindings("mark diff copy save report draft_rubric cancel_episode")

    @property
    def suite(self) -> SuiteRun | None:
        return self.session.suites.get(self.row.path) if self.row else None

    may_mark = may_diff = may_copy = may_save = may_report = may_draft_rubric = ReviewActions.has_episode

    def entry_of(self, loaded: Loaded) -> int:
        """The step that copying takes."""
        return loaded.culprit

    def _with_steps(self, then: Callable[[Loaded], None]) -> None:
        def arrived(result: Loaded | str) -> None:
            self.say(result, "bad") if isinstance(result, str) else then(result)

        if row := self.row:
            if (loaded := self.workspace.feed.get(row)) and loaded.row == row:
                then(loaded)
            else:
                self.session.background(partial(load, self.session.client, row), arrived, before_more_keys=True)

    @property
    def may_cancel_episode(self) -> bool:
        return bool(self.row and self.suite and self.suite.live and self.row.status is Status.INCOMPLETE)

    def order(self, do: str, **details: Any) -> None:
        if self.row and self.suite:
            self.workspace.suites.order(self.suite.folder, do, episode=self.row.id, **details)

    def action_cancel_episode(self) -> None:
        self.order("cancel")

    def action_mark(self) -> None:
        if row := self.row:
            others = [marked for marked in self.session.marked if marked.key != row.key]
            self.session.marked = others if len(others) < len(self.session.marked) else [*others[-1:], row]

    def action_diff(self) -> None:
        row, marked = self.row, self.session.marked

        def arrived(answer: AnyAnswer) -> None:
            if row and isinstance(answer, FoundRow) and answer.row:
                self.post_message(ShowDiff(row, answer.row))
            else:
                mark = self.workspace.keymap.label("mark")
                self.say(f"This task has no other passing episode. Mark one with {mark} to compare.")

        if len(marked) == 2:
            self.post_message(ShowDiff(*marked))
        elif row and (other := next((one for one in marked if one.key != row.key), None)):
            self.post_message(ShowDiff(row, other))
        elif row:
            self.session.ask_before_more_keys(BestPass(row.key), arrived)

    def _command(self, loaded: Loaded) -> str:
        from cube_tui.export.bug_report import reproduce_command

        return reproduce_command(
            loaded.episode,
            self.session.suites.get(loaded.row.path),
            self.session.rubric_paths,
            self.session.client.sources.layouts,
        )

    def _offer(self, to_file: bool, loaded: Loaded) -> None:
        episode, entry, timeline = loaded.episode, self.entry_of(loaded), loaded.timeline
        error = (episode.steps[entry].error if episode.steps else None) or episode.error
        texts: dict[str, Callable[[], str]] = {}
        if episode.steps:
            texts["step"] = lambda: f"{timeline.title(entry)}\n{plain_text(timeline.step_lines(entry, Folds()))}"
        if error:
            texts["traceback"] = lambda: error.traceback or str(error)
        if self.suite and timeline.entries:
            from cube_tui.suites.investigation.console import action_lines

            texts["actions for debug.py"] = lambda: action_lines(episode.steps)
        texts["command"] = lambda: self._command(loaded)

        def deliver(name: str) -> None:
            files.copy(self, f"{episode.id}-{name.split()[0]}", texts[name](), to_file)

        answers = {name[0]: (name, partial(deliver, name)) for name in texts}
        self.app.push_screen(Choice("Save:" if to_file else "Copy:", answers))

    def action_copy(self) -> None:
        self._with_steps(partial(self._offer, False))

    def action_save(self) -> None:
        self._with_steps(partial(self._offer, True))

    def action_report(self) -> None:
        from cube_tui.export.bug_report import markdown_report

        def write(loaded: Loaded) -> None:
            command, scorer = self._command(loaded), self.session.scoring_config.scorer
            report = partial(markdown_report, loaded.episode, loaded.card, command, loaded.row, scorer)
            self.session.background(
                report, partial(files.save_as, self, f"{loaded.episode.id}.md"), before_more_keys=True
            )

        self._with_steps(write)

    def action_draft_rubric(self) -> None:
        from cube_tui.export.drafts import shareable_draft
        from cube_tui.export.file_kinds import RUBRIC

        def adopt(path: str) -> None:
            self.session.rubric_paths.append(path)
            self.session.ask(AddRubric(path))
            key = self.workspace.keymap.label("edit_rubric")
            self.say(f"Scoring by {short_path(path)}. Edit it anywhere, or with {key}.")

        def write(loaded: Loaded) -> None:
            episode = loaded.episode
            files.save_as(
                self,
                f"{episode.task or episode.scenario or 'draft'}.rubric.yaml",
                shareable_draft(episode),
                adopt,
                kind=RUBRIC,
            )

        self._with_steps(write)
