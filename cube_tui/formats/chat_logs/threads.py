"""Tells which records are of one conversation: a later one repeats an earlier one, or names its response."""

from collections import deque
from dataclasses import dataclass
from typing import NamedTuple

from cube_tui.formats.io.records import Record
from cube_tui.formats.io.values import sum_known, to_int
from cube_tui.model.episode import Episode, Status


class ResponseLink(NamedTuple):
    """Of a record that holds only a part of its conversation, or that such a record may continue."""

    name: str  # by which a later record continues it
    previous: str
    may_be_first: bool = False  # `previous` names the whole conversation, so there need be no such record


class RecordSummary(NamedTuple):
    calls: int | None
    needs_steps: bool  # its messages are so unusual that only making the steps tells whether they can be read
    marks: list[int]  # of the conversation's beginnings. None are made for one that has ended, unless asked for
    asked: int  # how many of those lie within the request
    answered: bool
    has_thread: bool
    link: ResponseLink | None = None


UNCOUNTED = RecordSummary(None, False, [], 0, False, False)


@dataclass(slots=True, eq=False)
class Thread:
    id: str
    task: str
    tokens: int | None = None
    cost: float | None = None
    records: int = 0
    has_verdict: bool = False
    tips: tuple[int, ...] = ()  # the marks by which a later record finds it
    last: "LinkedRecord | None" = None
    is_of_requests: bool = False  # its records are single requests, each with its own usage
    has_died: bool = False
    earlier_cost: float | None = None


@dataclass(slots=True, eq=False)
class LinkedRecord:
    """A record that a later one may continue by name."""

    record: Record
    earlier: "LinkedRecord | None"
    thread: Thread | None


class Threads:
    """The conversations that may go on, by the marks of what they have come to."""

    def __init__(self) -> None:
        self._by_tip: dict[int, Thread | deque[Thread]] = {}  # most tips are of one thread
        self.linked: dict[str, LinkedRecord] = {}
        self.unfinished: dict[str, Thread] = {}  # by the id of a response that was logged before it was complete

    def __bool__(self) -> bool:
        return bool(self._by_tip)

    def add(self, thread: Thread, tips: tuple[int, ...]) -> None:
        thread.tips = tips
        for tip in tips:
            if (others := self._by_tip.setdefault(tip, thread)) is not thread:
                self._by_tip[tip] = others = others if isinstance(others, deque) else deque([others])
                others.append(thread)

    def first_at(self, tip: int) -> Thread | None:
        found = self._by_tip.get(tip)
        if not isinstance(found, deque):
            return found
        while found and tip not in found[0].tips:
            found.popleft()
        return found[0] if found else None

    def extended_by(self, marks: list[int]) -> Thread | None:
        known = filter(self._by_tip.__contains__, reversed(marks))
        return next(filter(None, map(self.first_at, known)), None)

    def remove(self, thread: Thread) -> None:
        tips, thread.tips = thread.tips, ()
        for tip in tips:
            if self.first_at(tip) in (None, thread):
                self._by_tip.pop(tip, None)


def thread_of(episode: Episode, digest: RecordSummary, threads: Threads) -> Thread | None:
    """Return the earlier conversation that a record goes on with, if there is one."""
    link = digest.link
    if link and link.name in threads.unfinished:
        return threads.unfinished.pop(link.name)
    if digest.marks:
        return _extended(episode, digest, threads)
    return _continued(threads.linked.get(link.previous)) if link else None


def _extended(episode: Episode, digest: RecordSummary, threads: Threads) -> Thread | None:
    """The earlier conversation that this one repeats."""
    marks, asked = digest.marks, digest.asked
    # Only the request can repeat an earlier conversation. A reply is sent back in ever so many spellings, so
    # an earlier request is found without it too.
    if thread := threads.extended_by(marks[1 : asked - 1]):
        return thread
    # The very same conversation again is another trial, unless something says otherwise.
    same = threads.first_at(marks[asked - 1])
    if same is None or same.has_verdict:
        return None
    if same.tips[1:]:  # that request had its reply: this is a second try, within a conversation or at it
        return same if same.records > 1 or digest.has_thread else None
    return same if digest.answered or same.records > 1 or digest.has_thread or episode.reward is not None else None


def _continued(earlier: LinkedRecord | None) -> Thread | None:
    """A second request that goes on from the same response branches off, and is an episode of its own."""
    thread = earlier.thread if earlier else None
    return thread if thread and thread.last is earlier and not thread.has_verdict else None


def join(episode: Episode, digest: RecordSummary, thread: Thread, threads: Threads) -> None:
    """Makes the episode the thread's latest."""
    threads.remove(thread)
    thread.is_of_requests |= bool(digest.answered or digest.link)
    if digest.answered or digest.link or (thread.is_of_requests and episode.error):
        episode.tokens, episode.cost = (
            to_int(sum_known(thread.tokens, episode.tokens)),
            sum_known(thread.cost, episode.cost),
        )
    elif thread.has_died:
        thread.earlier_cost = sum_known(thread.earlier_cost, thread.cost)
    episode.earlier_cost = thread.earlier_cost
    episode.id, episode.task = thread.id, thread.task
    thread.tokens, thread.cost, thread.records = episode.tokens, episode.cost, thread.records + 1
    thread.has_verdict = episode.reward is not None
    # A failed request is sent again. But a rollout that died is over, unless its trial's number comes again.
    thread.has_died = episode.error is not None and not thread.is_of_requests
    is_over = thread.has_verdict or (thread.has_died and episode.trial is None)
    if episode.status is Status.INCOMPLETE and digest.link and digest.link.name:
        threads.unfinished[digest.link.name] = thread
    if (marks := digest.marks) and (digest.has_thread or not is_over):
        threads.add(thread, tuple(dict.fromkeys((marks[-1], marks[digest.asked - 1]))))
