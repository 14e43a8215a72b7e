"""Records that each hold a conversation. One that only repeats and extends an earlier one is the same episode."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from cube_tui.formats.call_counts import wants_call_counts
from cube_tui.formats.chat import Chat
from cube_tui.formats.decoding import Corrupt, cause_of, mapping, sum_known, whole
from cube_tui.formats.gists import add_marks, count_calls, gists_of, unskimmed
from cube_tui.formats.messages import tell
from cube_tui.formats.record_lines import LineFile, Skimmer, skimmer
from cube_tui.formats.record_reader import Listed, RecordReader, Tally
from cube_tui.formats.records import Record
from cube_tui.formats.source import Source
from cube_tui.formats.written_calls import calls_gap_in, with_written_calls
from cube_tui.model.episode import Episode, Step

_LISTED_WITH_STEPS_BYTES = 2**22  # a larger file's steps wait until they are wanted
_NO_MESSAGES = "its record holds no messages"
_NO_BEGINNING = "it continues a response that is not before it in the file"


class Link(NamedTuple):
    """Of a record that holds only a part of its conversation, or that such a record may continue."""

    name: str  # by which a later record continues it
    previous: str
    may_be_first: bool = False  # `previous` names the whole conversation, so there need be no such record


class Conversation(NamedTuple):
    parts: list[Any]  # lists of messages, parsed or not, to be told one after another
    answered: bool = False  # the last part is the reply to a request, and the usage is that request's alone
    thread: Any = None  # what the record says of which conversation it belongs to
    link: Link | None = None


class _Digest(NamedTuple):
    calls: int | None
    needs_steps: bool  # its messages are so unusual that only making the steps tells whether they can be read
    marks: list[int]  # of the conversation's beginnings. None are made for one that has ended, unless asked for
    asked: int  # how many of those lie within the request
    answered: bool
    has_thread: bool
    link: Link | None = None


_UNCOUNTED = _Digest(None, False, [], 0, False, False)


@dataclass(slots=True, eq=False)
class _Thread:
    id: str
    task: str
    tokens: int | None = None
    cost: float | None = None
    records: int = 0
    has_verdict: bool = False
    tips: tuple[int, ...] = ()  # the marks by which a later record finds it
    last: "_Linked | None" = None


@dataclass(slots=True, eq=False)
class _Linked:
    """A record that a later one may continue by name."""

    record: Record
    earlier: "_Linked | None"
    thread: _Thread | None


class _Threads:
    """The conversations that may go on, by the marks of what they have come to."""

    def __init__(self) -> None:
        self._by_tip: dict[int, _Thread | deque[_Thread]] = {}  # most tips are of one thread
        self.linked: dict[str, _Linked] = {}

    def __bool__(self) -> bool:
        return bool(self._by_tip)

    def add(self, thread: _Thread, tips: tuple[int, ...]) -> None:
        thread.tips = tips
        for tip in tips:
            if (others := self._by_tip.setdefault(tip, thread)) is not thread:
                self._by_tip[tip] = others = others if isinstance(others, deque) else deque([others])
                others.append(thread)

    def first_at(self, tip: int) -> _Thread | None:
        found = self._by_tip.get(tip)
        if not isinstance(found, deque):
            return found
        while found and tip not in found[0].tips:
            found.popleft()
        return found[0] if found else None

    def extended_by(self, marks: list[int]) -> _Thread | None:
        known = filter(self._by_tip.__contains__, reversed(marks))
        return next(filter(None, map(self.first_at, known)), None)

    def remove(self, thread: _Thread) -> None:
        tips, thread.tips = thread.tips, ()
        for tip in tips:
            if self.first_at(tip) in (None, thread):
                self._by_tip.pop(tip, None)


class ConversationReader(RecordReader):
    """`episode` leaves out the steps: they are made once it is known that no later record replaces them."""

    message_paths: tuple[str, ...] = ()  # where a record may have long lists of messages
    ids_may_be_of_requests = False  # and so do not tell conversations apart

    def conversation(self, record: dict[str, Any]) -> Conversation:
        raise NotImplementedError

    def stands_alone(self, record: dict[str, Any]) -> bool:
        """A short cut: whether it surely has messages, and neither a thread nor a link."""
        return False

    def skimmer(self, source: Source) -> Skimmer | None:
        return skimmer(left_raw=self.message_paths)

    def opened(self, record: Record, source: Source, context: Any) -> Episode | None:
        if episode := self.episode(record, source, context):
            chain = [self.conversation(record.value)]
            while (link := chain[-1].link) and (earlier := self._named(link.previous, record, source)):
                record = earlier
                chain.append(self.conversation(record.value))
            add_steps(episode, _chained(chain[::-1]))
        return episode

    def _named(self, name: str, before: Record, source: Source) -> Record | None:
        if not (name and before.bookmark):
            return None
        with source.open() as file:
            for record in map(self.mapped, LineFile(source, file).records_before(before.bookmark[0], name)):
                if (link := self.conversation(record.value).link) and link.name == name:
                    return record
        return None

    def digest(self, record: Record, episode: Episode, source: Source, marked: bool = False) -> _Digest:
        is_counted = marked or wants_call_counts(source)
        if episode.reward is not None and not is_counted and self.stands_alone(record.value):
            return _UNCOUNTED
        parts, answered, thread, link = self.conversation(record.value)
        is_marked = parts and (marked or episode.reward is None or thread is not None)
        if (link and link.previous) or (parts and not (is_counted or is_marked)):
            return _UNCOUNTED._replace(answered=answered, link=link)
        marks, asked, calls = list[int](), 0, list[int | None]()
        if is_marked:
            task = "" if episode.task in (str(record.number), episode.id) else episode.task  # those only stand in
            name = "" if self.ids_may_be_of_requests else episode.id
            marks.append(hash((episode.scenario, episode.model, task, episode.trial, name, str(thread))))
        for part in parts:
            gists = gists_of(part)
            calls.append(count_calls(gists) if is_counted else None)
            if marks:
                asked = len(marks)
                add_marks(marks, part, gists)
        count = None if None in calls or not parts else sum(filter(None, calls))
        needs_steps = count is None and (is_counted or not parts)
        return _Digest(count, needs_steps, marks, asked if answered else len(marks), answered, thread is not None, link)

    def settled(self, listed: Iterator[Listed], source: Source, tally: Tally) -> Iterator[Listed]:
        """In the order of their last records. Those that may go on, and all after them, wait for the file's end."""
        threads = tally.memory = _Threads() if tally.memory is None else tally.memory
        small = source.size <= _LISTED_WITH_STEPS_BYTES and not source.only
        waiting: dict[str, tuple[Listed, _Linked | None]] = {}
        for one in listed:
            record, episode, digest = one
            digest = digest if type(digest) is _Digest else _Digest._make(digest)  # a list, from another process
            link = digest.link and Link._make(digest.link)
            earlier = threads.linked.get(link.previous) if link else None
            goes_on = bool(digest.marks or (link and link.previous and episode.reward is None))
            try:
                if not goes_on and threads:
                    digest = self.digest(
                        record._replace(value=self._value(record, source)), episode, source, marked=True
                    )
            except (Corrupt, RecursionError) as error:
                tally.faults.add(f"{record.place}: {cause_of(error)}")
                continue
            thread = None
            if digest.marks or (link and link.previous):
                thread = _extended(episode, digest, threads) if digest.marks else _continued(earlier)
                if thread and not waiting.pop(thread.id, None):
                    source.replaced.add(thread.id)
                thread = _join(episode, digest, thread or _begun(episode, tally, record.number), threads)
            else:
                tally.name(episode, record.number)
            if link and link.name:
                keeps_value = small or (source.full and record.bookmark is None)
                linked = _Linked(record if keeps_value else record._replace(value=None), earlier, thread)
                threads.linked[link.name] = linked
                if thread:
                    thread.last = linked
            wanted = small or digest.needs_steps or (source.full and source.only in (None, episode.id))
            episode.steps_loaded, episode.call_count = wanted, None if wanted else digest.calls
            if goes_on or waiting:
                keeps_value = wanted and (small or record.bookmark is None)
                waiting[episode.id] = Listed(record if keeps_value else record._replace(value=None), episode), earlier
            elif not wanted or self._has_got_steps(one, earlier, source, tally):
                yield one
        last = deque(waiting.values())
        waiting.clear()
        while last:
            one, earlier = last.popleft()
            if not one.episode.steps_loaded or self._has_got_steps(one, earlier, source, tally):
                yield one

    def _has_got_steps(self, one: Listed, earlier: _Linked | None, source: Source, tally: Tally) -> bool:
        chain = [one.record]
        while earlier:
            chain.append(earlier.record)
            earlier = earlier.earlier
        try:
            add_steps(one.episode, _chained([self.conversation(self._value(record, source)) for record in chain[::-1]]))
        except (Corrupt, RecursionError) as error:
            tally.faults.add(f"{one.record.place}: {cause_of(error)}")
            return False
        return True

    def _value(self, record: Record, source: Source) -> Any:
        if record.value is not None or record.bookmark is None:
            return record.value
        with source.open() as file:
            if again := LineFile(source, file).record_at(record.bookmark):
                return self.mapped(again).value
        raise Corrupt("changed while it was read")


def _extended(episode: Episode, digest: _Digest, threads: _Threads) -> _Thread | None:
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


def _continued(earlier: _Linked | None) -> _Thread | None:
    """A second request that goes on from the same response branches off, and is an episode of its own."""
    thread = earlier.thread if earlier else None
    return thread if thread and thread.last is earlier and not thread.has_verdict else None


def _begun(episode: Episode, tally: Tally, number: int) -> _Thread:
    tally.name(episode, number)
    return _Thread(episode.id, episode.task)


def _join(episode: Episode, digest: _Digest, thread: _Thread, threads: _Threads) -> _Thread:
    """Makes the episode the thread's latest."""
    threads.remove(thread)
    if digest.answered or digest.link:
        episode.tokens, episode.cost = (
            whole(sum_known(thread.tokens, episode.tokens)),
            sum_known(thread.cost, episode.cost),
        )
    episode.id, episode.task = thread.id, thread.task
    thread.tokens, thread.cost, thread.records = episode.tokens, episode.cost, thread.records + 1
    thread.has_verdict = episode.reward is not None
    # A failed request is sent again. But a rollout that died is over, unless its trial's number comes again.
    died = episode.error is not None and episode.trial is None and not (digest.answered or digest.link)
    if (marks := digest.marks) and (digest.has_thread or not (thread.has_verdict or died)):
        threads.add(thread, tuple(dict.fromkeys((marks[-1], marks[digest.asked - 1]))))
    return thread


def _chained(chain: list[Conversation]) -> Conversation:
    """The Responses API does not carry instructions over, so each request repeats them. They are told once."""
    parts, instructions = list[Any](), None
    for part in (part for conversation in chain for part in conversation.parts):
        if isinstance(part, list) and len(part) == 1 and mapping(part[0]).get("role") == "system":
            if part == instructions:
                continue
            instructions = part
        parts.append(part)
    return chain[0]._replace(parts=parts)


def add_steps(episode: Episode, conversation: Conversation) -> None:
    steps: list[Step] = []
    chat, messages = Chat(steps), list[Any]()
    for part in map(unskimmed, conversation.parts):
        if not isinstance(part, list):
            raise Corrupt("the messages must be a list")
        messages += part
    messages = with_written_calls(messages)
    tell(chat, messages)
    episode.calls_gap = calls_gap_in(messages)
    episode.steps, episode.steps_loaded, episode.answer = steps, True, chat.answer
    if not conversation.parts:
        episode.calls_gap = episode.answer_gap = _NO_MESSAGES
    elif (link := conversation.link) and link.previous and not link.may_be_first:
        episode.calls_gap = _NO_BEGINNING
    if episode.tokens is None:
        episode.tokens = whole(sum_known(*(step.tokens for step in steps)))
