"""This module shows the hits of a search, and how far the search has got."""

from collections.abc import Sequence

from cube_tui.render.columns import Column
from cube_tui.render.episode_list import short_name
from cube_tui.render.lines import Line, Span, cells, line, width_of
from cube_tui.render.marks import STATES, episode_name, joined
from cube_tui.search.messages import FoundHit, Hits
from cube_tui.search.terms import Hit
from cube_tui.text import clean, count

_MATCH = "warning strong"


def where(hit: Hit) -> str:
    """Return who spoke, or else which part of the step the hit is in."""
    return hit.role if hit.part == "text" else hit.part


def snippet_spans(hit: Hit, width: int | None = None) -> list[Span]:
    """Return the match with the text around it, cut at the start so that the match is in view."""
    before = clean(hit.before)
    if width is not None:
        room = max(1, width - cells(clean(hit.match)) - min(cells(clean(hit.after)), width // 3), width // 5)
        if cells(before) > room:
            while cells(before) >= room:
                before = before[1:]
            before = "…" + before
    return [(before, ""), (hit.match, _MATCH), (hit.after, "")]


def hit_columns(found: Sequence[FoundHit], width: int, runs: bool) -> list[Column[FoundHit]]:
    """Return the columns of the hits. Only an episode's first hit has its mark."""
    has_scenarios = len({hit.row.scenario for hit in found}) > 1

    def mark(hit: FoundHit) -> Span:
        return ("", "") if hit.number else STATES[hit.row.status.value]

    def name(hit: FoundHit) -> Span:
        return short_name(hit.row, has_scenarios), "muted" if hit.number else ""

    def at_most(column: Column[FoundHit], max_width: int) -> Column[FoundHit]:
        return column.flexible(found, max(len(column.title), max_width))

    columns = [Column("", mark, 1)]
    if runs:
        columns.append(at_most(Column("RUN", lambda hit: (hit.row.run_name, "muted"), keep_end=True), width // 6))
    columns += [
        at_most(Column("EPISODE", name, keep_end=True), width // 4),
        Column[FoundHit]("STEP", lambda hit: str(hit.hit.step or ""), right=True).widened_for(found),
        at_most(Column("IN", lambda hit: (where(hit.hit), "muted")), 11),
    ]
    room = max(8, width - sum(column.width + 2 for column in columns))
    return [*columns, Column("TEXT", lambda hit: snippet_spans(hit.hit, room), room)]


def place_text(found: FoundHit) -> str:
    return f"step {found.hit.step}, {where(found.hit)}" if found.hit.step else where(found.hit)


def hit_line(found: FoundHit, runs: bool) -> Line:
    """Return a hit as one line to print."""
    symbol, role = STATES[found.row.status.value]
    run = f"{found.row.run_name} › " if runs else ""
    return line(
        (f"{symbol} ", role),
        (run, "muted"),
        (episode_name(found.row), "strong"),
        (f"  {place_text(found)}: ", "muted"),
        *snippet_spans(found.hit),
    )


def found_spans(hits: Hits, width: int) -> list[Span]:
    """Return the number of hits, with as many of the runs' shares as fit."""
    if not hits.size:
        return [("", "")]
    spans = [(f"{count(hits.size, 'hit')} in {count(hits.episodes, 'episode')}", "")]
    if hits.runs <= 1:
        return spans
    for place, (name, number) in enumerate(hits.by_run):
        share = f"{',' if place else ':'} {number:,} in {name}", "muted"
        if width_of([*spans, share]) + 2 > width:
            return [*spans, (" …" if place else "", "muted")]
        spans.append(share)
    return spans


def progress_spans(hits: Hits, listing_files: bool = False) -> list[Span]:
    """Say how many episodes were searched, and what keeps the hits from being the whole answer."""
    if not (hits.undecided or hits.unsearched or listing_files):
        return [(f"{hits.searched:,} searched", "muted")]
    total = hits.searched + hits.undecided + hits.unsearched
    parts = [(f"searched {hits.searched:,} of {total:,}", "warning")]
    if listing_files:
        parts.append(("still reading files", "warning"))
    if hits.unsearched:
        parts.append((f"{hits.unsearched:,} could not be read", "bad"))
    return joined(parts)
