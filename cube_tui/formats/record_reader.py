"""Formats in which each record is an episode."""

import contextlib
import functools
from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

from msgspec import Struct

from cube_tui.formats.io.decoding import Corrupt, cause_of
from cube_tui.formats.io.record_lines import LineFile, LineParser, partial_parser
from cube_tui.formats.io.records import Record, RecordErrors, cut_note, records
from cube_tui.formats.io.shape import shape_of
from cube_tui.formats.io.side_by_side import WORTH_SHARING_BYTES, Block, shared_out
from cube_tui.formats.io.source import Source, current_stamp
from cube_tui.formats.reader import ShapeReader
from cube_tui.model import wire
from cube_tui.model.episode import Episode


class NotAnEpisode(Corrupt):
    """A record that is no episode, such as a heading. It is worth a warning."""


class ListedEpisode(NamedTuple):
    record: Record
    episode: Episode
    summary: Any = None  # what `settled` needs of the record, whose value it may not get


class _Share(Struct, array_like=True):
    """All that came of a block of lines in another process."""

    offset: int  # of its end
    lines: int
    listed: list[tuple[tuple[int, int, int], Episode, Any]]
    faults: list[tuple[list[str], int]]
    findings: list[list[str]]
    stamps: dict[str, int]
    volatile: bool


class FileState:
    """What the records so far mean for those to come. It is kept while the file grows."""

    def __init__(self, context: Any) -> None:
        self.context = context
        self.stamps: dict[str, int] = {}  # of the other files that the episodes came from
        self.findings: list[list[Any]] = [[], [], []]  # the parts, notes and errors that came with them
        self.errors, self.unrelated = RecordErrors(), RecordErrors(most=1, rest="hold no episode")
        self.trials: Counter[tuple[str, ...]] = Counter()
        self.names: dict[str, int] = {}
        self.reader_state: Any = None  # the reader's own
        self.unseen: set[str] | None = None  # the fields that it looks for, and that no record has had

    def assign_id(self, episode: Episode, number: int, numbers_trials: bool = False) -> None:
        if numbers_trials and episode.trial is None:
            self.trials[key := (episode.scenario, episode.task, episode.variant, episode.model)] += 1
            episode.trial = self.trials[key]
        trial = "" if episode.trial is None else f"@{episode.trial}"
        episode.id = name = episode.id or (episode.task + trial if episode.task else str(number))
        while episode.id in self.names:
            self.names[name] += 1
            episode.id = f"{name}#{self.names[name]}"
        self.names[episode.id] = 1


class RecordReader(ShapeReader):
    """A file of lines is followed as it grows, and one of its episodes is opened without the others.

    So `episode` must depend on nothing but its arguments: it may see any of the records, in any process.
    """

    records_path = ""  # the dotted keys of the records' array, in a file that is one object
    step_only_keys: frozenset[str] = frozenset()  # keys that only steps need. They may be absent unless `source.full`
    message_paths: tuple[str, ...] = ()  # the dotted keys of lists that stay `Raw` unless `wants_call_counts`
    numbers_trials = False  # whether an episode with no trial gets its place among those of its task
    context_has_all_inputs = (
        False  # `begin` gives all that episodes take from other files, so an equal one keeps them valid
    )

    def read_context(self, source: Source) -> Any:
        """What all of the file's episodes need, as from a file beside it. This is the place to add to `source.runs`."""

    def episode(self, record: Record, source: Source, context: Any) -> Episode | None:
        """`record.value` is a mapping. An empty id becomes `TASK@TRIAL`, or the record's number if there is no task."""
        raise NotImplementedError

    def as_mapping(self, value: Any) -> dict[str, Any]:
        """For a record that is none."""
        raise Corrupt("a record must be a JSON object")

    def line_parser(self, source: Source) -> LineParser | None:
        left_raw = () if source.wants_call_counts else self.message_paths
        return (
            partial_parser(self.step_only_keys, left_raw)
            if (self.step_only_keys or left_raw) and not source.full
            else None
        )

    def summarise(self, record: Record, episode: Episode, source: Source) -> Any:
        """Plain data, for `settled`."""

    def assign_ids(
        self, listed: Iterator[ListedEpisode], source: Source, file_state: FileState
    ) -> Iterator[ListedEpisode]:
        """Names the episodes. A format in which one may span several records joins them here."""
        for one in listed:
            file_state.assign_id(one.episode, one.record.number, self.numbers_trials)
            yield one

    def open_episode(self, record: Record, source: Source, context: Any) -> Episode | None:
        return self.episode(record, source, context)

    def read(self, source: Source) -> Iterator[Episode]:
        context, shape = self.read_context(source), shape_of(source)
        file_state = FileState(context)
        if shape is None or shape.form != "lines":
            yield from self._episodes(
                self._listed(records(source, self.records_path), source, file_state), source, file_state
            )
            return
        with source.open() as file:
            lines = LineFile(source, file)
            if episode := self._known_episode(lines, source, context):
                yield episode
                return
            purpose = (type(self), source.full, source.only)
            file_state = lines.resume(purpose, lambda old: self.can_resume(old, context)) or file_state
            source.stamps = file_state.stamps | source.stamps
            yield from self._episodes(self._listed_lines(lines, file.fileno(), source, file_state), source, file_state)
            source.notes += [cut_note(lines.cut_line)] if lines.cut_line else []
            file_state.stamps = {path: stamp for path, stamp in source.stamps.items() if path != source.path}
            lines.save_bookmark(purpose, file_state, len(file_state.names))

    def can_resume(self, old: FileState, context: Any) -> bool:
        if self.context_has_all_inputs:
            return bool(old.context == context)
        return all(current_stamp(path) == stamp for path, stamp in old.stamps.items())

    def _episodes(self, listed: Iterator[ListedEpisode], source: Source, file_state: FileState) -> Iterator[Episode]:
        for record, episode, _ in self.assign_ids(listed, source, file_state):
            source.place, source.checked = record.location, record.checked
            yield episode
        source.errors += file_state.errors.messages
        source.notes += file_state.unrelated.messages

    def _listed(self, found: Iterator[Record], source: Source, file_state: FileState) -> Iterator[ListedEpisode]:
        for record in found:
            try:
                record = self.normalise(record)
                episode = self.episode(record, source, file_state.context)
                listed = episode and ListedEpisode(record, episode, self.summarise(record, episode, source))
            except Exception as error:
                faults = file_state.unrelated if isinstance(error, NotAnEpisode) else file_state.errors
                faults.add(f"{record.place}: {cause_of(error)}")
            else:
                if listed:
                    yield listed

    def _listed_lines(
        self, lines: LineFile, descriptor: int, source: Source, file_state: FileState
    ) -> Iterator[ListedEpisode]:
        skim, begun = self.line_parser(source), list(map(len, _findings(source)))
        for now, earlier in zip(_findings(source), file_state.findings, strict=True):
            now += earlier
        shares = source.may_fork and not source.full
        for listed in self._listed(lines.records(file_state.errors, skim), source, file_state):
            yield listed
            if shares and lines.offset and source.size - lines.offset > WORTH_SHARING_BYTES and not file_state.unseen:
                work = functools.partial(self._share, lines, skim, source, file_state.context)
                with contextlib.suppress(wire.WireError):  # read here, a field of the wrong type costs only its episode
                    for packed in shared_out(descriptor, lines.offset, lines.line_count, work):
                        yield from _taken_over(wire.decode(packed, _Share), lines, source, file_state)
                yield from self._listed(lines.records(file_state.errors, skim), source, file_state)
                break
        file_state.findings = [now[start:] for now, start in zip(_findings(source), begun, strict=True)]

    def _share(self, lines: LineFile, skim: LineParser | None, source: Source, context: Any, block: Block) -> bytes:
        source.parts, source.notes, source.errors, source.stamps, file_state = [], [], [], {}, FileState(context)
        found = self._listed(lines.records_in(block, file_state.errors, skim), source, file_state)
        listed: list[Any] = [(record.location, episode, digest) for record, episode, digest in found]
        faults = [(some.first, some.more) for some in (file_state.errors, file_state.unrelated)]
        share = _Share(
            lines.offset or 0, lines.line_count, listed, faults, _findings(source), source.stamps, source.volatile
        )
        return wire.encode(share)

    def normalise(self, record: Record) -> Record:
        return record if isinstance(record.value, dict) else record._replace(value=self.as_mapping(record.value))

    def _known_episode(self, lines: LineFile, source: Source, context: Any) -> Episode | None:
        """Read from where its row says that it lies. The row also has what only the other records could tell."""
        row = source.known
        if row is None or row.place is None or (record := lines.record_at(row.place)) is None:
            return None
        try:
            episode = self.open_episode(self.normalise(record), source, context)
        except Corrupt as error:
            raise Corrupt(f"{record.place}: {error}") from None
        if episode is not None:
            episode.id, episode.task, episode.trial = row.id, row.task, row.trial
            episode.tokens = episode.tokens if row.tokens is None else row.tokens
            episode.cost = episode.cost if row.cost is None else row.cost
        return episode


def _findings(source: Source) -> list[list[str]]:
    return [source.parts, source.notes, source.errors]


def _taken_over(share: _Share, lines: LineFile, source: Source, file_state: FileState) -> Iterator[ListedEpisode]:
    lines.offset, lines.line_count = share.offset, share.lines
    for faults, found in zip((file_state.errors, file_state.unrelated), share.faults, strict=True):
        faults.extend(*found)
    for ours, theirs in zip(_findings(source), share.findings, strict=True):
        ours += theirs
    for path, stamp in share.stamps.items():
        source.stamps.setdefault(path, stamp)
    source.volatile |= share.volatile
    for place, episode, digest in share.listed:
        yield ListedEpisode(Record(None, place[1], place[1], place, True), episode, digest)
