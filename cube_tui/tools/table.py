"""This module lays out the table of tools."""

from collections.abc import Callable
from functools import partial

from cube_tui.model.episode import Status
from cube_tui.protocol.requests import Match
from cube_tui.render.columns import Column
from cube_tui.render.lines import Span
from cube_tui.render.marks import percent
from cube_tui.render.question_table import Highlight, QuestionTable
from cube_tui.text import NOTHING, count, duration
from cube_tui.tools.messages import Tools, ToolTotals

_RARE = 0.25  # A tool is rare in one outcome if its share there is at most this part of its share in the other.


def tools_table(answer: Tools) -> QuestionTable:
    summary = f"{count(answer.totals.n, 'episode')}: {answer.passes:,} passed and {answer.failures:,} failed"
    if answer.unknown:
        summary += f", apart from {answer.unknown:,} whose calls are not known"
    return QuestionTable(
        items=answer.tools,
        columns=_columns(answer),
        opens=lambda tool: (f"calls {tool.tool}", (Match("#tool", (tool.tool,)),)),
        empty="No call is recorded.",
        summary=summary,
        warning=f"{answer.unknown:,} not known" if answer.unknown else "",
        legend=["IN PASSES is the share of the passes that call the tool at all."],
        highlight=partial(_highlight, answer),
    )


def _rare_outcome(answer: Tools, tool: ToolTotals) -> Status | None:
    """Return the outcome in which the tool turns up although it mostly goes with the other, if there is one."""
    if not (tool.passes and tool.failures):
        return None
    ratio = tool.passes / answer.passes / (tool.failures / answer.failures)
    if ratio <= _RARE:
        return Status.PASSED
    return Status.FAILED if ratio >= 1 / _RARE else None


def _highlight(answer: Tools, tool: ToolTotals) -> Highlight | None:
    status = _rare_outcome(answer, tool)
    if status is None:
        return None
    number, usual = (tool.passes, "failures") if status is Status.PASSED else (tool.failures, "passes")
    title = f"{number:,} {status.value} with {tool.tool}"
    return Highlight(status, [("◆ ", "info"), (title, "strong"), (f", which mostly goes with {usual}", "muted")])


def _columns(answer: Tools) -> list[Column[ToolTotals]]:
    def column(title: str, cell: Callable[[ToolTotals], Span], rank: int = 0) -> Column[ToolTotals]:
        width = max((len(cell(tool)[0]) for tool in answer.tools), default=0)
        return Column(title, width and max(width, len(title)), cell, right=True, rank=rank)

    def share(tool: ToolTotals, status: Status) -> Span:
        number, of = (tool.passes, answer.passes) if status is Status.PASSED else (tool.failures, answer.failures)
        in_brackets = f"({number:,})".rjust(len(f"({of:,})"))
        text = f"{percent(number / of)} {in_brackets}" if of else NOTHING
        if _rare_outcome(answer, tool) is status:
            return f"◆ {text}", "info"
        return text, "" if number else "muted"

    def time(tool: ToolTotals, calls: int) -> Span:
        return ("" if tool.seconds is None else duration(tool.seconds / calls)), ""

    widest = max((len(tool.tool) for tool in answer.tools), default=0)
    columns = [
        Column[ToolTotals]("TOOL", max(4, min(widest, 12)), lambda tool: tool.tool, most=widest, wish=min(widest, 24)),
        column("CALLS", lambda tool: (f"{tool.calls:,}", "")),
        column("ERRORS", lambda tool: (percent(tool.errors / tool.calls), "warning" if tool.errors else "muted")),
        column("TIME", lambda tool: time(tool, 1), rank=3),
        column("PER CALL", lambda tool: time(tool, tool.timed), rank=2),
        column("IN PASSES", lambda tool: share(tool, Status.PASSED)),
        column("IN FAILURES", lambda tool: share(tool, Status.FAILED)),
        column("EPISODES", lambda tool: (f"{tool.episodes:,}", "muted"), rank=4),
    ]
    return [one for one in columns if one.width]
