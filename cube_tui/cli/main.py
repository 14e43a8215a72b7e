"""The entry point."""

import atexit
import gc
import importlib
import io
import os
import sys
from collections.abc import Sequence

from cube_tui.cli.commands import COMMANDS, HOME, build_parser
from cube_tui.cli.errors import report
from cube_tui.settings.config import load_settings

_READING_MODULES = ("scores", "status", "comparing", "searching", "reviewing", "episodes")


def main(argv: Sequence[str] | None = None) -> int:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")
    argv = sys.argv[1:] if argv is None else argv
    args = build_parser(*argv[:1]).parse_args(argv)
    command = COMMANDS.get(args.command, HOME)
    try:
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
