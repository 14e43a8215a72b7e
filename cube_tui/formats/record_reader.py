"""Formats in which each record is an episode."""

from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

from cube_tui.formats.decoding import Corrupt, cause_of
from cube_tui.formats.record_lines import LineFile, Skimmer, skimmer
from cube_tui.formats.records import Faults, Record, cut_note, records
from cube_tui.formats.shape import ShapeReader, shape_of
from cube_tui.formats.source import Source, current_stamp
from cube_tui.model.episode import Episode


class Unrelated(Corrupt):
    """A record that is no episode, such as a heading. It is worth a warning."""


class Listed(NamedTuple):
    record: Record
    episode: Episode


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
        return skimmer(left_out=self.unlisted) if self.unlisted and not source.full else None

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
            yield from self._episodes(records(source, self.under), source, tally)
            return
        with source.open() as file:
            lines = LineFile(source, file)
            if episode := self._known_episode(lines, source, context):
                yield episode
                return
            purpose = (type(self), source.full, source.only)
            tally = lines.resume(purpose, lambda old: self._still_holds(old, context)) or tally
            source.stamps = tally.stamps | source.stamps
            yield from self._episodes(lines.records(tally.faults, self.skimmer(source)), source, tally)
            source.notes += [cut_note(lines.cut)] if lines.cut else []
            tally.stamps = {path: stamp for path, stamp in source.stamps.items() if path != source.path}
            lines.keep_place(purpose, tally, len(tally.names))

    def _still_holds(self, old: Tally, context: Any) -> bool:
        if self.context_is_all:
            return bool(old.context == context)
        return all(current_stamp(path) == stamp for path, stamp in old.stamps.items())

    def _episodes(self, found: Iterator[Record], source: Source, tally: Tally) -> Iterator[Episode]:
        for record, episode in self.settled(self._listed(found, source, tally), source, tally):
            source.place = record.bookmark
            yield episode
        source.errors += tally.faults.errors
        source.notes += tally.unrelated.errors

    def _listed(self, found: Iterator[Record], source: Source, tally: Tally) -> Iterator[Listed]:
        lists = source.parts, source.notes, source.errors
        begun = list(map(len, lists))
        for now, earlier in zip(lists, tally.findings, strict=True):
            now += earlier
        for record in found:
            try:
                record = self.mapped(record)
                episode = self.episode(record, source, tally.context)
            except Exception as error:
                faults = tally.unrelated if isinstance(error, Unrelated) else tally.faults
                faults.add(f"{record.place}: {cause_of(error)}")
            else:
                if episode is not None:
                    yield Listed(record, episode)
        tally.findings = [now[start:] for now, start in zip(lists, begun, strict=True)]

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
