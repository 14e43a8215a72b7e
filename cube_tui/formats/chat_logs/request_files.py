"""Join the files of a folder that each log one request, as the lines of a log of requests are joined.

Each file gives the conversation up to its own response, with the usage so far. All files of a conversation share an
identity, and the last one counts.
"""

import functools
import itertools
import os
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

from msgspec import structs

from cube_tui.formats.chat.messages import is_reply
from cube_tui.formats.chat_logs.conversations import Conversation, add_steps, join_conversations
from cube_tui.formats.chat_logs.threads import LinkedRecord, RecordSummary, Thread, Threads, add_to_thread, thread_of
from cube_tui.formats.common.request_logs import identity_of_request_log
from cube_tui.formats.io import listings
from cube_tui.formats.io.decoding import Corrupt, parse_json
from cube_tui.formats.io.records import Record
from cube_tui.formats.io.source import Source, current_stat_hash
from cube_tui.formats.io.values import unix_time
from cube_tui.model.episode import SUMMARY_ONLY, Episode

_JSON_NAMES = r"(?i).*\.json(\.gz)?"
_MAX_REQUEST_BYTES = 2**25


class RequestReader(Hashable, Protocol):
    """This is what joining the files needs of the chat reader."""

    def is_one_request(self, record: dict[str, Any]) -> bool: ...

    def conversation(self, record: dict[str, Any]) -> Conversation: ...

    def summary_of(self, source: Source, record: dict[str, Any]) -> tuple[Episode, RecordSummary]: ...


class _RequestFile(NamedTuple):
    path: str
    episode: Episode  # It has no steps, and only this request's usage.
    summary: RecordSummary
    time: float


@dataclass
class _ConversationPlace:
    """This says where one file stands in its conversation."""

    episode: Episode  # It has the conversation's task, and the usage so far.
    first_path: str
    position: int
    earlier_path: str  # This is the request before it in its conversation.
    continued_path: str  # This is the response that it names, if it holds only what is new.
    is_certain: bool  # Each request so far holds or names the very reply before it.


class _RequestFolder:
    """This remembers a summary of each file, so that a process parses a folder's files only once."""

    def __init__(self, path: str, reader: RequestReader) -> None:
        self._path = path
        self._reader = reader
        self._names: tuple[str, ...] = ()
        self.unreadable: list[str] = []
        self._requests: dict[str, _RequestFile] = {}
        self.stat_hashes: dict[str, int] = {}
        self.places: dict[str, _ConversationPlace] = {}

    def history(self, path: str) -> list[str]:
        """Return the path, and the files of the requests that led up to it."""
        paths = [path]
        while place := self.places.get(paths[-1]):
            earlier = place.earlier_path or place.continued_path
            if not earlier:
                break
            paths.append(earlier)
        return paths

    def update_for(self, path: str) -> None:
        """Look at the whole folder again only if its names, or a file that matters to this one, have changed."""
        names = listings.matching({}, self._path, _JSON_NAMES)
        watched = [*self.history(path), *self.unreadable]
        is_same_listing = names is self._names or names == self._names
        if is_same_listing and all(current_stat_hash(one) == self.stat_hashes.get(one) for one in watched):
            return
        stat_hashes = {
            one: current_stat_hash(one) for one in (path, *(os.path.join(self._path, name) for name in names))
        }
        changed = {
            one
            for one in stat_hashes.keys() | self.stat_hashes.keys()
            if stat_hashes.get(one) != self.stat_hashes.get(one)
        }
        self.unreadable = [one for one in self.unreadable if one not in changed]
        for one in changed:
            self._requests.pop(one, None)
            try:
                if request := self._summarise(one):
                    self._requests[one] = request
            except (Corrupt, OSError, RecursionError):  # The file's own reading reports that.
                if one in stat_hashes:
                    self.unreadable.append(one)
        self._names = names
        self.stat_hashes = stat_hashes
        self.places = _places(list(self._requests.values()))

    def _summarise(self, path: str) -> _RequestFile | None:
        if os.path.getsize(path) > _MAX_REQUEST_BYTES:
            return None
        source = Source(path)
        record = parse_json(source.text())
        if not (isinstance(record, dict) and self._reader.is_one_request(record)):
            return None
        episode, summary = self._reader.summary_of(source, record)
        time = unix_time(record.get("timestamp")) or episode.ended_at or source.modified
        return _RequestFile(path, episode, summary, time)


@functools.lru_cache(maxsize=16)
def _cached_folder(path: str, reader: RequestReader) -> _RequestFolder:
    return _RequestFolder(path, reader)


def _in_order(requests: list[_RequestFile]) -> list[_RequestFile]:
    """Put each request after those that it can go on from. Times alone will not do, since they are often equal."""
    links = [request.summary.link for request in requests]
    previous = {link.name: link.previous for link in links if link and link.name}

    def depth(request: _RequestFile) -> tuple[int, int]:
        link = request.summary.link
        passed: set[str] = set()
        name = link.previous if link else ""
        while name and name not in passed:
            passed.add(name)
            name = previous.get(name, "")
        return len(passed), request.summary.request_length

    return sorted(requests, key=lambda request: (depth(request), request.time, request.path))


def _places(requests: list[_RequestFile]) -> dict[str, _ConversationPlace]:
    """Join the requests into conversations, and return the place of each by its path."""
    threads = Threads()
    places: dict[str, _ConversationPlace] = {}
    latest: dict[Thread, str] = {}
    summaries = {request.path: request.summary for request in requests}
    for path, own_episode, summary, _ in _in_order(requests):
        episode = structs.replace(own_episode)
        link = summary.link
        continued = threads.linked.get(link.previous) if link else None
        thread = thread_of(episode, summary, threads) or Thread(episode.id, episode.task)
        add_to_thread(episode, summary, thread, threads)
        if link and link.name:
            thread.last = threads.linked[link.name] = LinkedRecord(Record(path, 0), continued, thread)
        earlier_path = latest.get(thread, "")
        latest[thread] = path
        first_path = places[earlier_path].first_path if earlier_path else path
        continued_path = continued.record.value if continued else ""
        is_certain = not earlier_path or (
            places[earlier_path].is_certain and (bool(continued) or _holds_reply(summary, summaries[earlier_path]))
        )
        places[path] = _ConversationPlace(
            episode, first_path, thread.record_count, earlier_path, continued_path, is_certain
        )
    return places


def _holds_reply(later: RecordSummary, earlier: RecordSummary) -> bool:
    """Return whether the later request repeats the earlier one's reply."""
    return earlier.answered and bool(earlier.prefix_hashes) and earlier.prefix_hashes[-1] in later.prefix_hashes


def join_request_files(reader: RequestReader, source: Source, record: dict[str, Any], episode: Episode) -> None:
    """Make the episode of a file that logs one request into its conversation so far."""
    conversation = reader.conversation(record)
    earlier_turns = _earlier_turns(conversation)
    if episode.reward is not None and not earlier_turns:
        return
    folder = _cached_folder(os.path.dirname(source.path), reader)
    folder.update_for(source.path)
    place = folder.places.get(source.path)
    if place is None:
        return
    for path in folder.history(source.path)[1:]:
        source.stat(path)
    is_whole = place.is_certain and place.position > earlier_turns
    if not is_whole and (episode.reward is None or place.earlier_path):
        # A request before it may be yet to arrive, as while the folder is being copied.
        listings.matching(source.stat_hashes, os.path.dirname(source.path), _JSON_NAMES)
        for path in folder.unreadable:
            source.stat(path)
    joined = place.episode
    episode.task = joined.task
    episode.earlier_cost = joined.earlier_cost
    episode.tokens = joined.tokens
    episode.cost = joined.cost
    if place.continued_path and episode.steps_loaded:
        chain = [conversation]
        path = place.continued_path
        while path:
            chain.append(reader.conversation(source.json(path)))
            path = folder.places[path].continued_path
        add_steps(episode, join_conversations(chain[::-1]))
    if place.earlier_path or not episode.identity:
        episode.identity = identity_of_request_log(source.path) or place.first_path
        # A later request replaces an earlier one, and all of them give way to a recording of the whole episode.
        episode.attempted_at = 2 * SUMMARY_ONLY - 1 / place.position


def _earlier_turns(conversation: Conversation) -> int:
    """Return how many turns of the model the request holds. One that names an earlier response counts as one."""
    if conversation.link and conversation.link.previous:
        return 1
    asked = conversation.parts[:-1] if conversation.answered else conversation.parts
    messages = [message for part in asked if isinstance(part, list) for message in part]
    return sum(is_turn for is_turn, _ in itertools.groupby(messages, is_reply))
