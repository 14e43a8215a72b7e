"""The buffer's SQLite database, in Inspect's data folder. Nothing here writes to it or makes its writer wait."""

import contextlib
import hashlib
import os
import re
import sqlite3
from collections.abc import Callable, Iterator
from typing import Any
from urllib.parse import quote

from cube_tui.formats.inspect.buffer.sample import LISTED_CHARACTERS, Sample
from cube_tui.formats.io.decoding import MOST_BYTES, Corrupt, parse_json, too_large
from cube_tui.formats.io.values import mapping

_BUSY_SECONDS = 1.0
_OF_SAMPLE = "WHERE sample_id = ? AND sample_epoch = ? AND id > ?"

Taker = Callable[[Any], Sample | None]  # from a summary: the sample to bring up to date, if its events are wanted


def find_database(log: str, task_id: str) -> str | None:
    """It is `LOG.PID.db`, in a folder named for the log's folder as Inspect was given it."""
    import platformdirs

    root = os.path.join(platformdirs.user_data_dir("inspect_ai"), "samplebuffer")
    folder, name = os.path.split(os.path.abspath(log))
    own, pattern = (
        hashlib.sha256(os.fsencode(f"file://{folder}")).hexdigest(),
        re.compile(rf"{re.escape(name)}\.\d+\.db"),
    )
    # That may have been through a link. The id in a log's name is then enough to know it by.
    for digest in [own, *(_names(root) if task_id and task_id in name else ())]:
        paths = [
            os.path.join(root, digest, one) for one in _names(os.path.join(root, digest)) if pattern.fullmatch(one)
        ]
        if paths := sorted(filter(os.path.isfile, paths)):
            return paths[-1]
    return None


def _names(folder: str) -> list[str]:
    try:
        return os.listdir(folder)
    except OSError:
        return []


def read_database(path: str, take: Taker) -> None:
    try:
        with _connection(path) as database:
            tables = {name for (name,) in database.execute("SELECT name FROM sqlite_master").fetchall()}
            for row in database.execute("SELECT * FROM samples ORDER BY rowid").fetchall() if tables else ():
                if sample := take(_parsed(row["data"])):
                    _catch_up(database, row, sample, tables)
    except (sqlite3.Error, IndexError) as error:
        raise Corrupt(str(error)) from None


@contextlib.contextmanager
def _connection(path: str) -> Iterator[sqlite3.Connection]:
    # Even read-only, SQLite would make a missing write-ahead log, and would write to that log's index.
    has_log = os.path.exists(f"{path}-wal")
    mode = "mode=ro&readonly_shm=1" if has_log else "immutable=1" if _is_write_ahead(path) else "mode=ro"
    uri = f"file:{quote(os.fsencode(path))}?{mode}"
    with contextlib.closing(sqlite3.connect(uri, timeout=_BUSY_SECONDS, uri=True, isolation_level=None)) as database:
        database.row_factory = sqlite3.Row
        if has_log:  # one snapshot. Without such a log that would block the writer, so each query stands alone
            database.execute("BEGIN")
        yield database


def _is_write_ahead(path: str) -> bool:
    with open(path, "rb") as file:
        return file.read(20)[18:] == b"\2\2"


def _parsed(text: Any) -> Any:
    return parse_json(text.encode() if isinstance(text, str) else b"")


def _catch_up(database: sqlite3.Connection, row: sqlite3.Row, sample: Sample, tables: set[str]) -> None:
    """A sample's rows are only ever added to, under rising ids."""

    def new(table: str, columns: str) -> Iterator[sqlite3.Row]:
        if table not in tables:
            return
        place = row["id"], row["epoch"], sample.marks.get(table, 0)
        for found in database.execute(f"SELECT id, {columns} FROM {table} {_OF_SAMPLE} ORDER BY id", place).fetchall():
            sample.size, sample.episode = sample.size + len(str(found[2])), None
            if sample.size > MOST_BYTES:
                raise too_large(f"sample {row['id']}", MOST_BYTES)
            yield found
            sample.marks[table] = found[0]

    for number, name, text in new("events", "event_id, data"):
        sample.events[name or str(number)] = mapping(_parsed(text))
    content = "content" if sample.full else f"substr(content, 1, {LISTED_CHARACTERS})"
    sample.attachments.update((name, text) for _, name, text in new("attachments", f"hash, {content}"))
    if sample.full:
        sample.messages.extend(_parsed(text) for _, _, text in new("message_pool", "msg_id, data"))
        if sample.metadata is None and (metadata := dict(row).get("sample_metadata")):
            sample.metadata = _parsed(metadata)
