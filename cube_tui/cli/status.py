"""`cube-tui status`."""

import argparse
import math
import shutil
import sys
import time
from collections.abc import Iterable
from typing import Any

from msgspec import structs

from cube_tui.cli.output import print_lines
from cube_tui.cli.reading import open_client, query_from, troubles_of
from cube_tui.export.json_text import SCHEMA, strict_json
from cube_tui.model.episode import ERRORS, Status
from cube_tui.model.row import Row
from cube_tui.model.run import Run
from cube_tui.protocol.answers import Runs
from cube_tui.protocol.requests import ListRuns, Match
from cube_tui.text import count, duration

_LIVE_FIRST = ("running", "silent", "interrupted", "finished")


def _longest_calls(unfinished: Iterable[Row]) -> dict[str, dict[str, Any]]:
    """By run, the call in flight that began first."""
    now, calls = time.time(), dict[str, dict[str, Any]]()
    for row in unfinished:
        call = row.pending if row.activity != "paused" else None
        if call and call.since < calls.get(row.run_key, {}).get("since", math.inf):
            seconds = round(max(0.0, now - call.since), 1)
            calls[row.run_key] = {"episode": row.id, "label": call.label, "since": call.since, "seconds": seconds}
    return calls


def _as_json(run: Run) -> dict[str, Any]:
    totals = run.totals
    return {
        "name": run.name,
        "host": run.host,
        "path": run.path,
        "model": run.model or None,
        "agent": run.agent or None,
        "state": run.state,
        "planned": run.planned,
        "done": run.done,
        "running": run.running,
        "passed": totals.count(Status.PASSED),
        "failed": totals.count(Status.FAILED),
        "errors": totals.count(*ERRORS),
        "mean": totals.mean,
        "reported": run.reported,
        "cost": totals.cost,
        "eta_seconds": run.eta_seconds,
        **{name: getattr(totals, name) for name in ("n", "n_scored", "n_tasks", "task_mean", "task_se")},
        **{name: getattr(run, name) for name in ("partial", "started", "updated", "settings")},
    }


def command_status(args: argparse.Namespace) -> int:
    query = query_from(args)
    with open_client(args, args.paths, only_kept_scores=True) as client:
        runs = sorted(client.ask(ListRuns(query), Runs).runs, key=lambda run: _LIVE_FIRST.index(run.state))
        unfinished = structs.replace(query, matches=(*query.matches, Match("status", (Status.INCOMPLETE.value,))))
        calls = _longest_calls(
            client.rows(unfinished) if any(run.totals.count(Status.INCOMPLETE) for run in runs) else ()
        )
        troubles = troubles_of(client)
        if client.scoring_config.scorer and (unscored := sum(run.totals.count(Status.UNSCORED) for run in runs)):
            troubles.warnings.append(
                f"status asks no scorer, and has no kept score for {count(unscored, 'episode')}; "
                "`cube-tui score --keep-scores` gets them"
            )
    if not runs and query.filters:
        troubles.errors.append(("--where", f"no episode matches {' '.join(query.filters)}"))
    elif not runs and not troubles.errors:
        troubles.errors += [(path, "no run found") for path in args.paths]
    if args.json:
        errors = [{"path": path, "message": message} for path, message in troubles.errors]
        listed = [{**_as_json(run), "longest_call": calls.get(run.key)} for run in runs]
        print(strict_json({"schema": SCHEMA, "runs": listed, "errors": errors, "warnings": troubles.warnings}))
    elif runs:
        from cube_tui.render.columns import arrange, header, row_line, whole_table
        from cube_tui.render.lines import line
        from cube_tui.render.runs import run_columns

        if sys.stdout.isatty():  # a table that wraps cannot be read
            columns = arrange(run_columns(runs), shutil.get_terminal_size().columns - 1)
            print_lines([header(columns), *(row_line(columns, run) for run in runs)], args)
        else:
            print_lines(whole_table(run_columns(runs), runs), args)
        for run in runs:
            if call := calls.get(run.key):
                waited = f"{call['episode']} has waited {duration(call['seconds'])} for {call['label']}"
                print_lines([line((f"{run.name}: ", "muted"), waited)], args)
    troubles.tell(with_warnings=not args.json)
    return 2 if troubles.errors else 0
