"""Records that each hold a conversation. One that only repeats and extends an earlier one is the same episode."""

from collections import deque
from collections.abc import Iterator
from typing import Any, NamedTuple

from cube_tui.formats.chat.call_counts import wants_call_counts
from cube_tui.formats.chat.message_summaries import add_marks, count_calls, gists_of, unskimmed
from cube_tui.formats.chat.messages import tell
from cube_tui.formats.chat.steps import Chat
from cube_tui.formats.chat.threads import UNCOUNTED, Digest, Link, Linked, Thread, Threads, join, thread_of
from cube_tui.formats.chat.written_calls import calls_gap_in, with_written_calls
from cube_tui.formats.io.decoding import Corrupt, cause_of, mapping, sum_known, whole
from cube_tui.formats.io.record_lines import LineFile, Skimmer, skimmer
from cube_tui.formats.io.record_reader import Listed, RecordReader, Tally
from cube_tui.formats.io.records import Record
from cube_tui.formats.io.source import Source
from cube_tui.model.episode import Episode, Status, Step

_LISTED_WITH_STEPS_BYTES = 2**22  # a larger file's steps wait until they are wanted
_NO_MESSAGES = "its record holds no messages"
_NO_BEGINNING = "it continues a response that is not before it in the file"


class Conversation(NamedTuple):
    parts: list[Any]  # lists of messages, parsed or not, to be told one after another
    answered: bool = False  # the last part is the reply to a request, and the usage is that request's alone
    thread: Any = None  # what the record says of which conversation it belongs to
    link: Link | None = None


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
            add_steps(episode, chained(chain[::-1]))
        return episode

    def _named(self, name: str, before: Record, source: Source) -> Record | None:
        if not (name and before.bookmark):
            return None
        with source.open() as file:
            for record in map(self.mapped, LineFile(source, file).records_before(before.bookmark[0], name)):
                if (link := self.conversation(record.value).link) and link.name == name:
                    return record
        return None

    def digest(self, record: Record, episode: Episode, source: Source, marked: bool = False) -> Digest:
        is_counted = marked or wants_call_counts(source)
        if episode.reward is not None and not is_counted and self.stands_alone(record.value):
            return UNCOUNTED
        parts, answered, thread, link = self.conversation(record.value)
        is_marked = parts and (marked or episode.reward is None or thread is not None)
        if (link and link.previous) or (parts and not (is_counted or is_marked)):
            return UNCOUNTED._replace(answered=answered, link=link)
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
        return Digest(count, needs_steps, marks, asked if answered else len(marks), answered, thread is not None, link)

    def settled(self, listed: Iterator[Listed], source: Source, tally: Tally) -> Iterator[Listed]:
        """In the order of their last records. Those that may go on, and all after them, wait for the file's end."""
        threads = tally.memory = Threads() if tally.memory is None else tally.memory
        small = source.size <= _LISTED_WITH_STEPS_BYTES and not source.only
        waiting: dict[str, tuple[Listed, Linked | None]] = {}
        for one in listed:
            record, episode, digest = one
            digest = digest if type(digest) is Digest else Digest._make(digest)  # a list, from another process
            link = digest.link and Link._make(digest.link)
            earlier = threads.linked.get(link.previous) if link else None
            is_polled = bool(link and (episode.status is Status.INCOMPLETE or link.name in threads.unfinished))
            goes_on = bool(digest.marks or is_polled or (link and link.previous and episode.reward is None))
            try:
                if not goes_on and threads:
                    digest = self.digest(
                        record._replace(value=self._value(record, source)), episode, source, marked=True
                    )
            except (Corrupt, RecursionError) as error:
                tally.faults.add(f"{record.place}: {cause_of(error)}")
                continue
            thread = None
            if digest.marks or is_polled or (link and link.previous):
                thread = thread_of(episode, digest._replace(link=link), threads)
                if thread is None:
                    tally.name(episode, record.number)
                    thread = Thread(episode.id, episode.task)
                elif not waiting.pop(thread.id, None):
                    source.replaced.add(thread.id)
                join(episode, digest._replace(link=link), thread, threads)
            else:
                tally.name(episode, record.number)
            if link and link.name:
                keeps_value = small or (source.full and record.bookmark is None)
                linked = Linked(record if keeps_value else record._replace(value=None), earlier, thread)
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

    def _has_got_steps(self, one: Listed, earlier: Linked | None, source: Source, tally: Tally) -> bool:
        chain = [one.record]
        while earlier:
            chain.append(earlier.record)
            earlier = earlier.earlier
        try:
            add_steps(one.episode, chained([self.conversation(self._value(record, source)) for record in chain[::-1]]))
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


def chained(chain: list[Conversation]) -> Conversation:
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
