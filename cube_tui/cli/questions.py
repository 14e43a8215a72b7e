"""This module carries out the command of every registered question."""

import argparse

from cube_tui.cli.output import print_lines
from cube_tui.cli.reading import open_client, query_from, troubles_of
from cube_tui.cli.searching import _document, _note_if_empty
from cube_tui.protocol.answers import QuestionAnswer
from cube_tui.questions import QUESTIONS, Question, load


def run(args: argparse.Namespace) -> int:
    question = next(one for one in QUESTIONS if one.name == args.command)
    with open_client(args, args.paths) as client:
        answer = client.ask(load(question.request)(query_from(args)), QuestionAnswer)
        troubles = troubles_of(client)
    _note_if_empty(troubles, answer.totals.n, args)
    if args.json:
        print(_document(troubles, **answer.as_json()))
    elif answer.totals.n:
        _print_table(question, answer, args)
    troubles.tell(with_warnings=not args.json)
    return 2 if troubles.errors else 0


def _print_table(question: Question, answer: QuestionAnswer, args: argparse.Namespace) -> None:
    from cube_tui.render.columns import whole_table
    from cube_tui.render.lines import line
    from cube_tui.render.question_table import QuestionTable

    table: QuestionTable = load(question.table)(answer)
    lines = list(whole_table(table.columns, table.items)) if table.items else [line(table.empty)]
    if table.summary:
        lines.append(line((table.summary, "muted")))
    print_lines(lines, args)
