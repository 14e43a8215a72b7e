"""These messages are about other machines, and about the suites that run on them."""

from typing import Any

from cube_tui.model.episode import Episode
from cube_tui.model.hosts import HostState
from cube_tui.model.suite import SuiteRun
from cube_tui.protocol.answers import Answer
from cube_tui.protocol.requests import Request


class AwaitHosts(Request, frozen=True):
    """Ask for the hosts' states. The answer comes once each host has been tried, or when the time is up."""

    seconds: float | None = None
    only: str = ""  # If given, only this host is awaited.


class HostStates(Answer):
    hosts: list[HostState]


class Reconnect(Request, frozen=True):
    """Connect again at once, through the connection that ssh shares at `socket` if one is given."""

    host: str
    socket: str = ""


class FindSuites(Request, frozen=True):
    """Ask which suites the names on a command line stand for on that host."""

    host: str
    names: tuple[str, ...]
    every: bool = False
    python: str = ""


class SuiteNames(Answer):
    names: list[str]


class StartSuite(Request, frozen=True):
    """Start a suite in `folder`, which is a new one in the host's runs folder."""

    folder: str
    name: str
    options: dict[str, Any]
    after: tuple[str, ...] = ()
    earlier: dict[str, bool] | None = None


class OrderSuite(Request, frozen=True):
    folder: str
    do: str
    details: dict[str, Any] | None = None


class ReadSuite(Request, frozen=True):
    folder: str
    full: bool = False


class SuiteResult(Answer):
    run: SuiteRun
    episodes: list[Episode]
    reports: list[dict[str, Any]]
    alive: bool  # This says whether its supervisor was alive just before the run was read.
