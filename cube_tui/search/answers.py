"""Answers the requests that need whole transcripts, from what the searches have found so far."""

from collections import Counter, defaultdict
from collections.abc import Iterator

import numpy as np
from msgspec import structs

from cube_tui.model.episode import Status
from cube_tui.model.fields import QueryError
from cube_tui.protocol.answers import Notice
from cube_tui.protocol.requests import Query
from cube_tui.query.queries import Queries
from cube_tui.query.selection import Selection
from cube_tui.search import messages as searching
from cube_tui.search.call_blocks import unpack_uses, uses_by_slot
from cube_tui.search.coordinator import SearchCoordinator
from cube_tui.search.indexing import MOST_IN_THE_BACKGROUND
from cube_tui.search.progress import SearchProgress
from cube_tui.search.terms import CALLS, CALLS_UNKNOWN, ODDITIES, Hit, Searched, SearchTerm
from cube_tui.store.arrays import Array, Mask

_MOST_RUNS = 8


class SearchAnswers:
    def __init__(self, queries: Queries, searcher: SearchCoordinator) -> None:
        self._queries, self._searcher = queries, searcher

    def answer(self, request: searching.SearchRequest) -> searching.SearchAnswer:
        match request:
            case searching.SearchText():
                return self._search(request)
            case searching.CountOddities():
                return self._oddities(request)
            case searching.CountTools():
                return self._tools(request)
            case searching.SearchFiles():
                return self._files(request)

    def _hits(self, look: SearchProgress, rows: Array) -> dict[int, list[Hit]]:
        """By row. Those whose block has gone are left out, and searched again."""
        found: dict[int, list[Hit]] = {}
        for result, some, slots in list(look.by_result(np.sort(rows))):
            if (hits := self._searcher.index.hits(look.search.search_term, result, slots.tolist())) is None:
                look.search.forget(result)
            else:
                found |= {row: hits[slot] for row, slot in zip(some.tolist(), slots.tolist(), strict=True)}
        return found

    def _search(self, request: searching.SearchText) -> searching.Hits:
        if not request.text:
            raise QueryError("there is nothing to search for")
        queries, search_term = (
            self._queries,
            SearchTerm("regex" if request.regex else "text", request.text, request.only),
        )
        query = structs.replace(request.query, matches=(*request.query.matches, searching.holding(search_term)))
        selection = queries.select(query)
        answer = queries.answer(searching.Hits, selection)
        if (look := selection.depth.looks.get(search_term)) is None:  # a field of the filter is still in doubt
            return answer
        rows = selection.in_order("path", False)
        ends = np.cumsum(look.counts[rows], dtype=np.int64)
        answer.episodes, answer.size = len(rows), int(ends[-1]) if len(rows) else 0
        answer.searched, answer.unsearched = selection.depth.searched, selection.depth.unsearched
        answer.runs = int(np.count_nonzero(np.bincount(selection.frame.runs[0][queries.select(request.query).counted])))
        answer.by_run = _by_run(selection)
        answer.start = start = max(0, min(request.place, answer.size))
        stop = answer.size if request.count is None else min(answer.size, start + request.count)
        first, last = ends.searchsorted(start, "right"), ends.searchsorted(stop)
        shown = rows[first : last + 1] if start < stop else rows[:0]
        hits = self._hits(look, shown)
        if len(hits) < len(shown):
            answer.undecided += len(shown) - len(hits)
            return answer
        found = [
            searching.FoundHit(row, hit, number, len(hits[place]))
            for place, row in zip(shown.tolist(), selection.fetch(shown), strict=True)
            for number, hit in enumerate(hits[place])
        ]
        skipped = start - (int(ends[first - 1]) if first else 0)
        answer.found = found[skipped : skipped + stop - start]
        return answer

    def _oddities(self, request: searching.CountOddities) -> searching.Oddities:
        selection = self._queries.select(request.query)
        answer = self._queries.answer(searching.Oddities, selection)
        if request.patient and selection.frame.size > MOST_IN_THE_BACKGROUND:
            return answer
        filtering, rows = selection.filtering(patient=request.patient), selection.counted
        counts = {word: int(np.count_nonzero(filtering.oddity(word) & rows)) for word in ODDITIES}
        # Where no episode makes a call, as in a quiz or a test report, a pass with none is not odd.
        if counts["no_call"] and not (filtering.calling() & selection.scope.counted).any():
            counts["no_call"] = 0
        filtering.depth.settle(rows)
        answer.counts = {word: number for word, number in counts.items() if number}
        answer.undecided = max(answer.undecided, filtering.depth.waiting)
        answer.incomplete = ["loop", "no_call"] if filtering.depth.waiting or filtering.depth.unsearched else []
        return answer

    def _tools(self, request: searching.CountTools) -> searching.Tools:
        selection = self._queries.select(request.query)
        answer, frame, rows = self._queries.answer(searching.Tools, selection), selection.frame, selection.counted
        look = self._searcher.searches.look(CALLS, frame)
        look.want(rows)
        answer.undecided = max(answer.undecided, int(np.count_nonzero(rows & look.waiting)))
        known = rows & look.known & (look.counts & CALLS_UNKNOWN == 0)
        passed, failed = frame.has_status(Status.PASSED), frame.has_status(Status.FAILED)
        answer.passes, answer.failures = (int(np.count_nonzero(known & one)) for one in (passed, failed))
        answer.unknown = int(np.count_nonzero(rows & ~known & ~look.waiting))
        answer.tools = sorted(_tool_totals(look, known, passed, failed), key=lambda one: (-one.calls, one.tool))
        answer.size = len(answer.tools)
        return answer

    def _files(self, request: searching.SearchFiles) -> searching.SearchedFiles:
        queries, answer = self._queries, searching.SearchedFiles()
        frame = queries.frame
        look, asked = self._searcher.searches.look(request.search_term, frame), np.zeros(frame.size, np.bool_)
        held = list(frame.locate(sorted(set(request.paths))))
        for segment, files, offset in held:
            asked[segment.rows_of(files) + offset] = True
        look.want(asked)
        rows = np.flatnonzero(asked & look.known & ~look.waiting)
        found = self._searched(look, rows)
        answer.done, waiting = {path: [] for path in request.paths}, set()
        for segment, files, offset in held:
            own, ids = segment.rows_of(files), segment.texts("id")
            paths = segment.paths.pick(segment.file_of[own])
            for row, path, name in zip((own + offset).tolist(), paths, ids.pick(ids.codes[own]), strict=True):
                if row in found:
                    answer.done[path].append(structs.replace(found[row], id=name))
                elif look.waiting[row] or look.known[row]:
                    waiting.add(path)
        for result, _, _ in look.by_result(np.flatnonzero(asked & ~look.known & ~look.waiting)):
            answer.failed[result.first] = result.why
        if queries.still_reading:  # those that it lacks may be on their way
            waiting |= {path for path, episodes in answer.done.items() if not episodes and path not in answer.failed}
        answer.done = {path: episodes for path, episodes in answer.done.items() if path not in waiting}
        answer.failed = {path: why for path, why in answer.failed.items() if path not in waiting}
        return answer

    def _searched(self, look: SearchProgress, rows: Array) -> dict[int, Searched]:
        if look.search.search_term.kind != "calls":
            found = dict.fromkeys(rows[look.counts[rows] == 0].tolist(), Searched(""))
            return found | {
                row: Searched("", hits) for row, hits in self._hits(look, rows[look.counts[rows] > 0]).items()
            }
        return {
            row: Searched("", [], int(look.counts[row]), uses[slot])
            for result, some, slots in look.by_result(rows)
            for uses in [uses_by_slot(result.detail, slots.tolist())]
            for row, slot in zip(some.tolist(), slots.tolist(), strict=True)
        }

    def notices(self) -> list[Notice]:
        """An error for each file that a search could not read, unless listing it gave one already."""
        causes = dict(cause for search in self._searcher.searches.asked.values() for cause in search.failures())
        if not causes:
            return []
        scope = self._queries.select(Query()).scope
        known = {(path, error) for path, remarks in scope.remarks() for error in remarks.errors}
        return [
            Notice("error", path, f"it was not searched: {why}")
            for path, why in sorted(causes.items())
            if (path, why) not in known
        ]


def _by_run(selection: Selection) -> list[tuple[str, int]]:
    codes, keys = selection.frame.runs
    counts = Counter(dict(enumerate(np.bincount(codes[selection.listed]).tolist())))
    return [(selection.runs.names.get(keys[code], ""), n) for code, n in counts.most_common(_MOST_RUNS) if n]


def _tool_totals(look: SearchProgress, rows: Mask, passed: Mask, failed: Mask) -> Iterator[searching.ToolTotals]:
    sums: dict[str, Array] = defaultdict(lambda: np.zeros(7))
    for result, some, slots in look.by_result(np.flatnonzero(rows)):
        names, uses = unpack_uses(result.detail)
        row_of = np.full(len(result.names), -1)
        row_of[slots] = some
        uses = uses[row_of[uses["slot"]] >= 0]
        own, tools = row_of[uses["slot"]], uses["tool"].astype(np.intp)
        columns = (uses["calls"], uses["errors"], uses["timed"], None, passed[own], failed[own], uses["seconds"])
        totals = np.array([np.bincount(tools, column, len(names)) for column in columns]).T
        for tool in np.flatnonzero(totals[:, 0]).tolist():
            sums[names[tool]] += totals[tool]
    for name, (*whole, seconds) in sums.items():
        calls, errors, timed, episodes, passes, failures = map(int, whole)
        yield searching.ToolTotals(
            name, calls, errors, round(float(seconds), 9) if timed else None, timed, episodes, passes, failures
        )
