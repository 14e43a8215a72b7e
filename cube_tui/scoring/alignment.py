"""Lines two episodes up by their calls."""

import difflib
import itertools

from msgspec import Struct

from cube_tui.model.episode import Step
from cube_tui.scoring.matching import canonical

_EXACT_UP_TO = 2000  # beyond this, difflib's shortcut for frequent calls keeps the time down


class Aligned(Struct):
    """Steps count from 1; None is a call that only the other side made."""

    a: int | None
    b: int | None
    same: bool


def signature(call: Step) -> str:
    return call.tool + canonical(call.args)


def _opcodes(a: list[str], b: list[str]) -> list[tuple[str, int, int, int, int]]:
    # The shared start is matched first, so that the first divergence is where the two really part.
    shortest = min(len(a), len(b))
    head = next((index for index in range(shortest) if a[index] != b[index]), shortest)
    tail = next((index for index in range(shortest - head) if a[-1 - index] != b[-1 - index]), shortest - head)
    a_end, b_end = len(a) - tail, len(b) - tail
    matcher = difflib.SequenceMatcher(None, a[head:a_end], b[head:b_end], autojunk=b_end - head > _EXACT_UP_TO)
    middle = [(tag, i + head, j + head, k + head, m + head) for tag, i, j, k, m in matcher.get_opcodes()]
    return [("equal", 0, head, 0, head), *middle, ("equal", a_end, len(a), b_end, len(b))]


def align(first: list[Step], second: list[Step]) -> list[Aligned]:
    a, b = [signature(call) for call in first], [signature(call) for call in second]
    aligned = []
    for tag, a_start, a_end, b_start, b_end in _opcodes(a, b):
        spans = [(0, a_end - a_start, 0, b_end - b_start)]
        if tag == "replace":  # pair the calls of one tool, so that their arguments can be compared
            tools = [call.tool for call in first[a_start:a_end]], [call.tool for call in second[b_start:b_end]]
            spans = [opcode[1:] for opcode in _opcodes(*tools)]
        for i, j, k, m in spans:
            lefts, rights = range(a_start + i + 1, a_start + j + 1), range(b_start + k + 1, b_start + m + 1)
            for left, right in itertools.zip_longest(lefts, rights):
                aligned.append(Aligned(left, right, bool(left and right) and a[left - 1] == b[right - 1]))
    return aligned


def first_divergence(aligned: list[Aligned]) -> int | None:
    """The first step that differs. All before it is shared, so the number holds on both sides."""
    return next((step for step, pair in enumerate(aligned, 1) if not pair.same), None)
