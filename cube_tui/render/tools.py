"""The tables that take whole transcripts: of tools, and of causes with the oddities among them."""

from collections.abc import Callable
from dataclasses import replace

from cube_tui.model.episode import Status
from cube_tui.protocol.requests import Match
from cube_tui.render.columns import Cell, Column
from cube_tui.render.lines import Span
from cube_tui.render.marks import percent
from cube_tui.render.oddities import oddity_opens, oddity_spans
from cube_tui.render.sheets import Sheet
from cube_tui.search.messages import Oddities, Tools, ToolTotals
from cube_tui.text import NOTHING, duration

_CAUSES_IN_VIEW = 10
_RARE = 0.25  # of its share in the other outcome


def rare_outcome(tool: ToolTotals, answer: Tools) -> Status | None:
    """Where a tool that goes with one outcome also turns up in the other. Those episodes are worth a look."""
    if not (tool.passes and tool.failures):
        return None
    ratio = tool.passes / answer.passes / (tool.failures / answer.failures)
    return Status.PASSED if ratio <= _RARE else Status.FAILED if ratio >= 1 / _RARE else None


def tool_columns(answer: Tools) -> list[Column[ToolTotals]]:
    def column(title: str, cell: Callable[[ToolTotals], Span], rank: int = 0) -> Column[ToolTotals]:
        width = max((len(cell(tool)[0]) for tool in answer.tools), default=0)
        return Column(title, cell, width and max(width, len(title)), right=True, drop_order=rank)

    def share(tool: ToolTotals, status: Status) -> Span:
        number, of = (tool.passes, answer.passes) if status is Status.PASSED else (tool.failures, answer.failures)
        text = f"{percent(number / of)} {f'({number:,})':>{len(f'{of:,}') + 2}}" if of else NOTHING
        return (f"◆ {text}", "info") if rare_outcome(tool, answer) is status else (text, "" if number else "muted")

    def time(tool: ToolTotals, each: bool) -> Span:
        return ("" if tool.seconds is None else duration(tool.seconds / (tool.timed if each else 1))), ""

    widest = max((len(tool.tool) for tool in answer.tools), default=0)
    columns = [
        Column[ToolTotals](
            "TOOL", lambda tool: tool.tool, max(4, min(widest, 12)), max_width=widest, preferred_width=min(widest, 24)
        ),
        column("CALLS", lambda tool: (f"{tool.calls:,}", "")),
        column("ERRORS", lambda tool: (percent(tool.errors / tool.calls), "warning" if tool.errors else "muted")),
        column("TIME", lambda tool: time(tool, each=False), 3),
        column("PER CALL", lambda tool: time(tool, each=True), 2),
        column("IN PASSES", lambda tool: share(tool, Status.PASSED)),
        column("IN FAILURES", lambda tool: share(tool, Status.FAILED)),
        column("EPISODES", lambda tool: (f"{tool.episodes:,}", "muted"), 4),
    ]
    return [one for one in columns if one.width]


def tools_sheet(answer: Tools) -> Sheet:
    return Sheet(
        "tools",
        answer.tools,
        tool_columns(answer),
        lambda tool: (f"calls {tool.tool}", (Match("#tool", (tool.tool,)),)),
        empty="No call is recorded.",
    )


def with_oddities(causes: Sheet, oddities: Oddities) -> Sheet:
    """They are no shares of the failures: an episode may be odd in several ways, and may have passed."""
    odd = [_Odd((word, number)) for word, number in oddities.counts.items()]

    def cell(column: Column[tuple[str, int]]) -> Callable[[tuple[str, int]], Cell]:
        def make(item: tuple[str, int]) -> Cell:
            if not isinstance(item, _Odd) or column.title == "EPISODES":
                return column.cell(item)
            named = [*oddity_spans(item[0]), (f"  is:{item[0]}", "muted")]
            return named if column.title == "CAUSE" else ""

        return make

    return Sheet(
        causes.tab,
        [*causes.items, *odd] if len(causes.items) <= _CAUSES_IN_VIEW else [*odd, *causes.items],
        [replace(column, cell=cell(column)) for column in causes.columns],
        lambda item: oddity_opens(item[0]) if isinstance(item, _Odd) else causes.opens(item),
        empty=causes.empty,
    )


class _Odd(tuple[str, int]):
    """An oddity's word and count, which no cause's text can be taken for."""
