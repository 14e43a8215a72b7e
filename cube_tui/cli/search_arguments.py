"""The arguments of `cube-tui grep`, beyond those of every command that reads recordings."""

import argparse

from cube_tui.cli.argument_kinds import add_flag, positive


def add_grep_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("text", metavar="TEXT", help="any part of a word or a phrase, in any case")
    add_flag(parser, "--regex", "take TEXT as a regular expression")
    sections = ("prompts", "agent", "calls", "results", "errors")
    parser.add_argument("--in", dest="only", choices=sections, default="", help="look only there")
    parser.add_argument("--most", type=positive, metavar="N", help="print only the first N hits, and count them all")
