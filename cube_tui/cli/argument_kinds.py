"""The kinds of argument that several commands take."""

import argparse
import math
import os
from collections.abc import Callable
from typing import Any

_FILES = {"bash": "_shtab_compgen_files", "zsh": "_files", "tcsh": "f"}
# With `--host` these are paths on that host, so the machine that runs the suite expands them.
_MAY_BE_A_HOSTS = ("modules", "--python")
# These change how fast a result comes or how it looks, so the last one given may win, as over a shell alias.
_MAY_BE_OVERRIDDEN = ("theme", "scorer_workers", "cluster_timeout")


class _StoreOnce(argparse.Action):
    """Stores an option's value, and refuses a second one that differs, which would silently drop the first."""

    def __call__(
        self, parser: argparse.ArgumentParser, args: argparse.Namespace, value: Any, option: str | None = None
    ) -> None:
        if option and isinstance(parser, Parser) and self.dest not in _MAY_BE_OVERRIDDEN:
            first = parser.given.setdefault(self.dest, value)
            if first != value:
                parser.error(f"{option} takes one value, and was given both {first!r} and {value!r}")
        setattr(args, self.dest, value)


class Parser(argparse.ArgumentParser):
    """A parser whose options take one value unless they say otherwise."""

    def __init__(self, *args: Any, given: dict[str, Any] | None = None, **options: Any) -> None:
        """`given` is shared with the parent parser, as an option may stand both before and after the command."""
        super().__init__(*args, **options)
        self.given = {} if given is None else given
        self.register("action", None, _StoreOnce)


def number_from(kind: Callable[[str], float], least: float, what: str) -> Callable[[str], float]:
    def parse(text: str) -> float:
        try:
            if math.isfinite(value := kind(text)) and value >= least:
                return value
        except ValueError:
            pass
        raise argparse.ArgumentTypeError(f"{text!r} is not {what}")

    return parse


whole_number = number_from(int, 0, "a whole number, 0 or more")
positive = number_from(int, 1, "a whole number, 1 or more")
seconds = number_from(float, 0.001, "a number of seconds above 0")


def add_path(parser: Any, *names: str, **options: Any) -> None:
    """Add an argument whose `~` is expanded, since a shell leaves it alone in `--csv=~/x` and in quotes."""
    if names[0] not in _MAY_BE_A_HOSTS:
        options.setdefault("type", os.path.expanduser)
    parser.add_argument(*names, **options).complete = _FILES


def add_flag(parser: Any, name: str, description: str, default: Any = False) -> None:
    parser.add_argument(name, action="store_true", default=default, help=description)
