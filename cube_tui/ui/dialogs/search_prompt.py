"""This prompt asks what to find in every transcript. Tab switches to a regex, and the arrows recall searches."""

from collections.abc import Sequence
from typing import ClassVar

from textual.binding import Binding, BindingType
from textual.content import Content
from textual.widgets import Label

from cube_tui.model.fields import QueryError
from cube_tui.search.matching import compile_regex
from cube_tui.search.terms import SearchTerm
from cube_tui.text import shorten
from cube_tui.ui.dialogs.prompt import Prompt


class SearchPrompt(Prompt):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("tab", "switch"),
        Binding("up", "recall(1)"),
        Binding("down", "recall(-1)"),
    ]

    def __init__(self, where: str, history: Sequence[SearchTerm]) -> None:
        super().__init__("find: ", accept=self._syntax_error)
        self._where = shorten(where, 32)
        self._regex = False
        self._history = [SearchTerm("text"), *reversed(history)]
        self._recalled = 0

    @property
    def search_term(self) -> SearchTerm:
        return SearchTerm("regex" if self._regex else "text", self.input.value)

    def _syntax_error(self, text: str) -> str:
        try:
            if self._regex:
                compile_regex(text)
        except QueryError as error:
            return str(error)
        return ""

    def on_mount(self) -> None:
        self._explain()

    def _explain(self) -> None:
        self.query_one(Label).update(Content("regex: " if self._regex else "find: "))
        what, other = ("A regex", "plain text") if self._regex else ("Any text", "regex")
        self.remark((f"{what}, in every transcript of {self._where}.  ", "muted"), ("tab", "accent"), (f" {other}", ""))

    def action_switch(self) -> None:
        self._regex = not self._regex
        self._explain()

    def action_recall(self, by: int) -> None:
        self._recalled = max(0, min(self._recalled + by, len(self._history) - 1))
        self._regex = self._history[self._recalled].kind == "regex"
        self.set_text(self._history[self._recalled].text)
        self._explain()
