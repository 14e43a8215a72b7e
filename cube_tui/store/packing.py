"""Files' results are packed into a segment, as compressed columns to query and compressed blocks of whole rows.

Workers do this, so it needs no NumPy.
"""

import functools
import json
import math
import os
from array import array
from collections.abc import Callable, Iterable, Sequence
from hashlib import blake2b
from operator import attrgetter
from typing import Any

import msgspec

from cube_tui import zstd
from cube_tui.model import wire
from cube_tui.model.episode import Status
from cube_tui.model.fields import FIELDS, recorded_values
from cube_tui.model.file_result import FileNotes, FileResult
from cube_tui.model.natural_order import natural_order
from cube_tui.model.row import UNREADABLE, Row
from cube_tui.store.values import (
    ACTIVITY,
    ARGUMENTS,
    CLASSES,
    FINDINGS,
    HALF_WRITTEN,
    HAS_DEPENDENCIES,
    HAS_ERRORS,
    IS_A_COPY,
    IS_DANGEROUS,
    IS_UNREADABLE,
    LABELS,
    RESUMED,
    RUN_KEY,
    STATUSES,
    STEPS_UNREAD,
    VOLATILE,
    column_text,
    column_values,
)

ROWS_IN_A_BLOCK = 64
_STATUS_NUMBERS = {status: number for number, status in enumerate(STATUSES)}
_LARGEST = 1e150
# These may differ in each of a million rows, which would take too long to put in order when a list is first shown.
_ORDERED_WHEN_PACKED = ("path", "id", "task")


class PackedTexts(msgspec.Struct, array_like=True, gc=False):
    """A column of text is a sorted dictionary of its distinct texts, and the place there of each entry's text."""

    prefix: bytes  # All the texts start with this.
    texts: bytes  # Each text ends in a NUL.
    codes: bytes
    # This has the texts' places in natural order. It is empty if they are in that order, and None if it is not known.
    natural_order: bytes | None = None


class Columns(msgspec.Struct, array_like=True):
    """A column that holds nothing but NaN, 0 or empty text is left out."""

    size: int
    numbers: dict[str, bytes] = {}
    texts: dict[str, PackedTexts] = {}
    # This has the metadata and metrics that few entries have, which would be mostly empty as columns. It has one
    # entry for each such value, with the columns `name`, `entry`, `number` and `text`.
    rare: "Columns | None" = None


class PackedSegment(msgspec.Struct, array_like=True):
    """Files are in the order of their paths, and rows in that of their files."""

    scoring: str  # This key says what the rows were scored by, apart from rubrics.
    book: str  # This key says which rubrics were in force, if they were the same for all rows.
    files: Columns
    rows: Columns
    blocks: list[bytes]
    remarks: dict[int, FileNotes]  # The keys are the files' numbers.


def pack_numbers(typecode: str, data: bytes) -> bytes:
    return typecode.encode() + zstd.compress(data, 1)


def code_type(distinct: int) -> str:
    """Return the smallest `array` type code that can number so many distinct values."""
    if distinct <= 2**8:
        return "B"
    return "H" if distinct <= 2**16 else "I"


def pack_natural_order(distinct: Sequence[str]) -> bytes:
    places = natural_order(distinct)
    typecode = code_type(len(distinct))
    return b"" if places is None else pack_numbers(typecode, array(typecode, places).tobytes())


def pack_texts(distinct: Sequence[str], codes: bytes, name: str = "") -> PackedTexts:
    prefix = os.path.commonprefix([distinct[0], distinct[-1]])  # noqa: RUF071
    texts = "\0".join([text[len(prefix) :] for text in distinct] if prefix else distinct) + "\0"
    return PackedTexts(
        prefix.encode(errors="surrogatepass"),
        zstd.compress(texts.encode(errors="surrogatepass"), 1),
        pack_numbers(code_type(len(distinct)), codes),
        pack_natural_order(distinct) if name in _ORDERED_WHEN_PACKED else None,
    )


def _hash(*parts: object) -> int:
    return int.from_bytes(blake2b(repr(parts).encode(), digest_size=8).digest(), "little", signed=True)


_hash_of_common = functools.lru_cache(maxsize=2**14)(_hash)


def _row_flags(row: Row) -> int:
    if row.format == UNREADABLE:
        return IS_UNREADABLE
    flags = IS_DANGEROUS if row.dangerous else 0
    if row.tools is None:
        flags |= STEPS_UNREAD
    return flags


def _verdict(row: Row) -> int:
    """Return a hash of the row's verdict. The episode counts as changed when this does."""
    score = None if row.score is None else row.score + 0.0  # This turns -0.0 into 0.0, as the cache would.
    digest = _hash if row.classes else _hash_of_common
    return digest(row.status.value, score, row.coverage, row.order, row.end_state, row.safety, row.classes)


# The store needs these columns for itself. The `#` keeps them apart from fields.
_OWN_INTEGERS: dict[str, tuple[str, Callable[[Row], int]]] = {
    "#status": ("B", lambda row: _STATUS_NUMBERS[row.status]),
    "#flags": ("B", _row_flags),
    "#off_scale": ("B", attrgetter("off_scale")),
    # It is one more than the status's number, and 0 for none.
    "#off_scale_status": ("B", lambda row: _STATUS_NUMBERS[row.off_scale_status] + 1 if row.off_scale_status else 0),
    "#task": ("q", lambda row: _hash_of_common(row.scenario, row.task, row.variant)),
    "#identity": ("q", lambda row: _hash(row.identity) if row.identity else 0),
    "#verdict": ("q", _verdict),
}
_OWN_TEXTS: dict[str, Callable[[Row], str]] = {
    RUN_KEY: lambda row: "" if row.format == UNREADABLE else row.run_key,
    ACTIVITY: attrgetter("activity"),
    LABELS: lambda row: "\n".join(row.labels) if row.labels else "",
    CLASSES: lambda row: "".join(sorted(set(row.classes))),
    FINDINGS: attrgetter("findings"),
    ARGUMENTS: attrgetter("arguments"),
}


def _add_integers(columns: Columns, name: str, typecode: str, values: Iterable[int]) -> None:
    packed = array(typecode, values)
    if any(packed):
        columns.numbers[name] = pack_numbers(typecode, packed.tobytes())


def _is_storable(number: float | None) -> bool:
    return number is not None and abs(number) < _LARGEST


def _add_floats(columns: Columns, name: str, values: list[Any]) -> None:
    if values.count(None) < len(values):
        floats = array("d", [value if value is not None and abs(value) < _LARGEST else math.nan for value in values])
        columns.numbers[name] = pack_numbers("d", floats.tobytes())


def _add_texts(columns: Columns, name: str, values: list[Any]) -> None:
    if any(values):
        texts = {value: column_text(value) for value in set(values)}
        distinct = sorted(set(texts.values()))
        places = dict(zip(distinct, range(len(distinct)), strict=True))
        codes = array(code_type(len(distinct)), [places[texts[value]] for value in values])
        columns.texts[name] = pack_texts(distinct, codes.tobytes(), name)


def _row_columns(rows: list[Row]) -> Columns:
    columns = Columns(len(rows))
    for field in FIELDS.values():
        if field.stored:
            add = _add_floats if field.kind == "number" else _add_texts
            add(columns, field.name, list(map(field.get, rows)))
    for name, (typecode, get_integer) in _OWN_INTEGERS.items():
        _add_integers(columns, name, typecode, map(get_integer, rows))
    for name, get_text in _OWN_TEXTS.items():
        _add_texts(columns, name, list(map(get_text, rows)))
    _add_floats(columns, "#attempted_at", [row.attempted_at or None for row in rows])
    _add_floats(columns, "#earlier_cost", [row.earlier_cost for row in rows])
    _add_integers(columns, "#block", "I", (number // ROWS_IN_A_BLOCK for number in range(len(rows))))
    _add_integers(columns, "#slot", "B", (number % ROWS_IN_A_BLOCK for number in range(len(rows))))
    _add_recorded_values(columns, rows)
    return columns


def is_rare(count: Any, size: int) -> Any:
    """Return whether a field that so many of the rows have is to go without a column. It also takes an array."""
    return count < 4 + size // 32


def pack_rare(values: Iterable[tuple[str, int, str, float | None]]) -> Columns | None:
    """Pack values that are each given by their field's name, their entry, their text and their number."""
    present = [value for value in values if value[2] or _is_storable(value[3])]
    if not present:
        return None
    names, entries, texts, numbers = map(list, zip(*present, strict=True))
    rare = Columns(len(present))
    _add_texts(rare, "name", names)
    _add_integers(rare, "entry", "I", entries)
    _add_texts(rare, "text", texts)
    _add_floats(rare, "number", numbers)
    return rare


def _add_recorded_values(columns: Columns, rows: list[Row]) -> None:
    recorded: dict[str, dict[int, Any]] = {}
    for number, row in enumerate(rows):
        if row.metadata or row.metrics:
            for name, value in recorded_values(row):
                recorded.setdefault(name, {})[number] = value
    rare: list[tuple[str, int, str, float | None]] = []
    for name, values in recorded.items():
        # The list of rare names is a column of text, which cannot hold a NUL.
        if is_rare(len(values), len(rows)) and "\0" not in name:
            rare += [(name, number, *column_values(name, value)) for number, value in values.items()]
            continue
        texts: list[str] = [""] * len(rows)
        numbers: list[float | None] = [None] * len(rows)
        for number, value in values.items():
            texts[number], numbers[number] = column_values(name, value)
        _add_texts(columns, name, texts)
        _add_floats(columns, name, numbers)
    columns.rare = pack_rare(rare)


def _file_flags(result: FileResult) -> int:
    flags = 0
    if result.dependencies:
        flags |= HAS_DEPENDENCIES
    if result.half_written:
        flags |= HALF_WRITTEN
    if result.volatile:
        flags |= VOLATILE
    if result.is_a_copy:
        flags |= IS_A_COPY
    if result.resumed:
        flags |= RESUMED
    if result.notes and result.notes.errors:
        flags |= HAS_ERRORS
    return flags


def _with_end_time(rows: list[Row]) -> list[Row]:
    """Give the only episode of a file an end time if it has none: the file was last written when that ended."""
    if len(rows) != 1:
        return rows
    row = rows[0]
    if row.ended is not None or row.position or row.status is Status.INCOMPLETE:
        return rows
    # The row is copied, since the reader keeps it and the file may grow.
    return [msgspec.structs.replace(row, ended=row.updated or None)]


def pack_segment(results: Iterable[FileResult], scoring: str = "", book: str = "") -> PackedSegment:
    results = sorted(results, key=attrgetter("path"))
    files = Columns(len(results))
    _add_texts(files, "path", [result.path for result in results])
    _add_texts(files, "passed_over", [result.passed_over for result in results])
    _add_texts(files, "needs", [json.dumps(result.dependencies) if result.dependencies else "" for result in results])
    _add_integers(files, "stamp", "q", [result.stat_hash for result in results])
    _add_integers(files, "digest", "q", [result.digest for result in results])
    _add_integers(files, "rows", "I", [len(result.rows) for result in results])
    _add_integers(files, "flags", "B", map(_file_flags, results))
    rows = [row for result in results for row in _with_end_time(result.rows)]
    blocks = [
        zstd.compress(msgspec.msgpack.encode([wire.encode(row) for row in rows[start : start + ROWS_IN_A_BLOCK]]), 1)
        for start in range(0, len(rows), ROWS_IN_A_BLOCK)
    ]
    notes = {number: result.notes for number, result in enumerate(results) if result.notes}
    return PackedSegment(scoring, book, files, _row_columns(rows), blocks, notes)
