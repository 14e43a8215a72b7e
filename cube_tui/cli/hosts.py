"""Suites on another machine, `cube-tui install`, and `cube-tui serve`, which is that machine's end of the link."""

import argparse
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING

from cube_tui.cli.errors import CommandError
from cube_tui.model.host_paths import host_named, is_host_name

if TYPE_CHECKING:
    from cube_tui.client import Client
    from cube_tui.model.hosts import HostState
    from cube_tui.protocol.requests import Sources
    from cube_tui.suites.options import SuiteOptions

_SECONDS, _ALONE_SECONDS = 2.0, 5.0


def command_serve(_: argparse.Namespace) -> int:
    if sys.stdin.isatty():
        raise CommandError("another cube-tui starts this over ssh. Name HOST:PATH, as in: cube-tui watch gpu1:runs")
    from cube_tui.remote.serving import main

    main()


def command_install(args: argparse.Namespace) -> int:
    from cube_tui import __version__
    from cube_tui.cli.output import complain
    from cube_tui.model.hosts import settings_of
    from cube_tui.remote.installing import COMMAND, ENVIRONMENT, install
    from cube_tui.remote.ssh import LinkError, named_remote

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


def add_install_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("names", metavar="HOST", nargs="+", type=_host_name, help="as ssh knows it")


def _host_name(text: str) -> str:
    if not is_host_name(text):
        raise argparse.ArgumentTypeError(f"{text!r} is no host's name")
    return text


def greet(client: "Client", sources: "Sources", paths: Sequence[str]) -> list["HostState"]:
    """Before the dashboard takes the terminal. A host that is slow to answer is not waited for."""
    from cube_tui.client.hosts import greet_hosts

    alone = len({host_named(path) for path in paths}) == 1  # so there is nothing else to look at
    return greet_hosts(client, sources.hosts, None if sources.suite_host else _ALONE_SECONDS if alone else _SECONDS)


def options_for_a_host(args: argparse.Namespace) -> "SuiteOptions":
    from cube_tui.cli.options import suite_options
    from cube_tui.settings.config import load_settings

    for flag in ("pdb", "watch"):
        if getattr(args, flag, False):
            raise CommandError(f"--{flag} works on this machine only. Use: ssh -t {args.host} cube-tui ... --{flag}")
    if not (args.modules or args.all):
        raise CommandError("name a module, or use --all")
    options = suite_options(args)
    # The configured interpreter is this machine's.
    return options._replace(python="") if options.python == load_settings().get("python") else options


def find_suites(
    client: "Client", states: Sequence["HostState"], args: argparse.Namespace, python: str
) -> tuple[str, list[str]]:
    """The host's runs folder, and the names of the suites to run there."""
    from cube_tui.protocol.hosts import FindSuites, SuiteNames

    state = next(state for state in states if state.name == args.host)
    if state.phase != "connected":
        raise CommandError(f"{state.name}: {state.trouble}")
    return state.runs_folder, client.ask(FindSuites(args.host, tuple(args.modules), args.all, python), SuiteNames).names
