"""`cube-tui score`."""

import argparse
import gc
import os
import sys
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from cube_tui.cli.options import grading_files
from cube_tui.cli.output import complain, print_lines, write_file
from cube_tui.export.scores import Export
from cube_tui.live.grading import Depth, Grading
from cube_tui.live.scan import Scan, scan
from cube_tui.model.episode import ScoringError, Status
from cube_tui.scoring.aggregate import aggregate, total
from cube_tui.text import count

if TYPE_CHECKING:
    from cube_tui.render.lines import Line


def _show_progress(done: int, of: int) -> None:
    print(f"\r\x1b[K{f'scoring {done:,} of {of:,}' if done < of else ''}", end="", file=sys.stderr, flush=True)


def command_score(args: argparse.Namespace) -> int:
    gc.set_threshold(100_000)
    files = grading_files(args)
    grading = files.load(Depth.COUNTS)
    found = scan(
        args.paths, grading, progress=_show_progress if sys.stderr.isatty() else None, cached=not args.no_cache
    )
    if args.junit:  # what an earlier run of this command wrote is no episode
        found.rows = [row for row in found.rows if row.format != "junit" or row.path != os.path.realpath(args.junit)]
    errors = [*files.errors.items(), *found.errors]
    export = Export(found.rows, errors, grading.book, grading.scorer_name, args.include_errors)
    if args.json:
        print(export.json(args.detail, warnings=found.warnings, passed_over=found.passed_over.total()))
    else:
        print_lines(_text(found, grading, args), args)
        sys.stdout.flush()
        for warning in found.warnings:
            complain(f"warning: {warning}")
    for path, message in errors:
        complain(f"error: {path}: {message}")
    for path, text in ((args.csv, export.csv), (args.junit, lambda: export.junit(found.suite_faults))):
        if path:
            write_file(path, text())
    if errors:
        return 2
    if args.fail_under is None:
        return 0
    mean = _mean_for_the_bar(found, args.include_errors)
    if mean is None or mean < args.fail_under:
        complain(
            f"{'nothing has a score' if mean is None else f'the mean is {mean:g}'}; --fail-under is {args.fail_under:g}"
        )
        return 1
    return 0


def _mean_for_the_bar(found: Scan, include_errors: bool) -> float | None:
    """A failure with no score, such as a NaN reward, is not in the mean, but must not help to clear the bar."""
    totals = total(found.rows, include_errors)
    scoreless = sum(row.status is Status.FAILED and row.score is None for row in found.rows)
    if totals.mean and scoreless:
        return totals.mean * totals.n_scored / (totals.n_scored + scoreless)
    return totals.mean


def _text(found: Scan, grading: Grading, args: argparse.Namespace) -> Iterator["Line"]:
    from cube_tui.formats.registry import load_episode
    from cube_tui.render.columns import whole_table
    from cube_tui.render.episodes import episode_columns
    from cube_tui.render.groups import group_columns
    from cube_tui.render.lines import BLANK, Line, heading, line
    from cube_tui.render.marks import episode_name, left_out_text, short_path, state_span, totals_spans
    from cube_tui.render.scorecard import card_lines

    for row in found.rows if args.detail else ():
        yield heading(episode_name(row), (f"  {short_path(row.path)}", "muted"))
        try:
            episode = load_episode(row.path, row.id)
            yield from card_lines(episode, grading.card(episode), row, grading.scorer_name)
        except ScoringError as error:
            yield line((str(error), "bad"))
        yield BLANK
    if found.rows:
        columns = [
            replace(column, cell=lambda row: state_span(row.status.value)) if column.sort == "status" else column
            for column in episode_columns(found.rows)
            if column.sort not in ("", "time", "change")
        ]
        yield from whole_table(columns, found.rows)
        yield BLANK
        groups = aggregate(found.rows, args.include_errors)
        yield from whole_table(group_columns(groups), groups)
        yield BLANK
        totals = total(found.rows, args.include_errors)
        yield Line(
            [*totals_spans(totals), (f" (not in it: {left_out_text(totals)})" if totals.left_out else "", "muted")]
        )
    for why, number in found.passed_over.items():
        yield line((f"Passed over {count(number, 'file')}: {why}", "muted"))
