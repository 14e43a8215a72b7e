"""List the recorded runs of debug suites, or delete the old ones."""

import argparse
from typing import Any

from cube_tui.cli.arguments import add_flag, add_json_flag, number_type, whole_number
from cube_tui.cli.errors import CommandError
from cube_tui.cli.output import complain, print_lines
from cube_tui.export.json_text import SCHEMA, strict_json
from cube_tui.formats.io.decoding import cause_of
from cube_tui.formats.journal.reader import read_run
from cube_tui.model.suite import SuiteRun
from cube_tui.render.lines import Line, line
from cube_tui.render.marks import clock_time, short_path
from cube_tui.render.suite import verdict_span
from cube_tui.suites.history.runs import prune, recorded_runs
from cube_tui.text import count

_RUNS_KEPT = 20


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_flag(parser, "--prune", "delete old runs; live ones are never deleted")
    parser.add_argument(
        "--keep",
        type=whole_number,
        metavar="N",
        help=f"with --prune, keep the newest N (default {_RUNS_KEPT}, or 0 with --older-than)",
    )
    parser.add_argument(
        "--older-than",
        type=number_type(float, 0, "a number of days"),
        metavar="DAYS",
        help="with --prune, delete only runs that are older than this",
    )
    add_json_flag(parser)


def run(args: argparse.Namespace) -> int:
    if not args.prune and (args.keep is not None or args.older_than is not None):
        raise CommandError("--keep and --older-than go with --prune")
    pruned = _prune(args) if args.prune else []
    runs = []
    code = 0
    for folder in recorded_runs():
        try:
            runs.append(read_run(folder)[0])
        except Exception as error:
            complain(f"error: {folder}: {cause_of(error)}")
            code = 2
    if args.json:
        print(strict_json({"schema": SCHEMA, "runs": [_run_json(run) for run in runs], "pruned": pruned}))
    elif args.prune:
        print(f"Deleted {count(len(pruned), 'run')}; {len(runs)} left.")
    else:
        print_lines([_run_line(run) for run in runs] or [line("No run is recorded yet.")], args)
    return code


def _prune(args: argparse.Namespace) -> list[str]:
    keep = args.keep
    if keep is None:
        keep = _RUNS_KEPT if args.older_than is None else 0
    try:
        return prune(keep, args.older_than or 0)
    except OSError as error:
        raise CommandError(f"cannot delete {error.filename}: {error.strerror}") from None


def _run_json(run: SuiteRun) -> dict[str, Any]:
    return {
        "run": run.folder,
        "module": run.module,
        "started": run.started,
        "state": run.state,
        "passed": run.exit_code == 0,
        "kind": run.kind,
        "commit": run.commit or None,
        "news": run.news or None,
    }


def _run_line(run: SuiteRun) -> Line:
    verdict, role = verdict_span(run)
    return line(
        f"{clock_time(run.started):>12}  ",
        (f"{verdict:<16} ", role),
        f"{run.name}  ",
        (f"{run.kind}  " if run.kind != "suite" else "", "info"),
        (f"{run.news}  " if run.news else "", "warning"),
        (short_path(run.folder), "muted"),
    )
