"""What must be settled with hosts on the real terminal, before any work begins."""

from collections.abc import Iterable

from cube_tui.client import Client
from cube_tui.model.hosts import Host, HostState, settings_of
from cube_tui.protocol.answers import Done
from cube_tui.protocol.hosts import AwaitHosts, HostStates, Reconnect
from cube_tui.remote.signing_in import can_ask, sign_in


def greet_hosts(client: Client, configured: Iterable[Host], seconds: float | None = None) -> list[HostState]:
    """All are tried at once, with no questions. Those that turn out to have one then ask it, in turn."""
    states = client.ask(AwaitHosts(seconds), HostStates).hosts
    signed_in = False
    for state in states:
        if state.needs_answer and can_ask() and (socket := sign_in(settings_of(state.name, configured))):
            client.ask(Reconnect(state.name, socket), Done)
            signed_in = True
    return client.ask(AwaitHosts(seconds), HostStates).hosts if signed_in else states
