"""Searching the episode that is open."""

from functools import partial

from cube_tui.model.episode import Step
from cube_tui.render.json_tree import holds
from cube_tui.ui.state.feed import Loaded
from cube_tui.ui.view import View
from cube_tui.ui.widgets.conversation import ConversationPane


def _mentions(step: Step, search_term: str) -> bool:
    error = (step.error.type, step.error.message, step.error.traceback) if step.error else ()
    parts = (step.tool, step.args, step.result, step.text, step.reasoning, step.note, step.info, step.output, *error)
    return any(holds(part, search_term) for part in parts if part is not None)


class Search:
    def __init__(self, view: View, pane: ConversationPane) -> None:
        self._view, self._pane = view, pane
        self._searched: tuple[str, str] | None = None  # an episode's edition, and the text
        self._matches: list[int] = []

    def start(self, search_term: str) -> None:
        self._pane.highlight = search_term
        self._find(from_here=True)

    def open_on_match(self) -> None:
        """For the next episode of a search of them all. Where the match is another text, it stays as it opened."""
        self._find(from_here=True, quietly=True)

    def go_on(self) -> None:
        if not self._pane.show_match(below=True):
            self._find(from_here=False)

    def _find(self, from_here: bool, quietly: bool = False) -> None:
        loaded, search_term = self._pane.loaded, self._pane.highlight
        if loaded is None or not search_term:
            return

        def look() -> list[int]:
            return [entry for entry, step in enumerate(loaded.episode.steps) if _mentions(step, search_term)]

        show = partial(self._show, loaded, search_term, from_here, quietly)
        if self._searched == (loaded.edition, search_term):
            show(self._matches)
        else:
            self._view.session.background(look, show, before_more_keys=True)

    def _show(self, loaded: Loaded, search_term: str, from_here: bool, quietly: bool, matches: list[int]) -> None:
        pane = self._pane
        if not (pane.loaded and pane.loaded.row.key == loaded.row.key and pane.highlight == search_term):
            return
        self._searched, self._matches = (loaded.edition, search_term), matches
        if not matches:
            if not quietly:
                self._view.say(f"No step holds {search_term}.")
            return
        if not (from_here and pane.entry in matches):
            pane.go_to_next_of(matches)
        pane.show_match(below=False)
