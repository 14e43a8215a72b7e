"""Read the buffer's SQLite database, in Inspect's data folder. Nothing here writes to it or makes its writer wait."""

import contextlib
import hashlib
import os
import re
import sqlite3
from collections.abc import Callable, Iterator
from typing import Any
from urllib.parse import quote

from cube_tui.formats.inspect.buffer.sample import LISTED_CHARACTERS, BufferedSample
from cube_tui.formats.io.decoding import MAX_BYTES, Corrupt, parse_json, too_large
from cube_tui.formats.io.values import mapping

_BUSY_SECONDS = 1.0
_NEW_ROWS_OF_SAMPLE = "WHERE sample_id = ? AND sample_epoch = ? AND id > ?"

# Given a summary, this returns the sample to bring up to date, or None if its events are not wanted.
SampleLookup = Callable[[Any], BufferedSample | None]


def find_database(log: str, task_id: str) -> str | None:
    """Find the log's database, `LOG.PID.db`, in a folder named after the log's folder as Inspect was given it."""
    import platformdirs

    root = os.path.join(platformdirs.user_data_dir("inspect_ai"), "samplebuffer")
    folder, name = os.path.split(os.path.abspath(log))
    pattern = re.compile(rf"{re.escape(name)}\.\d+\.db")
    digests = [hashlib.sha256(os.fsencode(f"file://{folder}")).hexdigest()]
    # Inspect may have been given the folder through a link. The id in a log's name is then enough to know it by.
    if task_id and task_id in name:
        digests += _names(root)
    for digest in digests:
        paths = [
            os.path.join(root, digest, one) for one in _names(os.path.join(root, digest)) if pattern.fullmatch(one)
        ]
        if files := list(filter(os.path.isfile, paths)):
            return max(files)
    return None


def _names(folder: str) -> list[str]:
    try:
        return os.listdir(folder)
    except OSError:
        return []


def read_database(path: str, lookup: SampleLookup) -> None:
    try:
        with _connection(path) as database:
            tables = {name for (name,) in database.execute("SELECT name FROM sqlite_master").fetchall()}
            if not tables:
                return
            for row in database.execute("SELECT * FROM samples ORDER BY rowid").fetchall():
                if sample := lookup(_parsed(row["data"])):
                    _read_new_rows(database, row, sample, tables)
    except (sqlite3.Error, IndexError) as error:
        raise Corrupt(str(error)) from None


@contextlib.contextmanager
def _connection(path: str) -> Iterator[sqlite3.Connection]:
    # Even read-only, SQLite would make a missing write-ahead log, and would write to that log's index.
    has_log = os.path.exists(f"{path}-wal")
    if has_log:
        mode = "mode=ro&readonly_shm=1"
    elif _is_write_ahead(path):
        mode = "immutable=1"
    else:
        mode = "mode=ro"
    uri = f"file:{quote(os.fsencode(path))}?{mode}"
    with contextlib.closing(sqlite3.connect(uri, timeout=_BUSY_SECONDS, uri=True, isolation_level=None)) as database:
        database.row_factory = sqlite3.Row
        # A transaction gives one snapshot. Without a write-ahead log it would block the writer, so there each query
        # stands alone.
        if has_log:
            database.execute("BEGIN")
        yield database


def _is_write_ahead(path: str) -> bool:
    with open(path, "rb") as file:
        return file.read(20)[18:] == b"\2\2"


def _parsed(text: Any) -> Any:
    return parse_json(text.encode() if isinstance(text, str) else b"")


def _read_new_rows(database: sqlite3.Connection, row: sqlite3.Row, sample: BufferedSample, tables: set[str]) -> None:
    """Add the rows that the sample has not seen yet. Rows are only ever appended, under rising ids."""

    def new_rows(table: str, columns: str) -> Iterator[sqlite3.Row]:
        if table not in tables:
            return
        place = row["id"], row["epoch"], sample.last_read.get(table, 0)
        for found in database.execute(
            f"SELECT id, {columns} FROM {table} {_NEW_ROWS_OF_SAMPLE} ORDER BY id", place
        ).fetchall():
            sample.size += len(str(found[2]))
            sample.episode = None
            if sample.size > MAX_BYTES:
                raise too_large(f"sample {row['id']}", MAX_BYTES)
            yield found
            sample.last_read[table] = found[0]

    for number, name, text in new_rows("events", "event_id, data"):
        sample.events[name or str(number)] = mapping(_parsed(text))
    content = "content" if sample.full else f"substr(content, 1, {LISTED_CHARACTERS})"
    sample.attachments.update((name, text) for _, name, text in new_rows("attachments", f"hash, {content}"))
    if sample.full:
        sample.messages.extend(_parsed(text) for _, _, text in new_rows("message_pool", "msg_id, data"))
        if sample.metadata is None and (metadata := dict(row).get("sample_metadata")):
            sample.metadata = _parsed(metadata)
