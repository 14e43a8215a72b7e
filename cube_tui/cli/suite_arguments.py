"""The arguments of the commands that run suites."""

import argparse
import os
from typing import Any

from cube_tui.cli.argument_kinds import add_flag, add_path, positive, seconds, whole_number
from cube_tui.cli.cluster_arguments import add_cluster_options
from cube_tui.model.host_paths import is_host_name

_MODULE = "an entry-point name, a dotted module, or the path of a project, a package or a debug.py"


def _infra(text: str) -> str:
    if not all(text.partition(":")):
        raise argparse.ArgumentTypeError("write it as MODULE:OBJECT")
    return text


def _host(text: str) -> str:
    if text and not is_host_name(text):
        raise argparse.ArgumentTypeError(f"{text!r} is no host's name")
    return text


def add_python(parser: Any) -> None:
    add_path(
        parser,
        "--python",
        metavar="PATH",
        help="the cube's interpreter (default: the active or the nearest .venv, else ours)",
    )


def _running_options(parser: argparse.ArgumentParser) -> Any:
    # Left unset, these fall back to the environment, the configuration and the defaults, in that order.
    group = parser.add_argument_group("suite options", argument_default=argparse.SUPPRESS)
    add_python(group)
    group.add_argument("--task", action="append", metavar="ID", help="run only this task; a glob; repeatable")
    group.add_argument("--workers", type=whole_number, metavar="N", help="episodes at once (default 0: one a task)")
    group.add_argument("--timeout", type=seconds, metavar="SECONDS", help="per episode (default 900)")
    group.add_argument(
        "--setup-timeout", type=seconds, metavar="SECONDS", help="for import, install and make (default 3600)"
    )
    group.add_argument("--close-timeout", type=seconds, metavar="SECONDS", help="for benchmark.close() (default 120)")
    group.add_argument("--infra", type=_infra, metavar="MODULE:OBJECT", help="what to pass to the benchmark's make()")
    group.add_argument("--no-locals", action="store_false", dest="locals", help="record no variables of failing code")
    return group


def _judging_options(group: Any, repeat: str) -> None:
    group.add_argument("--max-steps", type=positive, metavar="N", help="steps an episode may take (default 20)")
    group.add_argument("--repeat", type=positive, metavar="N", help=repeat)
    add_flag(group, "--strict", "fail on a tool error, a rejected call or any other warning", argparse.SUPPRESS)


def add_suite_options(parser: argparse.ArgumentParser) -> None:
    group = _running_options(parser)
    _judging_options(group, "trials of each task; differing ones are flagged as flaky")
    group.add_argument("--reset-check", choices=("all", "first", "none"), help="tasks to reset twice (default all)")
    group.add_argument(
        "--no-reset-check", action="store_const", const="none", dest="reset_check", help="reset none twice"
    )
    add_flag(group, "--stress", "also measure tasks a minute at 1, 2 and 4 workers", argparse.SUPPRESS)
    add_flag(group, "--audit", "also fail each task that pays an agent for doing nothing", argparse.SUPPRESS)
    add_cluster_options(group)


class _WatchPath(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, args: argparse.Namespace, path: Any, *_: Any) -> None:
        if not os.path.exists(path):
            parser.error(f"--watch-path {path} does not exist")
        args.watch, args.watch_paths = True, (*getattr(args, "watch_paths", ()), os.path.abspath(path))


def _modules(parser: argparse.ArgumentParser) -> None:
    add_path(parser, "modules", nargs="*", metavar="MODULE", help=_MODULE)
    add_flag(parser, "--all", "every module that `list` finds")
    parser.add_argument("--host", type=_host, default="", help="run there, over ssh; modules and paths are that host's")


def add_run_options(run: argparse.ArgumentParser) -> None:
    _modules(run)
    add_flag(run, "--watch", "run again when a cube's source is saved, failures first")
    add_path(
        run,
        "--watch-path",
        action=_WatchPath,
        default=argparse.SUPPRESS,
        metavar="PATH",
        help="--watch, and also this file or folder; repeatable",
    )
    add_flag(run, "--paused", "hold each episode before every step")


def add_list_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("modules", nargs="*", metavar="MODULE", help="look up these instead")
    add_python(parser.add_argument_group(argument_default=argparse.SUPPRESS))


def add_test_arguments(parser: argparse.ArgumentParser) -> None:
    _modules(parser)
    add_path(parser, "--junit", metavar="FILE", help="write JUnit XML; - is standard output")
    add_path(parser, "--output", metavar="FILE", help="write the report of `cube test --output`; - is standard output")
    add_flag(parser, "--pdb", "run under pdb, one task at a time and with no timeouts")
    add_flag(parser, "--ci", "no colour, as in `cube test --ci`")
    add_suite_options(parser)


def add_why_arguments(parser: argparse.ArgumentParser) -> None:
    add_path(parser, "module", metavar="MODULE", help=_MODULE)
    _judging_options(_running_options(parser), "the least number of trials alone, and in a row (default 5)")


def add_replay_arguments(parser: argparse.ArgumentParser) -> None:
    add_path(parser, "run", metavar="RUN", help="its folder, as `runs` lists it")
    _running_options(parser)
