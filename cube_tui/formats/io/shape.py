"""What a JSON file holds, as far as is needed to tell its format, whatever the order of its keys."""

import contextlib
import functools
import itertools
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import msgspec

from cube_tui.formats.io.decoding import Corrupt, numbered_lines, parse_json
from cube_tui.formats.io.json_stream import JsonStream, text_chunks
from cube_tui.formats.io.source import Source
from cube_tui.formats.io.values import mappings

SAMPLE_SIZE = 32  # of a large file's records, and of the items of each long list
_LAST_SAMPLED = 8
_SMALL_BYTES = 2**20
_SKIMMED_BYTES = 2**25  # up to here a file is held whole, since skipping is then ten times as fast
_LEVELS = 3
_LINES_NAME = re.compile(r"\.(jsonl|ndjson)(\.gz)?$", re.IGNORECASE)
_OPENING = re.compile(rb'\s*(\{\s*"|\[\s*[\[{])')
_members = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode
_items = msgspec.json.Decoder(list[msgspec.Raw]).decode


@dataclass
class Shape:
    """In a large file, long lists are cut to their first items. A damaged file gives what precedes the damage."""

    form: Literal["lines", "array", "object", "sequence"]  # a sequence: values of several lines each, as jq prints
    values: list[Any]  # the first lines or items, or the one object
    is_complete: bool = False  # `values` is all that the file holds
    more_lines: Callable[[], list[Any]] = list  # gives a few lines from further on, at the cost of a read

    @functools.cached_property
    def records(self) -> list[dict[str, Any]]:
        return mappings(self.values[:SAMPLE_SIZE])

    @functools.cached_property
    def _key_sets(self) -> set[frozenset[str]]:
        return set(map(frozenset, self.records))

    @property
    def root(self) -> dict[str, Any]:
        """The object, if the file is one."""
        return self.values[0] if self.form == "object" else {}

    def later(self) -> list[Any]:
        """Return a few of the records after the first: the last ones, and the earliest that has a reward."""
        rest = self.values[SAMPLE_SIZE:]
        rewarded = (record for record in mappings(rest) if "reward" in record)
        return [*itertools.islice(rewarded, 1), *rest[-_LAST_SAMPLED:], *self.more_lines()]

    def has(self, *keys: str) -> bool:
        """Whether one of the first records has all of these keys."""
        return any(found.issuperset(keys) for found in self._key_sets)


def shape_of(source: Source) -> Shape | None:
    """None for what is not JSON. It is worked out once for each source."""
    if "shape" not in source.memo:
        source.memo["shape"] = _shape(source)
    shape: Shape | None = source.memo["shape"]
    return shape


def _shape(source: Source) -> Shape | None:
    head, named_so = source.head(), bool(_LINES_NAME.search(source.path))
    if not (_OPENING.match(head) or (named_so and b'\n{"' in head)):
        return None
    data, ended = source.start(_SMALL_BYTES)
    if ended and not (named_so and b"\n" not in data.strip()):
        with contextlib.suppress(Corrupt):
            value = parse_json(data)
            return Shape("array", value, True) if isinstance(value, list) else Shape("object", [value], True)
    if values := _first_lines(data, named_so):
        return Shape("lines", values, more_lines=functools.partial(_later_lines, source.path))
    if not (ended or data.lstrip().startswith(b"[")):
        data, ended = source.start(_SKIMMED_BYTES)
        if values := _first_lines(data, named_so):
            return Shape("lines", values)
        with contextlib.suppress(msgspec.DecodeError, RecursionError, Corrupt):
            return Shape("object", [{key: _skimmed(raw, _LEVELS) for key, raw in _members(data).items()}])
    with source.open() as file:
        return _streamed(JsonStream(text_chunks(file)), named_so)


def _first_lines(data: bytes, named_so: bool) -> list[Any]:
    """Nothing unless these are JSON Lines. Some may be damaged, even the first."""
    values: list[Any] = []
    if not named_so and b"\n" not in data.strip():
        return values
    for position, (_, line) in enumerate(itertools.islice(numbered_lines(data), SAMPLE_SIZE)):
        try:
            value = parse_json(line) if not position or line.startswith((b"{", b"[")) else None
        except Corrupt:
            if not position and not (line.lstrip().startswith(b'{"') or (named_so and line.strip() not in b"{[")):
                break
        else:
            values += [value] if isinstance(value, dict | list) else []
    return values


def _later_lines(path: str) -> list[Any]:
    """Return the first line that mentions a reward, and the last lines. A compressed file has only its start read."""
    source = Source(path)
    data = source.start(_SMALL_BYTES)[0]
    lines = []
    if (at := data.find(b'"reward"')) >= 0:
        lines.append(data[data.rfind(b"\n", 0, at) + 1 :].partition(b"\n")[0])
    if source.tail(path, 4).endswith(("}\n", "}\r\n", "}")):
        data = source.tail(path, _SMALL_BYTES).encode()
    lines += data.rsplit(b"\n", _LAST_SAMPLED)[1:]
    return _first_lines(b"\n".join(lines), named_so=True)


def _skimmed(raw: msgspec.Raw, levels: int) -> Any:
    opening = bytes(memoryview(raw)[:1])
    if len(raw) < _SMALL_BYTES // 16 or opening not in b"{[":
        return parse_json(bytes(raw))
    if opening == b"[":
        return [_skimmed(item, levels - 1) for item in _items(raw)[:SAMPLE_SIZE]] if levels else []
    members = itertools.islice(_members(raw).items(), SAMPLE_SIZE**2 if levels else 0)
    return {key: _skimmed(inner, levels - 1) for key, inner in members}


def _streamed(stream: JsonStream, named_so: bool) -> Shape | None:
    shape = Shape("lines" if named_so else "object", [])
    with contextlib.suppress(Corrupt):
        if stream.peek() == "[":
            shape.form = "array"
            for _ in itertools.islice(stream.items(), SAMPLE_SIZE):
                _sketch(stream, shape.values, 1)
        while shape.form != "array" and stream.peek() == "{" and len(shape.values) < SAMPLE_SIZE:
            line = stream.line
            _sketch(stream, shape.values, _LEVELS)
            several_lines = stream.line_reached > line
            if stream.peek() == "{" or named_so:
                shape.form = "sequence" if several_lines else "lines"
    return shape if shape.values else None


def _sketch(stream: JsonStream, into: list[Any], levels: int) -> None:
    """Appends the next value. It is there from its start, so that an error leaves what came before."""
    opening = stream.peek()
    if not levels or opening not in ("{", "["):
        into.append(stream.take())
    elif opening == "[":
        into.append(items := list[Any]())
        for _ in stream.items():
            _sketch(stream, items if len(items) < SAMPLE_SIZE else [], min(levels - 1, len(items) < SAMPLE_SIZE))
    else:
        into.append(members := dict[str, Any]())
        for key in stream.members():
            value: list[Any] = []
            try:
                _sketch(stream, value, levels - 1)
            finally:
                if len(members) < SAMPLE_SIZE**2:
                    members[key] = value[0] if value else None
