"""`cube-tui report`."""

import argparse
import os

from cube_tui.cli.errors import CommandError
from cube_tui.cli.output import complain
from cube_tui.cli.output_files import checked_outputs
from cube_tui.cli.reading import open_client, query_from, troubles_of
from cube_tui.compare.messages import Sides
from cube_tui.export import file_kinds
from cube_tui.export.files import OutputFile
from cube_tui.export.report import Wanted, make_report
from cube_tui.model.fields import QueryError

_IS_MARKDOWN = {".html": False, ".htm": False, ".md": True, ".markdown": True}


def command_report(args: argparse.Namespace) -> int:
    markdown = _IS_MARKDOWN.get(os.path.splitext(args.output)[1].lower())
    if markdown is None and OutputFile(args.output, file_kinds.REPORT).is_stream:
        markdown = True
    if markdown is None:
        raise CommandError(f"--output {args.output}: the name must end in .html or .md")
    output = checked_outputs(args, output=file_kinds.REPORT)["output"]
    sides = Sides(query=query_from(args), paths=tuple(args.paths) * (len(args.paths) > 1))
    by = tuple(dict.fromkeys(args.by))
    wanted = Wanted(sides, by, args.title, tuple(args.episode), tuple(args.show), args.examples)
    with open_client(args, args.paths, count_steps=True) as client:
        try:
            output.write(make_report(client, client.scoring_config, wanted, markdown))
            refusal = ""
        except QueryError as error:
            refusal = f"cube-tui: {error}"
        troubles = troubles_of(client)
    troubles.tell(with_warnings=True)
    if refusal or not output.is_standard_output:
        complain(refusal or f"Wrote {args.output}")
    return 2 if refusal or troubles.errors else 0
