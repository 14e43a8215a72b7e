"""The oddities that stand among the causes."""

from cube_tui.protocol.requests import Match
from cube_tui.render.lines import Line, Span, spread
from cube_tui.search.messages import Oddities
from cube_tui.search.terms import ODDITIES


def oddity_opens(word: str) -> tuple[str, tuple[Match, ...]]:
    return ODDITIES[word], (Match("#is", (word,)),)


def oddity_spans(word: str) -> list[Span]:
    return [("◆ ", "info"), (ODDITIES[word], "")]


def oddities_in_brief(oddities: Oddities) -> str:
    """For a pane too short to show their lines."""
    counts = [f"{n:,}{'+' * (word in oddities.incomplete)} {word}" for word, n in oddities.counts.items()]
    return "◆ " + ", ".join(counts) if counts else ""


def oddity_line(word: str, number: int, at_least: bool, most: int, width: int) -> Line:
    """`most` is the largest count that it lines up with."""
    counted = f"{number:,}{'+' * at_least}".rjust(len(f"{most:,}"))
    named = [(f" is:{word}", "muted")] * (width >= 50)
    return Line(spread([(f"{counted} ", "strong"), *oddity_spans(word)], named, width), word)
