"""Print a shell completion script. Save it in a file, and have your shell's start-up file read that."""

import argparse

import shtab

from cube_tui.cli.parser import complete_parser


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("shell", choices=("bash", "zsh", "tcsh"), help="the shell that will read the script")


def run(args: argparse.Namespace) -> int:
    print(shtab.complete(complete_parser(), args.shell))
    return 0
