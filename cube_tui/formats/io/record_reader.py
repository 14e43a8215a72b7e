"""Formats in which each record is an episode."""

import contextlib
import functools
from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

from msgspec import Struct

from cube_tui.formats.chat.call_counts import wants_call_counts
from cube_tui.formats.io.decoding import Corrupt, cause_of
from cube_tui.formats.io.record_lines import LineFile, Skimmer, skimmer
from cube_tui.formats.io.records import Faults, Record, cut_note, records
from cube_tui.formats.io.shape import ShapeReader, shape_of
from cube_tui.formats.io.side_by_side import WORTH_SHARING_BYTES, Block, shared_out
from cube_tui.formats.io.source import Source, current_stamp
from cube_tui.model import wire
from cube_tui.model.episode import Episode


class Unrelated(Corrupt):
    """A record that is no episode, such as a heading. It is worth a warning."""


class Listed(NamedTuple):
    record: Record
    episode: Episode
    digest: Any = None  # what `settled` needs of the record, whose value it may not get


class _Share(Struct, array_like=True):
    """All that came of a block of lines in another process."""

    offset: int  # of its end
    lines: int
    listed: list[tuple[tuple[int, int, int], Episode, Any]]
    faults: list[tuple[list[str], int]]
    findings: list[list[str]]
    stamps: dict[str, int]
    volatile: bool


class Tally:
    """What the records so far mean for those to come. It is kept while the file grows."""

    def __init__(self, context: Any) -> None:
        self.context = context
        self.stamps: dict[str, int] = {}  # of the other files that the episodes came from
        self.findings: list[list[Any]] = [[], [], []]  # the parts, notes and errors that came with them
        self.faults, self.unrelated = Faults(), Faults(most=1, rest="hold no episode")
        self.trials: Counter[tuple[str, ...]] = Counter()
        self.names: dict[str, int] = {}
        self.memory: Any = None  # the reader's own
        self.unseen: set[str] | None = None  # the fields that it looks for, and that no record has had

    def name(self, episode: Episode, number: int, counts_trials: bool = False) -> None:
        if counts_trials and episode.trial is None:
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

    under = ""  # the dotted keys of the records' array, in a file that is one object
    unlisted: frozenset[str] = frozenset()  # keys that only steps need. They may be absent unless `source.full`
    uncounted: tuple[str, ...] = ()  # the dotted keys of lists that stay `Raw` unless `wants_call_counts`
    counts_trials = False  # whether an episode with no trial gets its place among those of its task
    context_is_all = False  # `begin` gives all that episodes take from other files, so an equal one keeps them valid

    def begin(self, source: Source) -> Any:
        """What all of the file's episodes need, as from a file beside it. This is the place to add to `source.runs`."""

    def episode(self, record: Record, source: Source, context: Any) -> Episode | None:
        """`record.value` is a mapping. An empty id becomes `TASK@TRIAL`, or the record's number if there is no task."""
        raise NotImplementedError

    def as_mapping(self, value: Any) -> dict[str, Any]:
        """For a record that is none."""
        raise Corrupt("a record must be a JSON object")

    def skimmer(self, source: Source) -> Skimmer | None:
        left_raw = () if wants_call_counts(source) else self.uncounted
        return skimmer(self.unlisted, left_raw) if (self.unlisted or left_raw) and not source.full else None

    def digest(self, record: Record, episode: Episode, source: Source) -> Any:
        """Plain data, for `settled`."""

    def settled(self, listed: Iterator[Listed], source: Source, tally: Tally) -> Iterator[Listed]:
        """Names the episodes. A format in which one may span several records joins them here."""
        for one in listed:
            tally.name(one.episode, one.record.number, self.counts_trials)
            yield one

    def opened(self, record: Record, source: Source, context: Any) -> Episode | None:
        return self.episode(record, source, context)

    def read(self, source: Source) -> Iterator[Episode]:
        context, shape = self.begin(source), shape_of(source)
        tally = Tally(context)
        if shape is None or shape.form != "lines":
            yield from self._episodes(self._listed(records(source, self.under), source, tally), source, tally)
            return
        with source.open() as file:
            lines = LineFile(source, file)
            if episode := self._known_episode(lines, source, context):
                yield episode
                return
            purpose = (type(self), source.full, source.only)
            tally = lines.resume(purpose, lambda old: self._still_holds(old, context)) or tally
            source.stamps = tally.stamps | source.stamps
            yield from self._episodes(self._listed_lines(lines, file.fileno(), source, tally), source, tally)
            source.notes += [cut_note(lines.cut)] if lines.cut else []
            tally.stamps = {path: stamp for path, stamp in source.stamps.items() if path != source.path}
            lines.keep_place(purpose, tally, len(tally.names))

    def _still_holds(self, old: Tally, context: Any) -> bool:
        if self.context_is_all:
            return bool(old.context == context)
        return all(current_stamp(path) == stamp for path, stamp in old.stamps.items())

    def _episodes(self, listed: Iterator[Listed], source: Source, tally: Tally) -> Iterator[Episode]:
        for record, episode, _ in self.settled(listed, source, tally):
            source.place, source.checked = record.bookmark, record.checked
            yield episode
        source.errors += tally.faults.errors
        source.notes += tally.unrelated.errors

    def _listed(self, found: Iterator[Record], source: Source, tally: Tally) -> Iterator[Listed]:
        for record in found:
            try:
                record = self.mapped(record)
                episode = self.episode(record, source, tally.context)
                listed = episode and Listed(record, episode, self.digest(record, episode, source))
            except Exception as error:
                faults = tally.unrelated if isinstance(error, Unrelated) else tally.faults
                faults.add(f"{record.place}: {cause_of(error)}")
            else:
                if listed:
                    yield listed

    def _listed_lines(self, lines: LineFile, descriptor: int, source: Source, tally: Tally) -> Iterator[Listed]:
        skim, begun = self.skimmer(source), list(map(len, _findings(source)))
        for now, earlier in zip(_findings(source), tally.findings, strict=True):
            now += earlier
        shares = source.may_fork and not source.full
        for listed in self._listed(lines.records(tally.faults, skim), source, tally):
            yield listed
            if shares and lines.offset and source.size - lines.offset > WORTH_SHARING_BYTES and not tally.unseen:
                work = functools.partial(self._share, lines, skim, source, tally.context)
                with contextlib.suppress(wire.WireError):  # read here, a field of the wrong type costs only its episode
                    for packed in shared_out(descriptor, lines.offset, lines.lines, work):
                        yield from _taken_over(wire.decode(packed, _Share), lines, source, tally)
                yield from self._listed(lines.records(tally.faults, skim), source, tally)
                break
        tally.findings = [now[start:] for now, start in zip(_findings(source), begun, strict=True)]

    def _share(self, lines: LineFile, skim: Skimmer | None, source: Source, context: Any, block: Block) -> bytes:
        source.parts, source.notes, source.errors, source.stamps, tally = [], [], [], {}, Tally(context)
        found = self._listed(lines.records_in(block, tally.faults, skim), source, tally)
        listed: list[Any] = [(record.bookmark, episode, digest) for record, episode, digest in found]
        faults = [(some.first, some.more) for some in (tally.faults, tally.unrelated)]
        share = _Share(
            lines.offset or 0, lines.lines, listed, faults, _findings(source), source.stamps, source.volatile
        )
        return wire.encode(share)

    def mapped(self, record: Record) -> Record:
        return record if isinstance(record.value, dict) else record._replace(value=self.as_mapping(record.value))

    def _known_episode(self, lines: LineFile, source: Source, context: Any) -> Episode | None:
        """Read from where its row says that it lies. The row also has what only the other records could tell."""
        row = source.known
        if row is None or row.place is None or (record := lines.record_at(row.place)) is None:
            return None
        try:
            episode = self.opened(self.mapped(record), source, context)
        except Corrupt as error:
            raise Corrupt(f"{record.place}: {error}") from None
        if episode is not None:
            episode.id, episode.task, episode.trial = row.id, row.task, row.trial
            episode.tokens = episode.tokens if row.tokens is None else row.tokens
            episode.cost = episode.cost if row.cost is None else row.cost
        return episode


def _findings(source: Source) -> list[list[str]]:
    return [source.parts, source.notes, source.errors]


def _taken_over(share: _Share, lines: LineFile, source: Source, tally: Tally) -> Iterator[Listed]:
    lines.offset, lines.lines = share.offset, share.lines
    for faults, found in zip((tally.faults, tally.unrelated), share.faults, strict=True):
        faults.take_over(*found)
    for ours, theirs in zip(_findings(source), share.findings, strict=True):
        ours += theirs
    for path, stamp in share.stamps.items():
        source.stamps.setdefault(path, stamp)
    source.volatile |= share.volatile
    for place, episode, digest in share.listed:
        yield Listed(Record(None, place[1], place[1], place, True), episode, digest)
