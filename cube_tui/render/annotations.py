"""This module shows the user's verdicts, tags and notes, and how far the scores agree with them."""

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
    confusion_cell,
)
from cube_tui.model.row import Row
from cube_tui.render.columns import Column
from cube_tui.render.lines import BLANK, Line, Span, line, link, wrap
from cube_tui.render.marks import episode_name, in_words, percent, short_path, state_span
from cube_tui.text import count, score_text

_SCORER_SAYS = {"Scorer passes": (TRUE_PASS, FALSE_PASS), "Scorer fails": (FALSE_FAIL, TRUE_FAIL)}


def verdict_span(row: Row) -> Span:
    """Return the user's verdict. It stands out only where the scorer says otherwise."""
    return (f"{row.verdict} ≠", "warning strong") if confusion_cell(row) in DISAGREEING else (row.verdict, "info")


def tag_and_note_spans(row: Row) -> list[Span]:
    """Return an episode's tags and its note, on one line and with a gap after each."""
    tags = " ".join(f"#{tag}" for tag in row.tags)
    note = " ".join(row.note.split())
    return [(f"{text}  ", "info") for text in (tags, f'"{note}"' if note else "") if text]


def annotation_spans(row: Row) -> list[Span]:
    if not row.verdict:
        return tag_and_note_spans(row)
    role = "warning strong" if confusion_cell(row) in DISAGREEING else "info strong"
    return [("Your verdict: ", "muted"), (f"{row.verdict}  ", role), *tag_and_note_spans(row)]


def annotation_lines(row: Row, width: int) -> list[list[Span]]:
    """Return the annotations in up to two lines. The second runs on past the width, and is cut where it is shown."""
    spans = annotation_spans(row)
    if not spans:
        return []
    lines = [wrapped.spans for wrapped in islice(wrap(Line(spans), width), 3)]
    if len(lines) < 2:
        return lines
    return [lines[0], [span for later in lines[1:] for span in later]]


VERDICT = Column("VERDICT", verdict_span, 7, sort="verdict")


def _kappa_text(kappa: float | None) -> str:
    if kappa is None:
        return "undefined"
    if kappa < 1:
        kappa = min(kappa, 0.99)  # Rounding must not make it look perfect.
    return f"{kappa:.2f}".replace("-0.00", "0.00")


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
    mark, role = "", "muted"
    if table.agreed > before.agreed:
        mark, role = "↑ ", "good"
    elif table.agreed < before.agreed:
        mark, role = "↓ ", "bad"
    return [*spans, (f"   {mark}was {percent(before.agreement)} and {_kappa_text(before.kappa)}", role)]


def agreement_lines(answer: Agreement, before: Confusion | None = None, links: bool = False) -> Iterator[Line]:
    """Yield the agreement and the confusion table.

    `before` holds the same verdicts against the last rubric or scorer.
    """
    table = Confusion(**answer.cells)
    yield Line(_figure_spans(table, before))
    yield BLANK
    yield line((f"{'':<14}{'YOU PASS':>10}{'YOU FAIL':>10}", "muted"))
    for title, names in _SCORER_SAYS.items():
        spans: list[Span] = [(f"{title:<14}", "")]
        for name in names:
            number = answer.cells.get(name, 0)
            role = "warning strong" if name in DISAGREEING else "strong"
            span = f"{number:>10,}", role if number else "muted"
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
        return state_span("passed" if confusion_cell(row) == FALSE_PASS else "failed")

    def why(row: Row) -> list[Span]:
        return [*tag_and_note_spans(row), (row.reason, "muted")]

    # Different runs have the same ids, as a rule, so the run's name matters more where there are several.
    has_several_runs = len({row.run_key for row in rows}) > 1
    run = Column[Row](
        "RUN", lambda row: (row.run_name, "muted"), keep_end=True, drop_order=1 if has_several_runs else 2
    )
    return [
        Column("EPISODE", episode_name, keep_end=True).flexible(rows, 20, preferred=26, widest=60),
        run.flexible(rows, 26, widest=26),
        Column("SCORER", scorer, 8),
        Column[Row]("SCORE", lambda row: (score_text(row.score), "strong"), right=True).widened_for(rows),
        Column("YOU", lambda row: (row.verdict, "warning strong"), 4),
        Column("WHY", why, 10, max_width=400, preferred_width=30),
    ]
