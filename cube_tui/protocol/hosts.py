"""Requests about other machines, and about the suites that run on them."""

from typing import Any

from cube_tui.model.episode import Episode
from cube_tui.model.hosts import HostState
from cube_tui.model.suite import SuiteRun
from cube_tui.protocol.answers import Answer
from cube_tui.protocol.requests import Request


class AwaitHosts(Request, frozen=True):
    """Answered once each host has been tried, or when the time is up."""

    seconds: float | None = None
    only: str = ""  # this host


class HostStates(Answer):
    hosts: list[HostState]


class Reconnect(Request, frozen=True):
    """At once, and through the connection that ssh shares at `socket`, if one is given."""

    host: str
    socket: str = ""


class FindSuites(Request, frozen=True):
    """What the names on a command line stand for there."""

    host: str
    names: tuple[str, ...]
    every: bool = False
    python: str = ""


class SuiteNames(Answer):
    names: list[str]


class StartSuite(Request, frozen=True):
    """`folder` is a new one in the host's runs folder."""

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
    alive: bool  # its supervisor, just before it was read
