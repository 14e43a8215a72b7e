"""Records that each hold a conversation. One that only repeats and extends an earlier one is the same episode."""

from collections import deque
from collections.abc import Iterator
from typing import Any, NamedTuple

from cube_tui.formats.chat.messages import add_messages
from cube_tui.formats.chat.steps import Chat
from cube_tui.formats.chat.summaries import add_prefix_hashes, count_calls, parse_if_raw, summarise_messages
from cube_tui.formats.chat.written_calls import calls_gap_in, with_written_calls
from cube_tui.formats.chat_logs.threads import (
    UNCOUNTED,
    LinkedRecord,
    RecordSummary,
    ResponseLink,
    Thread,
    Threads,
    join,
    thread_of,
)
from cube_tui.formats.io.decoding import Corrupt, cause_of
from cube_tui.formats.io.record_lines import LineFile, LineParser, partial_parser
from cube_tui.formats.io.records import Record
from cube_tui.formats.io.source import Source
from cube_tui.formats.io.values import mapping, sum_known, to_int
from cube_tui.formats.record_reader import FileState, ListedEpisode, RecordReader
from cube_tui.model.episode import Episode, Status, Step

_LISTED_WITH_STEPS_BYTES = 2**22  # a larger file's steps wait until they are wanted
_NO_MESSAGES = "its record holds no messages"
_NO_BEGINNING = "it continues a response that is not before it in the file"


class Conversation(NamedTuple):
    parts: list[Any]  # lists of messages, parsed or not, to be told one after another
    answered: bool = False  # the last part is the reply to a request, and the usage is that request's alone
    thread: Any = None  # what the record says of which conversation it belongs to
    link: ResponseLink | None = None


class ConversationReader(RecordReader):
    """`episode` leaves out the steps: they are made once it is known that no later record replaces them."""

    message_paths: tuple[str, ...] = ()  # where a record may have long lists of messages
    ids_may_be_of_requests = False  # and so do not tell conversations apart

    def conversation(self, record: dict[str, Any]) -> Conversation:
        raise NotImplementedError

    def stands_alone(self, record: dict[str, Any]) -> bool:
        """A short cut: whether it surely has messages, and neither a thread nor a link."""
        return False

    def line_parser(self, source: Source) -> LineParser | None:
        return partial_parser(left_raw=self.message_paths)

    def open_episode(self, record: Record, source: Source, context: Any) -> Episode | None:
        if episode := self.episode(record, source, context):
            chain = [self.conversation(record.value)]
            while (link := chain[-1].link) and (earlier := self._named(link.previous, record, source)):
                record = earlier
                chain.append(self.conversation(record.value))
            add_steps(episode, chained(chain[::-1]))
        return episode

    def _named(self, name: str, before: Record, source: Source) -> Record | None:
        if not (name and before.location):
            return None
        with source.open() as file:
            for record in map(self.normalise, LineFile(source, file).records_before(before.location[0], name)):
                if (link := self.conversation(record.value).link) and link.name == name:
                    return record
        return None

    def summarise(self, record: Record, episode: Episode, source: Source, marked: bool = False) -> RecordSummary:
        is_counted = marked or source.wants_call_counts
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
            summaries = summarise_messages(part)
            calls.append(count_calls(summaries) if is_counted else None)
            if marks:
                asked = len(marks)
                add_prefix_hashes(marks, part, summaries)
        count = None if None in calls or not parts else sum(filter(None, calls))
        needs_steps = count is None and (is_counted or not parts)
        return RecordSummary(
            count, needs_steps, marks, asked if answered else len(marks), answered, thread is not None, link
        )

    def assign_ids(
        self, listed: Iterator[ListedEpisode], source: Source, file_state: FileState
    ) -> Iterator[ListedEpisode]:
        """In the order of their last records. Those that may go on, and all after them, wait for the file's end."""
        threads = file_state.reader_state = Threads() if file_state.reader_state is None else file_state.reader_state
        small = source.size <= _LISTED_WITH_STEPS_BYTES and not source.only
        waiting: dict[str, tuple[ListedEpisode, LinkedRecord | None]] = {}
        for one in listed:
            record, episode, digest = one
            digest = (
                digest if type(digest) is RecordSummary else RecordSummary._make(digest)
            )  # a list, from another process
            link = digest.link and ResponseLink._make(digest.link)
            earlier = threads.linked.get(link.previous) if link else None
            is_polled = bool(link and (episode.status is Status.INCOMPLETE or link.name in threads.unfinished))
            goes_on = bool(digest.marks or is_polled or (link and link.previous and episode.reward is None))
            try:
                if not goes_on and threads:
                    digest = self.summarise(
                        record._replace(value=self._value(record, source)), episode, source, marked=True
                    )
            except (Corrupt, RecursionError) as error:
                file_state.errors.add(f"{record.place}: {cause_of(error)}")
                continue
            thread = None
            if digest.marks or is_polled or (link and link.previous):
                thread = thread_of(episode, digest._replace(link=link), threads)
                if thread is None:
                    file_state.assign_id(episode, record.number)
                    thread = Thread(episode.id, episode.task)
                elif not waiting.pop(thread.id, None):
                    source.replaced.add(thread.id)
                join(episode, digest._replace(link=link), thread, threads)
            else:
                file_state.assign_id(episode, record.number)
            if link and link.name:
                keeps_value = small or (source.full and record.location is None)
                linked = LinkedRecord(record if keeps_value else record._replace(value=None), earlier, thread)
                threads.linked[link.name] = linked
                if thread:
                    thread.last = linked
            wanted = small or digest.needs_steps or (source.full and source.only in (None, episode.id))
            episode.steps_loaded, episode.call_count = wanted, None if wanted else digest.calls
            if goes_on or waiting:
                keeps_value = wanted and (small or record.location is None)
                waiting[episode.id] = (
                    ListedEpisode(record if keeps_value else record._replace(value=None), episode),
                    earlier,
                )
            elif not wanted or self._has_got_steps(one, earlier, source, file_state):
                yield one
        last = deque(waiting.values())
        waiting.clear()
        while last:
            one, earlier = last.popleft()
            if not one.episode.steps_loaded or self._has_got_steps(one, earlier, source, file_state):
                yield one

    def _has_got_steps(
        self, one: ListedEpisode, earlier: LinkedRecord | None, source: Source, file_state: FileState
    ) -> bool:
        chain = [one.record]
        while earlier:
            chain.append(earlier.record)
            earlier = earlier.earlier
        try:
            add_steps(one.episode, chained([self.conversation(self._value(record, source)) for record in chain[::-1]]))
        except (Corrupt, RecursionError) as error:
            file_state.errors.add(f"{one.record.place}: {cause_of(error)}")
            return False
        return True

    def _value(self, record: Record, source: Source) -> Any:
        if record.value is not None or record.location is None:
            return record.value
        with source.open() as file:
            if again := LineFile(source, file).record_at(record.location):
                return self.normalise(again).value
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
    for part in map(parse_if_raw, conversation.parts):
        if not isinstance(part, list):
            raise Corrupt("the messages must be a list")
        messages += part
    messages = with_written_calls(messages)
    add_messages(chat, messages)
    episode.calls_gap = calls_gap_in(messages)
    episode.steps, episode.steps_loaded, episode.answer = steps, True, chat.answer
    if not conversation.parts:
        episode.calls_gap = episode.answer_gap = _NO_MESSAGES
    elif (link := conversation.link) and link.previous and not link.may_be_first:
        episode.calls_gap = _NO_BEGINNING
    if episode.tokens is None:
        episode.tokens = to_int(sum_known(*(step.tokens for step in steps)))
