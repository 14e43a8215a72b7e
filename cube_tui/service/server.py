"""Serves one client over standard input and output, until that closes."""

import contextlib
import gc
import os
import queue
import threading
import traceback
from collections.abc import Callable
from functools import partial
from typing import IO, TYPE_CHECKING, TypeVar

from cube_tui.ingest.roots import Roots
from cube_tui.ingest.walk import WalkProcess
from cube_tui.model import wire
from cube_tui.model.suite import SuiteRun
from cube_tui.processes.helper import SERVICE_NICENESS
from cube_tui.processes.spawn import import_numpy
from cube_tui.protocol import answers, requests
from cube_tui.protocol.frames import MOST_BYTES, read_frame, write_frame
from cube_tui.protocol.messages import Answered, AnyAnswer, Asked, Greeting, Hello
from cube_tui.remote.awaited import Awaited

if TYPE_CHECKING:
    from cube_tui.ingest.scoring_config import ScoringConfig
    from cube_tui.service.service import Service
    from cube_tui.service.watch_loop import WatchLoop

Result = TypeVar("Result")


class ClientPipe:
    """Requests are received on a thread of their own, so the client never waits to send one."""

    def __init__(self, incoming: IO[bytes], outgoing: IO[bytes]) -> None:
        self._incoming, self._outgoing = incoming, outgoing
        self._sending = threading.Lock()
        self._inbox: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        self.arrivals, self._ring = os.pipe()  # readable while the inbox is not empty
        self.closed = False

    def start(self) -> None:
        threading.Thread(target=self._receive, daemon=True).start()

    def _receive(self) -> None:
        frame: bytes | None = b""
        while frame is not None:
            try:
                frame = read_frame(self._incoming)
            except (OSError, wire.WireError):
                frame = None
            os.write(self._ring, b".")
            self._inbox.put(frame)

    def take(self) -> list[Asked]:
        frames = [self._inbox.get() for _ in range(self._inbox.qsize())]
        if frames:
            os.read(self.arrivals, len(frames))
        self.closed |= None in frames
        return [wire.decode(frame, Asked) for frame in frames if frame is not None]

    def send(self, number: int, answer: AnyAnswer) -> None:
        try:
            data = wire.encode(Answered(number, answer))
            if len(data) > MOST_BYTES:
                raise wire.WireError(f"it takes over {MOST_BYTES >> 20:,} MiB")
        except wire.WireError as error:
            data = wire.encode(Answered(number, answers.Refused(f"it cannot be shown: {error}")))
        with self._sending, contextlib.suppress(OSError):  # that the client has gone shows on the other stream
            write_frame(self._outgoing, data)


def whatever_happens(work: Callable[[], Result]) -> Result | answers.Refused:
    """One bad episode, or one odd query, does not end the dashboard."""
    try:
        return work()
    except Exception as error:
        return answers.Refused(f"it cannot be shown, for an unexpected {type(error).__name__}: {error}")


class Server:
    def __init__(self, link: ClientPipe, service: "Service", watching: "WatchLoop") -> None:
        self._link, self._service, self._watching = link, service, watching
        self._reads: queue.SimpleQueue[tuple[int, Callable[[], AnyAnswer]]] = queue.SimpleQueue()
        self._state: answers.State | None = None
        self._scoring_config: ScoringConfig | None = None
        self._suites: dict[str, SuiteRun] = {}
        threading.Thread(target=self._read_files, daemon=True).start()

    def _read_files(self) -> None:
        while True:
            number, work = self._reads.get()
            self._link.send(number, whatever_happens(work))

    def serve(self) -> None:
        while not self._link.closed:
            self._tell_news()
            for asked in self._link.take():
                answer = whatever_happens(partial(self._service.prepare, asked.request))
                if isinstance(answer, Awaited):  # a slow host must hold up no other answer
                    answer.then(partial(self._link.send, asked.number))
                elif callable(answer):
                    self._reads.put((asked.number, answer))
                else:
                    self._tell_news()  # so that whoever has changed the paths knows at once that it is busy
                    self._link.send(asked.number, answer)
            self._watching.turn([self._link.arrivals])

    def _tell_news(self) -> None:
        state, scoring_config = (
            self._service.hosts.added_to(self._watching.state),
            self._service.pipeline.scoring_config,
        )
        if state == self._state and scoring_config is self._scoring_config:
            return
        news = answers.StateUpdate(state, None if scoring_config is self._scoring_config else scoring_config.summary)
        if self._state is None or state.change != self._state.change:
            suites, known = self._service.queries.suites(), self._suites
            news.suites = {
                path: suites.get(path) for path in {*suites, *known} if suites.get(path) is not known.get(path)
            }
            self._suites = suites
        self._state, self._scoring_config = state, scoring_config
        self._link.send(0, news)


def _run(link: ClientPipe, hello: bytes) -> None:
    version = wire.decode(hello, Greeting).version
    if version != requests.PROTOCOL_VERSION:
        link.send(0, answers.Crashed(f"this cube-tui speaks version {requests.PROTOCOL_VERSION}, not {version}"))
        return
    sources = wire.decode(hello, Hello).sources
    roots = Roots(sources.paths)
    with contextlib.ExitStack() as cleanup:
        walker = WalkProcess()
        cleanup.callback(walker.stop)
        first_walk = walker.walk(roots.real)
        # Imported only now, while the walk is under way.
        import_numpy()
        from cube_tui.service.service import Service
        from cube_tui.service.startup import ServiceStartup
        from cube_tui.service.watch_loop import WatchLoop

        service = cleanup.enter_context(contextlib.closing(Service(ServiceStartup(sources, roots))))
        watching = cleanup.enter_context(contextlib.closing(WatchLoop(service, walker, first_walk)))
        gc.freeze()
        gc.set_threshold(50_000)
        gc.enable()
        link.start()
        Server(link, service, watching).serve()


def _described(error: Exception) -> str:
    """Return the error in one line, with the innermost places in the code that it came through."""
    frames = traceback.extract_tb(error.__traceback__)[:-4:-1]
    places = ", ".join(f"{os.path.basename(frame.filename)}:{frame.lineno}" for frame in frames)
    return f"{type(error).__name__}: {error} (at {places})"


def main() -> None:
    gc.disable()  # importing makes many objects and no garbage
    os.nice(SERVICE_NICENESS)
    # Whatever a format plug-in prints must not get into the messages.
    incoming, outgoing = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    for descriptor in (0, 1):
        os.dup2(os.open(os.devnull, os.O_RDWR), descriptor)
    link = ClientPipe(incoming, outgoing)
    try:
        if hello := read_frame(incoming):
            _run(link, hello)
    except Exception as error:
        link.send(0, answers.Crashed(_described(error)))
        os._exit(1)  # the client starts another
    os._exit(0)  # a read that hangs must not keep it
