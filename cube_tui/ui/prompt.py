"""Questions asked on the bottom line."""

from collections.abc import Callable, Mapping

from cube_tui.render.lines import Line, Span, cells
from cube_tui.text import clean


class Prompt:
    """A line of input. It never blinks, so an idle dashboard sends nothing."""

    def __init__(
        self,
        label: str,
        text: str,
        on_done: Callable[[str], None],
        on_change: Callable[[str], None] | None = None,
        on_cancel: Callable[[], None] | None = None,
    ) -> None:
        self.label, self.text, self.caret = label, text, len(text)
        self._on_done, self._on_change, self._on_cancel = on_done, on_change, on_cancel
        self.remark: Span = ("", "")

    def press(self, key: str, close: Callable[[], None]) -> None:
        before, after = self.text[: self.caret], self.text[self.caret :]
        moves = {
            "left": self.caret - 1,
            "right": self.caret + 1,
            "home": 0,
            "ctrl+a": 0,
            "end": len(self.text),
            "ctrl+e": len(self.text),
        }
        cuts = {"backspace": before[:-1], "ctrl+u": "", "ctrl+w": before[: before.rstrip().rfind(" ") + 1]}
        if key == "enter":
            close()
            self._on_done(self.text)
        elif key in ("escape", "ctrl+c"):
            close()
            if self._on_cancel:
                self._on_cancel()
        elif key in moves:
            self.caret = max(0, min(moves[key], len(self.text)))
        elif key in cuts:
            self._set(cuts[key], after)
        elif key in ("delete", "ctrl+k"):
            self._set(before, after[1:] if key == "delete" else "")
        elif key == "space" or len(key) == 1:
            self.insert(" " if key == "space" else key)

    def insert(self, text: str) -> None:
        self._set(self.text[: self.caret] + clean(text), self.text[self.caret :])

    def _set(self, before: str, after: str) -> None:
        self.text, self.caret = before + after, len(before)
        if self._on_change:
            self._on_change(self.text)

    def lines(self, width: int) -> list[Line]:
        before = self.text[: self.caret][-width:]
        while before and cells(self.label + before) > width - 4:
            before = before[1:]
        caret, after = (
            self.text[self.caret : self.caret + 1] or " ",
            self.text[self.caret + 1 :][: max(0, width - 4 - cells(self.label + before))],
        )
        entry = Line([(self.label, "accent strong"), (before, ""), (caret, "reverse"), (after, "")])
        return [Line([self.remark]), entry] if self.remark[0] else [entry]


class Choice:
    """Answered with one key. Any other key declines."""

    def __init__(self, question: str, answers: Mapping[str, tuple[str, Callable[[], None]]]) -> None:
        self._question, self._answers = question, answers

    def press(self, key: str, close: Callable[[], None]) -> None:
        close()
        if key in self._answers:
            self._answers[key][1]()

    def lines(self, width: int) -> list[Line]:
        spans: list[Span] = [(self._question, "warning strong")]
        for key, (label, _) in self._answers.items():
            spans += [(f"  {key}", "accent strong"), (f" {label}", "")] if label else []
        return [Line([*spans, ("  esc", "accent strong"), (" back", "")])]
