"""Open a log of either kind, and look at the logs around one."""

import contextlib
import functools
import stat
from collections.abc import Iterator

from cube_tui.formats.inspect.archive import Archive, is_archive
from cube_tui.formats.inspect.header import Header
from cube_tui.formats.inspect.json_log import JsonLog, is_json_log
from cube_tui.formats.io.decoding import Corrupt, UnknownFormat
from cube_tui.formats.io.source import Source, stat_hash_of

LOG_ENDINGS = (".eval", ".json", ".json.gz")


@contextlib.contextmanager
def open_log(source: Source) -> Iterator[Archive | JsonLog]:
    with source.open() as file:
        yield Archive(file) if file.read(2) == b"PK" else JsonLog(file)


def header_at(source: Source, path: str) -> Header | None:
    """Return the header of another log than the source's own, if there is one at that path."""
    try:
        status = source.stat(path)
        return _header_of(path, stat_hash_of(status)) if status and stat.S_ISREG(status.st_mode) else None
    except (Corrupt, UnknownFormat, OSError):  # It is reported when it is read for itself.
        return None


@functools.lru_cache(256)  # A folder of unfinished logs would otherwise cost the square of their number.
def _header_of(path: str, stamp: int) -> Header | None:
    source = Source(path)
    head = source.head()
    if not is_archive(path, head) and not is_json_log(head):
        return None
    with open_log(source) as log:
        return Header(log.header, path)


def names_in(source: Source, folder: str) -> list[str]:
    try:
        return source.names(folder or ".")
    except OSError:  # A log that is named can be read even where its folder cannot be listed.
        return []
