"""The arguments of the commands that run suites."""

import argparse
from collections.abc import Callable
from typing import Any

from cube_tui.cli.argument_kinds import add_flag, add_path, positive, seconds, whole_number


def _infra(text: str) -> str:
    if not all(text.partition(":")):
        raise argparse.ArgumentTypeError("write it as MODULE:OBJECT")
    return text


def add_python(parser: Any) -> None:
    add_path(
        parser,
        "--python",
        metavar="PATH",
        help="the cube's interpreter (default: the active or ./.venv one, else ours)",
    )


def add_suite_options(parser: argparse.ArgumentParser) -> None:
    # Left unset, these fall back to the environment, the configuration and the defaults, in that order.
    group = parser.add_argument_group("suite options", argument_default=argparse.SUPPRESS)
    add_python(group)
    group.add_argument("--task", action="append", metavar="ID", help="run only this task; repeatable")
    group.add_argument("--workers", type=whole_number, metavar="N", help="episodes at once (default 0: one a task)")
    group.add_argument("--max-steps", type=positive, metavar="N", help="steps an episode may take (default 20)")
    group.add_argument("--timeout", type=seconds, metavar="SECONDS", help="per episode (default 900)")
    group.add_argument(
        "--setup-timeout", type=seconds, metavar="SECONDS", help="for import, install and make (default 3600)"
    )
    group.add_argument("--close-timeout", type=seconds, metavar="SECONDS", help="for benchmark.close() (default 120)")
    group.add_argument(
        "--repeat", type=positive, metavar="N", help="trials of each task; differing ones are flagged as flaky"
    )
    group.add_argument("--reset-check", choices=("first", "all", "none"), help="tasks to reset twice (default first)")
    group.add_argument("--infra", type=_infra, metavar="MODULE:OBJECT", help="what to pass to the benchmark's make()")
    add_flag(group, "--stress", "also measure tasks a minute at 1, 2 and 4 workers", argparse.SUPPRESS)
    add_flag(group, "--strict", "fail on a tool error, a rejected call or any other warning", argparse.SUPPRESS)
    group.add_argument("--no-locals", action="store_false", dest="locals", help="record no variables of failing code")


def _modules(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("modules", nargs="*", metavar="MODULE", help="an entry-point name or a dotted module")
    add_flag(parser, "--all", "every module that `list` finds")


def add_run_options(run: argparse.ArgumentParser) -> None:
    _modules(run)
    add_flag(run, "--watch", "run again when a cube's source is saved, failures first")
    add_flag(run, "--paused", "hold each episode before every step")


def add_suite_commands(command: Callable[..., argparse.ArgumentParser]) -> None:
    listing = command("list", "the debug modules that can be found", json=True)
    listing.add_argument("modules", nargs="*", metavar="MODULE", help="look up these instead")
    add_python(listing.add_argument_group(argument_default=argparse.SUPPRESS))

    test = command("test", "run suites with no dashboard", json=True)
    _modules(test)
    add_path(test, "--junit", metavar="FILE", help="write JUnit XML")
    add_path(test, "--output", metavar="FILE", help="write the report of `cube test --output`")
    add_suite_options(test)
