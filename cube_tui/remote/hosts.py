"""A service's hosts: which are wanted, their rows beside its own, and the requests that only they can answer."""

import contextlib
import os
import select
import sys
import threading
import time
from collections.abc import Callable
from typing import TYPE_CHECKING

from msgspec import structs

from cube_tui.annotations import messages as reviewing
from cube_tui.ingest.pipeline import Pipeline
from cube_tui.ingest.roots import Roots
from cube_tui.model.host_paths import host_of, without_host
from cube_tui.model.hosts import settings_of
from cube_tui.model.row import Row, RowKey
from cube_tui.protocol import answers, requests
from cube_tui.protocol import hosts as protocol
from cube_tui.protocol.answers import Answer, Notice, State
from cube_tui.protocol.messages import AnyAnswer, AnyRequest
from cube_tui.protocol.requests import Sources
from cube_tui.remote.awaited import Awaited
from cube_tui.search import messages as searching
from cube_tui.store.store import Store
from cube_tui.store.table import Table

if TYPE_CHECKING:
    from cube_tui.remote.mirror import Mirror

_SLICE_SECONDS = 0.01
_CLOSING_SECONDS = 5.0  # for a last cancel to get through
_SWITCH_SECONDS = 0.0005  # a link packs rows on its thread, and a query must not queue behind that at every step


def _as_sent(path: str) -> str:
    """So that the host cannot take it for a path on yet another."""
    there = without_host(path)
    return there if there.startswith(("/", "~")) else f"./{there}"


class Hosts:
    """With no host, it imports nothing and starts nothing."""

    def __init__(self, sources: Sources, roots: Roots, pipeline: Pipeline) -> None:
        self._sources, self._roots, self._pipeline = sources, roots, pipeline
        self.table = Store(pipeline.table)
        self.mirrors: dict[str, Mirror] = {}
        self.connections: list[int] = []  # readable when a host has sent something
        self.on_roots: Callable[[list[str], bool], None] = lambda *_: None  # those that are whole, and whether all are
        self._wake_pipe = -1
        self._written: dict[str, dict[str, str]] = {}  # by host, and by what is sent: each path as the user named it
        self._wanted: tuple[object, object] = (None, None)
        self._told: object = None
        self.follow()

    def close(self) -> None:
        deadline = time.monotonic() + _CLOSING_SECONDS
        while any(mirror.link.has_orders_under_way for mirror in self.mirrors.values()) and time.monotonic() < deadline:
            time.sleep(0.01)
        for mirror in self.mirrors.values():
            mirror.link.close()

    def _wake(self) -> None:
        with contextlib.suppress(BlockingIOError):
            os.write(self._wake_pipe, b".")

    def follow(self) -> None:
        """Tells the hosts of other paths, or of another way to score."""
        named, scoring_config, sources = self._roots.on_hosts, self._pipeline.scoring_config, self._sources
        if not (named or self.mirrors or sources.suite_host) or (
            self._wanted[0] is named and self._wanted[1] is scoring_config
        ):
            return
        from cube_tui.remote.messages import Want
        from cube_tui.remote.mirror import Mirror
        from cube_tui.remote.scoring_config import pack_scoring_config

        if not self.connections:
            arrivals, self._wake_pipe = os.pipe()
            os.set_blocking(arrivals, False)
            os.set_blocking(self._wake_pipe, False)
            self.connections = [arrivals]
            if sources.watch:
                sys.setswitchinterval(_SWITCH_SECONDS)
        self._wanted, self._written = (named, scoring_config), {sources.suite_host: {}} if sources.suite_host else {}
        for path in named:
            self._written.setdefault(host_of(path), {})[_as_sent(path)] = path
        for name in self.mirrors.keys() - self._written.keys():
            self.table.leave((mirror := self.mirrors.pop(name)).table)
            mirror.link.close()
        for name, paths in self._written.items():
            there = Sources(
                paths=tuple(paths),
                watch=sources.watch,
                poll=sources.poll,
                sweep_seconds=sources.sweep_seconds,
                index_megabytes=0 if sources.index_megabytes == 0 else None,
            )
            want = Want(there, pack_scoring_config(scoring_config, name), suites=name == sources.suite_host)
            if name not in self.mirrors:
                self.mirrors[name] = Mirror(settings_of(name, sources.hosts), want, Table(), self._wake)
                self.table.join(self.mirrors[name].table)
            self.mirrors[name].want(want)

    def turn(self) -> bool:
        """Takes in a little of what has come. Returns whether there is more."""
        self.follow()
        if not self.connections:
            return False
        with contextlib.suppress(BlockingIOError):
            os.read(self.connections[0], 2**16)
        more, share = False, _SLICE_SECONDS / max(1, len(self.mirrors))
        for mirror in self.mirrors.values():
            mirror.table.pinned = self.table.pinned
            more |= mirror.take_in(time.monotonic() + share)
        self._tell_roots()
        return more

    def _tell_roots(self) -> None:
        real = {
            path: tuple(self.mirrors[name].roots.get(sent, ()))
            for name, paths in self._written.items()
            for sent, path in paths.items()
        }
        suites = self.mirrors.get(self._sources.suite_host)
        if suites and (folder := suites.state.runs_folder):
            real[folder] = (folder,)
        self._roots.set_real_on_hosts(real)
        whole = sorted(root for mirror in self.mirrors.values() for root in mirror.whole_roots)
        told = whole, {*whole} >= {root for roots in real.values() for root in roots}
        if told != self._told:
            self._told = told
            self.on_roots(*told)

    def read_further(self) -> None:
        for mirror in self.mirrors.values():
            mirror.read_further()

    def read_all(self, progress: Callable[[int, int], None] | None) -> None:
        """Returns when each host has sent all that is wanted, or is lost."""
        most = 0
        while (more := self.turn()) or self.busy:
            most = max(most, self.waiting)
            if progress and self.waiting:
                progress(most - self.waiting, most)
            select.select(self.connections, [], [], 0 if more else 1.0)
        if progress and most:
            progress(most, most)

    @property
    def busy(self) -> bool:
        return any(mirror.busy for mirror in self.mirrors.values())

    @property
    def waiting(self) -> int:
        return sum(max(0, mirror.read_state.waiting) for mirror in self.mirrors.values())

    def added_to(self, state: State) -> State:
        """To this machine's own."""
        if not self.mirrors:
            return state
        mirrors = self.mirrors.values()
        scored = [one for one in (state.scored, *(mirror.read_state.scored for mirror in mirrors)) if one]
        return structs.replace(
            state,
            checked=state.checked and all(mirror.checked for mirror in mirrors),
            waiting=state.waiting + self.waiting,
            scored=(sum(done for done, _ in scored), sum(of for _, of in scored)) if scored else None,
            hosts=tuple(structs.replace(one.state, slow=one.link.is_slow, behind=one.is_behind) for one in mirrors),
        )

    def notices(self) -> list[Notice]:
        return [notice for name, mirror in self.mirrors.items() for notice in mirror.notices(self._written[name])]

    def answer(self, request: AnyRequest, row_of: Callable[[RowKey], Row | None]) -> Awaited | AnyAnswer | None:
        """None for a request that is this machine's to answer."""
        match request:
            case requests.OpenEpisode(key=(path, episode_id)) if host_of(path):
                row = row_of(request.key)

                def with_row(answer: AnyAnswer) -> AnyAnswer:
                    return structs.replace(answer, row=row) if isinstance(answer, answers.Opened) else answer

                return self._ask(
                    path, structs.replace(request, key=(_as_sent(path), episode_id)), answers.Opened, with_row
                )
            case requests.OpenFile(path=path) if host_of(path) in self.mirrors:
                return self._ask(path, structs.replace(request, path=_as_sent(path)), answers.OpenedFile)
            case requests.ReadOutput(path=path) if host_of(path):
                return self._ask(path, requests.ReadOutput(_as_sent(path)), answers.RunOutput)
            case requests.LookAt(path=path) if host_of(path):
                return self._ask(path, requests.LookAt(_as_sent(path)), answers.Done)
            case protocol.StartSuite(folder=path):
                after = tuple(map(without_host, request.after))
                return self._ask(path, structs.replace(request, folder=_as_sent(path), after=after), answers.Done)
            case protocol.OrderSuite(folder=path):
                return self._ask(path, structs.replace(request, folder=_as_sent(path)), answers.Done)
            case protocol.ReadSuite(folder=path):
                return self._ask(path, structs.replace(request, folder=_as_sent(path)), protocol.SuiteResult)
            case reviewing.TakeFingerprints(path=path) if host_of(path):
                # A row may hold a verdict or a note, and those stay here.
                bare = (structs.replace(one, row=Row("", one.row.id, one.row.status)) for one in request.candidates)
                return self._ask(path, reviewing.TakeFingerprints(_as_sent(path), tuple(bare)), reviewing.Fingerprints)
            case protocol.FindSuites():
                return self._ask(f"{request.host}:", request, protocol.SuiteNames)
            case protocol.AwaitHosts():
                return self._await(request.seconds, request.only)
            case protocol.Reconnect():
                if mirror := self.mirrors.get(request.host):
                    mirror.link.reconnect(request.socket)
                return answers.Done()
        return None

    def search(self, host: str, request: searching.SearchFiles, done: Callable[[AnyAnswer], None]) -> None:
        answer = self._ask(f"{host}:", request, searching.SearchedFiles)
        answer.then(done) if isinstance(answer, Awaited) else done(answer)

    def ask(self, request: AnyRequest) -> AnyAnswer:
        """From any thread. It waits for the host that the request's path is on."""
        answer = self.answer(request, lambda _: None) or answers.Refused("it is on no host")
        return answer() if isinstance(answer, Awaited) else answer

    def _ask(
        self, path: str, request: AnyRequest, kind: type[Answer], *finish: Callable[[AnyAnswer], AnyAnswer]
    ) -> Awaited | AnyAnswer:
        mirror = self.mirrors.get(host_of(path))
        return mirror.link.ask(request, kind, *finish) if mirror else answers.Refused(f"{path} is not being read")

    def _await(self, seconds: float | None, only: str) -> Awaited:
        awaited, links = Awaited(), [mirror.link for name, mirror in self.mirrors.items() if only in ("", name)]
        began = time.monotonic()

        def wait() -> None:
            for link in links:
                link.tried.wait(None if seconds is None else max(0, began + seconds - time.monotonic()))
            awaited.give(protocol.HostStates([link.state for link in links]))

        threading.Thread(target=wait, daemon=True).start()
        return awaited
