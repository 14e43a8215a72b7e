"""The episodes on each side of a comparison."""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np
from msgspec import structs

from cube_tui.compare.differences import Terms
from cube_tui.compare.liveness import live_runs
from cube_tui.compare.messages import Side, Sides
from cube_tui.model.episode import ERRORS, IN_THE_MEAN, Status
from cube_tui.model.fields import field_named
from cube_tui.model.natural_order import natural_key
from cube_tui.model.run import split_key
from cube_tui.protocol.requests import Match, Query
from cube_tui.query.selection import Selection
from cube_tui.query.totals import in_the_mean
from cube_tui.scoring.estimates import SHARES, Range, score_scale
from cube_tui.store.arrays import Array, Mask
from cube_tui.store.values import STATUSES, STEPS_UNREAD
from cube_tui.text import NOTHING, as_text

_MEANS = ("steps", "seconds", "tokens", "cost")


def queries_of(sides: Sides) -> list[Query]:
    """One that selects all the episodes, and then one for each path.

    A path has its own, since a rescored copy of a run would otherwise be taken for another attempt at it.
    """
    query = sides.query
    if sides.paths:
        return [structs.replace(query, paths=paths) for paths in (sides.paths, *zip(sides.paths))]
    if len(sides.runs) == 2:
        return [structs.replace(query, matches=(*query.matches, Match("run_key", tuple(sorted(sides.runs)))))]
    return [query]


def ratio(above: Array, below: Array) -> Array:
    ratios: Array = np.divide(above, below, out=np.full(len(above), np.nan), where=below > 0)
    return ratios


def figure(value: float) -> float | None:
    return float(value) + 0.0 if np.isfinite(value) else None


class Episodes:
    """Arrays with an entry for each episode of each side. One that lies below two of the paths has two."""

    def __init__(self, asked: Sides, selections: Sequence[Selection], watched_since: float) -> None:
        self.asked, self.selections = asked, selections
        self.selection, self.frame = selections[0], selections[0].frame
        if asked.paths:
            self._take_paths()
        elif asked.runs or asked.across == "run":
            self._take_runs(asked.runs or self._runs_in_order())
        else:
            self._take_values(self.selection.full_name(asked.across))
        self.statuses, include_errors = self.frame.statuses[self.rows], self.selection.include_errors
        self.scored, self.scores = in_the_mean(self.statuses, self.frame.scores[self.rows], include_errors)
        self.passed, self.errors = self.has_status(Status.PASSED), self.has_status(*ERRORS)
        self.graded = self.scored & ~self.has_status(Status.SCORED)
        self._describe()
        self._mark_live_sides(watched_since)

    def _take_paths(self) -> None:
        rows = [np.flatnonzero(one.counted) for one in self.selections[1:]]
        self.rows: Array = np.concatenate(rows)
        self.side: Array = np.repeat(np.arange(len(rows)), [len(some) for some in rows])
        self.sides = [
            Side(name=path, partial=one.totals.partial, cost=one.totals.cost)
            for path, one in zip(self.asked.paths, self.selections[1:], strict=True)
        ]

    def _runs_in_order(self) -> list[str]:
        """The earlier first. One that has only just begun is among them, unless the query rules it out."""
        selection, runs = self.selection, self.selection.runs
        present = set(np.unique(self.frame.runs[0][selection.counted]).tolist())
        listed = [
            one
            for number, one in runs.standings.items()
            if number in present or (one.plan.partial and selection.concerns(one.key, runs.names[one.key]))
        ]
        return [
            one.key
            for one in sorted(listed, key=lambda one: (one.plan.record.started or 0, natural_key(runs.names[one.key])))
        ]

    def _take_runs(self, keys: Sequence[str]) -> None:
        (codes, known), runs = self.frame.runs, self.selection.runs
        places = {key: place for place, key in enumerate(keys)}
        sides = np.array([places.get(key, -1) for key in known], np.intp)[codes]
        self.rows = np.flatnonzero(self.selection.counted & (sides >= 0))
        self.side = sides[self.rows]
        starts = {one.key: one.plan.record.started for one in runs.standings.values()}
        self.sides = [
            Side(name=runs.names.get(key, split_key(key)[0]), runs=[key], started=starts.get(key)) for key in keys
        ]
        billed = np.flatnonzero(self.selection.billed & (sides >= 0))
        self._add_spend(billed, sides[billed])

    def _take_values(self, name: str) -> None:
        rows = np.flatnonzero(self.selection.billed)
        numbers, size = self.selection.group_numbers([name], self.selection.billed)
        found = list(map(field_named(name).value, self.selection.fetch(rows[examples(numbers, size)])))
        counted = self.selection.counted[rows]
        if self.asked.values:
            values = list(self.asked.values)
            places = np.array([values.index(value) if value in values else -1 for value in found], np.intp)
        else:
            is_a_side = np.bincount(numbers[counted], minlength=size) > 0
            values, places = list(compress(found, is_a_side)), np.where(is_a_side, np.cumsum(is_a_side) - 1, -1)
        sides = places[numbers]
        self.rows, self.side = rows[counted & (sides >= 0)], sides[counted & (sides >= 0)]
        self.sides = [Side(name=NOTHING if value is None else as_text(value), value=value) for value in values]
        self._add_spend(rows[sides >= 0], sides[sides >= 0])

    def _add_spend(self, rows: Array, sides: Array) -> None:
        """Give each side what those rows cost, with the attempts that they replaced."""
        if (spend := self.selection.scope.spend) is not None:
            known = ~np.isnan(spend[rows])
            totals = np.bincount(sides[known], spend[rows[known]], len(self.sides))
            for number in np.flatnonzero(np.bincount(sides[known])).tolist():
                self.sides[number].cost = figure(totals[number])

    def _describe(self) -> None:
        (codes, keys), size = self.frame.runs, len(self.sides)
        for pair in np.unique(self.side * len(keys) + codes[self.rows]).tolist():
            side = self.sides[pair // len(keys)]
            side.runs += [key] if (key := keys[pair % len(keys)]) not in side.runs[:1] else []
        cells = (self.side * len(STATUSES) + self.statuses)[~self.scored]
        left_out = np.bincount(cells, minlength=size * len(STATUSES)).reshape(size, len(STATUSES))
        counts, errors = self.by_side(), self.by_side(self.errors)
        partial = {one.key for one in self.selection.runs.standings.values() if one.plan.partial}
        for number, side in enumerate(self.sides):
            models, agents = ({split_key(key)[part] for key in side.runs} for part in (1, 2))
            side.model, side.agent = (names.pop() if len(names) == 1 else "" for names in (models, agents))
            side.n, side.errors = int(counts[number]), int(errors[number])
            side.left_out = _reasons(left_out[number])
            if not self.asked.paths and (own := partial.intersection(side.runs)):
                side.partial = self.selection.runs.shortfall(lambda key, _: key in own)

    def _mark_live_sides(self, watched_since: float) -> None:
        if self.asked.paths:
            for side, selection in zip(self.sides, self.selections[1:], strict=True):
                live = live_runs(selection, watched_since)
                # A partial side may be waiting for a run that has no episode yet.
                side.is_live = bool(live) if side.partial else not live.isdisjoint(side.runs)
        else:
            live = live_runs(self.selection, watched_since)
            for side in self.sides:
                side.is_live = not live.isdisjoint(side.runs)

    @cached_property
    def scales(self) -> list[Range]:
        """The range that each side's scores are taken to lie in."""
        lowest, highest = np.full((2, len(self.sides)), np.nan)
        np.fmin.at(lowest, self.side[self.scored], self.scores[self.scored])
        np.fmax.at(highest, self.side[self.scored], self.scores[self.scored])
        return list(map(score_scale, np.nan_to_num(lowest).tolist(), np.nan_to_num(highest).tolist()))

    @cached_property
    def terms(self) -> Terms:
        """The circumstances in which any two of the sides are compared."""
        scores = self.scores[self.scored]
        scale = score_scale(float(scores.min()), float(scores.max())) if len(scores) else SHARES
        return Terms(scale, self.frame.measure.better(scale == SHARES), any(side.is_live for side in self.sides))

    def floats(self, name: str) -> Array:
        values: Array = self.frame.floats(name)[self.rows]
        return values

    def has_status(self, *statuses: Status) -> Mask:
        return np.isin(self.statuses, [STATUSES.index(status) for status in statuses])

    def by_side(self, values: Array | None = None) -> Array:
        return np.bincount(self.side, values, len(self.sides))

    @cached_property
    def mask(self) -> Mask:
        """Over the frame."""
        mask = np.zeros(self.frame.size, np.bool_)
        mask[self.rows] = True
        return mask

    @cached_property
    def _places(self) -> Array:
        """Of each episode among the rows that the mask picks."""
        places: Array = (np.cumsum(self.mask) - 1)[self.rows]
        return places

    @cached_property
    def unread(self) -> Mask:
        """Their steps, and perhaps some of their metadata, are not known yet."""
        unread: Mask = self.frame.flags[self.rows] & STEPS_UNREAD != 0
        return unread

    def codes(self, names: Sequence[str]) -> tuple[Array, int]:
        """A number for each episode's values of these fields, in the order of the values, and how many there are."""
        numbers, size = self.selection.group_numbers(names, self.mask)
        return numbers[self._places], size

    def values(self, name: str, episodes: Array) -> list[Any]:
        return list(map(field_named(name).value, self.selection.fetch(self.rows[episodes])))

    def texts(self, name: str, episodes: Array) -> list[str]:
        """Return the texts of these episodes. For a column of text this is far quicker than `values`."""
        return self.frame.texts(name, self.rows[episodes])

    def add_figures(self, counted: Mask) -> None:
        """To each side, over those of its episodes."""
        scored, passed = self.by_side(counted), self.by_side(counted & self.passed)
        graded = self.by_side(counted & self.graded)
        for number, side in enumerate(self.sides):
            side.scored, side.passed, side.graded = int(scored[number]), int(passed[number]), int(graded[number])
        for name in filter(self.frame.has_numbers, _MEANS):
            values = self.floats(name)
            known = counted & ~np.isnan(values)
            means = ratio(self.by_side(np.where(known, values, 0)), self.by_side(known))
            if name == "steps":
                means[self.by_side(counted & ~known & self.unread) > 0] = np.nan
            for side, mean in zip(self.sides, means.tolist(), strict=True):
                setattr(side, f"mean_{name}", figure(mean))


def examples(codes: Array, size: int) -> Array:
    """The place of each code's first entry."""
    first = np.zeros(size, np.intp)
    first[codes[::-1]] = np.arange(len(codes))[::-1]
    return first


def _reasons(by_status: Array) -> dict[str, int]:
    reasons = Counter[str]()
    for place in np.flatnonzero(by_status).tolist():
        status = STATUSES[place]
        word = "unscored" if status in IN_THE_MEAN else "error" if status in ERRORS else status.value
        reasons[word] += int(by_status[place])
    return dict(reasons)
