"""The arguments of `cube-tui report`, beyond those of every command that reads recordings."""

import argparse

from cube_tui.cli.argument_kinds import add_path, whole_number
from cube_tui.cli.arguments import add_force_flag


def add_report_options(parser: argparse.ArgumentParser) -> None:
    add_path(
        parser,
        "--output",
        required=True,
        metavar="FILE",
        help="the file to write, ending in .html or .md; - prints Markdown",
    )
    add_force_flag(parser)
    parser.add_argument("--title", default="", metavar="TEXT", help="its title (default: from the runs)")
    repeatable = (
        ("--by", "FIELD", "group by this field"),
        ("--episode", "ID", "show this episode"),
        ("--show", "FILTER", "show episodes that match, as in 'tag:cheat'"),
    )
    for name, metavar, summary in repeatable:
        parser.add_argument(name, action="append", default=[], metavar=metavar, help=f"{summary}; repeatable")
    parser.add_argument(
        "--examples", type=whole_number, default=8, metavar="N", help="show at most this many others (default 8)"
    )
