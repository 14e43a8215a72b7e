"""On the far end, the sender works out which files the near side lacks, and sends them."""

import hashlib
from collections.abc import Callable, Container

from msgspec import structs

from cube_tui.model import wire
from cube_tui.model.file_result import FileNotes
from cube_tui.model.row import Row
from cube_tui.remote.messages import MAX_ROWS_IN_A_MESSAGE, Files, Gone, Message
from cube_tui.remote.receiving import NOT_SENT, ROW_DEFAULTS
from cube_tui.store.batches import FileBatch
from cube_tui.store.stored_files import Piece, StoredFiles


def _columns(rows: list[Row]) -> dict[str, list[object]]:
    """Return the rows' values by field. A field that has its default in every row is left out."""
    every = zip(ROW_DEFAULTS.items(), zip(*map(structs.astuple, rows), strict=True), strict=False)
    return {
        name: list(values)
        for (name, default), values in every
        if name not in NOT_SENT and values.count(default) < len(values)
    }


def _message(batch: FileBatch, named: Container[str] = ()) -> Files:
    """Return the message for some files that are stored together."""
    (contents,) = batch.contents()
    reasons = zip(contents.paths, contents.passed_over, strict=True)
    return Files(
        scoring=contents.scoring_key,
        book=contents.rubrics_key,
        paths=contents.paths,
        counts=contents.row_counts,
        columns=_columns(contents.rows),
        remarks=contents.notes,
        passed_over={place: why for place, (path, why) in enumerate(reasons) if why and path not in named},
        stale=contents.stale,
        half_written=contents.half_written,
        digests=contents.digests,
    )


class Sender:
    def __init__(self, files: StoredFiles, dropped: list[str], send: Callable[[Message], None]) -> None:
        """Make a sender that reports and removes the paths which others add to `dropped`.

        `send` must raise WireError for a message that is too large.
        """
        self._files = files
        self._dropped = dropped
        self._send = send
        self._sent = files.new_set()
        self._sent_pieces: dict[str, list[object]] = {}  # For each growing file, this has its pieces' tokens.
        # Volatile files are read again on a timer, mostly to no effect. This has a hash of what each last gave.
        self._sent_hashes: dict[str, bytes] = {}
        self._sent_change = -1

    def forget(self) -> None:
        """Stop relying on what was sent before, since the near side may have let go of some files."""
        self._sent_pieces.clear()
        self._sent_hashes.clear()

    def send_some(self, named: Container[str] = ()) -> bool:
        """Send some of what has changed, and return whether there may be more.

        If a path in `named` is passed over, the reason is left out, since it is reported as an error.
        """
        if self._sent_change == self._files.change:
            return False
        self._send_dropped()
        batch = self._sent.some_missing(MAX_ROWS_IN_A_MESSAGE, MAX_ROWS_IN_A_MESSAGE)
        if not batch:
            self._sent_change = self._files.change
            return False
        self._sent.add(batch)
        self._send_files(batch, named)
        return True

    def _send_dropped(self) -> None:
        for path in self._dropped:
            self._sent_pieces.pop(path, None)
            self._sent_hashes.pop(path, None)
        for start in range(0, len(self._dropped), MAX_ROWS_IN_A_MESSAGE):
            self._send(Gone(self._dropped[start : start + MAX_ROWS_IN_A_MESSAGE]))
        self._dropped.clear()

    def _send_files(self, batch: FileBatch, named: Container[str]) -> None:
        paths = batch.paths()
        pieces = self._files.pieces()
        earlier_pieces = {path: self._sent_pieces.pop(path) for path in self._sent_pieces.keys() & paths}
        earlier_hashes = {path: self._sent_hashes.pop(path) for path in self._sent_hashes.keys() & paths}
        for path, last in batch.where_path(lambda path: path in pieces).each():
            self._send_growing(path, last, pieces[path], earlier_pieces.get(path, []))
        plain = batch.where_path(lambda path: path not in pieces)
        unchanged = set()
        for path, file in plain.volatile().each():
            self._sent_hashes[path] = hashlib.blake2b(wire.encode(_message(file, named))).digest()
            if self._sent_hashes[path] == earlier_hashes.get(path):
                unchanged.add(path)
        if changed := plain.where_path(lambda path: path not in unchanged):
            self._send_split(_message(changed, named))

    def _send_growing(self, path: str, last: FileBatch, pieces: list[Piece], sent_before: list[object]) -> None:
        """Send the pieces of a growing file that the near side lacks, and then its last rows."""
        tokens = [piece.token for piece in pieces]
        self._sent_pieces[path] = tokens
        kept = len(sent_before) if tokens[: len(sent_before)] == sent_before else 0
        for piece in pieces[kept:]:
            self._send_split(structs.replace(_message(piece.batch), then="piece"))
        self._send_split(structs.replace(_message(last), keeps=kept))

    def _send_split(self, message: Files) -> None:
        """Send the message, in as many parts as its size needs."""
        rows = sum(message.counts)
        if rows <= MAX_ROWS_IN_A_MESSAGE:
            try:
                self._send(message)
                return
            except wire.WireError as error:
                if max(rows, len(message.paths)) <= 1:
                    notes = {0: FileNotes(errors=(f"a part of it cannot be sent: {error}",))}
                    self._send(structs.replace(message, counts=[0], columns={}, remarks=notes, digests=[0]))
                    return
        parts = _split_by_files(message) if len(message.paths) > 1 else _split_by_rows(message)
        for part in parts:
            self._send_split(part)


def _split_by_rows(message: Files) -> list[Files]:
    """Split the message of a single file into several."""
    rows = message.counts[0]
    size = min(MAX_ROWS_IN_A_MESSAGE, (rows + 1) // 2)
    parts = []
    for start in range(0, rows, size):
        columns = {name: values[start : start + size] for name, values in message.columns.items()}
        part = structs.replace(message, counts=[min(size, rows - start)], columns=columns)
        parts.append(part if start + size >= rows else structs.replace(part, then="more", remarks={}))
    return parts


def _split_by_files(message: Files) -> list[Files]:
    """Split a message into one for each file."""
    parts = []
    start = 0
    for place, (path, count) in enumerate(zip(message.paths, message.counts, strict=True)):
        columns = {name: values[start : start + count] for name, values in message.columns.items()}
        part = Files(message.scoring, message.book, [path], [count], columns, digests=[message.digests[place]])
        part.remarks = {0: message.remarks[place]} if place in message.remarks else {}
        part.passed_over = {0: message.passed_over[place]} if place in message.passed_over else {}
        part.stale = [0] if place in message.stale else []
        part.half_written = [0] if place in message.half_written else []
        parts.append(part)
        start += count
    return parts
