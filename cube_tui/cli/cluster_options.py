"""These options name a Dask cluster, for running suites or for scoring."""

import argparse
import re
from typing import Any

from cube_tui.cli.arguments import positive_seconds
from cube_tui.cluster import NO_DASK, TIMEOUT_SECONDS

_ADDRESS = re.compile(r"((tcp|tls|wss?)://)?([\w.-]+|\[[\da-fA-F:.]+\]):(?P<port>\d{1,5})(/\S*)?")


def _scheduler_address(text: str) -> str:
    from importlib.util import find_spec

    if find_spec("distributed") is None:
        raise argparse.ArgumentTypeError(NO_DASK)
    found = _ADDRESS.fullmatch(text)
    if not found or not 0 < int(found["port"]) < 2**16:
        raise argparse.ArgumentTypeError(f"{text!r} is not a scheduler's address, such as tcp://head-node:8786")
    return text


def add_cluster_options(parser: Any) -> None:
    parser.add_argument(
        "--cluster",
        type=_scheduler_address,
        default=argparse.SUPPRESS,
        metavar="ADDRESS",
        help="spread the work over this Dask scheduler's workers",
    )
    parser.add_argument(
        "--cluster-timeout",
        type=positive_seconds,
        default=argparse.SUPPRESS,
        metavar="SECONDS",
        help=f"how long to wait for the scheduler, and for a worker (default {TIMEOUT_SECONDS:g})",
    )
