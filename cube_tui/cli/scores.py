"""`cube-tui score`."""

import argparse
import os
import sys
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from msgspec import structs

from cube_tui.cli.errors import report
from cube_tui.cli.gates import fail_under
from cube_tui.cli.output import complain, print_lines
from cube_tui.cli.output_files import checked_outputs, takes_standard_output
from cube_tui.cli.reading import Troubles, open_client, query_from, troubles_of
from cube_tui.client.local import LocalClient
from cube_tui.export import file_kinds
from cube_tui.export.files import OutputError, OutputFile
from cube_tui.export.junit import is_our_export
from cube_tui.export.redacting import redact
from cube_tui.export.redacting_data import redacted, redacted_episode, redacted_rows
from cube_tui.export.scores import Export
from cube_tui.model.episode import ScoringError
from cube_tui.model.fields import USUAL_GROUPS
from cube_tui.protocol.answers import CountedOnce, Fields, Notices, Opened, Runs, Window
from cube_tui.protocol.requests import ListEpisodes, ListFields, ListNotices, ListRuns, OpenEpisode, Query
from cube_tui.text import count

if TYPE_CHECKING:
    from cube_tui.render.lines import Line

_MOST_REPEATS = 5  # that are printed


def command_score(args: argparse.Namespace) -> int:
    query = query_from(args)
    outputs = checked_outputs(args, csv=file_kinds.CSV, junit=file_kinds.JUNIT)
    # What an earlier run of this command wrote is no episode.
    own_export = (os.path.realpath(args.junit),) if args.junit and is_our_export(args.junit) else ()
    with open_client(args, args.paths, count_steps=True, leave_out=own_export) as client:
        return _score(client, query, args, outputs)


def _score(client: LocalClient, query: Query, args: argparse.Namespace, outputs: dict[str, OutputFile]) -> int:
    by = tuple(dict.fromkeys(args.by)) or USUAL_GROUPS
    found_any = client.ask(ListEpisodes(Query(), count=0), Window).totals.n > 0
    if not found_any:  # so no field is known, and a complaint about one would hide the cause
        query, by, args.column = Query(include_errors=query.include_errors), USUAL_GROUPS, []
    # First, as these may have more of the files read, and so find more that is wrong with them.
    fields = client.ask(
        ListFields(query, (*by, *args.column, *({query.sort} - {"episode"})), whole=bool(args.csv)), Fields
    )
    totals, troubles = fields.totals, troubles_of(client)
    if not totals.n and found_any:
        troubles.errors.append(
            ("--where", "; ".join(filter(None, [f"no episode matches {' '.join(query.filters)}", fields.hint])))
        )
    elif not totals.n and not troubles.errors:
        troubles.errors += [(path, "no episode found") for path in args.paths]
    partial = [run for run in client.ask(ListRuns(query), Runs).runs if run.partial] if totals.partial else []
    troubles.warnings += [
        f"{run.path}: run {run.name} is partial ({run.state}): {run.totals.partial}" for run in partial
    ]

    export = Export(client, query, client.scoring_config, troubles.errors, by)
    if args.json:
        more = {"warnings": troubles.warnings, "passed_over": sum(troubles.passed_over.values())}
        repeats = list(map(structs.asdict, _counted_once(client)))
        sys.stdout.writelines(export.json(args.detail, **more, counted_once=repeats))
    elif not takes_standard_output(outputs):
        columns = dict(zip(args.column, fields.resolved[len(by) :], strict=False))
        print_lines(_text(client, export, columns, troubles, args.detail), args, are_redacted=True)
    troubles.tell(with_warnings=not args.json)
    code = 2 if troubles.errors else 0
    for option, output in outputs.items():
        try:
            if not totals.n:
                complain(f"Nothing is written to {output.path}, as there is no episode.")
            elif option == "csv":
                file_kinds.check_no_column_is_lost(output, export.csv_titles())
                output.write(export.csv())
            else:
                output.write(export.junit(troubles.suite_faults))
        except OutputError as error:
            report(error)
            code = 2
    return code or fail_under(client, query, args)


def _counted_once(client: LocalClient) -> list[CountedOnce]:
    return client.ask(ListNotices(most_passed_over=0), Notices).counted_once


def _text(
    client: LocalClient, export: Export, added: dict[str, str], troubles: Troubles, detail: bool
) -> Iterator["Line"]:
    from cube_tui.render.columns import whole_table
    from cube_tui.render.episodes import episode_columns
    from cube_tui.render.groups import group_columns, summary_lines
    from cube_tui.render.lines import BLANK, heading, line
    from cube_tui.render.marks import counted_once_text, episode_name, short_path, state_span
    from cube_tui.render.scorecard import card_lines

    recorded = list(export.rows())
    rows, grouped = list(redacted_rows(recorded)), redacted(export.grouped)
    for as_recorded, row in zip(recorded, rows, strict=True) if detail else ():
        yield heading(episode_name(row), (f"  {short_path(row.path)}", "muted"))
        try:
            opened = client.ask(OpenEpisode(as_recorded.key), Opened)
            # A card also quotes the rubric and the checks, which are not part of the episode.
            card = card_lines(redacted_episode(opened.episode), opened.card, row, client.scoring_config.scorer)
            yield from (line(*((redact(text), role) for text, role in one.spans)) for one in card)
        except ScoringError as error:
            yield line((redact(str(error)), "bad"))
        yield BLANK
    if rows:
        columns = [
            replace(column, cell=lambda row: state_span(row.status.value)) if column.sort == "status" else column
            for column in episode_columns(rows, added=added)
            if column.sort in added or column.sort not in ("", "time", "change")
        ]
        yield from whole_table(columns, rows)
        yield BLANK
        yield from whole_table(group_columns(grouped.groups), grouped.groups)
        yield BLANK
        yield from summary_lines(grouped.totals)
    repeats = _counted_once(client)
    for repeat in repeats[:_MOST_REPEATS]:
        yield line((f"Counted once: {redact(counted_once_text(repeat))}", "muted"))
    if len(repeats) > _MOST_REPEATS:
        yield line((f"… and {len(repeats) - _MOST_REPEATS:,} more, which --json lists", "muted"))
    if excluded := grouped.totals.excluded:
        yield line((f"Not counted: {count(excluded, 'episode')} that the run's own tool excludes", "muted"))
    for why, number in troubles.passed_over.items():
        yield line((f"Passed over {count(number, 'file')}: {redact(why)}", "muted"))
