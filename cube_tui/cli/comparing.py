"""`cube-tui compare`."""

import argparse
import shutil
import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from msgspec import structs

from cube_tui.cli.errors import CommandError
from cube_tui.cli.gates import unused_rubric_errors
from cube_tui.cli.output import complain, print_lines
from cube_tui.cli.reading import open_client, query_from, troubles_of
from cube_tui.cli.regression_gate import FLAG, gate_objections
from cube_tui.compare.messages import Compare, Compared, Comparison, Leaderboard, Sides
from cube_tui.export import comparison as export
from cube_tui.export.json_text import SCHEMA, strict_json_quickly
from cube_tui.export.redacting_data import redacted_comparison
from cube_tui.render import comparison, leaderboard
from cube_tui.render.columns import Column, arrange, header, row_line
from cube_tui.render.intervals import p_text
from cube_tui.render.lines import BLANK, Line, heading, line
from cube_tui.text import count

_TASKS, _GRID_ROWS, _GROUPS = 10, 20, 40  # that are printed unasked


def _paths_are_sides(args: argparse.Namespace) -> bool:
    return len(args.paths) > 1 and not args.across


def _request(args: argparse.Namespace) -> Compare:
    if args.json and args.markdown:
        raise CommandError("choose one of --json and --markdown")
    sides = Sides(
        query=query_from(args),
        paths=tuple(args.paths) * _paths_are_sides(args),
        across=args.across or "run",
        pair_by=tuple(args.pair_by),
    )
    everything = args.json or args.full
    return Compare(
        sides=sides,
        by=tuple(args.by),
        by_best_split=not args.json,
        count=0 if args.json else None if args.full else _TASKS,
        grid_count=None if everything else _GRID_ROWS,
        with_rows=not args.json,
        most_groups=None if everything else _GROUPS,
        leaderboard=args.leaderboard,
    )


def _table(columns: Sequence[Column[Any]], items: Sequence[Any], more: int = 0) -> Iterator[Line]:
    """A terminal gets the columns that fit it, as a table that wraps cannot be read."""
    whole = [replace(column, width=max(column.width, column.most)) for column in columns]
    shown = arrange(columns, shutil.get_terminal_size().columns - 1) if sys.stdout.isatty() else whole
    yield header(shown)
    yield from (row_line(shown, item) for item in items)
    if more:
        yield line((f"… and {more:,} more; --full lists them", "muted"))


def _comparison_lines(answer: Comparison) -> Iterator[Line]:
    yield from comparison.verdict_lines(answer)
    over = f"Over {count(answer.difference.tasks, 'task')} scored in both"
    if answer.difference.tasks:
        yield line(", ".join(filter(None, (over, p_text(answer.difference.p)))) + ".")
    yield from filter(None, [comparison.left_out_line(answer), *comparison.caveat_lines(answer.caveats), BLANK])
    yield from _table(comparison.side_columns(answer), list(zip("AB", answer.sides, strict=True)))
    if answer.groups:
        yield from (BLANK, *map(comparison.split_line, answer.splits))
        if answer.splits and (answer.splits[-1].field,) != answer.by:  # it would read as the table's heading
            yield BLANK
        yield from _table(comparison.group_columns(answer), answer.groups, answer.n_groups - len(answer.groups))
        yield line((comparison.CORRECTED, "muted"))
    for title, tasks, more in export.tasks_by_kind(answer) if answer.difference.tasks else ():
        yield from (BLANK, heading(title))
        yield from _table(comparison.task_columns(tasks, answer.better), tasks, more)


def _leaderboard_lines(answer: Leaderboard) -> Iterator[Line]:
    yield from (*leaderboard.headline_lines(answer), *comparison.caveat_lines(answer.caveats), BLANK)
    yield from _table(leaderboard.standing_columns(answer), answer.standings)
    yield from (line((leaderboard.CORRECTED, "muted")), BLANK, heading(leaderboard.unsolved_text(answer)))
    yield from _table(leaderboard.grid_columns(answer, answer.grid), answer.grid, answer.size - len(answer.grid))


def _is_in_order(answer: Comparison, args: argparse.Namespace) -> bool:
    """Whether A is known to come first, and not just by its name."""
    a, b = (side.started for side in answer.sides)
    return _paths_are_sides(args) or bool(a and b and a < b)


def _objections(answer: Compared, args: argparse.Namespace) -> Iterator[tuple[str, str]]:
    """Why it could not be checked, each with what is at fault."""
    nothing = f"no episode matches {' '.join(args.where)}" if args.where else "no episode found"
    if empty := [side.name for side in answer.sides if not side.n] if answer.sides else args.paths:
        yield from ((name, nothing) for name in empty)
    elif len(answer.sides) < 2:
        yield " ".join(args.paths), f"it takes two to compare, and there is one {args.across or 'run'}"
    elif not isinstance(answer, Comparison):
        for flag in ["--by"] * bool(args.by) + [FLAG] * args.fail_on_regression:
            yield flag, f"it is for a comparison of two, and this is a leaderboard of {len(answer.sides):,}"
    elif not answer.difference.tasks:
        yield " ".join(args.paths), "no task has a score in both"
    elif args.fail_on_regression:
        yield from gate_objections(answer, args, _is_in_order(answer, args))


def _print(answer: Comparison | Leaderboard, args: argparse.Namespace) -> None:
    if isinstance(answer, Leaderboard):
        lines, markdown = _leaderboard_lines(answer), export.leaderboard_markdown(answer)
    else:
        lines, markdown = _comparison_lines(answer), export.comparison_markdown(answer)
    if args.markdown:
        print("\n".join(markdown).rstrip())
    else:
        print_lines(lines, args)


def _redacted(answer: Comparison | Leaderboard, args: argparse.Namespace) -> Comparison | Leaderboard:
    """Redact before any text is cut to fit. The long lists of names are never cut, and are redacted as JSON."""
    if isinstance(answer, Leaderboard):
        return redacted_comparison(answer, args.across)
    return structs.replace(redacted_comparison(structs.replace(answer, names={}), args.across), names=answer.names)


def command_compare(args: argparse.Namespace) -> int:
    request = _request(args)
    with open_client(args, args.paths) as client:
        answer = client.ask(request, Compared)
        faults = unused_rubric_errors(client, request.sides.query, args) if args.fail_on_regression else []
        troubles = troubles_of(client)
    assert isinstance(answer, Comparison | Leaderboard)
    answer = _redacted(answer, args)
    at_fault = {path for path, _ in troubles.errors}
    troubles.errors += [objection for objection in _objections(answer, args) if objection[0] not in at_fault]
    if args.json:
        figures = export.comparison_json(answer) if isinstance(answer, Comparison) else export.leaderboard_json(answer)
        errors = [{"path": path, "message": message} for path, message in troubles.errors]
        warnings = [*answer.caveats, *troubles.warnings]
        print(strict_json_quickly({"schema": SCHEMA, **figures, "errors": errors, "warnings": warnings}))
    elif sum(side.n > 0 for side in answer.sides) > 1:
        _print(answer, args)
    troubles.tell(with_warnings=not args.json)
    if troubles.errors:
        return 2
    if args.fail_on_regression and isinstance(answer, Comparison) and answer.difference.gain < 0:
        faults.append(f"{FLAG}: B is worse")
    for fault in faults:
        complain(fault)
    return 1 if faults else 0
