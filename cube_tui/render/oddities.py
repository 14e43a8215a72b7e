"""Oddities are listed among the causes. This module shows them, and says what each opens."""

from dataclasses import replace

from cube_tui.protocol.requests import Match
from cube_tui.render.columns import Cell, Column
from cube_tui.render.lines import Line, Span, spread
from cube_tui.render.marks import in_words
from cube_tui.render.sheets import CAUSE, EPISODES, Counted, TabTable
from cube_tui.search.messages import Oddities
from cube_tui.search.terms import ODDITIES

_CAUSES_IN_VIEW = 10  # With more causes than this, the oddities come first, so that they are in view.


def oddity_opens(word: str) -> tuple[str, tuple[Match, ...]]:
    return ODDITIES[word], (Match("#is", (word,)),)


def oddity_spans(word: str) -> list[Span]:
    return [("◆ ", "info"), (ODDITIES[word], "")]


def oddities_in_brief(oddities: Oddities) -> str:
    """Sum up the oddities in one line, for a pane that is too short to list them."""
    counts = [f"{_count_text(n, word in oddities.incomplete)} {in_words(word)}" for word, n in oddities.counts.items()]
    return "◆ " + ", ".join(counts) if counts else ""


def _count_text(number: int, at_least: bool) -> str:
    return f"{number:,}+" if at_least else f"{number:,}"


def oddity_line(word: str, number: int, at_least: bool, most: int, width: int) -> Line:
    """Return an oddity's line. `most` is the largest count that it lines up with."""
    counted = _count_text(number, at_least).rjust(len(f"{most:,}"))
    filter_term = [(f" is:{word}", "muted")] if width >= 50 else []
    return Line(spread([(f"{counted} ", "strong"), *oddity_spans(word)], filter_term, width), word)


class _OddityCount(tuple[str, int]):
    """This is an oddity's word and count. Its type keeps it from being taken for a cause with the same text."""


def with_oddities(causes: TabTable, oddities: Oddities) -> TabTable:
    """Add the oddities to the sheet of causes. They get no share, as an episode may be odd in several ways, or pass."""
    added = [_OddityCount(pair) for pair in oddities.counts.items()]

    def extended(column: Column[Counted]) -> Column[Counted]:
        def cell(item: Counted) -> Cell:
            if not isinstance(item, _OddityCount) or column is EPISODES:
                return column.cell(item)
            return [*oddity_spans(item[0]), (f"  is:{item[0]}", "muted")] if column is CAUSE else ""

        return replace(column, cell=cell)

    return TabTable(
        causes.tab,
        [*causes.items, *added] if len(causes.items) <= _CAUSES_IN_VIEW else [*added, *causes.items],
        [extended(column) for column in causes.columns],
        lambda item: oddity_opens(item[0]) if isinstance(item, _OddityCount) else causes.opens(item),
        empty=causes.empty,
    )
