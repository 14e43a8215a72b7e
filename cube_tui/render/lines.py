"""Styled lines. Text never meets a markup parser: a span is a string and the name of a role."""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from msgspec import Struct
from rich.cells import cell_len, set_cell_size

from cube_tui.text import clean

Span = tuple[str, str]
_STAND_INS = {
    "✓✗●○‖■□∅⊘◆•·\ufffd": "+x*o=#-0/**.?",
    "›▸▹▾→←↑↓↳": ">>>v><^v>",
    "│─╭╮╰╯┃━┏┓┗┛▐": "|-++++|=####|",
    "▁▂▃▄▅▆▇█": "_..:::##",
    "–—−…×Δµ±≠": "---~xdu~!",
}
_ASCII = str.maketrans("".join(_STAND_INS), "".join(_STAND_INS.values()))


class Line(Struct):
    spans: list[Span]
    target: Any = None  # what Enter on this line opens


def line(*parts: str | Span, target: Any = None) -> Line:
    return Line([(part, "") if isinstance(part, str) else part for part in parts], target)


BLANK = line()


def heading(title: str, *rest: str | Span) -> Line:
    return line((title, "heading"), *rest)


def text_lines(text: str, role: str = "", indent: str = "") -> Iterator[Line]:
    """Lazy, for texts of megabytes."""
    start, end = 0, len(text)
    while end and text[end - 1] == "\n":
        end -= 1
    while (stop := text.find("\n", start, end)) >= 0:
        yield Line([(indent + text[start:stop], role)])
        start = stop + 1
    yield Line([(indent + text[start:end], role)])


def link(span: Span, action: str) -> Span:
    """A click on it runs the action, which holds no space and no outside text."""
    return span[0], f"{span[1]} @{action}"


def cells(text: str) -> int:
    return len(text) if text.isascii() else cell_len(text)


def width_of(spans: Iterable[Span]) -> int:
    return sum(cells(clean(text)) for text, _ in spans)


def to_ascii(text: str) -> str:
    """The same width in plain ASCII."""
    if text.isascii():
        return text
    return "".join(letter if letter.isascii() else "?" * cell_len(letter) for letter in text.translate(_ASCII))


def fit(text: str, width: int, *, right: bool = False, keep_end: bool = False) -> str:
    """Exactly that wide. `keep_end` cuts the middle, where ids differ least."""
    text = clean(text)
    spare = width - cells(text)
    if spare >= 0:
        return " " * spare + text if right else text + " " * spare
    if width < 1:
        return ""
    end = text[len(text) - width * 3 // 5 :] if keep_end else ""
    while cells(end) > width * 3 // 5:
        end = end[1:]
    return set_cell_size(text[: 4 * width], width - 1 - cells(end)) + "…" + end


def fit_spans(spans: Iterable[Span], width: int) -> list[Span]:
    """Cleaned, and padded or cut to exactly that width."""
    fitted: list[Span] = []
    for text, role in spans:
        text = clean(text)
        size = cells(text)
        if size > width:
            return [*fitted, (fit(text, width), role)]
        fitted.append((text, role))
        width -= size
    return [*fitted, (" " * width, "")]


def spread(left: Sequence[Span], right: Sequence[Span], width: int) -> list[Span]:
    """One part at each end. The left one gives way."""
    return fit_spans([*fit_spans(left, max(0, width - width_of(right))), *right], width)


def wrap(source: Line, width: int, hang: int = 2) -> Iterator[Line]:
    """Breaks at spaces where it can, and indents what follows by `hang` more. Lazy, for lines of megabytes."""
    spans = [(clean(text), role) for text, role in source.spans]
    text = "".join([part for part, _ in spans])
    if len(text) <= width and cells(text) <= width:
        yield Line(spans, source.target)
        return
    hang = min(width // 3, len(text[:width]) - len(text[:width].lstrip()) + hang)
    start = 0
    while start < len(text):
        room = max(2, width - (hang if start else 0))
        end = min(len(text), start + room)
        while (excess := cells(text[start:end]) - room) > 0:
            end -= (excess + 1) // 2
        if end < len(text) and (space := text.rfind(" ", start + room // 2, end)) > 0:
            end = space + 1
        pieces, offset = [(" " * hang, "")] if start else [], 0
        for part, role in spans:
            if piece := part[max(0, start - offset) : max(0, end - offset)]:
                pieces.append((piece, role))
            offset += len(part)
        yield Line(pieces, None if start else source.target)
        start = end


def plain_text(lines: Iterable[Line]) -> str:
    return "\n".join("".join(clean(text) for text, _ in one.spans).rstrip() for one in lines)


def bar(share: float | None, width: int, role: str = "") -> list[Span]:
    """With no role it shows a score: coloured by value, full only at 1 and empty only at 0."""
    if share is None or not math.isfinite(share):
        return [(" " * width, "")]
    filled = round(min(1, max(0, share)) * width)
    if 0 < share < 1 and not role:
        filled = min(max(filled, 1), width - 1)
    role = role or ("good" if share >= 1 else "warning" if share > 0 else "bad")
    return [("■" * filled, role), ("·" * (width - filled), "rule")]


def chart(values: Sequence[float | None], top: float, rows: int = 1) -> list[str]:
    """Columns of blocks, never full height, so that charts stay apart. Only zero is the lowest, and None is a gap."""
    most = 8 * rows - 2
    eighths = [0 if value is None else 1 + math.ceil(most * min(1, value / top)) if top else 1 for value in values]
    return [
        "".join(" ▁▂▃▄▅▆▇█"[max(0, min(8, height - 8 * row))] for height in eighths) for row in reversed(range(rows))
    ]
