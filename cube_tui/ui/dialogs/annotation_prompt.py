"""This prompt asks for an episode's tags, or for its note."""

from collections.abc import Callable
from typing import ClassVar

from textual.binding import Binding, BindingType

from cube_tui.annotations.messages import Edit
from cube_tui.ui.dialogs.prompt import Prompt


class AnnotationPrompt(Prompt):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("tab", "stay", priority=True)]

    def __init__(self, label: str, text: str, edit_from: Callable[[str], Edit]) -> None:
        super().__init__(label, text, lambda typed: edit_from(typed).fault)
        self.stays = False  # The user chose to stay on the same episode.

    def on_mount(self) -> None:
        self.remark(("enter saves and goes on, tab saves and stays, esc cancels", "muted"))

    def action_stay(self) -> None:
        if objection := self._accept(self.input.value):
            self.remark((objection, "warning"))
        else:
            self.stays = True
            self.dismiss(self.input.value)
