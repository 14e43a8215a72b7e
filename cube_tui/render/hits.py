"""The hits of a search, and how far it has got."""

from collections.abc import Iterator, Sequence

from cube_tui.render.columns import Column
from cube_tui.render.episode_list import short_name
from cube_tui.render.lines import Line, Span, cells, line, width_of
from cube_tui.render.marks import STATES, episode_name, joined
from cube_tui.search.messages import FoundHit, Hits
from cube_tui.search.terms import Hit
from cube_tui.text import clean, count

_MATCH = "warning strong"


def where(hit: Hit) -> str:
    """Who spoke, or else which part of the step it is."""
    return hit.role if hit.part == "text" else hit.part


def snippet_spans(hit: Hit, width: int | None = None) -> list[Span]:
    """Cut at its start so that the match is in view."""
    before = clean(hit.before)
    if width is not None:
        room = max(1, width - cells(clean(hit.match)) - min(cells(clean(hit.after)), width // 3), width // 5)
        if cells(before) > room:
            while cells(before) >= room:
                before = before[1:]
            before = "…" + before
    return [(before, ""), (hit.match, _MATCH), (hit.after, "")]


def hit_columns(found: Sequence[FoundHit], width: int, runs: bool) -> list[Column[FoundHit]]:
    scenarios = len({one.row.scenario for one in found}) > 1

    def sized(title: str, texts: Iterator[str], most: int) -> int:
        return max(len(title), min(most, max(map(cells, texts), default=0)))

    def name(one: FoundHit) -> str:
        return short_name(one.row, scenarios)

    def mark(one: FoundHit) -> Span:
        return STATES[one.row.status.value] if not one.number else ("", "")

    run_width = sized("RUN", (one.row.run_name for one in found), width // 6)
    name_width = sized("EPISODE", map(name, found), width // 4)
    columns: list[Column[FoundHit]] = [
        Column("", 1, mark),
        *[Column[FoundHit]("RUN", run_width, lambda one: (one.row.run_name, "muted"), keep_end=True)] * runs,
        Column("EPISODE", name_width, lambda one: (name(one), "muted" * bool(one.number)), keep_end=True),
        Column[FoundHit]("STEP", 4, lambda one: str(one.hit.step or ""), right=True).widened_for(found),
        Column("IN", sized("IN", (where(one.hit) for one in found), 11), lambda one: (where(one.hit), "muted")),
    ]
    room = max(8, width - sum(column.width + 2 for column in columns))
    return [*columns, Column("TEXT", room, lambda one: snippet_spans(one.hit, room))]


def place_text(one: FoundHit) -> str:
    return f"step {one.hit.step}, {where(one.hit)}" if one.hit.step else where(one.hit)


def hit_line(one: FoundHit, runs: bool) -> Line:
    """For output that is printed."""
    symbol, role = STATES[one.row.status.value]
    run = f"{one.row.run_name} › " * runs
    return line(
        (f"{symbol} ", role),
        (run, "muted"),
        (episode_name(one.row), "strong"),
        (f"  {place_text(one)}: ", "muted"),
        *snippet_spans(one.hit),
    )


def found_spans(hits: Hits, width: int) -> list[Span]:
    """With as many of the runs' shares as fit."""
    if not hits.size:
        return [("", "")]
    spans = [(f"{count(hits.size, 'hit')} in {count(hits.episodes, 'episode')}", "")]
    for place, (name, number) in enumerate(hits.by_run if hits.runs > 1 else ()):
        share = f"{',' if place else ':'} {number:,} in {name}", "muted"
        if width_of([*spans, share]) + 2 > width:
            return [*spans, (" …" * bool(place), "muted")]
        spans.append(share)
    return spans


def progress_spans(hits: Hits, listing_files: bool = False) -> list[Span]:
    """All that keeps the hits from being the whole answer."""
    total = hits.searched + hits.undecided + hits.unsearched
    whole = not (hits.undecided or hits.unsearched or listing_files)
    return joined(
        [
            (f"{hits.searched:,} searched" * whole, "muted"),
            (f"searched {hits.searched:,} of {total:,}" * (not whole), "warning"),
            ("still reading files" * listing_files, "warning"),
            (f"{hits.unsearched:,} could not be read" * bool(hits.unsearched), "bad"),
        ]
    )
