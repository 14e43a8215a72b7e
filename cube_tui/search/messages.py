"""Searching every transcript, and what only whole transcripts tell: loops, and the use of tools."""

from msgspec import Struct, field

from cube_tui.model.row import Row
from cube_tui.protocol.answers import Answer, Selected
from cube_tui.protocol.requests import Match, Query, Request
from cube_tui.search.terms import Hit, Searched, SearchTerm
from cube_tui.tools.messages import CountTools as CountTools
from cube_tui.tools.messages import Tools as Tools
from cube_tui.tools.messages import ToolTotals as ToolTotals


def holding(search_term: SearchTerm) -> Match:
    """For a query: the episodes with a hit."""
    return Match(f"#{search_term.kind} {search_term.only}", (search_term.text,))


class SearchText(Request, frozen=True):
    """A window of the hits in the episodes that the query lists, in the order of their paths. Case is ignored."""

    query: Query
    text: str
    regex: bool = False
    place: int = 0
    count: int | None = 100  # None: every hit
    only: str = ""  # in one of `model.search.SECTIONS`


class FoundHit(Struct, array_like=True):
    row: Row
    hit: Hit
    number: int  # among its episode's hits, from 0
    of: int


class Hits(Selected, kw_only=True):
    """`size` counts the hits so far, and `totals` their episodes. It is whole if none is undecided or unsearched."""

    start: int = 0
    found: list[FoundHit] = field(default_factory=list)
    episodes: int = 0  # that hold a hit
    searched: int = 0
    unsearched: int = 0  # episodes whose text could not be had, and files that could not be read. Notices say why
    runs: int = 0  # among all that is searched
    by_run: list[tuple[str, int]] = field(default_factory=list)  # episodes with a hit, the most first


class CountOddities(Request, frozen=True):
    query: Query
    patient: bool = False  # have nothing read for it: what has been read in the background will do


class Oddities(Selected, kw_only=True):
    counts: dict[str, int] = field(default_factory=dict)  # of episodes, by the word that follows `is:`
    incomplete: list[str] = field(default_factory=list)  # the words whose counts may yet rise


class SearchFiles(Request, frozen=True):
    """How a service searches the files of another host. It is answered at once, with the files that are done."""

    search_term: SearchTerm
    paths: tuple[str, ...]


class SearchedFiles(Answer):
    done: dict[str, list[Searched]] = field(default_factory=dict)  # by path. The others are to be asked for again
    failed: dict[str, str] = field(
        default_factory=dict
    )  # by path: why some episodes of a file that is done are left out


SearchRequest = SearchText | CountOddities | CountTools | SearchFiles
SearchAnswer = Hits | Oddities | Tools | SearchedFiles
