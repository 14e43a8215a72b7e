"""Open the dashboard on a built-in example, with recorded runs, a live run and a debug suite."""

import argparse

from cube_tui.cli.dashboard import add_dashboard_options, open_demo, require_terminal


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_dashboard_options(parser)


def run(args: argparse.Namespace) -> int:
    require_terminal("cube-tui test cube_tui.demo.debug")
    return open_demo(args)
