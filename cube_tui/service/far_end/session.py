"""A session on the far end obeys the near side's orders, and keeps the near side's mirror up to date."""

import contextlib
import os
import time
from collections.abc import Callable, Iterable
from functools import partial

from msgspec import structs

from cube_tui.annotations.messages import TakeFingerprints
from cube_tui.ingest.walk import WalkProcess, real_root
from cube_tui.model.wire import WireError
from cube_tui.protocol.answers import Answer, Refused
from cube_tui.protocol.requests import Request
from cube_tui.remote.messages import Ask, Order, ReadFurther, ReadState, Reply, Want
from cube_tui.remote.scoring_config import SentScoringFiles
from cube_tui.remote.sending import Sender
from cube_tui.service.far_end.streams import StandardStreams
from cube_tui.service.far_end.suites import SUITE_REQUESTS, answer_suite_request
from cube_tui.service.handlers import Handlers
from cube_tui.service.own_process import BackgroundThread, result_or_refusal
from cube_tui.service.service import Service
from cube_tui.service.startup import ServiceStartup
from cube_tui.service.watch_loop import WatchLoop
from cube_tui.settings.folders import runs_folder

_PROGRESS_SECONDS = 0.25


def _wanted_paths(want: Want) -> tuple[str, ...]:
    if want.suites and want.sources.watch:
        return (*want.sources.paths, runs_folder())
    return want.sources.paths


class FarEndSession:
    def __init__(self, streams: StandardStreams, want: Want) -> None:
        self._streams = streams
        self._want = want
        self._scoring_files = SentScoringFiles(want.scoring_config)
        self._dropped: list[str] = []  # The near side has yet to hear that these paths are gone.
        sources = structs.replace(want.sources, paths=_wanted_paths(want))
        startup = ServiceStartup(sources, scoring_files=self._scoring_files)
        self._service = Service(startup, on_dropped=self._dropped.extend)
        self._handlers = Handlers(self._service)
        self._sender = Sender(self._service.store.local, self._dropped, streams.send)
        self._obeyed = 1
        self._sent_state = ReadState()
        self._state_sent_at = 0.0
        self._background = BackgroundThread()

    def close(self) -> None:
        self._service.close()

    def read_on_demand(self, first_orders: Iterable[Order]) -> None:
        """Read and send the files once, and again as far as each later order needs."""

        def progress(done: int, total: int) -> None:
            self._send_state(structs.replace(self._sent_state, busy=True, waiting=total - done))

        self._obey(first_orders)
        while True:
            self._streams.interruptible = True
            self._service.read_all(progress)
            self._streams.interruptible = False
            while self._sender.send_some(named=self._service.roots.real):
                pass
            self._send_state(self._read_state(checked=True, whole=True, busy=False))
            self._obey(self._streams.wait_for_orders())

    def watch(self, first_orders: Iterable[Order]) -> None:
        with contextlib.ExitStack() as cleanup:
            walker = WalkProcess()
            cleanup.callback(walker.stop)
            loop = WatchLoop(self._service, walker, walker.walk(self._service.roots.real))
            cleanup.callback(loop.close)
            self._obey(first_orders)
            while True:
                self._watch_one_turn(loop)

    def _watch_one_turn(self, loop: WatchLoop) -> None:
        loop.turn([self._streams.arrivals])
        state = loop.state
        whole = self._service.feed.checked_roots == self._service.roots.all
        read_state = self._read_state(state.checked, whole, state.busy, state.waiting, state.scored)
        while self._sender.send_some():
            self._obey(self._streams.take())  # This lets the user open an episode meanwhile.
        self._send_state(read_state)
        self._obey(self._streams.take())

    def _read_state(
        self, checked: bool, whole: bool, busy: bool, waiting: int = 0, scored: tuple[int, int] | None = None
    ) -> ReadState:
        troubles = {path: why for path in self._want.sources.paths if (why := self._trouble_with(path))}
        roots = {path: list(self._service.roots.covered_by((path,))) for path in _wanted_paths(self._want)}
        scorer_trouble = next(iter(self._scoring_files.errors.values()), "")
        return ReadState(self._obeyed, checked, whole, busy, waiting, scored, roots, troubles, scorer_trouble)

    def _trouble_with(self, path: str) -> str:
        if not os.path.exists(os.path.expanduser(path)):
            advice = "; * is not expanded on a host, so name the folder" if "*" in path else ""
            return f"no such file or folder{advice}"
        if self._want.sources.watch:
            return ""
        return self._service.store.local.why_passed_over(real_root(path))

    def _send_state(self, state: ReadState) -> None:
        """Send the state if it has changed. Mere progress is sent only a few times a second."""
        sent = self._sent_state
        only_progress = state.busy and structs.replace(state, waiting=sent.waiting, scored=sent.scored) == sent
        if state == sent or (only_progress and time.monotonic() - self._state_sent_at < _PROGRESS_SECONDS):
            return
        self._sent_state = state
        self._state_sent_at = time.monotonic()
        self._streams.send(state)

    def _obey(self, orders: Iterable[Order]) -> None:
        for order in orders:
            match order:
                case Want():
                    self._change_to(order)
                    self._obeyed += 1
                case ReadFurther():
                    self._service.store.want_steps(order.paths)
                    self._service.read_wanted_steps()
                    self._obeyed += 1
                case Ask():
                    self._answer(order.number, order.request)

    def _change_to(self, want: Want) -> None:
        before = self._want
        self._want = want
        if want.scoring_config != before.scoring_config:
            self._scoring_files.packed_config = want.scoring_config
            self._service.rescore(self._scoring_files.load())
        if _wanted_paths(want) != _wanted_paths(before):
            self._sender.forget()
            self._service.watch_paths(_wanted_paths(want))

    def _answer(self, number: int, request: Request) -> None:
        if isinstance(request, SUITE_REQUESTS):
            # These are answered in order and never behind a long read, since a cancel must get through.
            self._reply(number, partial(answer_suite_request, request))
            folder = getattr(request, "folder", "")
            if folder and self._want.sources.watch:
                self._service.pipeline.changes.hint(folder)
            return
        if isinstance(request, TakeFingerprints):
            request = self._with_local_rows(request)
        prepared = result_or_refusal(partial(self._handlers.prepare, request))
        if callable(prepared):
            self._background.submit(partial(self._reply, number, prepared))
        else:
            self._reply(number, lambda: prepared)

    def _with_local_rows(self, request: TakeFingerprints) -> TakeFingerprints:
        """Put this side's rows into the request, since the near side's do not say where in a file they lie."""
        candidates = []
        for candidate in request.candidates:
            row = self._service.queries.row((request.path, candidate.row.id))
            candidates.append(structs.replace(candidate, row=row or candidate.row))
        return structs.replace(request, candidates=tuple(candidates))

    def _reply(self, number: int, work: Callable[[], Answer]) -> None:
        try:
            self._streams.send(Reply(number, result_or_refusal(work)))
        except WireError as error:
            self._streams.send(Reply(number, Refused(f"it cannot be sent: {error}")))


def serve(streams: StandardStreams) -> None:
    want, *later = streams.wait_for_orders()
    assert isinstance(want, Want)
    with contextlib.closing(FarEndSession(streams, want)) as session:
        if want.sources.watch:
            session.watch(later)
        else:
            session.read_on_demand(later)
