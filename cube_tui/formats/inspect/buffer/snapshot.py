"""Keep up with what a log's buffer holds, whether it is a database or a shared copy."""

import os
from dataclasses import dataclass, field
from typing import Any

from msgspec import structs

from cube_tui.formats.inspect.buffer.database import find_database, read_database
from cube_tui.formats.inspect.buffer.sample import BufferedSample
from cube_tui.formats.inspect.buffer.shared import manifest_of, read_shared
from cube_tui.formats.inspect.buffer.writer import Writer, writer_of
from cube_tui.formats.inspect.header import Header
from cube_tui.formats.inspect.samples import id_of
from cube_tui.formats.io.decoding import Corrupt, cause_of
from cube_tui.formats.io.source import MISSING, Source, current_stat_hash, stat_hash_of
from cube_tui.formats.io.values import unix_time
from cube_tui.model.episode import GRADED, Episode, Status


@dataclass
class Buffer:
    """A buffer is kept between reads of a watched log, so that only new rows are read."""

    path: str = ""
    samples: dict[str, BufferedSample] = field(default_factory=dict)  # The keys are episode ids.
    writer: Writer = field(default_factory=Writer)
    last_write: float = 0.0
    warning: str = ""

    @property
    def weight(self) -> int:
        return sum(sample.size for sample in self.samples.values())

    def refresh(self, source: Source, header: Header) -> None:
        database = find_database(source.path, header.task_id)
        path = database or manifest_of(source.path)
        earlier = self.samples if path == self.path else {}
        self.path = path
        self.samples = {}
        self.writer = Writer()
        self.warning = ""
        files = {one: _status(one) for one in ([path, f"{path}-wal"] if database else [path])}
        self.last_write = max(status.st_mtime if status else 0.0 for status in files.values())
        if database:
            self.writer = writer_of(database, header.created, self.last_write)
            source.volatile |= self.writer.alive is not False
            if self.writer.alive:  # Where this link exists, it disappears the moment that the process ends.
                link = f"/proc/{self.writer.pid}/exe"
                source.stat_hashes[link] = current_stat_hash(link)

        def lookup(summary: Any) -> BufferedSample | None:
            if not isinstance(summary, dict) or summary.get("id") is None:
                raise Corrupt("a sample has no id")
            name = id_of(summary)
            full = source.full and source.only in (None, name)
            sample = earlier.get(name)
            # The summary changes when a sample ends, and when it starts again after an error.
            if sample is None or sample.full != full or sample.summary != summary:
                sample = BufferedSample(summary, full)
            self.samples[name] = sample
            return sample if sample.needs_events(header) and source.only in (None, name) else None

        try:
            if self.last_write:
                read = read_database if database else read_shared
                read(path, lookup)
        except (Corrupt, OSError, RecursionError) as error:
            self.samples = {name: sample for name, sample in earlier.items() if sample.full == source.full}
            source.volatile = True
            if os.path.exists(path):  # Otherwise the eval has just ended.
                self.warning = f"its sample buffer {path} cannot be read, so samples may be missing: {cause_of(error)}"
        # `Source.stat` is not used, since it would give the log's own episodes the buffer's time.
        source.stat_hashes |= {one: _stat_hash_as_read(one, before) for one, before in files.items()}

    def supersedes(self, logged: Episode) -> bool:
        """Say whether the buffer has a later attempt. A retry's log starts with the failed attempts that it repeats."""
        sample = self.samples.get(logged.id)
        started = sample and unix_time(sample.summary.get("started_at"))
        if logged.ended_at is None:  # A sample that was recovered while it ran has no end time.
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


def _stat_hash_as_read(path: str, before: os.stat_result | None) -> int:
    """Return the stat hash of the file as it was read.

    When run by root, SQLite sets the owner of each file that it opens. That moves only the change time, and is ignored.
    """
    after = _status(path)
    if before and after and (before.st_size, before.st_mtime_ns) == (after.st_size, after.st_mtime_ns):
        return stat_hash_of(after)
    return stat_hash_of(before) if before else MISSING
