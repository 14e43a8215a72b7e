"""A question that is answered with one key, or a click."""

from collections.abc import Callable, Mapping

from textual import events
from textual.app import ComposeResult
from textual.containers import Vertical

from cube_tui.render.lines import Span, link
from cube_tui.ui.dialogs.floating import Floating
from cube_tui.ui.widgets.styled import Lines


class Choice(Floating[None], inherit_bindings=False):
    """Any other key declines."""

    def __init__(self, question: str, answers: Mapping[str, tuple[str, Callable[[], object]]]) -> None:
        super().__init__()
        self._question, self._answers, self._line = question, answers, Lines("bar")

    def compose(self) -> ComposeResult:
        yield Vertical(self._line, classes="bottom-bar")

    def on_mount(self) -> None:
        spans: list[Span] = [(f" {self._question}", "warning strong")]
        labels = {key: label for key, (label, _) in self._answers.items() if label}
        for key, label in {**labels, "esc": "back"}.items():
            spans += [
                ("  ", ""),
                *(link(span, f"screen.answer({key!r})") for span in ((key, "accent strong"), (f" {label}", ""))),
            ]
        self._line.show([spans])

    def on_key(self, event: events.Key) -> None:
        event.stop()
        self.action_answer(event.key)

    def action_answer(self, key: str) -> None:
        self.action_close()
        if key in self._answers:
            self.app.call_later(self._answers[key][1])
