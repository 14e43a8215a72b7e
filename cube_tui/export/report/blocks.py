"""What a report is made of. Every string is plain text, which each format redacts and escapes as it writes it."""

from collections.abc import Sequence
from dataclasses import dataclass

from cube_tui.render.intervals import Scale
from cube_tui.render.lines import Line, Span
from cube_tui.scoring.estimates import Estimate


@dataclass
class Interval:
    estimate: Estimate
    scale: Scale
    role: str


@dataclass
class Bar:
    """Shares of the whole width, side by side."""

    parts: Sequence[tuple[float, str]]


Cell = Span | Interval | Bar


@dataclass
class Heading:
    title: str
    right: bool = False
    scale: Scale | None = None  # of the intervals below it


@dataclass
class Table:
    headings: Sequence[Heading]
    rows: Sequence[Sequence[Cell]]
    more: int = 0  # rows that are left out
    title: str = ""


@dataclass
class Note:
    text: str


@dataclass
class Callout:
    lines: Sequence[Line]
    role: str = ""


@dataclass
class Card:
    name: str
    detail: str
    figure: str
    meaning: str
    outcomes: Bar
    lines: Sequence[Line]


@dataclass
class Cards:
    cards: Sequence[Card]


@dataclass
class Histograms:
    """On one scale."""

    counts: Sequence[tuple[str, Sequence[int]]]
    low: float
    high: float


@dataclass
class Turn:
    who: str
    text: str
    role: str = ""  # thought, call, result, gap, or bad
    marked: bool = False  # it best explains the failure


@dataclass
class Transcript:
    name: str
    run: str  # where there are several
    state: Span
    chosen_as: str
    reason: str
    facts: Sequence[tuple[str, str]]
    turns: Sequence[Turn]


@dataclass
class Facts:
    pairs: Sequence[tuple[str, str]]


Block = Line | Note | Callout | Cards | Table | Histograms | Transcript | Facts


@dataclass
class Document:
    title: str
    subtitle: str
    opening: Sequence[Block]
    sections: dict[str, list[Block]]
