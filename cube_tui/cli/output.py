"""Prints styled lines, and writes the files that were asked for."""

import argparse
import os
import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING, TextIO

from cube_tui.cli.errors import CommandError
from cube_tui.text import clean

if TYPE_CHECKING:
    from cube_tui.render.lines import Line

_CODES = {
    "good": "32",
    "bad": "31",
    "warning": "33",
    "accent": "36",
    "info": "35",
    "muted": "2",
    "rule": "2",
    "strong": "1",
    "heading": "1",
}


def wants_ascii(args: argparse.Namespace) -> bool:
    return bool(getattr(args, "ascii", "utf" not in (sys.stdout.encoding or "").lower()))


def print_lines(lines: Iterable["Line"], args: argparse.Namespace, stream: TextIO | None = None) -> None:
    from cube_tui.render.lines import to_ascii

    stream = stream or sys.stdout
    colour = stream.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    colour &= not getattr(args, "ci", False)
    plain = wants_ascii(args)
    for line in lines:
        parts = []
        for text, role in line.spans:
            text = to_ascii(clean(text)) if plain else clean(text)
            codes = ";".join(_CODES[name] for name in role.split() if name in _CODES) if colour and text.strip() else ""
            parts.append(f"\x1b[{codes}m{text.rstrip()}\x1b[0m{text[len(text.rstrip()) :]}" if codes else text)
        print("".join(parts).rstrip(), file=stream)


def complain(message: str) -> None:
    print(clean(message), file=sys.stderr)


def _is_a_recording(path: str) -> bool:
    """Guards against a slip such as `--csv runs/*.jsonl`. Of JUnit XML, only our own may be replaced."""
    from cube_tui.export.junit import is_our_export
    from cube_tui.formats.decoding import Corrupt
    from cube_tui.formats.registry import reader_for
    from cube_tui.formats.source import Source

    try:
        return (
            os.path.isfile(path)
            and os.path.getsize(path) > 0
            and bool(reader_for(Source(path)))
            and not is_our_export(path)
        )
    except (Corrupt, OSError):
        return False


def check_writable(*paths: str) -> None:
    """Before the work whose result they are to hold."""
    for path in paths:
        folder = os.path.dirname(os.path.realpath(path))
        if os.path.isdir(path):
            raise CommandError(f"cannot write {path}: it is a folder")
        if not os.path.exists(path) and (not os.path.isdir(folder) or path.endswith(os.sep)):
            raise CommandError(f"cannot write {path}: there is no folder {os.path.dirname(path) or folder}")
        if not os.access(path if os.path.exists(path) else folder, os.W_OK):
            raise CommandError(f"cannot write {path}: Permission denied")
        if os.path.isfile(path) and _is_a_recording(path):
            raise CommandError(f"{path} is a recording, so it is not overwritten")
    files = [os.path.realpath(path) for path in paths if os.path.isfile(path) or not os.path.exists(path)]
    if len(set(files)) < len(files):
        raise CommandError(f"{paths[0]} is named for two outputs")


def write_file(path: str, text: str | Iterable[str], mode: str = "w") -> None:
    if mode == "w" and _is_a_recording(path):
        raise CommandError(f"{path} is a recording, so it is not overwritten")
    try:
        with open(path, mode, encoding="utf-8", newline="") as file:
            file.writelines([text] if isinstance(text, str) else text)
    except OSError as error:
        raise CommandError(f"cannot write {path}: {error.strerror}") from None
