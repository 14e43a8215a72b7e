"""Records that each hold a conversation. One that only repeats and extends an earlier one is the same episode."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from cube_tui.formats.chat import Chat
from cube_tui.formats.decoding import Corrupt, cause_of, sum_known, whole
from cube_tui.formats.gists import Gist, count_calls, gists_of, prefix_marks, unskimmed
from cube_tui.formats.messages import tell
from cube_tui.formats.record_lines import LineFile, Skimmer, skimmer
from cube_tui.formats.record_reader import Listed, RecordReader, Tally
from cube_tui.formats.records import Record
from cube_tui.formats.source import Source
from cube_tui.model.episode import Episode, Step

_LISTED_WITH_STEPS_BYTES = 2**22  # a larger file's steps wait until they are wanted
_NO_MESSAGES = "its record holds no messages"


class Conversation(NamedTuple):
    parts: list[Any]  # lists of messages, parsed or not, to be told one after another
    answered: bool = False  # the last part is the reply to a request, and the usage is that request's alone
    thread: Any = None  # what the record says of which conversation it belongs to


@dataclass(slots=True, eq=False)
class _Thread:
    id: str
    task: str
    tokens: int | None = None
    cost: float | None = None
    records: int = 0
    tips: tuple[int, ...] = ()  # the marks by which a later record finds it


class _Threads:
    """The conversations that may go on, by the marks of what they have come to."""

    def __init__(self) -> None:
        self._by_tip: dict[int, _Thread | deque[_Thread]] = {}  # most tips are of one thread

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

    def conversation(self, record: dict[str, Any]) -> Conversation:
        raise NotImplementedError

    def skimmer(self, source: Source) -> Skimmer | None:
        return skimmer(left_raw=self.message_paths)

    def opened(self, record: Record, source: Source, context: Any) -> Episode | None:
        if episode := self.episode(record, source, context):
            add_steps(episode, self.conversation(record.value))
        return episode

    def settled(self, listed: Iterator[Listed], source: Source, tally: Tally) -> Iterator[Listed]:
        """In the order of their last records. Those that may go on, and all after them, wait for the file's end."""
        threads = tally.memory = _Threads() if tally.memory is None else tally.memory
        small = source.size <= _LISTED_WITH_STEPS_BYTES and not source.only
        waiting: dict[str, Listed] = {}
        for record, episode in listed:
            try:
                conversation = self.conversation(record.value)
                gists = list(map(gists_of, conversation.parts))
                goes_on = episode.reward is None or conversation.thread is not None
                if (goes_on or threads) and conversation.parts:
                    if _join(episode, conversation, gists, threads, tally, record.number):
                        source.replaced.update(() if waiting.pop(episode.id, None) else (episode.id,))
                else:
                    tally.name(episode, record.number)
            except (Corrupt, RecursionError) as error:
                tally.faults.add(f"{record.place}: {cause_of(error)}")
                continue
            counts = [None if some is None else count_calls(some) for some in gists]
            wanted = small or (source.full and source.only in (None, episode.id)) or None in counts or not counts
            episode.steps_loaded = wanted
            episode.call_count = None if wanted else sum(filter(None, counts))
            if goes_on or waiting:
                keeps_value = wanted and (small or record.bookmark is None)
                waiting[episode.id] = Listed(record if keeps_value else record._replace(value=None), episode)
            else:
                yield from self._finished(Listed(record, episode), source, tally)
        last = deque(waiting.values())
        waiting.clear()
        while last:
            yield from self._finished(last.popleft(), source, tally)

    def _finished(self, one: Listed, source: Source, tally: Tally) -> Iterator[Listed]:
        try:
            if one.episode.steps_loaded:
                add_steps(one.episode, self.conversation(self._value(one.record, source)))
        except (Corrupt, RecursionError) as error:
            tally.faults.add(f"{one.record.place}: {cause_of(error)}")
        else:
            yield one

    def _value(self, record: Record, source: Source) -> Any:
        if record.value is not None or record.bookmark is None:
            return record.value
        with source.open() as file:
            if again := LineFile(source, file).record_at(record.bookmark):
                return self.mapped(again).value
        raise Corrupt("changed while it was read")


def _join(
    episode: Episode, talk: Conversation, gists: list[list[Gist] | None], threads: _Threads, tally: Tally, number: int
) -> bool:
    """Names the episode. Returns whether it is an earlier one, gone on."""
    task = episode.task if episode.task != str(number) else ""  # a line's number stands in for a task
    marks = [hash((episode.scenario, episode.model, task, episode.trial, episode.id, str(talk.thread)))]
    asked = 0
    for part, some in zip(talk.parts, gists, strict=True):
        asked = len(marks)
        marks += prefix_marks(marks[-1], part, some)[1:]
    asked = asked if talk.answered else len(marks)
    # Only the request can repeat an earlier conversation. A reply is sent back in ever so many spellings, so
    # an earlier request is found without it too.
    thread = threads.extended_by(marks[1 : asked - 1])
    # The very same conversation again is another trial, unless something says otherwise.
    same = None if thread else threads.first_at(marks[asked - 1])
    if same and same.tips[1:]:  # that request had its reply: this is a second try, within a conversation or at it
        thread = same if same.records > 1 or talk.thread is not None else None
    elif same and (talk.answered or same.records > 1 or talk.thread is not None or episode.reward is not None):
        thread = same
    earlier = thread is not None
    if thread is None:
        tally.name(episode, number)
        thread = _Thread(episode.id, episode.task)
    threads.remove(thread)
    if talk.answered:
        episode.tokens, episode.cost = (
            whole(sum_known(thread.tokens, episode.tokens)),
            sum_known(thread.cost, episode.cost),
        )
    episode.id, episode.task = thread.id, task or thread.task
    thread.tokens, thread.cost, thread.records = episode.tokens, episode.cost, thread.records + 1
    if episode.reward is None or talk.thread is not None:
        threads.add(thread, tuple(dict.fromkeys((marks[-1], marks[asked - 1]))))
    return earlier


def add_steps(episode: Episode, conversation: Conversation) -> None:
    steps: list[Step] = []
    chat, messages = Chat(steps), list[Any]()
    for part in map(unskimmed, conversation.parts):
        if not isinstance(part, list):
            raise Corrupt("the messages must be a list")
        messages += part
    tell(chat, messages)
    episode.steps, episode.steps_loaded, episode.answer = steps, True, chat.answer
    if not conversation.parts:
        episode.calls_gap = episode.answer_gap = _NO_MESSAGES
    if episode.tokens is None:
        episode.tokens = whole(sum_known(*(step.tokens for step in steps)))
