"""These are the kinds of argument, and the small flags, that many commands take."""

import argparse
import contextlib
import math
import os
from collections.abc import Callable
from typing import Any

from cube_tui.model.paths import is_host_name

_COMPLETE_FILES = {"bash": "_shtab_compgen_files", "zsh": "_files", "tcsh": "f"}
# With `--host` these are paths on that host, so the machine that runs the suite expands them.
_MAY_BE_REMOTE = ("modules", "--python")
# These change how fast a result comes or how it looks, so the last one given may win, as over a shell alias.
_MAY_BE_OVERRIDDEN = ("theme", "scorer_workers", "cluster_timeout")


class _StoreOnce(argparse.Action):
    """Store an option's value, and refuse a second one that differs, which would silently drop the first."""

    def __call__(
        self, parser: argparse.ArgumentParser, args: argparse.Namespace, value: Any, option: str | None = None
    ) -> None:
        if option and isinstance(parser, Parser) and self.dest not in _MAY_BE_OVERRIDDEN:
            first = parser.given.setdefault(self.dest, value)
            if first != value:
                parser.error(f"{option} takes one value, and was given both {first!r} and {value!r}")
        setattr(args, self.dest, value)


class _HelpFormatter(argparse.HelpFormatter):
    """Keep the usage line short, since the options are listed below it, and keep the description's paragraphs."""

    def add_usage(self, usage: str | None, actions: Any, groups: Any, prefix: str | None = None) -> None:
        needed = [action for action in actions if action.required or not action.option_strings]
        the_rest = argparse.Action(["options"], dest="options", nargs=0)  # This is printed as "[options]".
        super().add_usage(usage, [the_rest, *needed], [], prefix)

    def add_text(self, text: str | None) -> None:
        for paragraph in (text or "").split("\n\n"):
            super().add_text(paragraph or None)


class Parser(argparse.ArgumentParser):
    """This parser's options take one value unless they say otherwise, and cannot be abbreviated."""

    def __init__(self, given: dict[str, Any] | None = None, **options: Any) -> None:
        super().__init__(allow_abbrev=False, formatter_class=_HelpFormatter, **options)
        # A command's parser shares this with the main one, as an option may stand both before and after the command.
        self.given = {} if given is None else given
        self.register("action", None, _StoreOnce)


def number_type(convert: Callable[[str], float], least: float, description: str) -> Callable[[str], float]:
    """Return an argument type for finite numbers from `least` up. Its error says that a value is not `description`."""

    def parse(text: str) -> float:
        with contextlib.suppress(ValueError):
            value = convert(text)
            if math.isfinite(value) and value >= least:
                return value
        raise argparse.ArgumentTypeError(f"{text!r} is not {description}")

    return parse


any_number = number_type(float, -math.inf, "a number")
whole_number = number_type(int, 0, "a whole number, 0 or more")
positive_number = number_type(int, 1, "a whole number, 1 or more")
positive_seconds = number_type(float, 0.001, "a number of seconds above 0")


def host_name(text: str) -> str:
    if not is_host_name(text):
        raise argparse.ArgumentTypeError(f"{text!r} is no host's name")
    return text


def add_path(parser: Any, name: str, **options: Any) -> None:
    """Add an argument whose `~` is expanded, since a shell leaves it alone in `--csv=~/x` and in quotes."""
    if name not in _MAY_BE_REMOTE:
        options.setdefault("type", os.path.expanduser)
    parser.add_argument(name, **options).complete = _COMPLETE_FILES


def add_flag(parser: Any, name: str, description: str, default: Any = False) -> None:
    parser.add_argument(name, action="store_true", default=default, help=description)


def add_repeatable(parser: Any, name: str, metavar: str, description: str) -> None:
    parser.add_argument(name, action="append", default=[], metavar=metavar, help=f"{description}; repeatable")


def add_paths(parser: argparse.ArgumentParser) -> None:
    add_path(parser, "paths", nargs="+", metavar="PATH", help="a file or folder of recordings, or HOST:PATH over ssh")


def add_json_flag(parser: argparse.ArgumentParser) -> None:
    add_flag(parser, "--json", "print one JSON document")


def add_force_flag(parser: argparse.ArgumentParser) -> None:
    add_flag(parser, "--force", "replace a file that is not cube-tui's own earlier output")


def add_output_option(parser: argparse.ArgumentParser) -> None:
    add_path(parser, "--output", metavar="FILE", help="write this file (default: print the text)")
    add_force_flag(parser)


def add_redaction_flag(parser: Any, where: str = "what is printed and written") -> None:
    add_flag(parser, "--no-redact", f"leave secrets in {where}", argparse.SUPPRESS)
