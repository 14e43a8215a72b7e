"""`cube-tui serve`, which another cube-tui starts over ssh."""

import argparse
import sys

from cube_tui.cli.errors import CommandError


def command_serve(_: argparse.Namespace) -> int:
    if sys.stdin.isatty():
        raise CommandError(
            "another cube-tui starts this over ssh. There, name HOST:PATH, as in: cube-tui watch gpu1:runs"
        )
    from cube_tui.remote.serving import main

    main()
