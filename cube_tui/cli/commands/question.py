"""This module is the command of every question that is registered in `cube_tui/questions.py`."""

import argparse

from cube_tui.cli.arguments import add_json_flag, add_redaction_flag
from cube_tui.cli.output import print_lines
from cube_tui.cli.reading import add_reading_options, open_client, problems_of, query_from
from cube_tui.export.json_text import SCHEMA, strict_json
from cube_tui.protocol.answers import QuestionAnswer
from cube_tui.questions import QUESTIONS, Question, load


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_reading_options(parser)
    add_json_flag(parser)
    add_redaction_flag(parser)


def run(args: argparse.Namespace) -> int:
    question = next(question for question in QUESTIONS if question.name == args.command)
    with open_client(args, args.paths) as client:
        answer = client.ask(load(question.request)(query_from(args)), QuestionAnswer)
        problems = problems_of(client)
    if not answer.totals.n:
        problems.add_nothing_found(args)
    if args.json:
        print(strict_json({"schema": SCHEMA, **answer.as_json(), **problems.as_json()}))
    elif answer.totals.n:
        _print_table(question, answer, args)
    return problems.report(args)


def _print_table(question: Question, answer: QuestionAnswer, args: argparse.Namespace) -> None:
    from cube_tui.render.columns import whole_table
    from cube_tui.render.lines import line
    from cube_tui.render.question_table import QuestionTable

    table: QuestionTable = load(question.table)(answer)
    lines = list(whole_table(table.columns, table.items)) if table.items else [line(table.empty)]
    if table.summary:
        lines.append(line((table.summary, "muted")))
    print_lines(lines, args)
