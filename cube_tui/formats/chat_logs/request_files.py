"""Joins the files of a folder that each log one request, as the lines of a log of requests are joined.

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
from cube_tui.formats.chat_logs.conversations import Conversation, add_steps, chained
from cube_tui.formats.chat_logs.threads import LinkedRecord, RecordSummary, Thread, Threads, join, thread_of
from cube_tui.formats.common.request_logs import identity_of_request_log
from cube_tui.formats.io import listings
from cube_tui.formats.io.decoding import Corrupt, parse_json
from cube_tui.formats.io.records import Record
from cube_tui.formats.io.source import Source, current_stamp
from cube_tui.formats.io.values import unix_time
from cube_tui.model.episode import STAND_IN, Episode

_JSON_NAMES = r"(?i).*\.json(\.gz)?"
_LARGEST_REQUEST_BYTES = 2**25


class RequestReader(Hashable, Protocol):
    def is_one_request(self, record: dict[str, Any]) -> bool: ...

    def conversation(self, record: dict[str, Any]) -> Conversation: ...

    def summary_of(self, source: Source, record: dict[str, Any]) -> tuple[Episode, RecordSummary]: ...


class _Request(NamedTuple):
    path: str
    episode: Episode  # It has no steps, and only this request's usage.
    digest: RecordSummary
    time: float


@dataclass
class _Place:
    """Where one file stands in its conversation."""

    episode: Episode  # It has the conversation's task, and the usage so far.
    first_path: str
    position: int
    earlier_path: str  # This is the request before it in its conversation.
    continued_path: str  # This is the response that it names, if it holds only what is new.
    is_certain: bool  # Each request so far holds or names the very reply before it.


class _Folder:
    """Remembers a summary of each file, so that a process parses a folder's files once."""

    def __init__(self, path: str, reader: RequestReader) -> None:
        self._path, self._reader = path, reader
        self._names: tuple[str, ...] = ()
        self.unreadable: list[str] = []
        self._requests: dict[str, _Request] = {}
        self.stamps: dict[str, int] = {}
        self.places: dict[str, _Place] = {}

    def history(self, path: str) -> list[str]:
        """Return the path, and the files of the requests that led up to it."""
        paths = [path]
        while (place := self.places.get(paths[-1])) and (earlier := place.earlier_path or place.continued_path):
            paths.append(earlier)
        return paths

    def update_for(self, path: str) -> None:
        """Look at the whole folder again only if its names, or a file that matters to this one, have changed."""
        names = listings.matching({}, self._path, _JSON_NAMES)
        watched = [*self.history(path), *self.unreadable]
        is_same_listing = names is self._names or names == self._names
        if is_same_listing and all(current_stamp(one) == self.stamps.get(one) for one in watched):
            return
        stamps = {one: current_stamp(one) for one in (path, *(os.path.join(self._path, name) for name in names))}
        changed = {one for one in stamps.keys() | self.stamps.keys() if stamps.get(one) != self.stamps.get(one)}
        self.unreadable = [one for one in self.unreadable if one not in changed]
        for one in changed:
            self._requests.pop(one, None)
            try:
                if request := self._summarise(one):
                    self._requests[one] = request
            except (Corrupt, OSError, RecursionError):  # The file's own reading reports that.
                self.unreadable += [one] if one in stamps else []
        self._names, self.stamps = names, stamps
        self.places = _places(list(self._requests.values()))

    def _summarise(self, path: str) -> _Request | None:
        if os.path.getsize(path) > _LARGEST_REQUEST_BYTES:
            return None
        source = Source(path)
        record = parse_json(source.text())
        if not (isinstance(record, dict) and self._reader.is_one_request(record)):
            return None
        episode, digest = self._reader.summary_of(source, record)
        time = unix_time(record.get("timestamp")) or episode.ended_at or source.modified
        return _Request(path, episode, digest, time)


@functools.lru_cache(maxsize=16)
def _folder(path: str, reader: RequestReader) -> _Folder:
    return _Folder(path, reader)


def _in_order(requests: list[_Request]) -> list[_Request]:
    """Put each request after those that it can go on from. Times alone will not do, since they are often equal."""
    previous = {link.name: link.previous for one in requests if (link := one.digest.link) and link.name}

    def depth(request: _Request) -> tuple[int, int]:
        link, passed = request.digest.link, set[str]()
        name = link.previous if link else ""
        while name and name not in passed:
            passed.add(name)
            name = previous.get(name, "")
        return len(passed), request.digest.asked

    return sorted(requests, key=lambda request: (depth(request), request.time, request.path))


def _places(requests: list[_Request]) -> dict[str, _Place]:
    threads, places = Threads(), dict[str, _Place]()
    latest: dict[Thread, str] = {}
    digests = {request.path: request.digest for request in requests}
    for path, summary, digest, _ in _in_order(requests):
        episode, link = structs.replace(summary), digest.link
        continued = threads.linked.get(link.previous) if link else None
        thread = thread_of(episode, digest, threads) or Thread(episode.id, episode.task)
        join(episode, digest, thread, threads)
        if link and link.name:
            thread.last = threads.linked[link.name] = LinkedRecord(Record(path, 0), continued, thread)
        earlier_path, latest[thread] = latest.get(thread, ""), path
        first_path = places[earlier_path].first_path if earlier_path else path
        continued_path = continued.record.value if continued else ""
        is_certain = not earlier_path or (
            places[earlier_path].is_certain and (bool(continued) or _holds_reply(digest, digests[earlier_path]))
        )
        places[path] = _Place(episode, first_path, thread.records, earlier_path, continued_path, is_certain)
    return places


def _holds_reply(later: RecordSummary, earlier: RecordSummary) -> bool:
    return earlier.answered and bool(earlier.marks) and earlier.marks[-1] in later.marks


def join_request_files(reader: RequestReader, source: Source, record: dict[str, Any], episode: Episode) -> None:
    """Make the episode of a file that logs one request into its conversation so far."""
    conversation = reader.conversation(record)
    earlier_turns = _earlier_turns(conversation)
    if episode.reward is not None and not earlier_turns:
        return
    folder = _folder(os.path.dirname(source.path), reader)
    folder.update_for(source.path)
    if (place := folder.places.get(source.path)) is None:
        return
    for path in folder.history(source.path)[1:]:
        source.stat(path)
    is_whole = place.is_certain and place.position > earlier_turns
    if not is_whole and (episode.reward is None or place.earlier_path):
        # A request before it may be yet to arrive, as while the folder is being copied.
        listings.matching(source.stamps, os.path.dirname(source.path), _JSON_NAMES)
        for path in folder.unreadable:
            source.stat(path)
    joined = place.episode
    episode.task, episode.earlier_cost = joined.task, joined.earlier_cost
    episode.tokens, episode.cost = joined.tokens, joined.cost
    if place.continued_path and episode.steps_loaded:
        chain, path = [conversation], place.continued_path
        while path:
            chain.append(reader.conversation(source.json(path)))
            path = folder.places[path].continued_path
        add_steps(episode, chained(chain[::-1]))
    if place.earlier_path or not episode.identity:
        episode.identity = identity_of_request_log(source.path) or place.first_path
        episode.attempted_at = 2 * STAND_IN - 1 / place.position


def _earlier_turns(conversation: Conversation) -> int:
    """Return how many turns of the model the request holds. One that names an earlier response counts as one."""
    if conversation.link and conversation.link.previous:
        return 1
    asked = conversation.parts[:-1] if conversation.answered else conversation.parts
    messages = [message for part in asked if isinstance(part, list) for message in part]
    return sum(is_turn for is_turn, _ in itertools.groupby(messages, is_reply))
