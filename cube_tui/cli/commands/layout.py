"""Write a first layout for a harness's own JSON, and show the episodes that it gives.

All that is printed is YAML, with the episodes as comments, so it can be saved as it is.
"""

import argparse
import contextlib
import itertools
import os
import shlex
import tempfile
from collections.abc import Iterator

from cube_tui.cli.arguments import add_output_option, add_path, add_redaction_flag
from cube_tui.cli.errors import CommandError
from cube_tui.cli.output import complain
from cube_tui.export import file_kinds
from cube_tui.export.files import OutputFile
from cube_tui.export.redacting import redact
from cube_tui.formats import registry
from cube_tui.formats.io.decoding import Corrupt, cause_of
from cube_tui.formats.io.source import Source
from cube_tui.formats.layout.draft import draft_layout
from cube_tui.formats.layout.schema import load_layout
from cube_tui.model.episode import Episode
from cube_tui.model.paths import host_named
from cube_tui.text import clean, score_text, shorten

_EPISODES_SHOWN = 5


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_path(parser, "path", metavar="FILE", help="one of the harness's files of results")
    add_output_option(parser)
    add_redaction_flag(parser)


def run(args: argparse.Namespace) -> int:
    if host := host_named(args.path):
        raise CommandError(f"a layout is drafted from a file on this machine, so copy one here from {host}")
    path = os.path.realpath(args.path)
    with contextlib.suppress(Corrupt, OSError):
        complain(f"warning: {args.path} is already read as {registry.reader_for(Source(path)).name}")
    try:
        text = draft_layout(Source(path))
        comments = list(_preview(path, text))
    except (Corrupt, OSError) as error:
        raise CommandError(f"{args.path}: {cause_of(error)}") from None
    output = OutputFile(args.output or "-", file_kinds.LAYOUT, args.force)
    saved = "FILE.yaml" if output.is_standard_output else shlex.quote(args.output)
    comments += ["", f"Check the guesses, then: cube-tui score {shlex.quote(args.path)} --layout {saved}"]
    if not output.is_standard_output:
        output.write(text)
    print(text)
    for comment in comments:
        print("#", *clean(redact(comment)).splitlines())
    return 0


def _preview(path: str, text: str) -> Iterator[str]:
    with tempfile.NamedTemporaryFile("w", suffix=".yaml", encoding="utf-8") as file:
        print(text, file=file, flush=True)
        source = Source(path, full=True, layouts=(load_layout(file.name),))
    episodes = list(itertools.islice(registry.read_episodes(source), _EPISODES_SHOWN))
    table = [("TASK", "MODEL", "STATUS", "SCORE", "CALLS", "FIRST TOOLS"), *map(_cells, episodes)]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    yield "The first episodes that it gives:"
    yield from ("  ".join(map(str.ljust, cells, widths)).rstrip() for cells in table)
    yield from (f"error: {error}" for error in source.errors[:_EPISODES_SHOWN])


def _cells(episode: Episode) -> tuple[str, ...]:
    tools = ", ".join(call.tool for call in episode.calls[:3])
    cells = (
        episode.task,
        episode.model,
        episode.status.value,
        score_text(episode.reward),
        str(len(episode.calls)),
        tools,
    )
    return tuple(shorten(redact(cell), 40) for cell in cells)
