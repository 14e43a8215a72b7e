"""The console of a paused episode stays open, and each call's result appears in the conversation above it."""

from collections.abc import Callable
from typing import Any, ClassVar

from textual.binding import Binding, BindingType
from textual.widgets import Input

from cube_tui.suites.investigation.console import ConsoleCall, ConsoleError, History, completions, parse_call, signature
from cube_tui.ui.dialogs.prompt import Prompt, common_start


class Console(Prompt):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("tab", "complete"),
        Binding("up", "recall(-1)"),
        Binding("down", "recall(1)"),
    ]

    def __init__(self, tools: Any, history: History, send: Callable[[ConsoleCall], None]) -> None:
        super().__init__("> ")
        self._tools = tools
        self._history = history
        self._send = send

    def on_mount(self) -> None:
        self.on_input_changed()

    def on_input_changed(self) -> None:
        text = self.input.value
        offers = "  ".join(completion[text.rfind(" ") + 1 :] for completion in completions(text, self._tools)[:20])
        hint = signature(text, self._tools) if "(" in text else offers
        key = "tab  " if offers else ""
        self.remark((key, "accent strong"), (hint or "Write a call, as in scan(item=tea).", "muted"))

    def on_input_submitted(self, event: Input.Submitted) -> None:
        event.prevent_default()
        try:
            self._send(parse_call(event.value, self._tools))
        except ConsoleError as error:
            self.remark((str(error), "warning"))
        else:
            self._history.add(event.value)
            self.set_text("")

    def action_complete(self) -> None:
        text = self.input.value
        if found := completions(text, self._tools):
            common = common_start(found)
            self.set_text(common if len(common) > len(text) else found[0])

    def action_recall(self, by: int) -> None:
        self.set_text(self._history.move(by, self.input.value))
