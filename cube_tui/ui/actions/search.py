"""Search the episode that is open."""

from functools import partial

from cube_tui.model.episode import Step
from cube_tui.render.json_tree import contains_text
from cube_tui.ui.actions.context import ActionContext
from cube_tui.ui.state.episode_loader import EpisodeDetails
from cube_tui.ui.widgets.conversation import ConversationPane


def _mentions(step: Step, text: str) -> bool:
    error = (step.error.type, step.error.message, step.error.traceback) if step.error else ()
    parts = (step.tool, step.args, step.result, step.text, step.reasoning, step.note, step.info, step.output, *error)
    return any(contains_text(part, text) for part in parts if part is not None)


class EpisodeSearch:
    def __init__(self, context: ActionContext, pane: ConversationPane) -> None:
        self._context = context
        self._pane = pane
        self._searched: tuple[str, str] | None = None  # The matches are for this edition of an episode and this text.
        self._matches: list[int] = []

    def start(self, text: str) -> None:
        self._pane.highlight = text
        self._find(from_here=True)

    def open_on_match(self) -> None:
        """Go to the first match in a newly opened episode. If it has none, stay where it opened."""
        self._find(from_here=True, quietly=True)

    def next_match(self) -> None:
        if not self._pane.show_match(below=True):
            self._find(from_here=False)

    def _find(self, from_here: bool, quietly: bool = False) -> None:
        loaded, text = self._pane.loaded, self._pane.highlight
        if loaded is None or not text:
            return

        def scan() -> list[int]:
            return [entry for entry, step in enumerate(loaded.episode.steps) if _mentions(step, text)]

        show = partial(self._show, loaded, text, from_here, quietly)
        if self._searched == (loaded.edition, text):
            show(self._matches)
        else:
            self._context.session.background(scan, show, before_more_keys=True)

    def _show(self, loaded: EpisodeDetails, text: str, from_here: bool, quietly: bool, matches: list[int]) -> None:
        pane = self._pane
        if not (pane.loaded and pane.loaded.row.key == loaded.row.key and pane.highlight == text):
            return
        self._searched = (loaded.edition, text)
        self._matches = matches
        if not matches:
            if not quietly:
                self._context.say(f"No step holds {text}.")
            return
        if not (from_here and pane.entry in matches):
            pane.go_to_next_of(matches)
        pane.show_match(below=False)
