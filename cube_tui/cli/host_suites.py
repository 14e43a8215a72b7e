"""`cube-tui test --host`: starts the suites there, and follows them from here."""

import argparse
import time
from typing import TextIO

from cube_tui.cli.errors import CommandError
from cube_tui.cli.hosts import find_suites, options_for_a_host
from cube_tui.cli.output import complain
from cube_tui.cli.suite_reports import Progress, Result
from cube_tui.cli.suites import Machine, catch_interrupts, follow
from cube_tui.client import Client, Kind
from cube_tui.client.local import LocalClient
from cube_tui.model.episode import ScoringError
from cube_tui.protocol.answers import Done
from cube_tui.protocol.hosts import AwaitHosts, HostStates, OrderSuite, ReadSuite, StartSuite, SuiteResult
from cube_tui.protocol.messages import AnyRequest
from cube_tui.protocol.requests import Sources
from cube_tui.suites.supervision.launch import new_folder, unusual

_REST_SECONDS = 0.25
_RECONNECT_SECONDS = 30.0  # for a lost host to come back


class _Host(Machine):
    def __init__(self, client: Client, name: str, interrupts: list[int]) -> None:
        self._client, self._name, self._interrupts = client, name, interrupts
        self.folders: list[str] = []
        self.last_read: SuiteResult | None = None

    def progress(self, folder: str, args: argparse.Namespace, stream: TextIO) -> Progress:
        return _Progress(self, folder, args, stream)

    def is_alive(self, folder: str) -> bool:
        if self.last_read and self.last_read.alive:
            time.sleep(_REST_SECONDS)
        self.last_read = self.ask(ReadSuite(folder), SuiteResult)
        return self.last_read.alive

    def order(self, folder: str, do: str) -> None:
        self.ask(OrderSuite(folder, do), Done)

    def _is_connected(self) -> bool:
        return self._client.ask(AwaitHosts(0), HostStates).hosts[0].phase == "connected"

    def ask(self, request: AnyRequest, kind: type[Kind]) -> Kind:
        """Again, if the link is lost meanwhile."""
        while True:
            try:
                return self._client.ask(request, kind)
            except ScoringError:
                if self._is_connected():
                    raise
            self._await_return()

    def _await_return(self) -> None:
        complain(f"{self._name} was lost; its suites go on. Connecting again…")
        deadline, interrupts = time.monotonic() + _RECONNECT_SECONDS, len(self._interrupts)
        while not self._is_connected():
            if time.monotonic() > deadline or len(self._interrupts) > interrupts:
                following = f" Follow them with: cube-tui watch {' '.join(self.folders)}" if self.folders else ""
                raise CommandError(f"{self._name} is out of reach, and its suites go on.{following}")
            time.sleep(_REST_SECONDS)


class _Progress(Progress):
    def __init__(self, host: _Host, folder: str, args: argparse.Namespace, stream: TextIO) -> None:
        super().__init__(folder, args, stream)
        self._host = host

    def _read(self, full: bool) -> Result:
        read = (None if full else self._host.last_read) or self._host.ask(ReadSuite(self._folder, full), SuiteResult)
        return Result(read.run, read.episodes, read.reports)


def run_on_host(args: argparse.Namespace) -> list[Result]:
    options = options_for_a_host(args)
    with LocalClient(Sources(hosts=getattr(args, "hosts", ()), suite_host=args.host, index_megabytes=0)) as client:
        parent, names = find_suites(client, client.ask(AwaitHosts(), HostStates).hosts, args, options.python)
        interrupts = catch_interrupts()
        host = _Host(client, args.host, interrupts)
        for name in names:
            host.folders.append(folder := new_folder(parent, name))
            host.ask(StartSuite(folder, name, unusual(options), tuple(host.folders[:-1])), Done)
        return follow(host.folders, args, interrupts, host)
