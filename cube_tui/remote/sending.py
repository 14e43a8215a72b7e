"""On the far side: works out which files the near side lacks, and sends them."""

import hashlib
from collections.abc import Callable, Container

import numpy as np
from msgspec import structs

from cube_tui.model import wire
from cube_tui.model.file_result import FileNotes
from cube_tui.model.row import Row
from cube_tui.remote.messages import MOST_ROWS_IN_A_MESSAGE, Files, Gone, Message
from cube_tui.remote.receiving import NOT_SENT, ROW_DEFAULTS
from cube_tui.store.arrays import Array
from cube_tui.store.segment import Segment
from cube_tui.store.table import Table
from cube_tui.store.values import HALF_WRITTEN, VOLATILE


def _columns(rows: list[Row]) -> dict[str, list[object]]:
    every = zip(ROW_DEFAULTS.items(), zip(*map(structs.astuple, rows), strict=True), strict=False)
    return {
        name: list(values)
        for (name, default), values in every
        if name not in NOT_SENT and values.count(default) < len(values)
    }


class Sender:
    def __init__(self, table: Table, send: Callable[[Message], None]) -> None:
        """`send` raises WireError for a message that is too large."""
        self._table, self._send = table, send
        self._gone: list[str] = []
        self._pieces: dict[str, list[object]] = {}  # by path: the tokens of those that the near side holds
        self._digests: dict[str, bytes] = {}  # of the files that are read again on a clock, mostly to no effect
        self._sent_change = -1
        self.named: Container[str] = ()  # why these are passed over is told as an error
        table.on_dropped = lambda segment, files: self._gone.extend(segment.paths.pick(files))

    def forget(self) -> None:
        """For when the near side may have let go of some files."""
        self._pieces, self._digests = {}, {}

    def send_some(self) -> bool:
        """Returns whether there may be more."""
        if self._sent_change == self._table.change:
            return False
        gone, self._gone = self._gone, []
        for path in gone:
            self._pieces.pop(path, None)
            self._digests.pop(path, None)
        for start in range(0, len(gone), MOST_ROWS_IN_A_MESSAGE):
            self._send(Gone(gone[start : start + MOST_ROWS_IN_A_MESSAGE]))
        for segment in self._table.segments:
            files = np.flatnonzero(segment.live & ~segment.state["sent"])[:MOST_ROWS_IN_A_MESSAGE]
            if len(files) and not segment.is_piece:
                fitting = np.searchsorted(np.cumsum(segment.row_counts[files]), MOST_ROWS_IN_A_MESSAGE, "right")
                files = files[: max(1, fitting)]
                segment.state["sent"][files] = True
                self._send_files(segment, files)
                return True
        self._sent_change = self._table.change
        return False

    def _send_files(self, segment: Segment, files: Array) -> None:
        pieces: dict[str, list[Segment]] = {}
        for one in self._table.segments:
            if one.is_piece:
                pieces.setdefault(one.first_path, []).append(one)
        plain = []
        for file, path, flags in zip(
            files.tolist(), segment.paths.pick(files), segment.state["flags"][files].tolist(), strict=True
        ):
            held, digest = self._pieces.pop(path, []), self._digests.pop(path, None)
            if path in pieces:
                self._send_growing(segment, file, pieces[path], held)
                continue
            if flags & VOLATILE:
                whole = wire.encode(self._message(segment, np.array([file])))
                self._digests[path] = hashlib.blake2b(whole).digest()
            if digest is None or digest != self._digests.get(path):
                plain.append(file)
        if plain:
            self._send_split(self._message(segment, np.array(plain)))

    def _send_growing(self, last: Segment, file: int, pieces: list[Segment], held: list[object]) -> None:
        self._pieces[last.paths[file]] = tokens = [piece.token for piece in pieces]
        keeps = len(held) if tokens[: len(held)] == held else 0
        for piece in pieces[keeps:]:
            self._send_split(structs.replace(self._message(piece, np.array([0])), then="piece"))
        self._send_split(structs.replace(self._message(last, np.array([file])), keeps=keeps))

    def _message(self, segment: Segment, files: Array) -> Files:
        state, packed, paths = segment.state[files], segment.packed, segment.paths.pick(files)
        reasons = segment.files.unkept_texts("passed_over")
        return Files(
            packed.scoring,
            packed.book,
            paths,
            segment.row_counts[files].tolist(),
            _columns(segment.fetch(segment.rows_of(files))),
            {place: packed.remarks[file] for place, file in enumerate(files.tolist()) if file in packed.remarks},
            {
                place: why
                for place, why in enumerate(reasons.pick(reasons.codes[files]))
                if why and paths[place] not in self.named
            },
            np.flatnonzero(state["stale"]).tolist(),
            np.flatnonzero(state["flags"] & HALF_WRITTEN).tolist(),
            state["digest"].tolist(),
        )

    def _send_split(self, message: Files) -> None:
        rows = sum(message.counts)
        if rows <= MOST_ROWS_IN_A_MESSAGE:
            try:
                self._send(message)
                return
            except wire.WireError as error:
                if max(rows, len(message.paths)) <= 1:
                    remarks = {0: FileNotes(errors=(f"a part of it cannot be sent: {error}",))}
                    self._send(structs.replace(message, counts=[0], columns={}, remarks=remarks, digests=[0]))
                    return
        for part in _by_files(message) if len(message.paths) > 1 else _by_rows(message):
            self._send_split(part)


def _by_rows(message: Files) -> list[Files]:
    """A message of one file, as several."""
    rows = message.counts[0]
    size = min(MOST_ROWS_IN_A_MESSAGE, (rows + 1) // 2)
    parts = []
    for start in range(0, rows, size):
        columns = {name: values[start : start + size] for name, values in message.columns.items()}
        part = structs.replace(message, counts=[min(size, rows - start)], columns=columns)
        parts.append(part if start + size >= rows else structs.replace(part, then="more", remarks={}))
    return parts


def _by_files(message: Files) -> list[Files]:
    parts, start = [], 0
    for place, (path, count) in enumerate(zip(message.paths, message.counts, strict=True)):
        columns = {name: values[start : start + count] for name, values in message.columns.items()}
        part = Files(message.scoring, message.book, [path], [count], columns, digests=[message.digests[place]])
        part.remarks = {0: message.remarks[place]} if place in message.remarks else {}
        part.passed_over = {0: message.passed_over[place]} if place in message.passed_over else {}
        part.stale, part.half_written = [0] * (place in message.stale), [0] * (place in message.half_written)
        parts.append(part)
        start += count
    return parts
