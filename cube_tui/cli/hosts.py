"""Connect to the hosts that a command names, and find the suites that it is to run there."""

import argparse
from collections.abc import Sequence

from cube_tui.cli.errors import CommandError
from cube_tui.client import Client
from cube_tui.client.hosts import greet_hosts
from cube_tui.model.hosts import HostState
from cube_tui.model.paths import host_named
from cube_tui.protocol.hosts import FindSuites, SuiteNames
from cube_tui.protocol.requests import Sources

_WAIT_SECONDS = 2.0
_ONLY_HOST_WAIT_SECONDS = 5.0  # With one host there is nothing else to look at, so it gets longer.


def connect_to_hosts(client: Client, sources: Sources, paths: Sequence[str]) -> list[HostState]:
    """Connect before the dashboard takes the terminal. A slow host is waited for only if it is to run suites."""
    if sources.suite_host:
        seconds = None
    elif len({host_named(path) for path in paths}) == 1:
        seconds = _ONLY_HOST_WAIT_SECONDS
    else:
        seconds = _WAIT_SECONDS
    return greet_hosts(client, sources.hosts, seconds)


def find_suites(
    client: Client, states: Sequence[HostState], args: argparse.Namespace, python: str
) -> tuple[str, list[str]]:
    """Return the runs folder of `--host`, and the names of the suites to run there."""
    state = next(state for state in states if state.name == args.host)
    if state.phase != "connected":
        raise CommandError(f"{state.name}: {state.trouble}")
    return state.runs_folder, client.ask(FindSuites(args.host, tuple(args.modules), args.all, python), SuiteNames).names
