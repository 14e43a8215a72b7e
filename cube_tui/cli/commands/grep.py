"""Search every transcript for a text.

The exit code is 0 if there is a hit, 1 if there is none, and 2 if something could not be searched.
"""

import argparse
import sys
from collections.abc import Iterator

from msgspec import structs

from cube_tui.cli.arguments import add_flag, add_json_flag, positive_number
from cube_tui.cli.output import complain, print_lines
from cube_tui.cli.reading import add_reading_options, open_unscored, problems_of, query_from
from cube_tui.client import Client
from cube_tui.export.json_text import SCHEMA, strict_json
from cube_tui.export.matches import match_json
from cube_tui.search.matching import compile_regex
from cube_tui.search.messages import FoundHit, Hits, SearchText
from cube_tui.text import count

_HITS_PER_REQUEST = 20_000


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("text", metavar="TEXT", help="any part of a word or a phrase, in any case")
    add_flag(parser, "--regex", "take TEXT as a regular expression")
    sections = ("prompts", "agent", "calls", "results", "errors")
    parser.add_argument(
        "--in", dest="only", choices=sections, default="", help="look only in that part of a transcript"
    )
    parser.add_argument(
        "--most", type=positive_number, metavar="N", help="print only the first N hits, and count them all"
    )
    add_reading_options(parser)
    add_json_flag(parser)


def run(args: argparse.Namespace) -> int:
    request = SearchText(query_from(args), args.text, args.regex, count=0, only=args.only)
    if args.regex:
        compile_regex(args.text)  # A mistake is reported before any file is read.
    with open_unscored(args, args.paths) as client:
        client.score_to_filter(request.query)
        hits = client.ask(request, Hits)
        shown = min(hits.size, args.most or hits.size)
        # Each hit is printed with its episode's status.
        client.score_only(hit.row for hit in _first_hits(client, request, shown))
        found = _first_hits(client, request, shown)
        if args.json:
            matches = list(map(match_json, found))
        elif hits.size:
            from cube_tui.render.hits import hit_line

            print_lines((hit_line(hit, hits.runs > 1) for hit in found), args)
        problems = problems_of(client)
    if not hits.searched + hits.unsearched:
        problems.add_nothing_found(args)
    unsearched = hits.unsearched + hits.undecided
    if args.json:
        counts = {"n": hits.size, "episodes": hits.episodes, "searched": hits.searched, "unsearched": unsearched}
        print(strict_json({"schema": SCHEMA, "matches": matches, **counts, **problems.as_json()}))
    elif sys.stdout.isatty() or unsearched or hits.size > shown:
        sys.stdout.flush()
        left_out = f"; {unsearched:,} could not be searched" if unsearched else ""
        complain(f"{count(hits.size, 'hit')} in {hits.episodes:,} of {count(hits.searched, 'episode')}{left_out}")
    if problems.report(args) or unsearched:
        return 2
    return 0 if hits.size else 1


def _first_hits(client: Client, request: SearchText, number: int) -> Iterator[FoundHit]:
    for start in range(0, number, _HITS_PER_REQUEST):
        page = structs.replace(request, place=start, count=min(_HITS_PER_REQUEST, number - start))
        yield from client.ask(page, Hits).found
