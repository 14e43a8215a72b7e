"""A question's table is defined once, for its command and for its tab in the dashboard."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from cube_tui.model.episode import Status
from cube_tui.render.lines import Span
from cube_tui.render.sheets import TabTable


class Highlight(NamedTuple):
    """A highlight picks out those of a line's episodes that are worth a look. They are all that the line opens."""

    status: Status
    title: list[Span]


@dataclass
class QuestionTable(TabTable):
    summary: str = ""  # The command prints this below the table.
    warning: str = ""  # The dashboard shows this in the table's frame.
    legend: Sequence[str] = ()  # The dashboard's help explains the headings with these lines.
    highlight: Callable[[Any], Highlight | None] = lambda _: None
