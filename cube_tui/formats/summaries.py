"""Finds the lines of a summary, which hold only a task and its outcome, whose episodes also lie nearby in full."""

import functools
import os
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from cube_tui.formats import listings
from cube_tui.formats.source import Source, current_stamp
from cube_tui.model.episode import STAND_IN, Episode

IS_NEIGHBOUR = "is read for a summary"  # This key of `Source.memo` keeps two summaries from reading each other.
_RECORDING_NAMES = r"(?i).*\.(json|jsonl|ndjson|traj)(\.gz)?"
_FOLDER_NAMES = r"(?i)(?!\.|.*\.(json|jsonl|traj|gz|log|txt|md|csv|png|yaml)$).*"
_MOST_UNRELATED_FILES = 16  # After this many in a row, the rest of a folder is taken to be unrelated too.


class _Outcome(NamedTuple):
    """What is kept of an episode in full."""

    run: str
    task: str
    trial: int | None
    model: str
    reward: float | None
    has_error: bool
    identity: str
    attempted_at: float


def mark_stand_ins(source: Source, lines: list[Episode]) -> None:
    """Make each line that repeats a full episode give way to it, wherever both are read.

    A run is taken for the summary's own if it has at least half of the lines, and disagrees with none.
    """
    by_task: dict[str, list[Episode]] = defaultdict(list)
    for line in lines:
        by_task[line.task].append(line)
    for outcomes in _runs_nearby(source, set(by_task)):
        pairs = _pairs(by_task, outcomes)
        if 2 * len(pairs) >= len(lines):
            for line, full in pairs:
                line.identity, line.attempted_at = full.identity, min(full.attempted_at, 0) + STAND_IN


def _pairs(by_task: dict[str, list[Episode]], outcomes: list[_Outcome]) -> list[tuple[Episode, _Outcome]]:
    """Pair each full episode with a line that says the same. If one is contradicted, there are no pairs."""
    unpaired = {task: list(lines) for task, lines in by_task.items()}
    pairs, seen = [], set()
    for full in sorted(outcomes, key=lambda outcome: -outcome.attempted_at):
        candidates = [line for line in unpaired[full.task] if _is_same_trial(line, full)]
        if line := next((line for line in candidates if _agrees(line, full)), None):
            unpaired[full.task].remove(line)
            pairs.append((line, full))
        elif candidates and full.identity not in seen:  # An attempt that was replaced contradicts nothing.
            return []
        seen.add(full.identity)
    return pairs


def _is_same_trial(line: Episode, full: _Outcome) -> bool:
    same_trial = line.trial is None or full.trial is None or line.trial == full.trial
    return same_trial and (not line.model or not full.model or line.model == full.model)


def _agrees(line: Episode, full: _Outcome) -> bool:
    return line.reward == full.reward and (full.has_error or not _has_error(line))


def _has_error(episode: Episode) -> bool:
    return episode.error is not None or "exception" in episode.labels


def _runs_nearby(source: Source, tasks: set[str]) -> list[list[_Outcome]]:
    """Return the outcomes of those tasks in the summary's folder and in the folders directly within it, by run."""
    top = os.path.dirname(source.path)
    inner = [os.path.join(top, name) for name in listings.matching(source.stamps, top, _FOLDER_NAMES)]
    runs: dict[str, list[_Outcome]] = defaultdict(list)
    for folder in (top, *filter(os.path.isdir, inner)):
        for outcome in _outcomes_in(folder, tasks, source):
            is_one_tasks_folder = folder != top and outcome.task in os.path.basename(folder)
            runs[top if is_one_tasks_folder else outcome.run].append(outcome)
    return list(runs.values())


def _outcomes_in(folder: str, tasks: set[str], summary: Source) -> Iterator[_Outcome]:
    unrelated = 0
    for name in listings.matching(summary.stamps, folder, _RECORDING_NAMES):
        if (path := os.path.join(folder, name)) == summary.path:
            continue
        stamp = summary.stamps.setdefault(path, current_stamp(path))
        related = [outcome for outcome in _read(path, stamp) if outcome.task in tasks]
        yield from related
        unrelated = 0 if related else unrelated + 1
        if unrelated >= _MOST_UNRELATED_FILES:
            return


@functools.lru_cache(maxsize=8192)
def _read(path: str, stamp: int) -> list[_Outcome]:
    from cube_tui.formats.registry import read_episodes  # The registry imports the reader that calls this.

    source = Source(path)
    source.memo[IS_NEIGHBOUR] = True
    try:
        return [_outcome_of(episode) for episode in read_episodes(source) if episode.identity]
    except Exception:  # The file's own reading reports that.
        return []


def _outcome_of(episode: Episode) -> _Outcome:
    return _Outcome(
        run=episode.run,
        task=episode.task,
        trial=episode.trial,
        model=episode.model,
        reward=episode.reward,
        has_error=_has_error(episode),
        identity=episode.identity,
        attempted_at=episode.attempted_at,
    )
