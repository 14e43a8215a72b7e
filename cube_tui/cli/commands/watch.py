"""Open the dashboard on these files and folders, and follow them as they change."""

import argparse

from cube_tui.cli.arguments import add_paths
from cube_tui.cli.dashboard import add_dashboard_options, open_dashboard, require_terminal


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_paths(parser)
    add_dashboard_options(parser)


def run(args: argparse.Namespace) -> int:
    require_terminal("cube-tui score PATH")
    return open_dashboard(args, paths=args.paths)
