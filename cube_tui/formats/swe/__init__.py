"""Coding agents' trajectories, and SWE-bench's reports."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from cube_tui.formats.shape import ShapeReader

NOT_JOINED = "no verdict was joined: "


def readers() -> "list[ShapeReader]":
    """In the order of asking. They are imported here, so that only a file that needs them pays for it."""
    from cube_tui.formats.swe.mini import MiniReader
    from cube_tui.formats.swe.openhands import ConversationReader, EventsReader, OutputReader
    from cube_tui.formats.swe.reports import ReportReader
    from cube_tui.formats.swe.swe_agent import SweAgentReader

    return [MiniReader(), SweAgentReader(), OutputReader(), EventsReader(), ConversationReader(), ReportReader()]
