"""This module writes outside text, styled lines and tables as Markdown."""

import re
from collections.abc import Iterable, Sequence

from cube_tui.export.redacting import redact
from cube_tui.render.columns import Column, Drawing, Item
from cube_tui.render.intervals import Interval
from cube_tui.render.lines import Span
from cube_tui.text import clean

DRAWING_WIDTH = 21  # A bar or an interval is drawn in this many characters.
_MARKUP = re.compile(
    r"[\\`*\[\]<>|&~#$]|(?<![^\W_])_|_(?![^\W_])"  # Inside a word, an underscore is plain.
    r"|(?<=\w):(?=//)|(?<=www)\.|@(?=[^\W\d])|(?<!\w):(?=[\w+-]+:)"  # GitHub makes links or emoji of these.
    r"|^[-+=](?![\d.])"  # These begin a list or a rule.
)
# GitHub looks for these after it has rendered the escapes, so only an invisible character between breaks them.
_MENTION = re.compile(r"(?<!\w)\\(?:@|#(?=\d))")
_NUMBERED = re.compile(r"^(\d+)([.)])(?= |$)")


def escaped(text: str) -> str:
    """Return the text as one line with no secrets, which makes no link, mention, list, formula or cell of its own."""
    plain = _MARKUP.sub(lambda found: f"\\{found[0]}", clean(redact(text)).strip())
    return _MENTION.sub(r"\g<0>&#8288;", _NUMBERED.sub(r"\1\\\2", plain))


def markdown_spans(spans: Iterable[Span]) -> str:
    """Write the strong spans in bold. The marks must touch the words, so spaces stay outside them."""
    parts = []
    for text, role in spans:
        if text[:1].isspace():
            parts.append(" ")
        if text.strip():
            parts.append(f"**{escaped(text)}**" if "strong" in role else escaped(text))
            if text[-1].isspace():
                parts.append(" ")
    return "".join(parts).strip()


def _title(column: Column[Item], items: Sequence[Item]) -> str:
    first_cell = column.cell(items[0]) if items else None
    if isinstance(first_cell, Interval):
        return f"{first_cell.scale.low:.2g} to {first_cell.scale.high:.2g}"
    return escaped(column.title)


def _cell(column: Column[Item], item: Item, with_bold: bool) -> str:
    cell = column.cell(item)
    if not isinstance(cell, Drawing):
        return markdown_spans([column.span(item)]) if with_bold else escaped(column.span(item)[0])
    # Browsers run spaces together, even in code.
    drawn = "".join(text for text, _ in cell.spans(DRAWING_WIDTH)).replace(" ", "·")
    return f"`{drawn}`" if drawn else ""


def markdown_table(
    columns: Sequence[Column[Item]], items: Sequence[Item], more: int = 0, with_bold: bool = True
) -> str:
    """Write a table, and say below it how many `more` rows are left out. `with_bold` sets strong cells in bold."""
    rows = [
        [_title(column, items) for column in columns],
        ["--:" if column.right else "---" for column in columns],
        *([_cell(column, item, with_bold) for column in columns] for item in items),
    ]
    table = "\n".join(f"| {' | '.join(row)} |" for row in rows)
    return f"{table}\n\nAnd {more:,} more." if more else table
