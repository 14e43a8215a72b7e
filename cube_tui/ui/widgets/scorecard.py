"""The ScoreCard beside a conversation."""

from collections.abc import Iterator

from cube_tui.render.card_panel import Steps, panel_lines, scored_by
from cube_tui.render.lines import Line
from cube_tui.render.scorecard import card_lines
from cube_tui.ui.state.feed import Loaded
from cube_tui.ui.widgets.text_pane import TextPane

_WHOLE_FROM = 70  # columns: given room, it lists every command


class ScoreCardPane(TextPane):
    def update(self, loaded: Loaded | None, scorer: str) -> None:
        def lines(width: int) -> Iterator[Line]:
            if loaded and width >= _WHOLE_FROM:
                yield from card_lines(loaded.episode, loaded.card, loaded.row, scorer)
            elif loaded:
                yield from panel_lines(loaded.episode, loaded.card, loaded.row, scorer, width)

        self.show(lines, loaded and loaded.row.key, [loaded])
        self.redraw()
        self.label([("ScoreCard", "strong")], position=scored_by(loaded.card) if loaded else "")

    @property
    def steps(self) -> Steps:
        """Those that the line at the cursor is about."""
        target = self.target
        return (target,) if isinstance(target, int) else target if isinstance(target, tuple) else ()
