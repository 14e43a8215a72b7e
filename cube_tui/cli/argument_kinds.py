"""The kinds of argument that several commands take."""

import argparse
import math
from collections.abc import Callable
from typing import Any

_FILES = {"bash": "_shtab_compgen_files", "zsh": "_files", "tcsh": "f"}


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
    parser.add_argument(*names, **options).complete = _FILES


def add_flag(parser: Any, name: str, description: str, default: Any = False) -> None:
    parser.add_argument(name, action="store_true", default=default, help=description)
