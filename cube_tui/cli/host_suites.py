"""Start suites on another machine, and follow them from here, for `test --host`."""

import argparse
import time
from typing import TextIO, TypeVar

from cube_tui.cli.errors import CommandError
from cube_tui.cli.following import Machine, catch_interrupts, follow
from cube_tui.cli.hosts import find_suites
from cube_tui.cli.output import complain
from cube_tui.cli.suite_options import host_suite_options
from cube_tui.cli.suite_reports import ProgressPrinter, SuiteRecord
from cube_tui.client import Client
from cube_tui.client.local import LocalClient
from cube_tui.model.episode import ScoringError
from cube_tui.protocol.answers import Answer, Done
from cube_tui.protocol.hosts import AwaitHosts, HostStates, OrderSuite, ReadSuite, StartSuite, SuiteResult
from cube_tui.protocol.requests import Request, Sources
from cube_tui.suites.supervision.launch import new_folder, non_default_options

_Answer = TypeVar("_Answer", bound=Answer)
_POLL_SECONDS = 0.25
_RECONNECT_SECONDS = 30.0  # A lost host has this long to come back.


class _RemoteMachine(Machine):
    def __init__(self, client: Client, name: str, interrupts: list[int]) -> None:
        self._client = client
        self._name = name
        self._interrupts = interrupts
        self.folders: list[str] = []
        self.last_read: SuiteResult | None = None

    def progress(self, folder: str, args: argparse.Namespace, stream: TextIO) -> ProgressPrinter:
        return _RemoteProgressPrinter(self, folder, args, stream)

    def is_alive(self, folder: str) -> bool:
        if self.last_read and self.last_read.alive:
            time.sleep(_POLL_SECONDS)
        self.last_read = self.ask(ReadSuite(folder), SuiteResult)
        return self.last_read.alive

    def order(self, folder: str, action: str) -> None:
        self.ask(OrderSuite(folder, action), Done)

    def _is_connected(self) -> bool:
        return self._client.ask(AwaitHosts(0), HostStates).hosts[0].phase == "connected"

    def ask(self, request: Request, kind: type[_Answer]) -> _Answer:
        """Ask the host, and ask again once it is back if the link is lost meanwhile."""
        while True:
            try:
                return self._client.ask(request, kind)
            except ScoringError:
                if self._is_connected():
                    raise
            self._wait_for_reconnection()

    def _wait_for_reconnection(self) -> None:
        complain(f"{self._name} was lost; its suites go on. Connecting again…")
        deadline = time.monotonic() + _RECONNECT_SECONDS
        interrupts = len(self._interrupts)
        while not self._is_connected():
            if time.monotonic() > deadline or len(self._interrupts) > interrupts:
                following = f" Follow them with: cube-tui watch {' '.join(self.folders)}" if self.folders else ""
                raise CommandError(f"{self._name} is out of reach, and its suites go on.{following}")
            time.sleep(_POLL_SECONDS)


class _RemoteProgressPrinter(ProgressPrinter):
    def __init__(self, host: _RemoteMachine, folder: str, args: argparse.Namespace, stream: TextIO) -> None:
        super().__init__(folder, args, stream)
        self._host = host

    def _read(self, full: bool) -> SuiteRecord:
        read = self._host.last_read
        if full or read is None:
            read = self._host.ask(ReadSuite(self._folder, full), SuiteResult)
        return SuiteRecord(read.run, read.episodes, read.reports)


def run_on_host(args: argparse.Namespace) -> list[SuiteRecord]:
    options = host_suite_options(args)
    with LocalClient(Sources(hosts=getattr(args, "hosts", ()), suite_host=args.host, index_megabytes=0)) as client:
        parent, names = find_suites(client, client.ask(AwaitHosts(), HostStates).hosts, args, options.python)
        interrupts = catch_interrupts()
        host = _RemoteMachine(client, args.host, interrupts)
        for name in names:
            folder = new_folder(parent, name)
            host.folders.append(folder)
            host.ask(StartSuite(folder, name, non_default_options(options), tuple(host.folders[:-1])), Done)
        return follow(host.folders, args, interrupts, host)
