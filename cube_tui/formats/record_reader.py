"""Formats in which each record is an episode."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from cube_tui.formats.decoding import Corrupt, cause_of
from cube_tui.formats.records import Faults, Record, records
from cube_tui.formats.shape import ShapeReader
from cube_tui.formats.source import Source
from cube_tui.model.episode import Episode


class RecordReader(ShapeReader):
    """A file of lines is followed as it grows, and one of its episodes is opened without the others.

    So `episode` must depend on nothing but its arguments: it may see any of the records, in any process.
    """

    under = ""  # the dotted keys of the records' array, in a file that is one object
    unlisted: frozenset[str] = frozenset()  # keys that only steps need. They may be absent unless `source.full`
    counts_trials = False  # whether an episode with no trial gets its place among those of its task

    def begin(self, source: Source) -> Any:
        """What all of the file's episodes need, as from a file beside it. This is the place to add to `source.runs`."""

    def episode(self, record: Record, source: Source, context: Any) -> Episode | None:
        """`record.value` is a mapping. An empty id becomes `TASK@TRIAL`, or the record's number if there is no task."""
        raise NotImplementedError

    def read(self, source: Source) -> Iterator[Episode]:
        context, faults, trials = self.begin(source), Faults(), Counter[tuple[str, ...]]()
        for record in records(source, self.under):
            try:
                if not isinstance(record.value, dict):
                    raise Corrupt("a record must be a JSON object")
                episode = self.episode(record, source, context)
            except Exception as error:
                faults.add(f"{record.place}: {cause_of(error)}")
                continue
            if episode is None:
                continue
            if self.counts_trials and episode.trial is None:
                trials[key := (episode.scenario, episode.task, episode.variant, episode.model)] += 1
                episode.trial = trials[key]
            trial = f"@{episode.trial}" if episode.trial else ""
            episode.id = episode.id or (episode.task + trial if episode.task else str(record.number))
            yield episode
        source.errors += faults.errors
