"""`cube-tui grep` and `cube-tui tools`."""

import argparse
import sys
from collections.abc import Iterator
from typing import Any

from msgspec import structs

from cube_tui.cli.output import complain, print_lines
from cube_tui.cli.reading import Troubles, open_client, open_unscored, query_from, troubles_of
from cube_tui.client import Client
from cube_tui.export.json_text import SCHEMA, strict_json
from cube_tui.export.matches import match_json
from cube_tui.search.matching import compiled
from cube_tui.search.messages import CountTools, FoundHit, Hits, SearchText, Tools, ToolTotals
from cube_tui.text import count

_PAGE = 20_000


def _note_if_empty(troubles: Troubles, episodes: int, args: argparse.Namespace) -> None:
    """With nothing to look in, finding nothing says nothing."""
    if not episodes and args.where:
        troubles.errors.append(("--where", f"no episode matches {' '.join(args.where)}"))
    elif not episodes and not troubles.errors:
        troubles.errors += [(path, "no episode found") for path in args.paths]


def _document(troubles: Troubles, **fields: Any) -> str:
    errors = [{"path": path, "message": message} for path, message in troubles.errors]
    return strict_json({"schema": SCHEMA, **fields, "errors": errors, "warnings": troubles.warnings})


def _every_hit(client: Client, request: SearchText, most: int) -> Iterator[FoundHit]:
    for place in range(0, most, _PAGE):
        yield from client.ask(structs.replace(request, place=place, count=min(_PAGE, most - place)), Hits).found


def command_grep(args: argparse.Namespace) -> int:
    request = SearchText(query_from(args), args.text, args.regex, count=0, only=args.only)
    if args.regex:
        compiled(args.text)  # a slip is reported before any file is read
    with open_unscored(args, args.paths) as client:
        client.score_to_filter(request.query)
        hits = client.ask(request, Hits)
        most = min(hits.size, args.most or hits.size)
        # Each hit is printed with its episode's status.
        client.score_only(one.row for one in _every_hit(client, request, most))
        found = _every_hit(client, request, most)
        if args.json:
            matches = list(map(match_json, found))
        elif hits.size:
            from cube_tui.render.hits import hit_line

            print_lines((hit_line(one, hits.runs > 1) for one in found), args)
        troubles = troubles_of(client)
    _note_if_empty(troubles, hits.searched + hits.unsearched, args)
    unsearched = hits.unsearched + hits.undecided
    if args.json:
        counts = {"n": hits.size, "episodes": hits.episodes, "searched": hits.searched, "unsearched": unsearched}
        print(_document(troubles, matches=matches, **counts))
    elif sys.stdout.isatty() or unsearched or hits.size > (args.most or hits.size):
        sys.stdout.flush()
        left_out = f"; {unsearched:,} could not be searched" * bool(unsearched)
        complain(f"{count(hits.size, 'hit')} in {hits.episodes:,} of {count(hits.searched, 'episode')}{left_out}")
    troubles.tell(with_warnings=not args.json)
    return 2 if troubles.errors or unsearched else 0 if hits.size else 1


def _tool(tool: ToolTotals, answer: Tools) -> dict[str, Any]:
    return {
        **structs.asdict(tool),
        "error_rate": tool.errors / tool.calls,
        "mean_seconds": None if tool.seconds is None else tool.seconds / tool.timed,
        "in_passes": tool.passes / answer.passes if answer.passes else None,
        "in_failures": tool.failures / answer.failures if answer.failures else None,
    }


def command_tools(args: argparse.Namespace) -> int:
    with open_client(args, args.paths) as client:
        answer = client.ask(CountTools(query_from(args)), Tools)
        troubles = troubles_of(client)
    _note_if_empty(troubles, answer.totals.n, args)
    if args.json:
        counts = {"n": answer.totals.n, "passes": answer.passes, "failures": answer.failures, "unknown": answer.unknown}
        print(_document(troubles, tools=[_tool(tool, answer) for tool in answer.tools], **counts))
    elif answer.totals.n:
        from cube_tui.render.columns import whole_table
        from cube_tui.render.lines import line
        from cube_tui.render.tools import tool_columns

        table = whole_table(tool_columns(answer), answer.tools) if answer.tools else [line("No call is recorded.")]
        of = f"{count(answer.totals.n, 'episode')}: {answer.passes:,} passed and {answer.failures:,} failed"
        unknown = f", apart from {answer.unknown:,} whose calls are not known" * bool(answer.unknown)
        print_lines([*table, line((of + unknown, "muted"))], args)
    troubles.tell(with_warnings=not args.json)
    return 2 if troubles.errors else 0
