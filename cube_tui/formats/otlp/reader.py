"""A trace is an episode. Its spans may lie anywhere in the file, in any order."""

import itertools
import os
import pickle
from collections import deque
from collections.abc import Collection, Iterator
from typing import IO

from cube_tui.formats.io.decoding import Corrupt, UnknownFormat
from cube_tui.formats.io.record_lines import LineFile
from cube_tui.formats.io.records import Record, RecordErrors, cut_note, line_value, lines_of, records
from cube_tui.formats.io.shape import Shape, shape_of
from cube_tui.formats.io.side_by_side import WORTH_SHARING_BYTES, Block, shared_out
from cube_tui.formats.io.source import Source
from cube_tui.formats.otlp.collected import parse_line
from cube_tui.formats.otlp.exports import BATCHES, is_export
from cube_tui.formats.otlp.gathering import Batch, Traces, batches_in
from cube_tui.formats.otlp.spans import Detail
from cube_tui.formats.reader import ShapeReader
from cube_tui.model.episode import Episode, Status

_BYTES_AN_EPISODE = 300  # what `save_bookmark` reckons with


class OtlpReader(ShapeReader):
    name = "otlp"
    version = 2

    def claims(self, path: str, shape: Shape) -> bool:
        return any(map(is_export, shape.records))

    def read(self, source: Source) -> Iterator[Episode]:
        shape = shape_of(source)
        if shape is not None and shape.form == "lines":
            with source.open() as file:
                yield from self._read_lines(source, file)
            return
        traces, may_grow = Traces("steps" if source.full else "calls"), shape is not None and shape.form == "sequence"
        under = next((key for key in (*BATCHES, "data") if shape and key in shape.root), "")
        names = traces.add(batches_in(records(source, under), traces.faults, traces.detail, _wanted(source)))
        source.errors += traces.faults.messages
        _check_any(names, source)
        for name in names:
            episode = traces.episode(name, may_grow, source.errors)
            if len(traces.by_id) == 1 and not (traces.has_others or may_grow):
                episode.run = os.path.dirname(source.path)
            yield episode

    def _read_lines(self, source: Source, file: IO[bytes]) -> Iterator[Episode]:
        lines, purpose, row = LineFile(source, file), (type(self), source.full, source.only), source.known
        # Where a row says in which lines its trace lies, no others are read.
        if row and row.place and row.status is not Status.INCOMPLETE and lines.record_at(row.place):
            offset, count, _ = row.place
            own = enumerate(itertools.islice(lines_of(file, offset)[0], count), 1)
            traces = Traces("steps" if source.full else "calls")
            found = (Record(value, number) for number, line in own if (value := line_value(line, number, parse_line)))
            names = traces.add(batches_in(found, traces.faults, traces.detail, {row.id}))
            yield from (traces.episode(name, True, []) for name in names)
            return
        detail = _detail_to_hold(source)
        traces = lines.resume(purpose, lambda old: old.detail == detail and not old.faults.messages) or Traces(detail)
        names = traces.add(_batches_of_lines(lines, file.fileno(), source, traces))
        source.errors += traces.faults.messages
        source.notes += [cut_note(lines.cut_line)] if lines.cut_line else []
        if source.errors or source.only:
            names = [name for name, trace in traces.by_id.items() if trace.is_episode]
        _check_any(names or traces.given, source)
        source.replaced = traces.given.intersection(names)
        if source.full and detail == "row":
            episodes = _with_steps(names, traces, source, file)
        else:
            episodes = (traces.episode(name, True, source.errors) for name in names)
        for episode in episodes:
            trace, source.place = traces.by_id[episode.id], None
            if trace.first and not source.errors:
                offset, line, mark = trace.first
                source.place = offset, trace.last_line - line + 1, mark
            if source.takes_appends:
                traces.given.add(episode.id)
            else:
                del traces.by_id[episode.id]  # which makes room for its row
            yield episode
        lines.save_bookmark(purpose, traces, traces.size // _BYTES_AN_EPISODE)


def _wanted(source: Source) -> set[str] | None:
    return None if source.only is None else {source.only}


def _detail_to_hold(source: Source) -> Detail:
    if source.full:
        return "row" if source.is_huge and source.only is None else "steps"
    return "calls" if source.wants_call_counts or source.needs_calls else "row"


def _batches_of_lines(lines: LineFile, descriptor: int, source: Source, traces: Traces) -> Iterator[Batch]:
    """Other processes take a large file's spans apart, which is most of the work."""
    faults, detail, wanted = traces.faults, traces.detail, _wanted(source)

    def share(block: Block) -> bytes:
        own = RecordErrors()
        batches = list(batches_in(lines.records_in(block, own, parse_line), own, detail, wanted))
        return pickle.dumps((lines.offset, lines.line_count, own, batches))

    found = lines.records(faults, parse_line)
    # The first record shows whether the file is recoded, and so has no offsets to share it out by.
    yield from batches_in(itertools.islice(found, 1), faults, detail, wanted)
    if source.may_fork and detail != "steps" and lines.offset and source.size - lines.offset > WORTH_SHARING_BYTES:
        for packed in shared_out(descriptor, lines.offset, lines.line_count, share):
            lines.offset, lines.line_count, theirs, batches = pickle.loads(packed)
            faults.extend(theirs.first, theirs.more)
            yield from batches
        found = lines.records(faults, parse_line)
    yield from batches_in(found, faults, detail, wanted)


def _with_steps(names: list[str], listed: Traces, source: Source, file: IO[bytes]) -> Iterator[Episode]:
    """Reads their lines again. Now that it is known where each trace ends, none is held beyond that."""
    if not names:
        return
    waiting, wanted, held = deque(names), set(names), Traces("steps")
    lines = LineFile(source, file)
    if first := min(filter(None, (listed.by_id[name].first for name in names)), default=None):
        lines.offset, lines.line_count = first[0], first[1] - 1
    for record in lines.records(RecordErrors(), parse_line):  # what is not JSON has been reported
        faults = RecordErrors()
        held.add(batches_in([record], faults, "steps", wanted))
        source.errors += faults.messages if not source.errors else []
        while listed.by_id[waiting[0]].last_line <= record.line:
            if (name := waiting.popleft()) in held.by_id:
                yield held.episode(name, True, source.errors)
                del held.by_id[name]
            elif not source.errors:
                raise Corrupt("it was rewritten while it was read")
            if not waiting:
                return
    raise Corrupt("it was rewritten while it was read")


def _check_any(episodes: Collection[str], source: Source) -> None:
    if not (episodes or source.errors or source.only):
        raise UnknownFormat(why="none of its spans has GenAI or OpenInference attributes")
