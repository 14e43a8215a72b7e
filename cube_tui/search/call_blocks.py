"""The calls of some hundreds of episodes, packed so that they are quick to add up by tool."""

from collections.abc import Iterable, Sequence

import numpy as np
from msgspec import Struct

from cube_tui import zstd
from cube_tui.model import wire
from cube_tui.search.terms import ToolUse
from cube_tui.search.text_blocks import BlockHits
from cube_tui.store.arrays import Array

_USE = np.dtype([*((name, "<u4") for name in ("slot", "tool", "calls", "errors", "timed")), ("seconds", "<f8")])


class _Calls(Struct, array_like=True):
    marks: bytes
    tools: list[str]
    uses: bytes


def pack_calls(episodes: Sequence[tuple[int, list[ToolUse]]]) -> bytes:
    """From each episode's marks and tools."""
    tools: dict[str, int] = {}
    uses = [
        (slot, tools.setdefault(use.tool, len(tools)), use.calls, use.errors, use.timed, use.seconds)
        for slot, (_, used) in enumerate(episodes)
        for use in used
    ]
    marks = bytes(marks for marks, _ in episodes)
    return wire.encode(_Calls(marks, list(tools), zstd.compress(np.array(uses, _USE).tobytes(), 1)))


def call_findings(packed: bytes) -> BlockHits:
    return BlockHits(np.frombuffer(wire.decode(packed, _Calls).marks, np.uint8), packed)


def unpack_uses(packed: bytes) -> tuple[list[str], Array]:
    """The tools' names, and an entry for each tool of each episode."""
    calls = wire.decode(packed, _Calls)
    return calls.tools, np.frombuffer(zstd.decompress_frame(calls.uses), _USE)


def uses_by_slot(packed: bytes, slots: Iterable[int]) -> dict[int, list[ToolUse]]:
    tools, uses = unpack_uses(packed)
    found: dict[int, list[ToolUse]] = {slot: [] for slot in slots}
    for slot, tool, *numbers in uses.tolist():
        if slot in found:
            found[slot].append(ToolUse(tools[tool], *numbers))
    return found
