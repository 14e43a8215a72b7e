"""The entry point."""

import argparse
import atexit
import gc
import importlib
import io
import os
import sys
from collections.abc import Sequence

from cube_tui.cli.commands import COMMANDS, HOME, REDACTED_COMMANDS, build_parser
from cube_tui.cli.errors import report
from cube_tui.export.redacting import set_redaction
from cube_tui.settings.config import load_settings
from cube_tui.settings.folders import make_folders_private

_READING_MODULES = ("scores", "status", "comparing", "searching", "reviewing", "episodes")


def _wants_redaction(args: argparse.Namespace) -> bool:
    """In the dashboard, it applies only to exports and reports."""
    is_dashboard = COMMANDS.get(args.command, HOME).module == "dashboard"
    may_be_passed_on = args.command in REDACTED_COMMANDS or is_dashboard or getattr(args, "markdown", False)
    return may_be_passed_on and "no_redact" not in args


def main(argv: Sequence[str] | None = None) -> int:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")
    argv = sys.argv[1:] if argv is None else argv
    args = build_parser(*argv[:1]).parse_args(argv)
    command = COMMANDS.get(args.command, HOME)
    try:
        set_redaction(_wants_redaction(args))
        if args.command not in ("schema", "completion"):
            make_folders_private(getattr(args, "paths", ()))
        if args.command not in ("doctor", "schema", "completion", "serve"):
            for name, value in load_settings().items():
                vars(args).setdefault(name, value)
        if command.module in _READING_MODULES:
            gc.set_threshold(100_000)  # importing and reading make many objects, and little garbage
            atexit.register(gc.freeze)  # nor need any be collected on the way out
        module = importlib.import_module(f"cube_tui.cli.{command.module}")
        code: int = getattr(module, f"command_{args.command or 'home'}")(args)
        sys.stdout.flush()
        return code
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except KeyboardInterrupt:
        return 130
    except Exception as error:
        report(error)
        return 2
