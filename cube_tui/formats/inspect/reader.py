"""Reads a log into episodes and a record of its run."""

import contextlib
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from msgspec import structs

from cube_tui.formats.inspect.archive import Archive, is_archive, member_of
from cube_tui.formats.inspect.attempts import Attempts
from cube_tui.formats.inspect.eval_set import add_waiting_runs, is_eval_set
from cube_tui.formats.inspect.header import Header
from cube_tui.formats.inspect.json_log import JsonLog, is_json_log
from cube_tui.formats.inspect.logs import open_log
from cube_tui.formats.inspect.samples import episode_from, id_of, in_current_form, summary_suffices, was_overruled
from cube_tui.formats.inspect.timeline import add_steps
from cube_tui.formats.inspect.usage import summary_has_usage
from cube_tui.formats.io.decoding import Corrupt
from cube_tui.formats.io.source import Source, current_stamp, stamp_of
from cube_tui.formats.io.values import to_int
from cube_tui.formats.reader import Reader
from cube_tui.model.episode import Episode, Status

if TYPE_CHECKING:
    from cube_tui.formats.inspect.buffer.snapshot import Buffer

_TRIES = 3
_MOST_SECONDS_FOR_EDITS = 0.0009  # This is less than `Header` adds for a copy that was scored again.
_NEWEST_LOG_VERSION = 2
_MOST_KEPT_BYTES = 2**26  # of a log whose steps are wanted
_LISTED_BYTES = 2**11  # roughly, of an episode without its steps


class InspectReader(Reader):
    name = "inspect"
    version = 6

    def recognises(self, path: str, head: bytes) -> bool:
        return is_archive(path, head) or is_json_log(head) or is_eval_set(path, head)

    def read(self, source: Source) -> Iterator[Episode]:
        if is_eval_set(source.path, source.head()):
            add_waiting_runs(source)
            return
        listing = (source.bookmarks or {}).pop("inspect listing", None)
        status = source.stat(source.path)
        if listing and status and listing.holds_for(stamp_of(status), source):
            reading = _Reading(source, listing.header)
            if reading.is_latest and reading.take_buffer(listing.stamp):
                source.errors += listing.errors
                yield from reading.with_buffer(listing.episodes, listing)
                return
        for tries_left in reversed(range(_TRIES)):
            stamp = current_stamp(source.path)
            with open_log(source) as log:
                if (version := to_int(log.header.get("version")) or 0) > _NEWEST_LOG_VERSION:
                    raise Corrupt(f"it has version {version} of Inspect's log format, which cube-tui does not know")
                reading = _Reading(source, Header(log.header, source.path))
                if reading.take_buffer(stamp) or not tries_left:
                    yield from reading.of_log(log, stamp)
                    return


@dataclass
class _Listing:
    """A running eval's log as it was read. Its buffer changes far more often than it does."""

    header: Header
    stamp: int
    full: bool
    episodes: list[Episode]
    errors: list[str]
    weight: int  # in bytes, against the limit on what a worker keeps

    def holds_for(self, stamp: int, source: Source) -> bool:
        return (stamp, source.full, source.only) == (self.stamp, self.full, None)


class _Reading:
    def __init__(self, source: Source, header: Header) -> None:
        self._source, self._header = source, header
        self._is_settled = not source.volatile  # whether any later write will change the log's stamp
        self._attempts = Attempts(source, header)
        self.is_latest = self._attempts.latest is header
        self._buffer: Buffer | None = None
        self._attempted_at = header.attempted_at

    def take_buffer(self, stamp: int) -> bool:
        """False if the log has changed meanwhile: samples may have left the buffer for a log that we have not seen."""
        if self._header.status != "started":
            return True
        from cube_tui.formats.inspect.buffer.snapshot import Buffer

        bookmarks = {} if self._source.bookmarks is None else self._source.bookmarks
        buffer = bookmarks.setdefault("inspect buffer", Buffer())
        buffer.refresh(self._source, self._header)
        if self.is_latest or buffer.writer.alive:  # a retry has recovered what was left in it, or runs that again
            self._buffer = buffer
        return current_stamp(self._source.path) == stamp

    def of_log(self, log: Archive | JsonLog, stamp: int) -> Iterator[Episode]:
        source, is_zip = self._source, isinstance(log, Archive)
        episodes = filter(None, self.of_archive(log) if isinstance(log, Archive) else self.of_json(log))
        is_followed = source.bookmarks is not None and self._buffer and self._buffer.last_write and not source.only
        if not (is_followed and self._is_settled and self.is_latest):
            return self.with_buffer(episodes)
        size = sum(map(log.size_of, log.names)) if isinstance(log, Archive) else os.path.getsize(source.path)
        if source.full and size > _MOST_KEPT_BYTES:
            return self.with_buffer(episodes)
        kept = [episode if source.full or is_zip else _without_steps(episode) for episode in episodes]
        size = size if source.full else len(kept) * _LISTED_BYTES
        return self.with_buffer(kept, _Listing(self._header, stamp, source.full, kept, list(source.errors), size))

    def with_buffer(self, logged: Iterable[Episode], keep: _Listing | None = None) -> Iterator[Episode]:
        source, buffer = self._source, self._buffer
        waiting = dict.fromkeys(buffer.samples if buffer else (), "")  # each with the identity that it takes over
        recorded = 0
        for episode in logged:
            if buffer and buffer.supersedes(episode):
                waiting[episode.id] = episode.identity
                continue
            waiting.pop(episode.id, None)
            recorded += 1
            yield structs.replace(episode) if keep else episode
        if buffer:
            source.modified = max(source.modified, buffer.last_write)
            for name, identity in waiting.items():
                episode = self._placed(buffer.episode(name, self._header), buffer.samples[name].summary)
                episode.identity = identity or episode.identity
                recorded += episode.status not in (Status.INCOMPLETE, Status.INTERRUPTED)
                yield episode
        if keep and source.bookmarks is not None:
            source.bookmarks["inspect listing"] = keep
        self._describe_run(recorded)

    def _date_by_edits(self, samples: Iterable[Any]) -> None:
        """An edited copy of a log keeps the original's time, so the one with more edits is taken to be the later."""
        edits = sum(isinstance(sample, dict) and was_overruled(sample) for sample in samples)
        self._attempted_at += _MOST_SECONDS_FOR_EDITS * edits / (edits + 1)

    def of_json(self, log: JsonLog) -> Iterator[Episode | None]:
        only = self._source.only
        if self._header.has_unscored and only is None:  # Only then is a second pass over the file worth its time.
            with contextlib.suppress(Corrupt):  # The pass below reports it, after the samples that can be read.
                self._date_by_edits(log.samples())
        for position, sample in enumerate(log.samples(), 1):
            wanted = only is None or not isinstance(sample, dict) or only.startswith(id_of(sample))
            yield self._episode(sample, f"sample {position}", with_steps=wanted)

    def of_archive(self, archive: Archive) -> Iterator[Episode | None]:
        full, only = self._source.full, self._source.only
        if full and only and archive.has(member := member_of(*only.rpartition("@")[::2])):
            yield self._whole(archive, member)
            return
        listing = archive.listing()
        self._date_by_edits(listing.values())
        if unknown := archive.unknown_layout(lacks_samples=not listing or not listing.keys() <= archive.members):
            self._source.errors.append(unknown)
        for member, summary in listing.items():
            if summary is None:
                yield self._whole(archive, member)
            elif member not in archive.members:
                yield self._without_sample(summary, member, unknown or "the log keeps only a summary of this sample")
            elif (full and only is None) or not summary_suffices(self._header, summary):
                yield self._whole(archive, member) or self._stand_in(summary, member)
            elif only is None and not summary_has_usage(self._header, summary):
                yield self._whole(archive, member, with_steps=False) or self._stand_in(summary, member)
            else:
                yield self._episode(summary, member, with_steps=False)

    def _whole(self, archive: Archive, member: str, with_steps: bool = True) -> Episode | None:
        try:
            return self._episode(archive.sample(member), member, with_steps=with_steps)
        except Corrupt as error:
            self._source.errors.append(str(error))
            return None

    def _stand_in(self, summary: dict[str, Any], member: str) -> Episode | None:
        """For a sample that cannot be read. Its summary would count a score that may have been invalidated."""
        return None if self._header.invalidated else self._episode(summary, member, with_steps=False)

    def _without_sample(self, summary: dict[str, Any], member: str, gap: str) -> Episode | None:
        if episode := self._episode(summary, member, with_steps=False):
            episode.steps_loaded = True
            episode.calls_gap = episode.answer_gap = gap
        return episode

    def _episode(self, sample: Any, place: str, *, with_steps: bool) -> Episode | None:
        if not isinstance(sample, dict) or sample.get("id") is None:
            self._source.errors.append(f"{place}: has no id")
            return None
        sample = in_current_form(sample)
        try:
            episode = episode_from(self._header, sample, is_summary=not with_steps)
            if with_steps:
                add_steps(episode, sample)
        except RecursionError:
            self._source.errors.append(f"{place}: is nested too deeply")
            return None
        return self._placed(episode, sample)

    def _placed(self, episode: Episode, sample: dict[str, Any]) -> Episode:
        attempts = self._attempts
        episode.run, episode.agent, episode.variant = attempts.run, attempts.latest.agent, attempts.latest.variant
        episode.identity, episode.attempted_at = attempts.identity(episode.id, sample), self._attempted_at
        return episode

    def _describe_run(self, recorded: int) -> None:
        header, attempts, buffer = self._header, self._attempts, self._buffer
        record = attempts.whole.record(attempts.run)
        record.shard = attempts.shard
        self._source.runs.append(record)
        alive = buffer.writer.alive if buffer else None
        if alive or (alive is False and attempts.whole is header):
            record.state = "alive" if alive else "interrupted"
        if header.status != "success" and self.is_latest and not alive:
            self._source.notes.append(header.ending(recorded, died=alive is False))
        if buffer and buffer.trouble:
            self._source.notes.append(buffer.trouble)


def _without_steps(episode: Episode) -> Episode:
    return structs.replace(episode, steps=[], steps_loaded=False)
