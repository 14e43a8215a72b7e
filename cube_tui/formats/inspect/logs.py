"""Opens a log of either kind."""

import contextlib
from collections.abc import Iterator

from cube_tui.formats.inspect.archive import Archive
from cube_tui.formats.inspect.json_log import JsonLog
from cube_tui.formats.source import Source


@contextlib.contextmanager
def open_log(source: Source) -> Iterator[Archive | JsonLog]:
    with source.open() as file:
        yield Archive(file) if file.read(2) == b"PK" else JsonLog(file)
