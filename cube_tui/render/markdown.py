"""This module shows what a model wrote as Markdown. Nothing but Markdown's own marks is ever left out."""

import functools
import re
from collections.abc import Iterator
from itertools import zip_longest
from typing import TYPE_CHECKING

from cube_tui.render.code import code_lines
from cube_tui.render.lines import BLANK, Line, Span, cells, fit, line, text_lines, wrap
from cube_tui.text import clean

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token

_TABLE_RULE = re.compile(r" *\|[-:| ]+")
_ANY_MARKUP = re.compile(r"\*\*|`|~~~|^ *(?:#|>|\||[-*+] |\d+[.)] )", re.MULTILINE)


@functools.cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    # HTML, links, entities and escapes stay as written: `<answer>` is what a grader read.
    return MarkdownIt("zero").enable(["heading", "list", "blockquote", "fence", "emphasis", "backticks", "newline"])


def markdown_lines(text: str, width: int, role: str = "") -> Iterator[Line]:
    """Yield the text's lines, styled and wrapped to the width."""
    if not _ANY_MARKUP.search(text):
        yield from (
            part for unwrapped in text_lines(text.lstrip("\n"), role) for part in wrap(unwrapped, width, hang=0)
        )
        return
    source = text.replace("\r\n", "\n").replace("\r", "\n").split("\n")
    # Each open item or quote has one margin for its first line, and one for the rest.
    margins: list[tuple[Span, Span]] = []
    shown = 0  # This many lines of the source have been shown.
    in_heading = False

    def placed(lines: Iterator[Line]) -> Iterator[Line]:
        for unwrapped in lines:
            for part in wrap(unwrapped, max(8, width - sum(len(first[0]) for first, _ in margins)), hang=0):
                yield Line([*(first for first, _ in margins), *part.spans])
                margins[:] = [(rest, rest) for _, rest in margins]

    def skipped(until: int) -> Iterator[Line]:
        """Yield what the parser has no token for: blank lines, an empty item, or what is nested too deeply."""
        kept = [part for part in source[shown:until] if part.strip(" >")]
        yield from (part for unwrapped in kept for part in wrap(line((unwrapped, role)), width))
        if not kept and 0 < shown < until < len(source):
            yield BLANK

    for token in _parser().parse(text):
        if token.type == "list_item_open":
            bullet = f"{token.info}{token.markup} " if token.info else "• "
            margins.append(((bullet, "muted"), (" " * len(bullet), "")))
        elif token.type == "blockquote_open":
            margins.append((("│ ", "rule"), ("│ ", "rule")))
        elif token.type in ("list_item_close", "blockquote_close"):
            margins.pop()
        elif token.type in ("heading_open", "heading_close"):
            in_heading = token.type == "heading_open"
        elif token.type in ("inline", "fence") and token.map:
            yield from skipped(token.map[0])
            shown = token.map[1]
            if token.type == "fence":
                margins.append((("│ ", "rule"), ("│ ", "rule")))
                yield from placed(code_lines(token.content, token.info))
                margins.pop()
            elif table := _table_lines(source[token.map[0] : shown], width, role):
                yield from placed(iter(table))
            else:
                emphasis = f"{role} strong" if in_heading else role
                yield from placed(_inline_lines(token, source[token.map[0] : shown], emphasis))
    yield from skipped(len(source))


def _table_lines(source: list[str], width: int, role: str) -> list[Line]:
    """Return a table's lines in columns, or nothing if the source is no table or is too wide."""
    if (
        len(source) < 2
        or not _TABLE_RULE.fullmatch(source[1])
        or not all(row.lstrip().startswith("|") for row in source)
    ):
        return []
    rows = [
        [clean(cell).strip() for cell in row.strip().removeprefix("|").removesuffix("|").split("|")]
        for row in (source[0], *source[2:])
    ]
    sizes = [max(map(cells, column)) for column in zip_longest(*rows, fillvalue="")]
    if sum(sizes) + 2 * len(sizes) > width:
        return []
    head, *body = ("  ".join(fit(cell, size) for cell, size in zip(row, sizes, strict=False)) for row in rows)
    rule = "  ".join("─" * size for size in sizes)
    return [line((head, f"{role} strong")), line((rule, "rule")), *(line((text, role)) for text in body)]


def _inline_lines(inline: "Token", source: list[str], role: str) -> Iterator[Line]:
    spans: list[Span] = []
    bold: list[bool] = []
    breaks = 0
    for token in inline.children or ():
        current = f"{role} strong" if any(bold) else role
        if token.type in ("softbreak", "hardbreak"):
            yield Line(spans)
            breaks += 1
            spans = [(" " * max(0, _indent(source[min(breaks, len(source) - 1)]) - _indent(source[0]) - 2), "")]
        elif token.type == "code_inline":
            spans.append((token.content, "info"))
        elif token.type == "strong_open":  # Neither `2**3` nor `__init__` is bold.
            bold.append(token.markup == "**" and not (spans and spans[-1][0][-1:].isalnum()))
            spans.append(("" if bold[-1] else token.markup, current))
        elif token.type == "strong_close":
            spans.append(("" if bold.pop() else token.markup, current))
        else:
            spans.append((token.content or token.markup, current))
    yield Line(spans)


def _indent(text: str) -> int:
    return len(text) - len(text.lstrip(" "))
