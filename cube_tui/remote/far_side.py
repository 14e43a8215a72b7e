"""On the far side: an ordinary service, which obeys the near side and keeps it up to date."""

import contextlib
import os
import queue
import select
import threading
import time
from collections.abc import Callable, Iterable
from functools import partial

from msgspec import structs

from cube_tui.annotations.messages import TakeFingerprints
from cube_tui.ingest.walk import WalkProcess, real_root
from cube_tui.model.wire import WireError
from cube_tui.protocol.answers import Refused
from cube_tui.protocol.messages import AnyAnswer, AnyRequest
from cube_tui.protocol.requests import WatchPaths
from cube_tui.remote import far_suites
from cube_tui.remote.messages import Ask, Order, ReadFurther, ReadState, Reply, Want
from cube_tui.remote.scoring_config import SentScoringFiles
from cube_tui.remote.sending import Sender
from cube_tui.remote.serving import StandardStreams
from cube_tui.service.server import whatever_happens
from cube_tui.service.service import Service
from cube_tui.service.startup import ServiceStartup
from cube_tui.service.watch_loop import WatchLoop
from cube_tui.settings.folders import runs_folder

_PROGRESS_SECONDS = 0.25


def _paths(want: Want) -> tuple[str, ...]:
    return (*want.sources.paths, *[runs_folder()] * (want.suites and want.sources.watch))


def _orders(line: StandardStreams) -> list[Order]:
    select.select([line.arrivals], [], [])
    return line.take()


class FarSide:
    def __init__(self, line: StandardStreams, want: Want, service: Service, schemes: SentScoringFiles) -> None:
        self._schemes = schemes
        self._line, self._want, self._service, self._table = line, want, service, service.pipeline.table
        self._sender = Sender(self._table, line.send)
        self._obeyed, self._read_state, self._told_at = 1, ReadState(), 0.0
        self._reads: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        threading.Thread(target=self._read_files, daemon=True).start()

    def read_on_demand(self) -> None:
        def progress(done: int, of: int) -> None:
            self._tell(structs.replace(self._read_state, busy=True, waiting=of - done))

        while True:
            self._line.interruptible = True
            self._service.read_all(progress)
            self._line.interruptible = False
            self._sender.named = set(self._service.roots.real)
            while self._sender.send_some():
                pass
            self._tell(self._state_now(checked=True, whole=True, busy=False))
            self.obey(_orders(self._line))

    def watch(self, watching: WatchLoop) -> None:
        while True:
            watching.turn([self._line.arrivals])
            state, roots = watching.state, self._service.roots.all
            whole = self._service.feed.checked_roots == roots
            read_state = self._state_now(state.checked, whole, state.busy, state.waiting, state.scored)
            while self._sender.send_some():
                self.obey(self._line.take())  # so that an episode can be opened meanwhile
            self._tell(read_state)
            self.obey(self._line.take())

    def _state_now(
        self, checked: bool, whole: bool, busy: bool, waiting: int = 0, scored: tuple[int, int] | None = None
    ) -> ReadState:
        troubles = {path: why for path in self._want.sources.paths if (why := self._trouble_with(path))}
        roots = {path: list(self._service.roots.covered_by((path,))) for path in _paths(self._want)}
        scorer_trouble = next(iter(self._schemes.errors.values()), "")
        return ReadState(self._obeyed, checked, whole, busy, waiting, scored, roots, troubles, scorer_trouble)

    def _trouble_with(self, path: str) -> str:
        if not os.path.exists(os.path.expanduser(path)):
            return "no such file or folder" + "; * is not expanded on a host, so name the folder" * ("*" in path)
        found = None if self._want.sources.watch else self._table.find(real_root(path))
        return found[0].files.unkept_texts("passed_over").at(found[1]) if found else ""

    def _tell(self, read_state: ReadState) -> None:
        told = self._read_state
        only_progress = (
            read_state.busy and structs.replace(read_state, waiting=told.waiting, scored=told.scored) == told
        )
        if read_state != told and not (only_progress and time.monotonic() - self._told_at < _PROGRESS_SECONDS):
            self._read_state, self._told_at = read_state, time.monotonic()
            self._line.send(read_state)

    def obey(self, orders: Iterable[Order]) -> None:
        for order in orders:
            match order:
                case Want():
                    self._change_to(order)
                case ReadFurther():
                    self._read_further(order.paths)
                case Ask():
                    self._answer(order.number, order.request)
            self._obeyed += not isinstance(order, Ask)

    def _change_to(self, want: Want) -> None:
        before, self._want = self._want, want
        if want.scoring_config != before.scoring_config:
            self._service.pipeline.rescore(self._schemes.unpack(want.scoring_config))
        if _paths(want) != _paths(before):
            self._sender.forget()
            self._service.prepare(WatchPaths(_paths(want)))

    def _read_further(self, paths: list[str]) -> None:
        for segment, files, _ in self._table.locate(paths):
            new = files[~segment.state["steps_wanted"][files]]
            segment.state["steps_wanted"][new] = segment.state["due"][new] = True
        self._service.pipeline.backlog.any_due = True

    def _answer(self, number: int, request: AnyRequest) -> None:
        if work := far_suites.work_for(request):  # in order, and never behind a long read: a cancel must get through
            self._reply(number, work)
            if folder := getattr(request, "folder", "") if self._want.sources.watch else "":
                self._service.pipeline.changes.hint(folder)
            return
        if isinstance(request, TakeFingerprints):  # the near side's rows do not say where in a file they lie
            rows = [self._service.queries.row((request.path, one.row.id)) or one.row for one in request.candidates]
            candidates = (structs.replace(one, row=row) for one, row in zip(request.candidates, rows, strict=True))
            request = structs.replace(request, candidates=tuple(candidates))
        prepared = whatever_happens(partial(self._service.prepare, request))
        if callable(prepared):
            self._reads.put(partial(self._reply, number, prepared))
        else:
            self._reply(number, lambda: prepared)

    def _read_files(self) -> None:
        while True:
            self._reads.get()()

    def _reply(self, number: int, work: Callable[[], AnyAnswer]) -> None:
        try:
            self._line.send(Reply(number, whatever_happens(work)))
        except WireError as error:
            self._line.send(Reply(number, Refused(f"it cannot be sent: {error}")))


def serve(line: StandardStreams) -> None:
    while not (orders := _orders(line)):
        pass
    want, *later = orders
    assert isinstance(want, Want)
    startup = ServiceStartup(structs.replace(want.sources, paths=_paths(want)))
    startup.scoring_files = schemes = SentScoringFiles()
    startup.scoring_config = schemes.unpack(want.scoring_config)
    with contextlib.ExitStack() as cleanup:
        service = cleanup.enter_context(contextlib.closing(Service(startup)))
        far_side, watching = FarSide(line, want, service, schemes), None
        if want.sources.watch:
            walker = WalkProcess()
            cleanup.callback(walker.stop)
            watching = WatchLoop(service, walker, walker.walk(service.roots.real))
            cleanup.callback(watching.close)
        far_side.obey(later)
        far_side.watch(watching) if watching else far_side.read_on_demand()
