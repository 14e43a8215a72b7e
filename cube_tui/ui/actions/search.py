"""Searching the episode that is open."""

from functools import partial

from cube_tui.model.episode import Step
from cube_tui.render.json_tree import holds
from cube_tui.ui.state.feed import Loaded
from cube_tui.ui.view import View
from cube_tui.ui.widgets.conversation import ConversationPane


def _mentions(step: Step, sought: str) -> bool:
    error = (step.error.type, step.error.message, step.error.traceback) if step.error else ()
    parts = (step.tool, step.args, step.result, step.text, step.reasoning, step.note, step.info, step.output, *error)
    return any(holds(part, sought) for part in parts if part is not None)


class Search:
    def __init__(self, view: View, pane: ConversationPane) -> None:
        self._view, self._pane = view, pane
        self._searched: tuple[str, str] | None = None  # an episode's edition, and the text
        self._matches: list[int] = []

    def start(self, sought: str) -> None:
        self._pane.highlight = sought
        self._find(from_here=True)

    def open_on_match(self) -> None:
        """For the next episode of a search of them all. Where the match is another text, it stays as it opened."""
        self._find(from_here=True, quietly=True)

    def go_on(self) -> None:
        if not self._pane.show_match(below=True):
            self._find(from_here=False)

    def _find(self, from_here: bool, quietly: bool = False) -> None:
        loaded, sought = self._pane.loaded, self._pane.highlight
        if loaded is None or not sought:
            return

        def look() -> list[int]:
            return [entry for entry, step in enumerate(loaded.episode.steps) if _mentions(step, sought)]

        show = partial(self._show, loaded, sought, from_here, quietly)
        if self._searched == (loaded.edition, sought):
            show(self._matches)
        else:
            self._view.session.background(look, show, before_more_keys=True)

    def _show(self, loaded: Loaded, sought: str, from_here: bool, quietly: bool, matches: list[int]) -> None:
        pane = self._pane
        if not (pane.loaded and pane.loaded.row.key == loaded.row.key and pane.highlight == sought):
            return
        self._searched, self._matches = (loaded.edition, sought), matches
        if not matches:
            if not quietly:
                self._view.say(f"No step holds {sought}.")
            return
        if not (from_here and pane.entry in matches):
            pane.go_to_next_of(matches)
        pane.show_match(below=False)
