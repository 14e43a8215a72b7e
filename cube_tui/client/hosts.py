"""This module signs in to hosts on the real terminal, before any work begins."""

from collections.abc import Iterable

from cube_tui.client import Client
from cube_tui.model.hosts import Host, HostState, settings_of
from cube_tui.protocol.answers import Done
from cube_tui.protocol.hosts import AwaitHosts, HostStates, Reconnect
from cube_tui.remote.signing_in import can_ask, sign_in


def greet_hosts(client: Client, configured: Iterable[Host], seconds: float | None = None) -> list[HostState]:
    """Try all hosts at once, let those that need a password or the like ask in turn, and return their states."""
    states = client.ask(AwaitHosts(seconds), HostStates).hosts
    signed_in = False
    for state in states:
        if state.needs_answer and can_ask() and (socket := sign_in(settings_of(state.name, configured))):
            client.ask(Reconnect(state.name, socket), Done)
            signed_in = True
    return client.ask(AwaitHosts(seconds), HostStates).hosts if signed_in else states
