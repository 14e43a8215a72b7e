"""Reads a log into episodes and a record of its run."""

from collections.abc import Iterator
from typing import Any

from cube_tui.formats.decoding import Corrupt
from cube_tui.formats.inspect.archive import Archive, is_archive, member_of
from cube_tui.formats.inspect.attempts import Attempts
from cube_tui.formats.inspect.header import Header
from cube_tui.formats.inspect.json_log import JsonLog, is_json_log
from cube_tui.formats.inspect.logs import open_log
from cube_tui.formats.inspect.samples import episode_from, id_of, summary_suffices
from cube_tui.formats.inspect.timeline import add_steps
from cube_tui.formats.reader import Reader
from cube_tui.formats.source import Source
from cube_tui.model.episode import Episode


class InspectReader(Reader):
    name = "inspect"
    version = 3

    def recognises(self, path: str, head: bytes) -> bool:
        return is_archive(path, head) or is_json_log(head)

    def read(self, source: Source) -> Iterator[Episode]:
        with open_log(source) as log:
            reading = _Reading(source, Header(log.header, source.path))
            recorded = 0
            for episode in reading.of_archive(log) if isinstance(log, Archive) else reading.of_json(log):
                if episode:
                    recorded += 1
                    yield episode
            reading.describe_run(recorded)


class _Reading:
    def __init__(self, source: Source, header: Header) -> None:
        self._source, self._header = source, header
        self._attempts = Attempts(source, header)

    def of_json(self, log: JsonLog) -> Iterator[Episode | None]:
        only = self._source.only
        for position, sample in enumerate(log.samples(), 1):
            wanted = only is None or not isinstance(sample, dict) or only.startswith(id_of(sample))
            yield self._episode(sample, f"sample {position}", with_steps=wanted)

    def of_archive(self, archive: Archive) -> Iterator[Episode | None]:
        full, only = self._source.full, self._source.only
        if full and only and (member := member_of(*only.rpartition("@")[::2])) in archive.names:
            yield self._whole(archive, member)
            return
        for member, summary in archive.listing().items():
            if summary is None:
                yield self._whole(archive, member)
            elif member not in archive.names:
                yield self._without_sample(summary, member)
            elif (full and only is None) or not summary_suffices(self._header, summary):
                yield self._whole(archive, member) or self._stand_in(summary, member)
            else:
                yield self._episode(summary, member, with_steps=False)

    def _whole(self, archive: Archive, member: str) -> Episode | None:
        try:
            return self._episode(archive.json(member), member, with_steps=True)
        except Corrupt as error:
            self._source.errors.append(str(error))
            return None

    def _stand_in(self, summary: dict[str, Any], member: str) -> Episode | None:
        """For a sample that cannot be read. Its summary would count a score that may have been invalidated."""
        return None if self._header.invalidated else self._episode(summary, member, with_steps=False)

    def _without_sample(self, summary: dict[str, Any], member: str) -> Episode | None:
        if episode := self._episode(summary, member, with_steps=False):
            episode.steps_loaded = True
            episode.calls_gap = episode.answer_gap = "the log keeps only a summary of this sample"
        return episode

    def _episode(self, sample: Any, place: str, *, with_steps: bool) -> Episode | None:
        if not isinstance(sample, dict) or sample.get("id") is None:
            self._source.errors.append(f"{place}: has no id")
            return None
        try:
            episode = episode_from(self._header, sample, is_summary=not with_steps)
            if with_steps:
                add_steps(episode, sample)
        except RecursionError:
            self._source.errors.append(f"{place}: is nested too deeply")
            return None
        attempts = self._attempts
        episode.run, episode.agent, episode.variant = attempts.run, attempts.latest.agent, attempts.latest.variant
        episode.identity, episode.attempted_at = attempts.identity(episode.id, sample), self._header.attempted_at
        return episode

    def describe_run(self, recorded: int) -> None:
        header, attempts = self._header, self._attempts
        record = attempts.whole.record(attempts.run)
        record.shard = attempts.shard
        self._source.runs.append(record)
        if header.status != "success" and attempts.latest is header:
            self._source.notes.append(header.ending(recorded))
