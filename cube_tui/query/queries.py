"""Answers the requests that need nothing but the table."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, TypeVar

import numpy as np
from msgspec import structs

from cube_tui.model.episode import FAILING
from cube_tui.model.fields import META, UnknownField
from cube_tui.model.natural_order import natural_key
from cube_tui.model.row import Row, RowKey
from cube_tui.model.suite import SuiteRun
from cube_tui.protocol import answers, requests
from cube_tui.protocol.requests import AUTOMATIC, WORST_FIRST, Match, Outline, Query
from cube_tui.query.notices import notices_of
from cube_tui.query.outline import Grouping
from cube_tui.query.run_totals import RunTotals
from cube_tui.query.runs import RunList
from cube_tui.query.scope import Scope
from cube_tui.query.selection import SORTS_OF_NO_FIELD, Selection
from cube_tui.query.trends import fill_trends
from cube_tui.query.windows import fill_window
from cube_tui.search.progress import Searches
from cube_tui.store.arrays import Mask
from cube_tui.store.frame import Frame
from cube_tui.store.ordering import NumberKey, Order
from cube_tui.store.store import Store

Selected = TypeVar("Selected", bound=answers.Selected)
_MOST_SELECTIONS, _MOST_GROUPINGS = 8, 2


class Usage(NamedTuple):
    """What rubrics are checked against."""

    scenario: str
    task: str
    tools: str
    arguments: str


class Queries:
    def __init__(
        self,
        store: Store,
        roots_of: Callable[[Sequence[str]], tuple[str, ...]] = tuple,
        searches: Searches | None = None,
    ) -> None:
        """`roots_of` gives the real paths that a query's paths stand for."""
        self._store, self._roots_of, self.searches = store, roots_of, searches or Searches()
        self.still_reading = False  # so a field that no episode has may yet turn up
        self.frozen = False
        self.watched_since = math.inf  # A command that reads once never sets this.
        self.kept: dict[type, object] = {}  # what others have worked out from the frame
        self._frame: Frame | None = None
        self._scopes: dict[tuple[str, ...] | None, tuple[Scope, RunList]] = {}
        self._selections: dict[Query, Selection] = {}
        self._groupings: dict[tuple[Selection, str, bool], Grouping] = {}
        self._run_totals = {errors: RunTotals(errors) for errors in (False, True)}

    @property
    def change(self) -> int:
        return (self.frame.change if self.frozen else self._store.change) + self.searches.change

    @property
    def frame(self) -> Frame:
        if self._frame is None or (self._frame.change != self._store.change and not self.frozen):
            self._frame, self._scopes, self._selections, self._groupings = None, {}, {}, {}  # freed before the next
            self.kept.clear()
            self._frame = self._store.frame()
        return self._frame

    def freeze(self, frozen: bool) -> None:
        if frozen and not self.frozen:
            self.frame.freeze()
        self.frozen = frozen

    def unfrozen(self) -> "Queries":
        return Queries(self._store, self._roots_of) if self.frozen else self

    def _scope(self, paths: Sequence[str] = ()) -> tuple[Scope, RunList]:
        frame, roots = self.frame, self._roots_of(paths) if paths else None
        if roots not in self._scopes:
            scope = Scope(frame, roots)
            self._scopes[roots] = scope, RunList(scope)
        return self._scopes[roots]

    def select(self, query: Query) -> Selection:
        scope, runs = self._scope(query.paths)
        key = structs.replace(query, sort="path", descending=False)
        if any(isinstance(value, list | dict) for match in query.matches for value in match.values):
            return Selection(scope, runs, query, self.searches)  # it cannot be a key
        selection = self._selections.pop(key, None)
        if not (selection and selection.scope is scope and selection.depth.renew()):
            selection = Selection(scope, runs, query, self.searches)
        self._selections[key] = selection
        if len(self._selections) > _MOST_SELECTIONS:
            del self._selections[next(iter(self._selections))]
        return selection

    def answer(self, kind: type[Selected], selection: Selection, uses: Sequence[str] = ()) -> Selected:
        """What every answer has. The episodes that it cannot do without are sent to be read further."""
        undecided, unknown = selection.undecided, selection.unknown
        for name in uses:
            try:
                undecided = undecided | (selection.unread(selection.full_name(name)) & selection.listed)
            except UnknownField as error:
                undecided, unknown = undecided | (selection.unread(META) & selection.scope.rows), error
        number = int(np.count_nonzero(undecided))
        if unknown and not number and not self.still_reading:
            raise unknown
        if number:
            self._want_steps(undecided)
        number += selection.depth.waiting
        hint = "" if selection.totals.n else selection.hint
        return kind(change=self.change, undecided=number, doubt=str(unknown or ""), hint=hint, totals=selection.totals)

    def _want_steps(self, rows: Mask) -> None:
        for segment, own in self.frame.split(np.flatnonzero(rows)):
            paths = [segment.paths[file] for file in np.unique(segment.file_of[own]).tolist()]
            self._store.want_steps(paths)

    def _unfiltered(self, query: Query) -> Selection:
        return self.select(structs.replace(query, filters=())) if query.filters else self.select(query)

    def _grouping(self, query: Query, outline: Outline | None) -> Grouping | None:
        if outline is None or not outline.by:
            return None
        selection = self.select(query)
        name = self._unfiltered(query).natural_grouping if outline.by == AUTOMATIC else selection.full_name(outline.by)
        if not name:
            return None
        key = selection, name, query.sort == WORST_FIRST
        if key not in self._groupings:
            self._groupings = dict(list(self._groupings.items())[1 - _MOST_GROUPINGS :]) | {key: Grouping(*key)}
        return self._groupings[key]

    def list_episodes(self, request: requests.ListEpisodes) -> answers.Window:
        query, outline, selection = request.query, request.outline, self.select(request.query)
        uses = [] if query.sort in SORTS_OF_NO_FIELD else [query.sort]
        uses += [outline.by] if outline and outline.by not in ("", AUTOMATIC) else []
        window = self.answer(answers.Window, selection, uses)
        sort = "path" if window.doubt and query.sort in uses else selection.sort_name(query.sort)
        outline = None if window.doubt and outline and outline.by in uses else outline
        fill_window(window, request, selection, sort, self._grouping(query, outline))
        if request.before:
            window.varies = self._unfiltered(query).varies
        return window

    def chart_trends(self, request: requests.ChartTrends) -> answers.Trends:
        selection = self.select(request.query)
        trends = self.answer(answers.Trends, selection)
        fill_trends(trends, selection, request.buckets)
        return trends

    def group_episodes(self, request: requests.GroupEpisodes) -> answers.Groups:
        selection = self.select(request.query)
        answer = self.answer(answers.Groups, selection, request.by)
        if not answer.doubt:
            answer.groups, answer.size = selection.groups(request.by, request.most, request.largest_first)
        return answer

    def count_findings(self, request: requests.CountFindings) -> answers.Findings:
        selection = self.select(request.query)
        answer = self.answer(answers.Findings, selection)
        counts = selection.findings()
        answer.counts, answer.size = counts[: request.most], len(counts)
        return answer

    def list_runs(self, request: requests.ListRuns) -> answers.Runs:
        selection = self.select(request.query)
        answer = self.answer(answers.Runs, selection)
        # Kept for the overview, which asks for them all. Another query would only push those out.
        tallies = self._run_totals[selection.include_errors] if selection.everything else None
        tallies = tallies or RunTotals(selection.include_errors)
        answer.runs = selection.runs.describe(selection.billed, tallies, selection.everything, selection.concerns)
        answer.size, answer.unreadable = len(answer.runs), selection.unreadable
        return answer

    def list_fields(self, request: requests.ListFields) -> answers.Fields:
        selection = self.select(request.query)
        answer = self.answer(answers.Fields, selection, request.resolve)
        if request.whole and (unread := selection.unread(META) & selection.listed).any():
            answer.undecided = max(answer.undecided, int(np.count_nonzero(unread)))
            self._want_steps(unread)
        answer.recorded = sorted(selection.scope.recorded_fields, key=natural_key)
        answer.resolved = [] if answer.doubt else [selection.full_name(name) for name in request.resolve]
        return answer

    def row(self, key: RowKey) -> Row | None:
        number = self.frame.find(key)
        return None if number is None else self.select(Query()).fetch(np.array([number]))[0]

    def next_failure(self, request: requests.NextFailure) -> Row | None:
        query = request.query
        selection, frame = self.select(query), self.frame
        rows, here = (
            np.flatnonzero(selection.listed & frame.readable & frame.has_status(*FAILING)),
            frame.find(request.key),
        )
        rows = rows[rows != here]
        if not len(rows):
            return None
        keys = selection.sort_keys(selection.sort_name(query.sort), query.descending)
        grouping = self._grouping(query, request.outline)
        order = grouping.order(keys, query.descending) if grouping else Order(frame, keys, query.descending)
        place = ((0 if here is None else order.place(rows, here)) - request.backwards) % len(rows)
        return selection.fetch(order.window(rows, place, place + 1))[0]

    def best_pass(self, key: RowKey) -> Row | None:
        row, frame = self.row(key), self.frame
        if row is None:
            return None
        of_a_suite = any(path == row.path for path in self.suites())
        alike = ("scenario", "task", "variant", "format", *(["model"] if of_a_suite else []))
        matches = tuple(Match(name, (getattr(row, name),)) for name in alike)
        selection = self.select(Query(filters=("status:passed",), matches=matches))
        rows = selection.rows
        rows = rows[rows != frame.find(key)]
        keys = [NumberKey(-np.nan_to_num(frame.scores)), NumberKey(np.nan_to_num(frame.floats("steps")))]
        # For a debug suite the best pass is the last one.
        order = Order(frame, [], descending=True) if of_a_suite else Order(frame, keys, descending=False)
        return next(iter(selection.fetch(order.window(rows, 0, 1))), None)

    def suites(self) -> dict[str, SuiteRun]:
        segments = self.frame.segments if self.frozen else self._store.table.segments
        return {
            segment.paths[file]: remarks.suite
            for segment in segments
            for file, remarks in segment.packed.remarks.items()
            if remarks.suite and segment.live[file]
        }

    def usage(self) -> Iterator[Usage]:
        """Enough rows to show each task, each set of tools and each set of arguments."""
        seen: set[Usage] = set()
        for segment, rows in self.frame.split(np.flatnonzero(self._scope()[0].counted)):
            columns = [segment.rows.unkept_texts(name) for name in ("scenario", "task", "tool", "#arguments")]
            values = [texts.values() for texts in columns]
            for codes in set(zip(*(texts.codes[rows].tolist() for texts in columns), strict=True)):
                seen.add(Usage(*map(list.__getitem__, values, codes)))
        return iter(seen)

    def notices(self, most_passed_over: int | None) -> answers.Notices:
        return notices_of(*self._scope(), most_passed_over)
