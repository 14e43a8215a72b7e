"""This module holds the request and the answer of the `tools` question."""

from typing import Any

from msgspec import Struct, field, structs

from cube_tui.protocol.answers import QuestionAnswer
from cube_tui.protocol.requests import QuestionRequest


class CountTools(QuestionRequest, frozen=True):
    pass


class ToolTotals(Struct):
    tool: str
    calls: int
    errors: int
    seconds: float | None  # This is the sum over the calls that were timed.
    timed: int
    # These three count the episodes that call the tool at all.
    episodes: int
    passes: int
    failures: int


class Tools(QuestionAnswer, kw_only=True):
    tools: list[ToolTotals] = field(default_factory=list)  # The most called comes first.
    # These two count only the episodes whose calls are known.
    passes: int = 0
    failures: int = 0
    unknown: int = 0  # This counts the episodes whose calls are not recorded, or could not be read.

    def as_json(self) -> dict[str, Any]:
        return {
            "tools": [self._tool_as_json(tool) for tool in self.tools],
            "n": self.totals.n,
            "passes": self.passes,
            "failures": self.failures,
            "unknown": self.unknown,
        }

    def _tool_as_json(self, tool: ToolTotals) -> dict[str, Any]:
        return {
            **structs.asdict(tool),
            "error_rate": tool.errors / tool.calls,
            "mean_seconds": None if tool.seconds is None else tool.seconds / tool.timed,
            "in_passes": tool.passes / self.passes if self.passes else None,
            "in_failures": tool.failures / self.failures if self.failures else None,
        }
