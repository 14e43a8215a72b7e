"""`tag` and `agree`."""

import argparse
from collections.abc import Iterator
from typing import Any

from msgspec import structs

from cube_tui.annotations.messages import Agreement, Annotate, Annotated, CheckAgreement, Edit
from cube_tui.cli.episodes import pick_row
from cube_tui.cli.output import complain, print_lines
from cube_tui.cli.reading import open_unscored, query_from, troubles_of
from cube_tui.export.json_text import SCHEMA, strict_json
from cube_tui.model.agreement import FALSE_PASS, Confusion, cell_of
from cube_tui.model.row import Row
from cube_tui.render.annotations import (
    agreement_lines,
    annotation_spans,
    disagreement_columns,
    why_no_agreement,
)
from cube_tui.render.columns import whole_table
from cube_tui.render.lines import BLANK, Line, line
from cube_tui.render.marks import episode_name


def _annotated(row: Row) -> dict[str, Any]:
    return {"path": row.path, "id": row.id, "verdict": row.verdict or None, "note": row.note or None, "tags": row.tags}


def command_tag(args: argparse.Namespace) -> int:
    edit = Edit(args.verdict, args.note, *(tuple(map(str.strip, tags)) for tags in (args.add, args.remove)))
    args.rubric, args.scorer = (), ""  # those of the configuration have no bearing on it, and may be slow or paid
    with open_unscored(args, [args.path]) as client:
        row, faults = pick_row(client, args.path, args.episode), []
        if edit == Edit():  # what it shows may be short of what is there
            faults = troubles_of(client).errors
        else:
            done = client.ask(Annotate(row.key, edit), Annotated)
            row = done.row
            if done.remark:
                complain(done.remark)
    if args.json:
        print(strict_json({"schema": SCHEMA, **_annotated(row)}))
    else:
        spans = annotation_spans(row) or [("no verdict, tag or note", "muted")]
        print_lines([line((episode_name(row), "strong"), "  ", *spans)], args)
    for path, message in faults:
        complain(f"error: {path}: {message}")
    return 2 if faults else 0


def command_agree(args: argparse.Namespace) -> int:
    query = query_from(args)
    with open_unscored(args, args.paths) as client:
        client.score_to_filter(query)
        client.score_for([structs.replace(query, filters=(*query.filters, "verdict:pass,fail"))])
        answer = client.ask(CheckAgreement(query), Agreement)
        troubles = troubles_of(client)
    table = Confusion(**answer.cells)
    if not table.n and not (troubles.errors and not answer.totals.n):
        troubles.errors.append((" ".join(args.paths), why_no_agreement(answer)))
    if args.json:
        document = {
            "schema": SCHEMA,
            "n": table.n,
            "agreement": table.agreement,
            "kappa": table.kappa,
            "confusion": structs.asdict(table),
            "disagreements": list(map(_disagreement, answer.disagreements)),
            "left_out": answer.left_out,
            "episodes": answer.totals.n,
            "annotations": answer.file,
            "errors": [{"path": path, "message": message} for path, message in troubles.errors],
            "warnings": troubles.warnings,
        }
        print(strict_json(document))
    elif table.n:
        print_lines(_text(answer), args)
    troubles.tell(with_warnings=not args.json)
    return 2 if troubles.errors else 0


def _disagreement(row: Row) -> dict[str, Any]:
    scored = {"scorer": "pass" if cell_of(row) == FALSE_PASS else "fail", "score": row.score}
    return _annotated(row) | scored | {"reason": row.reason or None, "run": row.run_name, "host": row.host}


def _text(answer: Agreement) -> Iterator[Line]:
    yield from agreement_lines(answer)
    if answer.disagreements:
        yield BLANK
        yield from whole_table(disagreement_columns(answer.disagreements), answer.disagreements)
