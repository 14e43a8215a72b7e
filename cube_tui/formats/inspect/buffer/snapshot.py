"""What a log's buffer holds now, whichever kind it has."""

import os
from dataclasses import dataclass, field
from typing import Any

from msgspec import structs

from cube_tui.formats.inspect.buffer.database import find_database, read_database
from cube_tui.formats.inspect.buffer.sample import Sample
from cube_tui.formats.inspect.buffer.shared import manifest_of, read_shared
from cube_tui.formats.inspect.buffer.writer import Writer, writer_of
from cube_tui.formats.inspect.header import Header
from cube_tui.formats.inspect.samples import id_of
from cube_tui.formats.io.decoding import Corrupt, cause_of
from cube_tui.formats.io.source import MISSING, Source, current_stamp, stamp_of
from cube_tui.formats.io.values import unix_time
from cube_tui.model.episode import GRADED, Episode, Status


@dataclass
class Buffer:
    """Kept between reads of a watched log, so that only new rows are read."""

    path: str = ""
    samples: dict[str, Sample] = field(default_factory=dict)  # by episode id
    writer: Writer = field(default_factory=Writer)
    last_write: float = 0.0
    trouble: str = ""

    @property
    def weight(self) -> int:
        return sum(sample.size for sample in self.samples.values())

    def refresh(self, source: Source, header: Header) -> None:
        database = find_database(source.path, header.task_id)
        path = database or manifest_of(source.path)
        earlier = self.samples if path == self.path else {}
        self.path, self.samples, self.writer, self.trouble = path, {}, Writer(), ""
        files = {one: _status(one) for one in ([path, f"{path}-wal"] if database else [path])}
        self.last_write = max(status.st_mtime if status else 0.0 for status in files.values())
        if database:
            self.writer = writer_of(database, header.created, self.last_write)
            source.volatile |= self.writer.alive is not False
            if self.writer.alive:  # where there is such a link, it goes the moment that the process does
                link = f"/proc/{self.writer.pid}/exe"
                source.stamps[link] = current_stamp(link)

        def take(summary: Any) -> Sample | None:
            if not isinstance(summary, dict) or summary.get("id") is None:
                raise Corrupt("a sample has no id")
            name = id_of(summary)
            full = source.full and source.only in (None, name)
            sample = earlier.get(name)
            # The summary changes when a sample ends, and when it starts again after an error.
            if sample is None or sample.full != full or sample.summary != summary:
                sample = Sample(summary, full)
            self.samples[name] = sample
            return sample if sample.needs_events(header) and source.only in (None, name) else None

        try:
            if self.last_write:
                (read_database if database else read_shared)(path, take)
        except (Corrupt, OSError, RecursionError) as error:
            self.samples = {name: sample for name, sample in earlier.items() if sample.full == source.full}
            source.volatile = True
            if os.path.exists(path):  # else the eval has just ended
                self.trouble = f"its sample buffer {path} cannot be read, so samples may be missing: {cause_of(error)}"
        # Not by `Source.stat`, which would give the log's own episodes the buffer's time.
        source.stamps |= {one: _stamp_as_read(one, before) for one, before in files.items()}

    def supersedes(self, logged: Episode) -> bool:
        """A retry's log starts out with the failed attempts that it is to make again."""
        sample = self.samples.get(logged.id)
        started = sample and unix_time(sample.summary.get("started_at"))
        if logged.ended_at is None:  # as for one that was recovered in flight
            return bool(started) and logged.status not in GRADED
        return bool(started and started > logged.ended_at)

    def episode(self, name: str, header: Header) -> Episode:
        episode = structs.replace(self.samples[name].as_episode(header))
        if episode.status is Status.INCOMPLETE and self.writer.alive:
            episode.activity = "running"
        elif episode.status is Status.INCOMPLETE and self.writer.alive is False:
            during = f" during {episode.pending.label}" if episode.pending else ""
            episode.status, episode.pending = Status.INTERRUPTED, None
            episode.reason = f"its process (pid {self.writer.pid}) died{during}"
        return episode


def _status(path: str) -> os.stat_result | None:
    try:
        return os.stat(path)
    except OSError:
        return None


def _stamp_as_read(path: str, before: os.stat_result | None) -> int:
    """Run by root, SQLite gives each file that it opens to its owner again. That moves its change time alone."""
    after = _status(path)
    if before and after and (before.st_size, before.st_mtime_ns) == (after.st_size, after.st_mtime_ns):
        return stamp_of(after)
    return stamp_of(before) if before else MISSING
