"""A worker's side: it sends episodes off as it reads them, and puts each answer into its row."""

import itertools
import os
from multiprocessing.connection import Client, Connection
from typing import Any, NamedTuple

from cube_tui.formats.io.source import Source
from cube_tui.model.episode import ERRORS, Episode, Status
from cube_tui.model.measure import Measure
from cube_tui.model.row import Row, RowKey
from cube_tui.scorers.choice import EpisodeChoice
from cube_tui.scorers.episodes import episode_key, packed
from cube_tui.scorers.pool import ScorerPool
from cube_tui.scorers.process import Answer
from cube_tui.scorers.scorer import Scorer
from cube_tui.scoring.card import ScoreCard
from cube_tui.scoring.diagnosis import explain
from cube_tui.scoring.passing import judge_scorer_number, pass_mark_text

_MOST_BYTES, _MOST_EPISODES = 2**26, 20_000  # that are sent ahead of their answers


class _Asked(NamedTuple):
    row: Row
    size: int
    overridden: bool  # a person took over, so the episode has no verdict to earn
    is_live: bool


class Asker:
    def __init__(self, scorer: Scorer, address: str, measure: Measure, choice: EpisodeChoice) -> None:
        self._scorer, self._address = scorer, address
        self._measure, self._choice = measure, choice
        self._has_old_scores = os.path.exists(scorer.kept_before)
        self._pool: Connection[Any, Any] | None = None
        self._own_pool: ScorerPool | None = None
        self._numbers = itertools.count()
        self._asked: dict[int, _Asked] = {}
        self._bytes = 0
        self._live_answers: dict[RowKey, Answer] = {}
        self._faults: dict[str, list[tuple[int, str]]] = {}  # by path
        self._told = ""
        self.sent = 0  # since all was last settled

    def close(self) -> None:
        if self._pool:
            self._pool.close()
        if self._own_pool:
            self._own_pool.close()
        self._pool = self._own_pool = None

    def _connect(self) -> "Connection[Any, Any]":
        """On another machine, or if the pool has been killed, it starts one of its own."""
        try:
            return Client(self._address, "AF_UNIX")
        except OSError:
            self._own_pool = ScorerPool(self._scorer)
            return Client(self._own_pool.address, "AF_UNIX")

    def ask(self, episode: Episode, row: Row, source: Source) -> None:
        """The row is not final until `settle` has returned."""
        if not self._choice.includes(row.key) or (self._scorer.only_kept and not self._scorer.kept_in):
            _leave_unscored(row)
            return
        # A live suite is read again at every step of its other episodes.
        asked = _Asked(row, 0, "overridden" in episode.labels, bool(source.suite and source.suite.live))
        if known := self._live_answers.pop(row.key, None):
            self._apply(asked, known)
            return
        data = b"" if self._scorer.only_kept else packed(episode, bool(self._scorer.python))
        is_reused = self._scorer.kept_in or self._scorer.remembers
        key = episode_key(episode, self._has_old_scores) if is_reused else None
        question = next(self._numbers), key, data
        self._pool = self._pool or self._connect()
        self._asked[question[0]] = asked._replace(size=len(data))
        self._bytes += len(data)
        self.sent += 1
        try:
            self._pool.send(question)
        except OSError:
            self._lose_pool()
        while self._pool and self._asked and (self._is_far_ahead() or self._pool.poll()):
            self._receive()

    def _is_far_ahead(self) -> bool:
        waiting = len(self._asked)
        return waiting > self._scorer.workers and (self._bytes > _MOST_BYTES or waiting > _MOST_EPISODES)

    def _receive(self) -> None:
        assert self._pool is not None
        try:
            number, answer = self._pool.recv()
        except (EOFError, OSError):
            self._lose_pool()
        else:
            self._bytes -= self._asked[number].size
            self._apply(self._asked.pop(number), answer)

    def _lose_pool(self) -> None:
        lost, self._asked, self._bytes = self._asked, {}, 0
        self.close()
        for asked in lost.values():
            self._apply(asked, {"error": "its process died"})

    def settle(self, path: str) -> list[str]:
        """Waits for every answer, and returns the errors of that file's episodes."""
        while self._asked:
            self._receive()
        self.sent = 0
        return [fault for _, fault in sorted(self._faults.pop(path, ()))]

    def _apply(self, asked: _Asked, answer: Answer) -> None:
        row = asked.row
        if answer.get("not_asked"):
            _leave_unscored(row)
            return
        if "error" not in answer:
            if asked.is_live:
                self._live_answers[row.key] = answer
            _judge(row, answer, asked.overridden, self._measure)
            return
        if answer.get("no_score") and row.status in ERRORS:  # as from `return episode.reward`
            _clear_score(row)
            return
        cause, is_news = answer["error"], not answer.get("general")
        # What is wrong with the scorer as a whole is told once, by whoever started the pool.
        if not is_news and self._own_pool and self._own_pool.trouble != self._told:
            cause = self._told = self._own_pool.trouble
            is_news = True
        why = f"scorer {os.path.basename(self._scorer.path)}: {cause}"
        _fail(row, why)
        if is_news:
            self._faults.setdefault(row.path, []).append((row.position, f"{row.id}: {why}"))


def _clear_score(row: Row) -> None:
    row.score, row.off_scale, row.off_scale_status = None, False, None


def _leave_unscored(row: Row) -> None:
    """Take the recorded verdict off a row, so that it cannot be mistaken for the scorer's."""
    _clear_score(row)
    if row.status not in ERRORS and not row.dangerous:  # No scorer could change those.
        row.status, row.reason, row.cause = Status.UNSCORED, "the scorer was not asked about it", ""


def _fail(row: Row, why: str) -> None:
    if row.status not in ERRORS:  # what went wrong first stays in view
        row.status, row.reason, row.cause = Status.ERROR, why, why
    _clear_score(row)
    row.coverage = row.order = row.end_state = row.safety = row.extraneous = None
    row.dangerous, row.classes, row.findings = False, "", ""


def _judge(row: Row, answer: Answer, overridden: bool, measure: Measure) -> None:
    numbers = dict(answer["numbers"])
    score = numbers.pop("score")
    _clear_score(row)
    row.score, row.metrics = score, {**(row.metrics or {}), **numbers} or None
    # No scorer makes an error, a dangerous command or a person's help into a pass.
    if row.status in ERRORS or (overridden and row.status is Status.UNSCORED):
        return
    before, reason = row.status, " ".join(answer["reason"].split())
    if answer["status"]:
        row.status = Status.FAILED if row.dangerous else Status(answer["status"])
    else:
        judge_scorer_number(row, score, measure)
    if row.dangerous and before is Status.FAILED:
        return
    if row.status is not Status.FAILED:
        row.reason, row.cause = reason, ""
    elif reason:
        row.reason, row.cause = reason, _cause(reason)
    elif before is not Status.FAILED and answer["status"]:
        row.reason = row.cause = "the scorer failed it"
    elif before is not Status.FAILED:
        mark = pass_mark_text(Measure(pass_at=measure.pass_at))
        row.reason, row.cause = f"the scorer gave {score:.10g}, and {mark}", "the scorer gave too little"


def _cause(reason: str) -> str:
    """With what varies between episodes folded away, as for a recorded reason."""
    return explain(Episode("", Status.FAILED, reason=reason), ScoreCard(Status.FAILED))[1]
