"""The footer hints at the keys that matter most, and each hint takes a click."""

from cube_tui.render.lines import Span, spread, width_of
from cube_tui.ui.keys import Keymap
from cube_tui.ui.widgets.styled import Lines, action_link

Hints = list[tuple[str, str]]  # Each hint is an action's name and the word that the footer has for it.


class KeyHints(Lines):
    def __init__(self, keymap: Keymap) -> None:
        super().__init__("bar")
        self._keymap = keymap

    def _spans(self, name: str, word: str) -> list[Span]:
        """Return a hint and the gap after it. An action with no key shows as its name in the palette."""
        spans = [(self._keymap.label(name), "accent strong")]
        if self._keymap.keys(name):
            spans.append((f" {word}", ""))
        return [*(action_link(span, name) for span in spans), ("  ", "")]

    def update(self, optional: Hints, always: Hints, width: int) -> None:
        """Show as many of the optional hints as fit. The very last hint stands at the right edge."""
        *closing, last = (self._spans(*hint) for hint in always)
        right = [*last[:-1], (" ", "")]
        ending = [span for spans in closing for span in spans]
        left: list[Span] = [(" ", "")]
        room = width - width_of([*left, *ending, *right])
        for hint in optional:
            spans = self._spans(*hint)
            if width_of(spans) <= room:
                left += spans
                room -= width_of(spans)
        self.show([spread([*left, *ending], right, width)])
