"""Answers `Compare`."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from msgspec import structs

from cube_tui.compare.breakdown import Breakdown
from cube_tui.compare.caveats import caveats_of, other_metrics, refuse_unlike_runs
from cube_tui.compare.means import PairedMeans
from cube_tui.compare.messages import KINDS, NOTABLE_KINDS, Compare, Comparison, Leaderboard, Sides, Split
from cube_tui.compare.pairing import Tasks
from cube_tui.compare.ranking import Ranking
from cube_tui.compare.sides import Episodes, queries_of, ratio
from cube_tui.compare.splits import find_splits
from cube_tui.model.episode import Status
from cube_tui.protocol.requests import ListFields
from cube_tui.query.queries import Queries
from cube_tui.query.selection import Selection

_MOST_READ_FOR_STEPS = 5000  # episodes. A verdict on more does not wait for their transcripts to be read
_LEAST_PAIRED = 0.5  # the share of A's tasks below which a verdict is not about the benchmark
_MOST_LOST = 0.1  # the share of A's scored tasks that B may lose, however few the tasks are


class TwoSides:
    """Two sides."""

    def __init__(self, episodes: Episodes, tasks: Tasks) -> None:
        self._episodes, self._tasks = episodes, tasks
        self._whole = whole = Breakdown(episodes, tasks)
        self._parts: tuple[Sequence[str], Breakdown] | None = None
        self._found: tuple[object, int | None] = None, None
        episodes.add_figures(episodes.scored & whole.paired[whole.cells.of_episode // 2])
        for side, scores, scale in zip(episodes.sides, whole.scores, episodes.scales, strict=True):
            side.score = scores.estimate(0, scale)
        self._difference = whole.paired_means.difference(0, episodes.terms)

    @cached_property
    def _splits(self) -> list[Split]:
        return find_splits(self._episodes, self._tasks, self._whole)

    @cached_property
    def _unpaired(self) -> dict[str, int]:
        """Each task is counted once, under the first reason that fits it."""
        cells, left, found = self._whole.cells, ~self._whole.paired, {}
        unscored, absent = cells.scored == 0, cells.n == 0
        awaited = absent & np.tile([side.partial is not None for side in self._episodes.sides], len(left))
        unfinished = cells.count(self._episodes.has_status(Status.INCOMPLETE, Status.INTERRUPTED)) > 0
        reasons = (
            ("lost to errors in {}", unscored & (cells.errors > 0)),
            ("that {} has not finished", awaited | (unscored & unfinished)),
            ("not in {}", absent),
            ("with no score in {}", unscored),
        )
        for words, fits in reasons:
            for side, label in enumerate("AB"):
                if number := int(np.count_nonzero(left & fits[side::2])):
                    found[words.format(label)], left = number, left & ~fits[side::2]
        return found

    @cached_property
    def _gap(self) -> str:
        """What was left out is seldom a fair sample: a B that crashes on the hard tasks looks no worse on the rest."""
        episodes, cells, terms = self._episodes, self._whole.cells, self._episodes.terms
        paired, of_a = self._difference.tasks, cells.n[::2] > 0
        if not paired:
            return ""
        worst = terms.scale[1] if terms.better == "lower" else min(0.0, terms.scale[0])
        scores = np.where(episodes.scored, episodes.scores, worst)
        filled = np.nan_to_num(ratio(np.bincount(cells.of_episode, scores, cells.size), cells.n), nan=worst)
        at_worst = PairedMeans(filled[::2][of_a], filled[1::2][of_a]).difference(0, terms)
        if at_worst.gain < 0 <= self._difference.gain:
            return f"With {worst:g} for every missing score, B would be worse."
        if paired < _LEAST_PAIRED * (played := int(of_a.sum())):
            return f"Only {paired:,} of A's {played:,} tasks can be compared."
        scored_in_a = int(np.count_nonzero(cells.scored[::2]))
        if scored_in_a - paired > _MOST_LOST * scored_in_a:
            return f"B has no score for {scored_in_a - paired:,} of the {scored_in_a:,} tasks that A has scored."
        return ""

    def _broken_down(self, by: Sequence[str]) -> Breakdown:
        fields = list(map(self._episodes.selection.full_name, by))
        if self._parts is None or self._parts[0] != fields:
            self._parts, self._found = (fields, Breakdown(self._episodes, self._tasks, fields)), (None, None)
        return self._parts[1]

    def _group_with(self, parts: Breakdown, values: tuple[Any, ...], among: int | None) -> int | None:
        if self._found[0] != values:
            groups = parts.groups_in_order[:among]
            found = zip(groups.tolist(), parts.values(groups), strict=True)
            self._found = values, next((group for group, own in found if own == values), None)
        return self._found[1]

    def answer(self, request: Compare) -> Comparison:
        listed, difference = self._whole, self._difference
        answer = Comparison(difference=difference, unpaired=self._unpaired, splits=self._splits, start=request.start)
        played = self._whole.cells.n > 0
        answer.gap, answer.not_in_b = self._gap, int(np.count_nonzero(played[::2] & ~played[1::2]))
        if answer.gap and not any(side.partial for side in self._episodes.sides):  # those say "so far" already
            answer.caveats.append(answer.gap)
        answer.by = request.by or tuple(split.field for split in self._splits[: request.by_best_split])
        group: int | None = 0
        with_names = request.kind is None and request.count == 0
        if answer.by:
            parts = self._broken_down(answer.by)
            shown, answer.n_groups = parts.groups_in_order[: request.most_groups], parts.size
            answer.groups = parts.group_changes(shown, answer.by, with_names)
            if parts.splits_tasks:
                answer.caveats.append(
                    f"A task's episodes differ in {' or '.join(answer.by)}, so a group pairs only some of them."
                )
            if request.within is not None:
                listed, group = parts, self._group_with(parts, request.within, request.most_groups)
        answer.counts = dict.fromkeys(KINDS, 0) if group is None else listed.counts(group)
        if group is not None and with_names:
            answer.names = listed.names(group)
        if group is not None and request.count != 0:
            for kind in [request.kind] if request.kind else NOTABLE_KINDS:
                pairs = listed.pairs(group, kind)[request.start :][: request.count]
                answer.tasks[kind] = listed.task_changes(pairs, request.with_rows)
        answer.size = answer.counts[request.kind] if request.kind else sum(answer.counts.values())
        return answer


class ManySides:
    """What is worked out once for some sides, and kept while the index stays as it is."""

    def __init__(self, sides: Sides, selections: Sequence[Selection], watched_since: float) -> None:
        self.episodes = Episodes(sides, selections, watched_since)
        self._tasks = Tasks(self.episodes)
        if sides.paths:
            refuse_unlike_runs(self.episodes, self._tasks)
        self._other_metrics = list(other_metrics(self.episodes))
        self.caveats = [*self._other_metrics, *caveats_of(self.episodes, self._tasks)]
        self._judge: TwoSides | Ranking | None = None

    def answer(self, request: Compare) -> Comparison | Leaderboard:
        kind = TwoSides if len(self.episodes.sides) == 2 and not request.leaderboard else Ranking
        if self._judge is None or not isinstance(self._judge, kind):
            self._judge = kind(self.episodes, self._tasks)
        answer = self._judge.answer(request)
        answer.sides = [structs.replace(side) for side in self.episodes.sides]
        answer.better = self.episodes.terms.better
        answer.caveats[:0], answer.mixes_metrics = self.caveats, bool(self._other_metrics)
        return answer


def _read_far_enough(queries: Queries, request: Compare) -> tuple[int, str]:
    """Asks for what it takes. Returns how many episodes must be read further, and any doubt about a field."""
    sides = request.sides
    whole, *each = queries_of(sides)
    names = (*request.by, *sides.pair_by, sides.across)
    fields = queries.list_fields(ListFields(whole, names))
    waiting = 0
    for query in each or [whole]:
        selection = queries.select(query)
        unread = int(np.count_nonzero(selection.unread("steps") & selection.listed))
        needed = any((selection.unread(name) & selection.listed).any() for name in fields.resolved)
        read = needed or (0 < unread <= _MOST_READ_FOR_STEPS)
        answer = queries.list_fields(ListFields(query, whole=read))
        waiting, fields.doubt = waiting + answer.undecided, fields.doubt or answer.doubt
    return max(waiting, fields.undecided), fields.doubt


def compare(queries: Queries, request: Compare, _: object = None) -> Comparison | Leaderboard:
    undecided, doubt = _read_far_enough(queries, request)
    if doubt:
        return Leaderboard(change=queries.change, undecided=undecided, doubt=doubt)
    sides, selections = request.sides, list(map(queries.select, queries_of(request.sides)))
    contest = queries.cached(
        ManySides, (sides, selections), lambda: ManySides(sides, selections, queries.watched_since)
    )
    answer = contest.answer(request)
    answer.change, answer.undecided, answer.totals = queries.change, undecided, selections[0].totals
    return answer
