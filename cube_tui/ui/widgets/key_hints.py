"""The footer."""

from textual.screen import Screen
from textual.widgets import Footer


class KeyHints(Footer):
    def __init__(self) -> None:
        super().__init__(show_command_palette=False, compact=True)
        self._shown: list[tuple[str, str]] = []

    def bindings_changed(self, screen: Screen[object]) -> None:
        """Building it again takes longer than answering a key, and most changes of focus leave it as it is."""
        hints = [
            (key, active.binding.description) for key, active in screen.active_bindings.items() if active.binding.show
        ]
        if hints != self._shown and screen is self.screen:
            self._shown = hints
            super().bindings_changed(screen)
