"""Turn a command's options into the files that it writes."""

import argparse
import os

from cube_tui.cli.errors import CommandError
from cube_tui.export.files import FileKind, OutputFile


def checked_outputs(args: argparse.Namespace, **kinds: FileKind) -> dict[str, OutputFile]:
    """Return the files that these options name, by option. Raise at once if one of them could not be written."""
    outputs = {}
    for option, kind in kinds.items():
        if path := getattr(args, option):
            outputs[option] = OutputFile(path, kind, args.force)
    printed = [f"--{option}" for option, output in outputs.items() if output.is_standard_output]
    if getattr(args, "json", False):
        printed.append("--json")
    if len(printed) > 1:
        raise CommandError(f"{printed[0]} and {printed[1]} would both write to standard output; give one a file")
    files = [output for output in outputs.values() if not output.is_stream]
    if len({os.path.realpath(output.path) for output in files}) < len(files):
        raise CommandError(f"{files[0].path} is named for two outputs")
    for output in outputs.values():
        output.check()
    return outputs


def takes_standard_output(outputs: dict[str, OutputFile]) -> bool:
    return any(output.is_standard_output for output in outputs.values())
