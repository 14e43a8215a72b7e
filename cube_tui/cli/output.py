"""Prints styled lines and complaints."""

import argparse
import os
import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING, TextIO

from cube_tui.export.redacting import is_redacting, redact
from cube_tui.text import clean

if TYPE_CHECKING:
    from cube_tui.render.lines import Line, Span

_GAP = ("  ", "")  # What follows a cell of a table.
_CODES = {
    "good": "32",
    "bad": "31",
    "warning": "33",
    "accent": "36",
    "info": "35",
    "muted": "2",
    "rule": "2",
    "strong": "1",
    "heading": "1",
}


def wants_ascii(args: argparse.Namespace) -> bool:
    return bool(getattr(args, "ascii", "utf" not in (sys.stdout.encoding or "").lower()))


def _redacted_span(span: "Span", is_a_cell: bool) -> "Span":
    text, role = span
    safe = redact(text)
    return safe.ljust(len(text)) if is_a_cell else safe, role


def print_lines(
    lines: Iterable["Line"], args: argparse.Namespace, stream: TextIO | None = None, *, are_redacted: bool = False
) -> None:
    """Print the lines without their secrets. `are_redacted` says that they were made from redacted data."""
    from cube_tui.render.lines import to_ascii

    stream = stream or sys.stdout
    colour = stream.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    colour &= not getattr(args, "ci", False)
    plain = wants_ascii(args)
    for line in lines:
        parts, spans = [], line.spans
        if is_redacting() and not are_redacted:
            spans = [_redacted_span(span, spans[at + 1 : at + 2] == [_GAP]) for at, span in enumerate(spans)]
        for text, role in spans:
            text = to_ascii(clean(text)) if plain else clean(text)
            codes = ";".join(_CODES[name] for name in role.split() if name in _CODES) if colour and text.strip() else ""
            parts.append(f"\x1b[{codes}m{text.rstrip()}\x1b[0m{text[len(text.rstrip()) :]}" if codes else text)
        print("".join(parts).rstrip(), file=stream)


def complain(message: str) -> None:
    print(clean(redact(message)), file=sys.stderr)
