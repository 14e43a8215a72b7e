"""A report as Markdown. Its charts are drawn in characters, so that it needs no other file."""

import re
from collections.abc import Iterable, Iterator, Sequence

from cube_tui.export.bug_report import fenced
from cube_tui.export.markdown_text import escaped
from cube_tui.export.redacting import redact
from cube_tui.export.report import blocks
from cube_tui.render.lines import Line, Span

_WIDTH = 21
_FILLS = {"bad": "▒", "warning": "░"}


def _spans(spans: Iterable[Span]) -> str:
    def part(text: str, role: str) -> str:
        before, after = (" " * bool(re.match(r"\s", end)) for end in (text[:1], text[-1:]))
        mark = "**" * ("strong" in role)
        return f"{before}{mark}{escaped(text)}{mark}{after}" if text.strip() else before

    return "".join(part(*span) for span in spans).strip()


def _bar(bar: blocks.Bar) -> str:
    fills = _FILLS if len(bar.parts) > 1 else {}
    drawn = "".join(fills.get(role, "█") * max(1, round(share * _WIDTH)) for share, role in bar.parts)
    return f"`{drawn}`" if drawn else ""


def _cell(cell: blocks.Cell) -> str:
    if isinstance(cell, blocks.Interval):  # browsers run spaces together, even in code
        return "`" + "".join(text for text, _ in cell.scale.draw(cell.estimate, _WIDTH)).replace(" ", "·") + "`"
    return _bar(cell) if isinstance(cell, blocks.Bar) else _spans([cell])


def _table(table: blocks.Table) -> Iterator[str]:
    def title(heading: blocks.Heading) -> str:
        return f"{heading.scale.low:.2g} to {heading.scale.high:.2g}" if heading.scale else escaped(heading.title)

    rows = [map(title, table.headings), ("--:" if heading.right else "---" for heading in table.headings)]
    if table.title:
        yield f"### {escaped(table.title)}"
    yield "\n".join(f"| {' | '.join(cells)} |" for cells in (*rows, *(map(_cell, row) for row in table.rows)))
    if table.more:
        yield f"And {table.more:,} more."


def _histograms(charts: blocks.Histograms) -> Iterator[str]:
    most = max(max(counts) for _, counts in charts.counts) or 1
    headings = [blocks.Heading("Score")]
    for name, _ in charts.counts:
        headings += [blocks.Heading(name, right=True), blocks.Heading("")]
    rows: list[list[blocks.Cell]] = []
    for part, numbers in enumerate(zip(*(counts for _, counts in charts.counts), strict=True)):
        low, high = (charts.low + (charts.high - charts.low) * at / len(charts.counts[0][1]) for at in (part, part + 1))
        rows.append([(f"{low:.3g} to {high:.3g}", "")])
        for number in numbers:
            rows[-1] += [(f"{number:,}", ""), blocks.Bar([(number / most / 2, "")] * bool(number))]
    return _table(blocks.Table(headings, rows))


def _facts(pairs: Sequence[tuple[str, str]]) -> str:
    return "\n".join(f"- **{name}:** {escaped(value)}" for name, value in pairs)


def _transcript(told: blocks.Transcript) -> Iterator[str]:
    yield f"### {escaped(told.name)}: {escaped(told.state[0])}"
    first = [(name, text) for name, text in (("Chosen as", told.chosen_as), ("Why", told.reason)) if text]
    yield _facts([*first, *told.facts])
    width = max(len(turn.who) for turn in told.turns) + 2 if told.turns else 0
    said = (turn.who.ljust(width) + redact(turn.text).replace("\n", "\n" + " " * width) for turn in told.turns)
    yield fenced("\n".join(said))


def _blocks(listed: Sequence[blocks.Block]) -> Iterator[str]:
    for block in listed:
        match block:
            case Line():
                yield _spans(block.spans)
            case blocks.Note():
                yield escaped(block.text)
            case blocks.Callout():
                yield "\n>\n".join(f"> {_spans(line.spans)}" for line in block.lines)
            case blocks.Cards():
                for card in block.cards:
                    yield f"### {escaped(card.name)}"
                    lines = [escaped(card.detail), f"**{escaped(card.figure)}**: {escaped(card.meaning)}"]
                    lines += [_spans(line.spans) for line in card.lines]
                    yield "\n".join(f"- {text}" for text in lines if text)
            case blocks.Table():
                yield from _table(block)
            case blocks.Histograms():
                yield from _histograms(block)
            case blocks.Transcript():
                yield from _transcript(block)
            case blocks.Facts():
                yield _facts(block.pairs)


def as_markdown(document: blocks.Document) -> str:
    pieces = [f"# {escaped(document.title)}", escaped(document.subtitle), *_blocks(document.opening)]
    for title, listed in document.sections.items():
        pieces += [f"## {title}", *_blocks(listed)]
    return "\n\n".join(pieces) + "\n"
