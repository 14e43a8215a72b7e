"""Put this version of cube-tui on other machines, over ssh, so that HOST:PATH and --host work with them."""

import argparse

from cube_tui import __version__
from cube_tui.cli.arguments import host_name
from cube_tui.cli.output import complain
from cube_tui.model.hosts import settings_of
from cube_tui.remote.installing import COMMAND, ENVIRONMENT, install
from cube_tui.remote.ssh import LinkError, named_remote


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("names", metavar="HOST", nargs="+", type=host_name, help="a host's name, as ssh knows it")


def run(args: argparse.Namespace) -> int:
    failed = False
    for name in args.names:
        host = settings_of(name, getattr(args, "hosts", ()))
        print(f"{name}: installing cube-tui {__version__} into {ENVIRONMENT}", flush=True)
        try:
            install(host)
        except LinkError as error:
            failed = True
            complain(f"error: {name}: {error.why}")
            continue
        print(f"{name}: installed as {COMMAND}", flush=True)
        if remote := named_remote(host):
            complain(f"warning: {name}: your settings start another command there: {remote}")
    return 2 if failed else 0
