"""Find the run that a log belongs to, and which of its samples are attempts at the same episode as another log's.

A retry has the `task_id` of the log that it takes up. It carries the good samples over with their uuids, and runs the
rest under new ones. Distinct runs can share a `task_id` too, so a sample is known by its uuid, and it is the unfinished
log that looks for its retries and takes their names. A finished log never depends on what else its folder holds.
"""

import contextlib
import functools
import os
import re
from collections.abc import Iterator
from typing import Any

from cube_tui.formats.inspect.header import Header
from cube_tui.formats.inspect.logs import LOG_ENDINGS, header_at, names_in, open_log
from cube_tui.formats.inspect.samples import id_of
from cube_tui.formats.io.decoding import Corrupt
from cube_tui.formats.io.source import Source

_SHARD = re.compile(r"(.+)\.shards/([^/]+)/[^/]+")
_NAMED_BY_ID = re.compile(r"_[0-9A-Za-z]{22}(-\w+)?\.\w+$")


class RelatedLogs:
    """These are the retries, shards and merged log that decide a log's run and its episodes' identities."""

    def __init__(self, source: Source, header: Header) -> None:
        self._header = header
        self.latest = header  # This is the last retry, which gives the run its name and its agent.
        self.run = source.path
        self.shard = ""
        self.whole = header  # This log describes the run. For a shard it is the merged log, if there is one.
        self._later_identities: dict[str, str] = {}  # An episode id maps to its identity in the last retry with it.
        last_write = source.modified
        if header.task_id and not header.complete:
            self._follow_retries(source)
        if found := _SHARD.fullmatch(source.path):
            self.run = f"{found[1]}.eval"
            merged = header_at(source, self.run)
            if merged:
                self.whole = merged
            else:
                self.shard = found[2]
            self._follow_shard(source, merged)
        else:
            shards = _shards_of(source)
            if header.status == "success":
                source.parts += shards
        source.modified = last_write  # A write to a related log must not make a killed log look alive.

    def identity(self, episode_id: str, sample: dict[str, Any]) -> str:
        return self._later_identities.get(episode_id) or _identity(self._header, episode_id, sample)

    def _follow_shard(self, source: Source, merged: Header | None) -> None:
        """Take the identities of the shard's later logs and of the merged log, which have other task ids."""
        folder, own = os.path.dirname(source.path), self._header
        paths = [os.path.join(folder, name) for name in names_in(source, folder) if name.endswith(LOG_ENDINGS)]
        attempts = filter(None, (header_at(source, path) for path in paths if path != source.path))
        later = sorted((one for one in attempts if _order(one) > _order(own)), key=_order)
        for other in [*later, merged]:
            if other and other.task == own.task:
                with contextlib.suppress(Corrupt, OSError):
                    self._later_identities |= {name: identity for name, (identity, _) in _samples_of(other).items()}

    def _follow_retries(self, source: Source) -> None:
        own = self._header
        later = [one for one in _logs_of_same_task(source, own) if _order(one) > _order(own)]
        if not later:
            return
        good = {name: uuid for name, (_, uuid) in _samples_of(own).items() if uuid}
        for retry in sorted(later, key=_order):
            try:
                samples = _samples_of(retry)
            except (Corrupt, OSError):
                continue
            carried = [uuid == good[name] for name, (_, uuid) in samples.items() if uuid and name in good]
            if any(carried) or not carried:
                self.latest, self.run = retry, os.path.realpath(retry.path)
                self._later_identities |= {name: identity for name, (identity, _) in samples.items()}
                if retry.complete:
                    return


def _identity(header: Header, episode_id: str, sample: dict[str, Any]) -> str:
    # A log can end in success with errors in it, and still be retried. The new sample then counts the old error.
    # A sample that is still running does not say yet whether it is such a retry.
    met_an_error = sample.get("error") or sample.get("retries") or sample.get("error_retries")
    if header.task_id and (met_an_error or (sample.get("completed") is False and not sample.get("scores"))):
        return f"{header.retry_key} {episode_id}"
    if sample.get("uuid"):
        return f"{header.retry_key} {episode_id} {sample['uuid']}"
    return header.log_id and f"{header.retry_key} {episode_id} {header.log_id} {header.created}"


def _order(header: Header) -> tuple[float, str]:
    return header.attempted_at, header.path


@functools.lru_cache(2)  # Every shard asks about the merged log. A file that changes gets a new header.
def _samples_of(header: Header) -> dict[str, tuple[str, Any]]:
    """Map each episode id to its identity, and to its uuid if a retry would carry the sample over."""
    found = {}
    with open_log(Source(header.path)) as log:
        for sample in log.summaries():
            if isinstance(sample, dict):
                name = id_of(sample)
                kept = not sample.get("error") and not header.invalidated
                found[name] = _identity(header, name, sample), sample.get("uuid") if kept else None
    return found


def _logs_of_same_task(source: Source, own: Header) -> Iterator[Header]:
    folder, own_name = os.path.split(source.path)
    for name in names_in(source, folder):
        # Inspect puts the `task_id` in a log's name, but people rename files.
        renamed = name.endswith(os.path.splitext(own_name)[1]) and not _NAMED_BY_ID.search(name)
        if name == own_name or not name.endswith(LOG_ENDINGS) or not (own.task_id in name or renamed):
            continue
        header = header_at(source, os.path.join(folder, name))
        if header and header.retry_key == own.retry_key:
            yield header


def _shards_of(source: Source) -> list[str]:
    """Return the paths of the logs under NAME.shards, which NAME.eval merges."""
    if not source.path.endswith(".eval"):
        return []
    root = source.path.removesuffix(".eval") + ".shards"
    folders = [os.path.join(root, name) for name in names_in(source, root)]
    return [os.path.join(one, name) for one in folders for name in names_in(source, one) if name.endswith(LOG_ENDINGS)]
