"""A trace is an episode. Its spans may lie anywhere in the file, in any order."""

import itertools
import os
import pickle
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from cube_tui.formats.decoding import Corrupt, UnknownFormat, cause_of
from cube_tui.formats.otlp.exports import BATCHES, is_export, spans_in
from cube_tui.formats.otlp.spans import Span, span_from
from cube_tui.formats.otlp.trace import episode_of
from cube_tui.formats.record_lines import LineFile
from cube_tui.formats.records import Faults, Record, cut_note, line_value, lines_of, records
from cube_tui.formats.shape import Shape, ShapeReader, shape_of
from cube_tui.formats.side_by_side import WORTH_SHARING_BYTES, Block, shared_out
from cube_tui.formats.source import Source
from cube_tui.model.episode import Episode, Status

_BYTES_AN_EPISODE = 300  # what `keep_place` reckons with


@dataclass(slots=True)
class _Trace:
    first: tuple[int, int, int] | None  # the bookmark of its first line
    last_line: int = 0
    is_episode: bool = False  # a file may also hold the traces of health checks and databases
    # Any later line may add to it, so all are held to the file's end. They are pickled to take less memory.
    batches: list[bytes] = field(default_factory=list)


class _Batch(NamedTuple):
    """The spans of one trace in one record."""

    trace: str
    spans: bytes | None  # None if another trace is wanted
    is_episode: bool
    line: int
    bookmark: tuple[int, int, int] | None


def _batches(found: Iterable[Record], faults: Faults, full: bool, only: str | None) -> Iterator[_Batch]:
    for record in found:
        by_trace: dict[str, list[Span]] = {}
        try:
            for exported in spans_in(record.value):
                if not (exported.trace and exported.id):
                    raise Corrupt("a span has no id, or no trace id")
                spans = by_trace.setdefault(exported.trace, [])
                if only in (None, exported.trace):
                    spans.append(span_from(exported, full))
            pickled = {name: pickle.dumps(spans) for name, spans in by_trace.items() if spans}
        except Exception as error:
            faults.add(f"{record.place}: {cause_of(error)}")
            continue
        for name, spans in by_trace.items():
            yield _Batch(name, pickled.get(name), any(span.kind for span in spans), record.line, record.bookmark)


def _batches_of_lines(lines: LineFile, descriptor: int, source: Source, faults: Faults) -> Iterator[_Batch]:
    """Other processes take a large file's spans apart, which is most of the work."""

    def share(block: Block) -> bytes:
        own = Faults()
        batches = list(_batches(lines.records_in(block, own, None), own, False, source.only))
        return pickle.dumps((lines.offset, lines.lines, own, batches))

    found = lines.records(faults, None)
    # The first record shows whether the file is recoded, and so has no offsets to share it out by.
    yield from _batches(itertools.islice(found, 1), faults, source.full, source.only)
    if source.may_fork and not source.full and lines.offset and source.size - lines.offset > WORTH_SHARING_BYTES:
        for packed in shared_out(descriptor, lines.offset, lines.lines, share):
            lines.offset, lines.lines, theirs, batches = pickle.loads(packed)
            faults.take_over(theirs.first, theirs.more)
            yield from batches
        found = lines.records(faults, None)
    yield from _batches(found, faults, source.full, source.only)


class _Traces:
    def __init__(self) -> None:
        self.by_id: dict[str, _Trace] = {}
        self.faults = Faults()
        self.given: set[str] = set()
        self.size = 0
        self.has_others = False  # than the one that is wanted

    def add(self, found: Iterable[_Batch]) -> list[str]:
        """Returns the episodes that these add to."""
        touched: dict[str, None] = {}
        for name, spans, is_episode, line, bookmark in found:
            if spans is None:
                self.has_others = True
                continue
            # Traces are in the order of their last spans, so that an append moves only those that it touches.
            trace = self.by_id[name] = self.by_id.pop(name) if name in self.by_id else _Trace(bookmark)
            touched.pop(name, None)
            trace.batches.append(spans)
            trace.is_episode |= is_episode
            trace.last_line, touched[name] = line, None
            self.size += len(spans)
        return [name for name in touched if self.by_id[name].is_episode]

    def episode(self, name: str, may_grow: bool, errors: list[str]) -> Episode:
        spans = {span.id: span for batch in self.by_id[name].batches for span in pickle.loads(batch)}
        episode = episode_of(name, spans, may_grow)
        if errors:
            episode.calls_gap = episode.answer_gap = "the spans that cannot be read may be this trace's"
        return episode


class OtlpReader(ShapeReader):
    name = "otlp"

    def claims(self, path: str, shape: Shape) -> bool:
        return any(map(is_export, shape.records))

    def read(self, source: Source) -> Iterator[Episode]:
        shape = shape_of(source)
        if shape is not None and shape.form == "lines":
            yield from self._read_lines(source)
            return
        traces, may_grow = _Traces(), shape is not None and shape.form == "sequence"
        under = next((key for key in (*BATCHES, "data") if shape and key in shape.root), "")
        names = traces.add(_batches(records(source, under), traces.faults, source.full, source.only))
        source.errors += traces.faults.errors
        _check_any(names, source)
        for name in names:
            episode = traces.episode(name, may_grow, source.errors)
            if len(traces.by_id) == 1 and not (traces.has_others or may_grow):
                episode.run = os.path.dirname(source.path)
            yield episode

    def _read_lines(self, source: Source) -> Iterator[Episode]:
        with source.open() as file:
            lines, purpose = LineFile(source, file), (type(self), source.full, source.only)
            row = source.known
            # Where a row says in which lines its trace lies, no others are read.
            if row and row.place and row.status is not Status.INCOMPLETE and lines.record_at(row.place):
                offset, count, _ = row.place
                own = enumerate(itertools.islice(lines_of(file, offset)[0], count), 1)
                traces = _Traces()
                found = (Record(value, number) for number, line in own if (value := line_value(line, number)))
                names = traces.add(_batches(found, traces.faults, source.full, row.id))
                yield from (traces.episode(name, True, []) for name in names)
                return
            traces = lines.resume(purpose, lambda old: not old.faults.errors) or _Traces()
            names = traces.add(_batches_of_lines(lines, file.fileno(), source, traces.faults))
            source.errors += traces.faults.errors
            source.notes += [cut_note(lines.cut)] if lines.cut else []
            if source.errors or source.only:
                names = [name for name, trace in traces.by_id.items() if trace.is_episode]
            _check_any(names or traces.given, source)
            source.replaced = traces.given.intersection(names)
            traces.given.update(names)
            for name in names:
                trace, source.place = traces.by_id[name], None
                if trace.first and not source.errors:
                    offset, line, mark = trace.first
                    source.place = offset, trace.last_line - line + 1, mark
                yield traces.episode(name, True, source.errors)
            lines.keep_place(purpose, traces, traces.size // _BYTES_AN_EPISODE)


def _check_any(episodes: Collection[str], source: Source) -> None:
    if not (episodes or source.errors or source.only):
        raise UnknownFormat(why="none of its spans has GenAI or OpenInference attributes")
