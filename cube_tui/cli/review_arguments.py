"""The arguments of `tag`."""

import argparse

from cube_tui.cli.argument_kinds import add_path


def add_annotations_option(group: "argparse._ActionsContainer") -> None:
    summary = "keep verdicts, tags and notes in this file"
    add_path(group, "--annotations", default=argparse.SUPPRESS, metavar="FILE", help=summary)


def add_tag_arguments(parser: argparse.ArgumentParser) -> None:
    add_path(parser, "path", metavar="PATH")
    parser.add_argument("--episode", metavar="ID", help="which one, where PATH holds many")
    parser.add_argument("--verdict", choices=("pass", "fail", "none"), help="your own; none takes it back")
    parser.add_argument("--note", metavar="TEXT", help="in the place of any that it has; an empty one removes that")
    parser.add_argument("--add", action="append", default=[], metavar="TAG", help="repeatable")
    parser.add_argument("--remove", action="append", default=[], metavar="TAG", help="repeatable")
    add_annotations_option(parser)
