"""The user's verdicts, tags and notes, and how far the scores agree with them."""

from collections.abc import Iterator, Sequence
from itertools import islice

from cube_tui.annotations.messages import Agreement
from cube_tui.model.agreement import (
    DISAGREEING,
    FALSE_FAIL,
    FALSE_PASS,
    TRUE_FAIL,
    TRUE_PASS,
    Confusion,
    cell_of,
)
from cube_tui.model.row import Row
from cube_tui.render.columns import Column
from cube_tui.render.lines import BLANK, Line, Span, cells, line, link, wrap
from cube_tui.render.marks import episode_name, in_words, percent, short_path, state_span
from cube_tui.text import count, score_text

_SCORER_SAYS = {"Scorer passes": (TRUE_PASS, FALSE_PASS), "Scorer fails": (FALSE_FAIL, TRUE_FAIL)}


def verdict_span(row: Row) -> Span:
    """It stands out only where the scorer says otherwise."""
    return (f"{row.verdict} ≠", "warning strong") if cell_of(row) in DISAGREEING else (row.verdict, "info")


def remark_spans(row: Row) -> list[Span]:
    """Its tags and its note, on one line, and a gap after them."""
    tags, note = " ".join(f"#{tag}" for tag in row.tags), " ".join(row.note.split())
    return [(f"{text}  ", "info") for text in (tags, f'"{note}"' * bool(note)) if text]


def annotation_spans(row: Row) -> list[Span]:
    role = "warning strong" if cell_of(row) in DISAGREEING else "info strong"
    return [*[("Your verdict: ", "muted"), (f"{row.verdict}  ", role)] * bool(row.verdict), *remark_spans(row)]


def annotation_lines(row: Row, width: int) -> list[list[Span]]:
    """For a heading. The last takes all that is left, and is cut where it is shown."""
    spans = annotation_spans(row)
    first, *rest = [one.spans for one in islice(wrap(Line(spans), width), 3)] or [[]]
    return [first, *[[span for one in rest for span in one]] * bool(rest)] if spans else []


def verdict_column() -> Column[Row]:
    return Column("VERDICT", 7, verdict_span, sort="verdict")


def _kappa_text(kappa: float | None) -> str:
    if kappa is None:
        return "undefined"
    return f"{min(kappa, 0.99) if kappa < 1 else kappa:.2f}".replace("-0.00", "0.00")  # 1.00 only if it is


def _figure_spans(table: Confusion, before: Confusion | None) -> list[Span]:
    spans = [
        ("Agreement ", ""),
        (percent(table.agreement), "strong"),
        (f" ({table.agreed:,} of {table.n:,})", "muted"),
        ("   Cohen's kappa ", ""),
        (_kappa_text(table.kappa), "strong"),
    ]
    if before is None:
        return spans
    mark, role = {1: ("↑ ", "good"), 0: ("", "muted"), -1: ("↓ ", "bad")}[
        (table.agreed > before.agreed) - (table.agreed < before.agreed)
    ]
    return [*spans, (f"   {mark}was {percent(before.agreement)} and {_kappa_text(before.kappa)}", role)]


def agreement_lines(answer: Agreement, before: Confusion | None = None, links: bool = False) -> Iterator[Line]:
    """`before` is the same verdicts against the last rubric or scorer."""
    table = Confusion(**answer.cells)
    yield Line(_figure_spans(table, before))
    yield BLANK
    yield line((f"{'':<14}{'YOU PASS':>10}{'YOU FAIL':>10}", "muted"))
    for title, names in _SCORER_SAYS.items():
        spans: list[Span] = [(f"{title:<14}", "")]
        for name in names:
            number = answer.cells.get(name, 0)
            role = "muted" if not number else "warning strong" if name in DISAGREEING else "strong"
            span = f"{number:>10,}", role
            spans.append(link(span, f"screen.open_cell('{name}')") if links and number else span)
        yield Line(spans)
    yield from (line((text, "muted")) for text in _caveats(answer, table))


def _left_out(answer: Agreement) -> str:
    return ", ".join(
        count(number, in_words(status)) if status.endswith("error") else f"{number:,} {in_words(status)}"
        for status, number in sorted(answer.left_out.items())
    )


def _caveats(answer: Agreement, table: Confusion) -> Iterator[str]:
    if answer.left_out:
        yield f"Left out, as neither passed nor failed: {_left_out(answer)}."
    if table.kappa is None:
        yield f"Kappa needs both passes and failures, and these all {'pass' if table.true_pass else 'fail'}."


def why_no_agreement(answer: Agreement) -> str:
    if not answer.totals.n:
        return "; ".join(filter(None, ("no episode found", answer.hint)))
    if answer.left_out:
        return f"no episode with a verdict is scored as passed or failed ({_left_out(answer)})"
    return f"none of {count(answer.totals.n, 'episode')} has a verdict in {short_path(answer.file)}"


def disagreement_columns(rows: Sequence[Row]) -> list[Column[Row]]:
    def scorer(row: Row) -> Span:
        return state_span("passed" if cell_of(row) == FALSE_PASS else "failed")

    def why(row: Row) -> list[Span]:
        return [*remark_spans(row), (row.reason, "muted")]

    named = min(60, max([7, *(cells(episode_name(row)) for row in rows)]))
    run = min(26, max([3, *(cells(row.run_name) for row in rows)]))
    spans_runs = len({row.run_key for row in rows}) > 1  # which have the same ids, as a rule
    return [
        Column("EPISODE", min(named, 20), episode_name, most=named, wish=min(named, 26), keep_end=True),
        Column("RUN", run, lambda row: (row.run_name, "muted"), rank=1 if spans_runs else 2, keep_end=True),
        Column("SCORER", 8, scorer),
        Column[Row]("SCORE", 5, lambda row: (score_text(row.score), "strong"), right=True).widened_for(rows),
        Column("YOU", 4, lambda row: (row.verdict, "warning strong")),
        Column("WHY", 10, why, most=400, wish=30),
    ]
