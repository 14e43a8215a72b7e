"""The ScoreCard of one episode, kept current as its file or its rubric changes."""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from cube_tui.model.row import Row
from cube_tui.render.lines import Line, line
from cube_tui.render.marks import episode_name, joined, label_text
from cube_tui.render.scorecard import card_lines
from cube_tui.ui.pages.base import Hints, Page
from cube_tui.ui.pages.episode_actions import EpisodeActions
from cube_tui.ui.panels import TextPanel

if TYPE_CHECKING:
    from cube_tui.ui.shell import Shell


class ScoreCardPage(EpisodeActions):
    title = "ScoreCard"

    def __init__(self, shell: "Shell", row: Row, at_step: Callable[[int], Page]) -> None:
        self._row, self._at_step = row, at_step
        self._panel = TextPanel(selectable=True)
        super().__init__(shell, self._panel)

    @property
    def row(self) -> Row:
        return self._row

    def update(self) -> None:
        row = self._row = self.current(self._row)
        loaded, error = self.feed.get(row), self.feed.error
        self._panel.title = joined([(episode_name(row), "strong"), (row.model, "muted"), (label_text(row), "info")])

        def lines() -> Iterator[Line]:
            if loaded:
                yield from card_lines(loaded.episode, loaded.card, loaded.row, self.session.scheme.scorer)
            else:
                yield line((error, "bad") if error else ("Loading…", "muted"))

        self._panel.show(lines, row.key, (loaded, error))

    def banner(self) -> Iterator[Line]:
        return self.stale_lines()

    def hints(self) -> Hints:
        return [
            ("open", "open the step"),
            ("back", "back"),
            ("diff", "diff"),
            ("edit_rubric", "edit rubric"),
            ("draft_rubric", "draft one"),
        ]

    def do_open(self) -> None:
        """Open the command's step"""
        step = self._panel.target
        self.shell.push(self._at_step(step if isinstance(step, int) else 0))
