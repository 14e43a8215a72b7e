"""Find the lines of a summary, which hold only a task and its outcome, whose episodes also lie nearby in full."""

import functools
import os
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import NamedTuple

from cube_tui.formats.io import listings
from cube_tui.formats.io.source import Source, current_stat_hash
from cube_tui.model.episode import SUMMARY_ONLY, Episode

_MAX_SUMMARY_BYTES = 2**22
_IS_NEIGHBOUR = "is read for a summary"  # This key of `Source.memo` keeps two summaries from reading each other.
_RECORDING_NAMES = r"(?i).*\.(json|jsonl|ndjson|traj)(\.gz)?"
_FOLDER_NAMES = r"(?i)(?!\.|.*\.(json|jsonl|traj|gz|log|txt|md|csv|png|yaml)$).*"
_MAX_UNRELATED_FILES = 16  # After this many in a row, the rest of a folder is taken to be unrelated too.


EpisodeReading = Callable[[Source], Iterator[Episode]]


class _FullOutcome(NamedTuple):
    """This is what is kept of an episode that was recorded in full."""

    run: str
    task: str
    trial: int | None
    model: str
    reward: float | None
    has_error: bool
    identity: str
    attempted_at: float


def read_summary(source: Source, read: EpisodeReading, read_neighbour: EpisodeReading) -> Iterator[Episode]:
    """Yield what `read` gives for a file that lists outcomes with no messages, with the repeated lines marked.

    `read_neighbour` reads a nearby file, whatever its format.
    """
    if _IS_NEIGHBOUR in source.memo:
        return
    nearby = [] if source.only or source.size > _MAX_SUMMARY_BYTES else _files_nearby(source)
    if not nearby:
        yield from read(source)
        return
    source.bookmarks = None  # Every line is compared each time, so the read cannot go on from the last one.
    listed = [(episode, source.place) for episode in read(source)]
    lines = [episode for episode, _ in listed]
    _mark_stand_ins(lines, _runs_in(nearby, {line.task for line in lines}, source, read_neighbour))
    for episode, place in listed:
        source.place = place
        yield episode


def _files_nearby(source: Source) -> list[list[str]]:
    """Return the possible recordings in the summary's folder and in each folder directly within it."""
    top = os.path.dirname(source.path)
    inner = [os.path.join(top, name) for name in listings.matching(source.stat_hashes, top, _FOLDER_NAMES)]
    nearby = []
    for folder in (top, *filter(os.path.isdir, inner)):
        paths = [os.path.join(folder, name) for name in listings.matching(source.stat_hashes, folder, _RECORDING_NAMES)]
        others = [
            path for path in paths if path != source.path and not any(one.matches(path) for one in source.layouts)
        ]
        if others:
            nearby.append(others)
    return nearby


def _mark_stand_ins(lines: list[Episode], runs: list[list[_FullOutcome]]) -> None:
    """Make each line that repeats a full episode give way to it, wherever both are read.

    A run is taken for the summary's own if it has at least half of the lines, and disagrees with none.
    """
    by_task: dict[str, list[Episode]] = defaultdict(list)
    for line in lines:
        by_task[line.task].append(line)
    for outcomes in runs:
        pairs = _pairs(by_task, outcomes)
        if 2 * len(pairs) >= len(lines):
            for line, full in pairs:
                line.identity = full.identity
                line.attempted_at = min(full.attempted_at, 0) + SUMMARY_ONLY


def _pairs(by_task: dict[str, list[Episode]], outcomes: list[_FullOutcome]) -> list[tuple[Episode, _FullOutcome]]:
    """Pair each full episode with a line that says the same. If one is contradicted, there are no pairs."""
    unpaired = {task: list(lines) for task, lines in by_task.items()}
    pairs = []
    seen = set()
    for full in sorted(outcomes, key=lambda outcome: -outcome.attempted_at):
        candidates = [line for line in unpaired[full.task] if _is_same_trial(line, full)]
        line = next((line for line in candidates if _agrees(line, full)), None)
        if line:
            unpaired[full.task].remove(line)
            pairs.append((line, full))
        elif candidates and full.identity not in seen:  # An attempt that was replaced contradicts nothing.
            return []
        seen.add(full.identity)
    return pairs


def _is_same_trial(line: Episode, full: _FullOutcome) -> bool:
    same_trial = line.trial is None or full.trial is None or line.trial == full.trial
    return same_trial and (not line.model or not full.model or line.model == full.model)


def _agrees(line: Episode, full: _FullOutcome) -> bool:
    return line.reward == full.reward and (full.has_error or not _has_error(line))


def _has_error(episode: Episode) -> bool:
    return episode.error is not None or "exception" in episode.labels


def _runs_in(
    nearby: list[list[str]], tasks: set[str], summary: Source, read: EpisodeReading
) -> list[list[_FullOutcome]]:
    """Return the outcomes of those tasks, by run. Folders that are each named after their task make one run."""
    top = os.path.dirname(summary.path)
    runs: dict[str, list[_FullOutcome]] = defaultdict(list)
    for paths in nearby:
        folder = os.path.dirname(paths[0])
        for outcome in _outcomes_in(paths, tasks, summary, read):
            is_one_tasks_folder = folder != top and outcome.task in os.path.basename(folder)
            runs[top if is_one_tasks_folder else outcome.run].append(outcome)
    return list(runs.values())


def _outcomes_in(paths: list[str], tasks: set[str], summary: Source, read: EpisodeReading) -> Iterator[_FullOutcome]:
    unrelated = 0
    for path in paths:
        stat_hash = summary.stat_hashes.setdefault(path, current_stat_hash(path))
        related = [outcome for outcome in _read(path, stat_hash, read) if outcome.task in tasks]
        yield from related
        unrelated = 0 if related else unrelated + 1
        if unrelated >= _MAX_UNRELATED_FILES:
            return


@functools.lru_cache(maxsize=8192)
def _read(path: str, stat_hash: int, read: EpisodeReading) -> list[_FullOutcome]:
    """Return the outcomes in a file. The stat hash is an argument only so that a changed file misses the cache."""
    source = Source(path)
    source.memo[_IS_NEIGHBOUR] = True
    try:
        return [_outcome_of(episode) for episode in read(source) if episode.identity]
    except Exception:  # The file's own reading reports that.
        return []


def _outcome_of(episode: Episode) -> _FullOutcome:
    return _FullOutcome(
        run=episode.run,
        task=episode.task,
        trial=episode.trial,
        model=episode.model,
        reward=episode.reward,
        has_error=_has_error(episode),
        identity=episode.identity,
        attempted_at=episode.attempted_at,
    )
