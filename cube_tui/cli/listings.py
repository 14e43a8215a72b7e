"""The commands that only print something: `list`, `runs`, `schema` and `completion`."""

import argparse
import json

from cube_tui.cli.errors import CommandError
from cube_tui.cli.output import complain, print_lines
from cube_tui.export.json_text import SCHEMA, strict_json
from cube_tui.render.lines import line
from cube_tui.render.marks import clock_time, short_path, state_span
from cube_tui.text import count

_KEEP_RUNS = 20


def command_list(args: argparse.Namespace) -> int:
    from cube_tui.suites.discovery.cubes import list_cubes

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
        print_lines(rows or [line(found.where_it_looked)], args)
    return 0


def command_runs(args: argparse.Namespace) -> int:
    from cube_tui.formats.journal.reader import read_run
    from cube_tui.formats.registry import cause_of
    from cube_tui.render.suite import verdict_span
    from cube_tui.suites.history.runs import prune, recorded_runs

    if not args.prune and (args.keep is not None or args.older_than is not None):
        raise CommandError("--keep and --older-than go with --prune")
    keep = args.keep if args.keep is not None else _KEEP_RUNS if args.older_than is None else 0
    try:
        pruned = prune(keep, args.older_than or 0) if args.prune else []
    except OSError as error:
        raise CommandError(f"cannot delete {error.filename}: {error.strerror}") from None
    runs, code = [], 0
    for folder in recorded_runs():
        try:
            runs.append(read_run(folder)[0])
        except Exception as error:
            complain(f"error: {folder}: {cause_of(error)}")
            code = 2
    if args.json:
        listed = [
            {
                "run": run.folder,
                "module": run.module,
                "started": run.started,
                "state": run.state,
                "passed": run.exit_code == 0,
                "kind": run.kind,
                "commit": run.commit or None,
                "news": run.news or None,
            }
            for run in runs
        ]
        print(strict_json({"schema": SCHEMA, "runs": listed, "pruned": pruned}))
    elif args.prune:
        print(f"Deleted {count(len(pruned), 'run')}; {len(runs)} left.")
    else:
        verdicts = [verdict_span(run) for run in runs]
        rows = [
            line(
                f"{clock_time(run.started):>12}  ",
                (f"{text:<16} ", role),
                f"{run.name}  ",
                (f"{run.kind}  " if run.kind != "suite" else "", "info"),
                (f"{run.news}  " if run.news else "", "warning"),
                (short_path(run.folder), "muted"),
            )
            for run, (text, role) in zip(runs, verdicts, strict=True)
        ]
        print_lines(rows or [line("No run is recorded yet.")], args)
    return code


def command_schema(args: argparse.Namespace) -> int:
    from cube_tui.scoring.rubric_schema import RubricFile

    print(
        json.dumps(
            {"$schema": "https://json-schema.org/draft/2020-12/schema", **RubricFile.model_json_schema()}, indent=2
        )
    )
    return 0


def command_completion(args: argparse.Namespace) -> int:
    import shtab

    from cube_tui.cli.commands import build_parser

    print(shtab.complete(build_parser(), args.shell))
    return 0
