"""A client whose service is another process, which watches the files: for the dashboard."""

import contextlib
import queue
import subprocess
import threading
import time
from collections.abc import Callable

from msgspec import structs

from cube_tui.client import Client, ServiceError
from cube_tui.model import wire
from cube_tui.protocol.answers import Crashed, News, Refused
from cube_tui.protocol.frames import read_frame, write_frame
from cube_tui.protocol.hosts import Reconnect
from cube_tui.protocol.messages import Answered, AnyAnswer, AnyRequest, Asked, Hello, Numbered
from cube_tui.protocol.requests import PROTOCOL_VERSION, AddRubric, Sources, WatchPaths
from cube_tui.spawn import start_service

OnAnswer = Callable[[AnyAnswer], None]
_MOST_RESTARTS, _RESTART_SECONDS = 3, 60.0


class PipeClient(Client):
    """Callbacks run on a thread of its own. A service that is killed is started again."""

    def __init__(self, sources: Sources, started: "subprocess.Popen[bytes] | None" = None) -> None:
        """`started` is a service that the caller has set going, to spare the wait for it."""
        self.sources = sources
        self._lock = threading.Lock()
        self._number = 0
        self._unanswered: dict[int, tuple[AnyRequest, OnAnswer]] = {}
        self._settings: list[AnyRequest] = []  # what a new service must be told again
        self._restarts: list[float] = []
        self._closed = False
        self._receiver = threading.Thread(target=self._receive, name="client", daemon=True)
        self._news_lock = threading.Lock()
        self._unheard: list[News | Crashed] = []
        self._on_news: Callable[[News | Crashed], None] = self._unheard.append
        self._greet(started or start_service())

    def _greet(self, process: "subprocess.Popen[bytes]") -> None:
        self._process = process
        self._write(Hello(PROTOCOL_VERSION, self.sources))

    def _write(self, message: Hello | Asked) -> None:
        assert self._process.stdin is not None
        with contextlib.suppress(OSError, ValueError):  # its death shows on the other stream
            write_frame(self._process.stdin, wire.encode(message))

    def listen(self, on_news: Callable[[News | Crashed], None]) -> None:
        """It is also told what has come so far."""
        with self._news_lock:
            self._on_news = on_news
            while self._unheard:
                on_news(self._unheard.pop(0))
        self._start_receiving()

    def _start_receiving(self) -> None:
        with self._lock:
            if self._receiver.ident is None:
                self._receiver.start()

    def _tell(self, news: News | Crashed) -> None:
        with self._news_lock:
            self._on_news(news)

    def send(self, request: AnyRequest, on_answer: OnAnswer = lambda _: None) -> None:
        with self._lock:
            self._number += 1
            self._unanswered[self._number] = request, on_answer
            if isinstance(request, AddRubric) or (isinstance(request, Reconnect) and request.socket):
                self._settings.append(request)
            elif isinstance(request, WatchPaths):
                self.sources = structs.replace(self.sources, paths=request.paths)
            self._write(Asked(self._number, request))

    def answer(self, request: AnyRequest) -> AnyAnswer:
        arrived: queue.SimpleQueue[AnyAnswer] = queue.SimpleQueue()
        self.send(request, arrived.put)
        self._start_receiving()
        answer = arrived.get()
        if isinstance(answer, Crashed):
            raise ServiceError(answer.why)
        return answer

    def _receive(self) -> None:
        failure, restarted = None, False
        while not (self._closed or failure):
            assert self._process.stdout is not None
            frame = read_frame(self._process.stdout)
            if frame is None:
                failure = None if self._closed else self._restart()
                restarted = True
                continue
            number, answer = _decoded(frame)
            if isinstance(answer, Crashed):
                failure = answer
            elif isinstance(answer, News):
                answer.restarted, restarted = restarted, False
                self._tell(answer)
            elif waiting := self._unanswered.pop(number, None):
                waiting[1](answer)
        if failure:
            self._tell(failure)
            for _, on_answer in list(self._unanswered.values()):
                on_answer(failure)

    def _restart(self) -> Crashed | None:
        code, now = self._process.wait(), time.monotonic()
        self._restarts = [*(when for when in self._restarts if now - when < _RESTART_SECONDS), now]
        if len(self._restarts) > _MOST_RESTARTS:
            return Crashed(f"the process that reads the files keeps dying (exit status {code})")
        with self._lock:
            self._greet(start_service())
            for request in self._settings:
                self._write(Asked(0, request))
            for number, (request, _) in list(self._unanswered.items()):
                self._write(Asked(number, request))
        return None

    def close(self) -> None:
        """The service saves its index, stops its helpers and ends by itself."""
        self._closed = True
        with self._lock, contextlib.suppress(OSError):
            if self._process.stdin:
                self._process.stdin.close()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(2)


def _decoded(frame: bytes) -> tuple[int, AnyAnswer]:
    try:
        answered = wire.decode(frame, Answered)
    except wire.WireError as error:
        try:  # an episode may hold a value of the wrong type, which is no reason to stop
            number = wire.decode(frame, Numbered).number
        except wire.WireError:
            number = 0
        return number, Refused(f"it cannot be shown: {error}") if number else Crashed(f"a damaged message: {error}")
    return answered.number, answered.answer
