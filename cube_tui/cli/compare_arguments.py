"""The arguments of `cube-tui compare`, beyond those of every command that reads recordings."""

import argparse

from cube_tui.cli.argument_kinds import add_flag


def add_compare_options(parser: argparse.ArgumentParser) -> None:
    parser.description = (
        "With two paths, B minus A, paired by task. With more, a leaderboard and a grid of tasks. "
        "With one, the runs that it holds."
    )
    fields = {
        "--by": "break the difference down by this field; repeatable",
        "--pair-by": "episodes with the same value are of one task (default: scenario, task and variant); repeatable",
    }
    for name, summary in fields.items():
        parser.add_argument(name, action="append", default=[], metavar="FIELD", help=summary)
    parser.add_argument("--across", metavar="FIELD", help="compare the values of this field, such as run or model")
    add_flag(parser, "--leaderboard", "rank even two")
    add_flag(parser, "--full", "list every task and group, not just the first")
    add_flag(parser, "--markdown", "print Markdown, as for a pull request")
    add_flag(parser, "--fail-on-regression", "exit 1 if B is clearly worse, and 2 if that cannot be checked")
    add_flag(parser, "--allow-partial", "let --fail-on-regression pass a run that is short of its plan or of scores")
