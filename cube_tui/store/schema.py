"""The tables of the stored index."""

from collections.abc import Iterable

from cube_tui.store.database import Database

DEFAULT_MEGABYTES = 2000.0
DAY = 86_400
UNUSED_SECONDS = 30 * DAY  # what is not used for this long is dropped
TABLES = {
    # `gone` marks the files that are of no more use, a bit each.
    "segments": "id INTEGER PRIMARY KEY, first BLOB, last BLOB, scoring TEXT, rubrics TEXT, written REAL, used REAL,"
    " size INTEGER, gone BLOB",
    "contents": "id INTEGER PRIMARY KEY, blob BLOB",  # apart, so that marking a file does not rewrite its segment
    "traces": "path BLOB UNIQUE, written REAL, blob BLOB",
    "texts": "id INTEGER PRIMARY KEY, first BLOB, last BLOB, characters INTEGER, used REAL",
    # Its rowid is not the random id, as early releases of Python 3.11 cannot open a blob at a rowid past 31 bits.
    "text_parts": "id INTEGER UNIQUE, head BLOB, calls BLOB, body BLOB, sieve BLOB, pages BLOB",
}


def path_key(path: str) -> bytes:
    """In the same order as the paths."""
    return path.encode(errors="surrogatepass")


def span_below(root: str) -> tuple[bytes, bytes]:
    """Keys between which the root and all below it lie. `0` follows `/`."""
    return path_key(root.rstrip("/")), path_key(root.rstrip("/") + "0")


def may_hold(database: Database, roots: Iterable[str]) -> bool:
    with database.transaction() as db:
        query = "SELECT 1 FROM segments WHERE last >= ? AND first < ?"
        return db is not None and any(db.execute(query, span_below(root)).fetchone() for root in roots)
    return False
