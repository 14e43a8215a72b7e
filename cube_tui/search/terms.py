"""What is looked for in transcripts, and what is found there."""

from typing import Literal

from msgspec import Struct

# What a look at an episode's calls can mark it with
LOOPS, HAS_NO_CALL, CALLS_UNKNOWN = 1, 2, 4
LOOP_CALLS = 3
SECTIONS = ("prompts", "agent", "calls", "results", "errors")  # of a transcript. Each passage is in one
ODDITIES = {
    "loop": "repeats a call in a loop",
    "limit": "stopped at a limit",
    "no_call": "passed with no call",
    "mixed": "task passes only sometimes",
}


class SearchTerm(Struct, frozen=True, array_like=True):
    kind: Literal["text", "regex", "calls"]
    text: str = ""
    only: str = ""  # one of the SECTIONS


CALLS = SearchTerm("calls")


class Hit(Struct, array_like=True, gc=False):
    """The first match in one part of one step."""

    entry: int  # in the timeline. Its length stands for the outcome
    step: int | None  # the number of the call, if it is one
    role: str
    part: str  # text, reasoning, call, result, error or output
    before: str
    match: str
    after: str

    @property
    def snippet(self) -> str:
        return self.before + self.match + self.after


class ToolUse(Struct, array_like=True, gc=False):
    """In one episode."""

    tool: str
    calls: int = 0
    errors: int = 0
    timed: int = 0
    seconds: float = 0.0


class Searched(Struct, array_like=True, gc=False):
    """What one episode holds of what was sought."""

    id: str
    hits: list[Hit] = []
    marks: int = 0
    tools: list[ToolUse] = []
