"""Start the debug suites of these cubes, and open the dashboard on them."""

import argparse
import os
from typing import Any

from cube_tui.cli.arguments import add_flag, add_path
from cube_tui.cli.dashboard import add_dashboard_options, open_dashboard, require_terminal
from cube_tui.cli.errors import CommandError
from cube_tui.cli.suite_options import add_module_arguments, module_names


class _WatchPath(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, args: argparse.Namespace, path: Any, *_: Any) -> None:
        if not os.path.exists(path):
            parser.error(f"--watch-path {path} does not exist")
        args.watch = True
        args.watch_paths = (*getattr(args, "watch_paths", ()), os.path.abspath(path))


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_module_arguments(parser)
    add_flag(parser, "--watch", "run again when a cube's source is saved, failures first")
    add_path(
        parser,
        "--watch-path",
        action=_WatchPath,
        default=argparse.SUPPRESS,
        metavar="PATH",
        help="turn on --watch, and watch this file or folder too; repeatable",
    )
    add_flag(parser, "--paused", "hold each episode before every step")
    add_dashboard_options(parser)


def run(args: argparse.Namespace) -> int:
    require_terminal("cube-tui test MODULE")
    if getattr(args, "host", ""):
        return open_dashboard(args)
    from cube_tui.suites.discovery.cubes import unknown_cube_error
    from cube_tui.suites.discovery.projects import searching_once
    from cube_tui.suites.discovery.targets import expand

    with searching_once():
        names = expand(module_names(args))
        mistake = "" if "cluster" in args else unknown_cube_error(names, getattr(args, "python", ""))
        if mistake:
            raise CommandError(mistake)
    return open_dashboard(args, modules=names)
