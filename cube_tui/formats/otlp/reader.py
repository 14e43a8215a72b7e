"""Read each trace of a file as an episode. Its spans may lie anywhere in the file, in any order."""

import itertools
import os
import pickle
from collections import deque
from collections.abc import Collection, Iterator
from typing import IO

from cube_tui.formats.io.decoding import Corrupt, UnknownFormat
from cube_tui.formats.io.parallel_lines import MIN_PARALLEL_BYTES, LineBlock, map_blocks
from cube_tui.formats.io.record_lines import LineFile
from cube_tui.formats.io.records import Record, RecordErrors, cut_note, line_value, lines_of, records
from cube_tui.formats.io.shape import Shape, shape_of
from cube_tui.formats.io.source import Source
from cube_tui.formats.otlp.collected import parse_line
from cube_tui.formats.otlp.exports import BATCHES, is_export
from cube_tui.formats.otlp.gathering import SpanBatch, Traces, batches_in
from cube_tui.formats.otlp.spans import Detail
from cube_tui.formats.reader import ShapeReader
from cube_tui.model.episode import Episode, Status

_BYTES_PER_EPISODE = 300  # `save_bookmark` counts in episodes of this size.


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
        traces = Traces("steps" if source.full else "calls")
        may_grow = shape is not None and shape.form == "sequence"
        under = next((key for key in (*BATCHES, "data") if shape and key in shape.root), "")
        names = traces.add(batches_in(records(source, under), traces.record_errors, traces.detail, _wanted(source)))
        source.errors += traces.record_errors.messages
        _require_episodes(names, source)
        for name in names:
            episode = traces.episode(name, may_grow, source.errors)
            if len(traces.by_id) == 1 and not (traces.has_others or may_grow):
                episode.run = os.path.dirname(source.path)
            yield episode

    def _read_lines(self, source: Source, file: IO[bytes]) -> Iterator[Episode]:
        lines = LineFile(source, file)
        purpose = (type(self), source.full, source.only)
        row = source.known
        # Where a row says in which lines its trace lies, no others are read.
        if row and row.place and row.status is not Status.INCOMPLETE and lines.record_at(row.place):
            offset, count, _ = row.place
            own = enumerate(itertools.islice(lines_of(file, offset)[0], count), 1)
            traces = Traces("steps" if source.full else "calls")
            found = (Record(value, number) for number, line in own if (value := line_value(line, number, parse_line)))
            names = traces.add(batches_in(found, traces.record_errors, traces.detail, {row.id}))
            yield from (traces.episode(name, True, []) for name in names)
            return
        detail = _detail_to_hold(source)
        traces = lines.resume(purpose, lambda old: old.detail == detail and not old.record_errors.messages) or Traces(
            detail
        )
        names = traces.add(_batches_of_lines(lines, file.fileno(), source, traces))
        source.errors += traces.record_errors.messages
        if lines.cut_line:
            source.notes.append(cut_note(lines.cut_line))
        if source.errors or source.only:
            names = [name for name, trace in traces.by_id.items() if trace.is_episode]
        _require_episodes(names or traces.yielded, source)
        source.replaced = traces.yielded.intersection(names)
        if source.full and detail == "row":
            episodes = _with_steps(names, traces, source, file)
        else:
            episodes = (traces.episode(name, True, source.errors) for name in names)
        for episode in episodes:
            trace = traces.by_id[episode.id]
            source.place = None
            if trace.first and not source.errors:
                offset, line, mark = trace.first
                source.place = offset, trace.last_line - line + 1, mark
            if source.takes_appends:
                traces.yielded.add(episode.id)
            else:
                del traces.by_id[episode.id]  # This frees memory for the episode's row.
            yield episode
        lines.save_bookmark(purpose, traces, traces.size // _BYTES_PER_EPISODE)


def _wanted(source: Source) -> set[str] | None:
    return None if source.only is None else {source.only}


def _detail_to_hold(source: Source) -> Detail:
    if source.full:
        return "row" if source.is_huge and source.only is None else "steps"
    return "calls" if source.wants_call_counts or source.needs_calls else "row"


def _batches_of_lines(lines: LineFile, descriptor: int, source: Source, traces: Traces) -> Iterator[SpanBatch]:
    """Yield the batches of the unread lines. Other processes parse a large file's spans, which is most of the work."""
    record_errors, detail, wanted = traces.record_errors, traces.detail, _wanted(source)

    def parse_block(block: LineBlock) -> bytes:
        own = RecordErrors()
        batches = list(batches_in(lines.records_in(block, own, parse_line), own, detail, wanted))
        return pickle.dumps((lines.offset, lines.line_count, own, batches))

    found = lines.records(record_errors, parse_line)
    # The first record shows whether the file is recoded, and so has no offsets to share it out by.
    yield from batches_in(itertools.islice(found, 1), record_errors, detail, wanted)
    if source.may_fork and detail != "steps" and lines.offset and source.size - lines.offset > MIN_PARALLEL_BYTES:
        for packed in map_blocks(descriptor, lines.offset, lines.line_count, parse_block):
            lines.offset, lines.line_count, block_errors, batches = pickle.loads(packed)
            record_errors.extend(block_errors.first, block_errors.more)
            yield from batches
        found = lines.records(record_errors, parse_line)
    yield from batches_in(found, record_errors, detail, wanted)


def _with_steps(names: list[str], listed: Traces, source: Source, file: IO[bytes]) -> Iterator[Episode]:
    """Read the lines of these traces again, with steps. Each trace is dropped at its last line, which is known now."""
    if not names:
        return
    waiting, wanted = deque(names), set(names)
    held = Traces("steps")
    lines = LineFile(source, file)
    if first := min(filter(None, (listed.by_id[name].first for name in names)), default=None):
        lines.offset, lines.line_count = first[0], first[1] - 1
    for record in lines.records(RecordErrors(), parse_line):  # Lines that are not JSON have been reported already.
        record_errors = RecordErrors()
        held.add(batches_in([record], record_errors, "steps", wanted))
        if not source.errors:
            source.errors += record_errors.messages
        while listed.by_id[waiting[0]].last_line <= record.line:
            name = waiting.popleft()
            if name in held.by_id:
                yield held.episode(name, True, source.errors)
                del held.by_id[name]
            elif not source.errors:
                raise Corrupt("it was rewritten while it was read")
            if not waiting:
                return
    raise Corrupt("it was rewritten while it was read")


def _require_episodes(episodes: Collection[str], source: Source) -> None:
    if not (episodes or source.errors or source.only):
        raise UnknownFormat(why="none of its spans has GenAI or OpenInference attributes")
