"""The dashboard's side of the client: what it was last told, and work done off the UI thread."""

import asyncio
import os
import queue
import threading
import time
import weakref
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from cube_tui.annotations.messages import Annotate
from cube_tui.client import ServiceError
from cube_tui.model.host_paths import host_named
from cube_tui.model.row import UNREADABLE, Row
from cube_tui.model.suite import SuiteRun
from cube_tui.protocol.answers import Answer, Crashed, Notices, Refused, ScoringSummary, Selected, State, StateUpdate
from cube_tui.protocol.messages import AnyAnswer, AnyRequest
from cube_tui.protocol.requests import Freeze, ListNotices, PinBaseline, WatchPaths
from cube_tui.scoring.rules import RubricBook
from cube_tui.settings.folders import is_within, runs_folder
from cube_tui.ui.setup import Setup

if TYPE_CHECKING:
    from cube_tui.suites.discovery.cubes import Discovery

Result = TypeVar("Result")
Kind = TypeVar("Kind", bound=Answer)
_MOST_NOTICES = 2000
_EAGER_SECONDS = 0.3


def absolute(path: str) -> str:
    """Not resolved, so that a link that is pointed elsewhere is followed."""
    if host_named(path):
        return path
    return os.path.join(os.getcwd(), os.path.expanduser(path)).removesuffix("/.").rstrip("/") or "/"


class Session:
    def __init__(self, setup: Setup, wake: Callable[[], None]) -> None:
        self.setup, self.client, self._wake = setup, setup.client, wake
        self.folders = list(dict.fromkeys(map(absolute, setup.paths)))
        self.state, self.scoring_config, self.book = State(), ScoringSummary(), RubricBook()
        self.rubric_paths = list(self.client.sources.rubrics)
        self.suites: dict[str, SuiteRun] = {}
        self.version = 0  # rises when an answer may have changed
        self.discovery: Discovery | None = None
        self.frozen = self.pinned = False
        self.include_errors = setup.include_errors
        self.marked: list[Row] = []
        self.undoable: list[Annotate] = []  # what takes back each annotation, the latest last
        self.urgent = False  # something that a key asked for has arrived
        self.has_new_rows = False  # that the screen has yet to show
        self.questions: weakref.WeakSet[Live[Any]] = weakref.WeakSet()
        self._notices = Live(self, Notices, rest=20, least_rest=1.0)
        self._checked_change = 0
        self.eager_until = 0.0  # after a rubric is saved or the files are checked, the list gets no rest
        self._finished: queue.SimpleQueue[Callable[[], bool | None]] = queue.SimpleQueue()
        self._discovering = False
        self._answers_awaited = 0
        self.on_restart: Callable[[], None] = lambda: None
        self.client.listen(lambda news: self.post(partial(self._take_news, news)))

    def post(self, work: Callable[[], bool | None]) -> None:
        """To be done on the UI thread. It returns False if it has changed nothing on screen."""
        self._finished.put(work)
        self._wake()

    def _take_news(self, news: StateUpdate | Crashed) -> bool:
        if isinstance(news, Crashed):
            raise ServiceError(news.why)
        if news.restarted:
            self.state, self.suites, self.frozen, self.pinned = State(), {}, False, False
            self.on_restart()
        old, self.state = self.state, news.state
        if news.state.checked and not old.checked:
            self._checked_change = news.state.change
            self.urgent, self.eager_until = True, time.monotonic() + _EAGER_SECONDS
            for question in self.questions:
                question.end_rest()
        if (old.change, old.busy) != (news.state.change, news.state.busy) or news.scoring_config:
            self.version += 1
        if news.scoring_config:
            self.scoring_config, self.book = news.scoring_config, RubricBook(news.scoring_config.rubrics)
            self.eager_until = time.monotonic() + _EAGER_SECONDS
        for folder, suite in news.suites.items():
            if suite:
                self.suites[folder] = suite
            else:
                self.suites.pop(folder, None)
        old.change, old.waiting = news.state.change, news.state.waiting  # these show with the answers that follow
        return old != news.state or bool(news.scoring_config)

    def ask(self, request: AnyRequest, done: Callable[[AnyAnswer], None] = lambda _: None) -> None:
        """`done` runs on the UI thread."""
        self.client.send(request, lambda answer: self.post(partial(done, answer)))

    def ask_before_more_keys(self, request: AnyRequest, done: Callable[[AnyAnswer], None]) -> None:
        self.ask(request, self._holding_keys(done))

    def _holding_keys(self, done: Callable[[Result], None]) -> Callable[[Result], None]:
        def arrived(result: Result) -> None:
            self._answers_awaited -= 1
            self.urgent = True
            done(result)

        self._answers_awaited += 1
        return arrived

    async def answer(self, request: AnyRequest) -> AnyAnswer:
        arrived: asyncio.Future[AnyAnswer] = asyncio.get_running_loop().create_future()
        self.ask(request, lambda answer: None if arrived.done() else arrived.set_result(answer))
        return await arrived

    def watch(self, folders: list[str]) -> None:
        self.folders = list(dict.fromkeys(map(absolute, folders)))
        self.ask(WatchPaths((*self.folders, runs_folder())))

    def discover(self) -> None:
        """Put off until cubes are shown: it costs a process, which a big folder's first seconds can do without."""
        if not self._discovering:
            from cube_tui.suites.discovery.cubes import list_cubes

            self._discovering = True
            self.background(
                lambda: list_cubes(self.setup.options.python), lambda found: setattr(self, "discovery", found)
            )

    def background(
        self, work: Callable[[], Result], done: Callable[[Result], None], before_more_keys: bool = False
    ) -> None:
        """`done` runs on the UI thread. A daemon thread: one of Textual's workers would delay the exit."""
        done = self._holding_keys(done) if before_more_keys else done

        def run() -> None:
            try:
                self.post(partial(done, work()))
            except Exception as error:
                self.post(partial(_reraise, error))

        threading.Thread(target=run, daemon=True).start()

    def catch_up(self) -> bool:
        """Takes in what has happened. Returns whether the screen may have changed."""
        changed = False
        while not self._finished.empty():
            changed |= self._finished.get()() is not False
        for question in sorted(self.questions, key=lambda question: question.rest):
            question.refresh()
        return changed

    @property
    def awaits_answer(self) -> bool:
        """One that may open a dialog."""
        return self._answers_awaited > 0 and not self.has_slow_host

    @property
    def has_slow_host(self) -> bool:
        return any(host.slow for host in self.state.hosts)

    @property
    def holds_keys(self) -> bool:
        """Whether an answer that the next key would act on is still to come."""
        return self.awaits_answer or any(question.holds_keys for question in self.questions)

    @property
    def rows_are_behind(self) -> bool:
        """Whether a list in view is resting, though the index has changed."""
        return any(question.is_resting for question in self.questions)

    @property
    def notices(self) -> Notices:
        return (
            self._notices.get(ListNotices(_MOST_NOTICES, _MOST_NOTICES)) or Notices()
            if self.state.checked
            else Notices()
        )

    def freeze(self, frozen: bool) -> None:
        self.frozen = frozen
        self.ask(Freeze(frozen))

    def pin(self, pinned: bool) -> None:
        self.pinned = pinned
        self.ask(PinBaseline(pinned))

    def is_unchecked(self, answer: Selected) -> bool:
        """Whether it may hold rows from the stored index that the files no longer bear out."""
        return not self.state.checked or answer.change < self._checked_change

    def is_stale(self, row: Row) -> bool:
        """Whether the score on show may not be what the files now say."""
        if row.stale:
            return True
        errors, book = self.state.scoring_errors, self.book
        # A file that has never loaded might claim any episode.
        unknown = errors.keys() - {rubric.path for rubric in book.rubrics}
        broken = bool(unknown) or any(rubric.path in errors for rubric in book.claims(row.scenario, row.task))
        outdated = row.format != UNREADABLE and row.rubric != book.fingerprint(row.scenario, row.task)
        return outdated or (row.score is not None and broken)

    def is_watched(self, path: str) -> bool:
        roots = (*map(os.path.realpath, self.client.sources.paths), *self.state.folders)
        return any(is_within(path, root) for root in roots)


def _reraise(error: Exception) -> None:
    raise error


class Live(Generic[Kind]):
    """The latest answer to a question, which is asked again as the index changes, for as long as it is looked at."""

    def __init__(
        self, session: Session, kind: type[Kind], *, steers_keys: bool = False, rest: float = 1, least_rest: float = 0
    ) -> None:
        """Between two askings it rests for `rest` times as long as the last one took, or that many seconds."""
        self.least_rest = least_rest
        self._session, self._kind, self._steers_keys, self.rest = session, kind, steers_keys, rest
        self.answer: Kind | None = None
        self.refusal = ""
        self.request: AnyRequest | None = None  # the one that was answered
        self.subject: object = None
        self.asked_at = self._not_before = 0.0
        self._wanted: tuple[object, Callable[[], AnyRequest]] | None = None
        self._version: int | None = None
        self._in_flight = self._looked_at = self.asked_while_busy = False
        session.questions.add(self)

    def get(self, request: AnyRequest) -> Kind | None:
        """None until this very request is answered."""
        self.follow(request, lambda: request)
        return self.answer if self.subject == request else None

    def follow(self, subject: object, make_request: Callable[[], AnyRequest]) -> None:
        """For a request that can vary, as with the cursor, while its subject stays the same."""
        self._wanted, self._looked_at = (subject, make_request), True
        self.refresh()

    def ask_again(self) -> None:
        self._version, self._not_before = None, 0.0
        self.refresh()

    def end_rest(self) -> None:
        if self._steers_keys:
            self._not_before = 0.0

    @property
    def is_current(self) -> bool:
        return not self._in_flight and not (self._looked_at and self._version != self._session.version)

    @property
    def is_resting(self) -> bool:
        return self._steers_keys and not (self._in_flight or self.is_current)

    @property
    def holds_keys(self) -> bool:
        return self._steers_keys and self._in_flight and self._wanted is not None and self._wanted[0] != self.subject

    def refresh(self) -> None:
        if self._wanted is None or self._in_flight or not self._looked_at:
            return
        subject, make_request = self._wanted
        if subject != self.subject or (self._version != self._session.version and time.monotonic() >= self._not_before):
            self._in_flight, self._looked_at = True, False
            self._version, self.asked_at = self._session.version, time.monotonic()
            request = make_request()
            self._session.ask(request, partial(self._arrived, subject, request, self._session.state.busy))

    def _arrived(self, subject: object, request: AnyRequest, busy: bool, answer: AnyAnswer) -> None:
        now, self.asked_while_busy = time.monotonic(), busy
        eager = self._steers_keys and now < self._session.eager_until
        self._session.urgent |= eager or subject != self.subject
        self.subject, self.request, self._in_flight = subject, request, False
        self._not_before = now if eager else now + max(self.least_rest, min(5.0, self.rest * (now - self.asked_at)))
        if self._steers_keys and isinstance(answer, Selected) and isinstance(self.answer, Selected):
            self._session.has_new_rows |= answer.change != self.answer.change
        self.answer = answer if isinstance(answer, self._kind) else None
        self.refusal = answer.why if isinstance(answer, Refused) else ""
