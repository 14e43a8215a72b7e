"""Check the scores against the verdicts that you gave, and list the episodes on which they disagree."""

import argparse
from collections.abc import Iterator
from typing import Any

from msgspec import structs

from cube_tui.annotations.messages import Agreement, CheckAgreement
from cube_tui.cli.arguments import add_json_flag, add_redaction_flag
from cube_tui.cli.commands.tag import annotation_json
from cube_tui.cli.output import print_lines
from cube_tui.cli.reading import add_reading_options, open_unscored, problems_of, query_from
from cube_tui.export.json_text import SCHEMA, strict_json
from cube_tui.model.agreement import FALSE_PASS, Confusion, confusion_cell
from cube_tui.model.row import Row
from cube_tui.render.annotations import agreement_lines, disagreement_columns, why_no_agreement
from cube_tui.render.columns import whole_table
from cube_tui.render.lines import BLANK, Line


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_reading_options(parser)
    add_json_flag(parser)
    add_redaction_flag(parser)


def run(args: argparse.Namespace) -> int:
    query = query_from(args)
    with open_unscored(args, args.paths) as client:
        client.score_to_filter(query)
        client.score_for([structs.replace(query, filters=(*query.filters, "verdict:pass,fail"))])
        answer = client.ask(CheckAgreement(query), Agreement)
        problems = problems_of(client)
    table = Confusion(**answer.cells)
    nothing_was_read = problems.errors and not answer.totals.n
    if not table.n and not nothing_was_read:
        problems.errors.append((" ".join(args.paths), why_no_agreement(answer)))
    if args.json:
        document = {
            "schema": SCHEMA,
            "n": table.n,
            "agreement": table.agreement,
            "kappa": table.kappa,
            "confusion": structs.asdict(table),
            "disagreements": list(map(_disagreement_json, answer.disagreements)),
            "left_out": answer.left_out,
            "episodes": answer.totals.n,
            "annotations": answer.file,
            **problems.as_json(),
        }
        print(strict_json(document))
    elif table.n:
        print_lines(_lines(answer), args)
    return problems.report(args)


def _disagreement_json(row: Row) -> dict[str, Any]:
    scored = {"scorer": "pass" if confusion_cell(row) == FALSE_PASS else "fail", "score": row.score}
    return annotation_json(row) | scored | {"reason": row.reason or None, "run": row.run_name, "host": row.host}


def _lines(answer: Agreement) -> Iterator[Line]:
    yield from agreement_lines(answer)
    if answer.disagreements:
        yield BLANK
        yield from whole_table(disagreement_columns(answer.disagreements), answer.disagreements)
