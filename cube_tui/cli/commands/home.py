"""With no command, open the dashboard on what is found here. The main parser holds the options for this."""

import argparse

from cube_tui.cli.dashboard import open_dashboard, require_terminal


def run(args: argparse.Namespace) -> int:
    require_terminal("cube-tui list, cube-tui test MODULE or cube-tui score PATH")
    return open_dashboard(args)
