"""Answer another cube-tui, which starts this command over ssh when it is given HOST:PATH."""

import argparse
import sys

from cube_tui.cli.errors import CommandError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    pass


def run(args: argparse.Namespace) -> int:
    if sys.stdin.isatty():
        raise CommandError("another cube-tui starts this over ssh. Name HOST:PATH, as in: cube-tui watch gpu1:runs")
    from cube_tui.service.far_end.main import main

    main()
