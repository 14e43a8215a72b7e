"""List the debug modules that can be found, without running any of their code."""

import argparse

from cube_tui.cli.arguments import add_json_flag
from cube_tui.cli.errors import CommandError
from cube_tui.cli.output import print_lines
from cube_tui.cli.suite_options import add_python_option
from cube_tui.export.json_text import SCHEMA, strict_json
from cube_tui.render.lines import line
from cube_tui.render.marks import short_path, state_span
from cube_tui.suites.discovery.cubes import list_cubes


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("modules", nargs="*", metavar="MODULE", help="look up only these modules")
    add_python_option(parser)
    add_json_flag(parser)


def run(args: argparse.Namespace) -> int:
    found = list_cubes(getattr(args, "python", ""), args.modules)
    if args.json:
        modules = [{name: value for name, value in vars(cube).items() if value != ""} for cube in found.cubes]
        print(strict_json({"schema": SCHEMA, "modules": modules, "python": found.python, "error": found.error or None}))
    if found.error:
        raise CommandError(found.error)
    if not args.json:
        width = max((len(cube.name) for cube in found.cubes), default=0)
        rows = [
            line(
                f"{cube.name:<{width}}  ",
                state_span("error", cube.error) if cube.error else (cube.module, "muted"),
                (f"  with {short_path(cube.python)}" if cube.python not in ("", found.python) else "", "muted"),
            )
            for cube in found.cubes
        ]
        print_lines(rows or [line(found.no_cubes_message)], args)
    return 0
