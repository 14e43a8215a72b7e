"""Reads a recorded run. A live journal is followed from where the last read stopped."""

import os
import threading
from collections.abc import Collection, Iterator
from typing import Any

from msgspec import structs

from cube_tui.formats.decoding import MOST_BYTES, Corrupt, CutShort, parse_json, too_large
from cube_tui.formats.journal import HEADER_TYPE, JOURNAL, LOCK, VERSION
from cube_tui.formats.journal.lock import is_alive
from cube_tui.formats.journal.state import RunState, Trial, observed
from cube_tui.formats.journal.verdict import summarise
from cube_tui.formats.reader import Reader
from cube_tui.formats.source import Source
from cube_tui.model.episode import GRADED, Episode, Status, finite
from cube_tui.model.suite import SuiteRun
from cube_tui.runner.report import shortfall

DEBUG_AGENT = "debug agent"
_MOST_FOLLOWED = 8


class _Follower:
    def __init__(self) -> None:
        self.offset = 0
        self.lines = 0
        self.state: RunState | None = None

    def catch_up(self, source: Source, path: str) -> RunState:
        with source.open(path) as file:
            if os.fstat(file.fileno()).st_size > MOST_BYTES:
                raise too_large("the journal", MOST_BYTES)
            file.seek(self.offset)
            for line in file.read().split(b"\n")[:-1]:
                self.offset += len(line) + 1
                self.lines += 1
                if line.strip():
                    self._add(line)
            if self.state is None:
                raise CutShort("line 1: the header is not complete")
        return self.state

    def _add(self, line: bytes) -> None:
        try:
            record = parse_json(line, self.lines)
            if self.state is not None:
                self.state.add(record)
            elif record["version"] > VERSION:
                raise Corrupt(f"line 1: journal version {record['version']} needs a newer cube-tui")
            else:
                self.state = RunState(record)
        except CutShort as error:
            raise Corrupt(str(error)) from None
        except (KeyError, TypeError, AttributeError) as error:
            raise Corrupt(f"line {self.lines}: a field is missing or has the wrong type: {error}") from None


_followers: dict[str, _Follower] = {}
_following = threading.Lock()


def _catch_up(source: Source, path: str) -> tuple[RunState, SuiteRun]:
    folder = os.path.dirname(path)
    alive = is_alive(folder)  # asked first: a run that ends in between must not look dead
    follower = _followers.pop(path, None) or _Follower()
    state = follower.catch_up(source, path)
    if alive and state.end is None:
        source.volatile = True
        _followers[path] = follower
        if len(_followers) > _MOST_FOLLOWED:
            del _followers[next(iter(_followers))]
    last_words = "" if state.end else source.tail(os.path.join(folder, LOCK), 4096).strip()
    return state, summarise(state, folder, alive, last_words)


def read_run(folder: str) -> tuple[SuiteRun, list[Episode], list[dict[str, Any]]]:
    """The run, its episodes, and each episode's report."""
    source = Source(folder)
    with _following:
        state, suite = _catch_up(source, os.path.join(folder, JOURNAL))
        trials = list(state.trials.values())
        return suite, [_episode(trial, suite) for trial in trials], [dict(trial.report) for trial in trials]


class JournalReader(Reader):
    name = "cube-tui"
    markers = frozenset({JOURNAL})

    def owns(self, folder: str, names: Collection[str]) -> bool:
        return self.recognises("", Source(os.path.join(folder, JOURNAL)).head())

    def recognises(self, path: str, head: bytes) -> bool:
        return head.startswith(b'{"type": "%s"' % HEADER_TYPE.encode())

    def read(self, source: Source) -> Iterator[Episode]:
        with _following:
            path = os.path.join(source.path, JOURNAL) if os.path.isdir(source.path) else source.path
            state, suite = _catch_up(source, path)
            episodes = [_episode(trial, suite) for trial in state.trials.values()]
        source.suite = suite
        for episode in episodes:
            if source.full and source.only in (None, episode.id):
                _load_large_observations(source, episode, suite.folder)
            yield episode


def _load_large_observations(source: Source, episode: Episode, folder: str) -> None:
    for index, step in enumerate(episode.steps):
        if step.raw and (name := step.raw.get("obs_file")):
            path = source.reference(folder, name)
            kept = source.json(path) if path else {"obs": f"({name} is missing)"}
            episode.steps[index] = observed(structs.replace(step), {**step.raw, **kept})


def _episode(trial: Trial, suite: SuiteRun) -> Episode:
    report, status = trial.report, trial.status
    episode = Episode(
        id=trial.key,
        status=status,
        scenario=trial.task,
        model=f"{suite.module.removesuffix('.debug')} {DEBUG_AGENT}",
        source_status=status.value,
        steps=list(trial.steps),
        seconds=report["episode_time_s"] if trial.ended else None,
        error=trial.error,
        calls_gap=trial.calls_gap,
        answer_gap="a debug agent writes no final message",
        notes=list(trial.notes),
    )
    if status in GRADED or (status is Status.ERROR and report["done"]):
        episode.reward = finite(report["reward"])
    if status is Status.FAILED:
        episode.reason = shortfall(report)
    elif status is Status.UNSCORED:
        episode.reason = f"an action was overridden, so its reward of {report['reward']:g} does not count"
    elif status is Status.INTERRUPTED:
        episode.reason = "cancelled" if trial.started else "the run was stopped before this episode began"
    elif status is Status.INCOMPLETE and not suite.live:
        episode.status, episode.reason = Status.INTERRUPTED, "the run ended before this episode did"
    elif status is Status.INCOMPLETE:
        episode.pending = trial.pending
        paused = trial.pending is not None and trial.pending.proposal is not None
        episode.activity = "paused" if paused else "running" if trial.started else "queued"
    for name, tasks in (("flaky", suite.flaky), ("fixed", suite.fixed), ("broke", suite.broke)):
        if trial.task in tasks:
            episode.labels[name] = ""
    if trial.overridden:
        episode.labels["overridden"] = ""
    if trial.notes:
        episode.labels["warning"] = ""
    return episode
