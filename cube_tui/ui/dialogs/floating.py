"""What the dialogs have in common."""

from typing import ClassVar, TypeVar

from textual import events
from textual.binding import Binding, BindingType
from textual.screen import ModalScreen

Result = TypeVar("Result")


class Floating(ModalScreen[Result | None], inherit_bindings=False):
    """The view stays visible, and live, behind it. A click there closes it."""

    CSS_PATH = "styles.tcss"
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape,ctrl+c", "close", priority=True)]

    def action_close(self) -> None:
        if self.is_active:
            self.dismiss(None)

    def on_click(self, event: events.Click) -> None:
        if event.widget is self:
            self.action_close()
