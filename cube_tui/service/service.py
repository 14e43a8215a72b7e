"""Answers a client's requests from the index, which it fills once or keeps current."""

import os
import time
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial

from msgspec import structs

from cube_tui.annotations.messages import Annotate, CheckAgreement, TakeFingerprints
from cube_tui.annotations.review import Review
from cube_tui.compare.messages import Compare
from cube_tui.formats import registry
from cube_tui.ingest.pipeline import Pipeline
from cube_tui.ingest.scoring_config import ScoringConfig
from cube_tui.ingest.walk import real_root, walk
from cube_tui.ingest.workers import WORTH_WORKERS
from cube_tui.model.episode import ScoringError
from cube_tui.model.fields import METRIC, QueryError, metrics_named
from cube_tui.protocol import answers, requests
from cube_tui.protocol.answers import Notice
from cube_tui.protocol.messages import AnyAnswer, AnyRequest
from cube_tui.query.activity import ActivityLog
from cube_tui.query.queries import Queries
from cube_tui.remote.hosts import Hosts
from cube_tui.scoring.rubric_files import rubric_warnings
from cube_tui.search.answers import SearchAnswers
from cube_tui.search.messages import SearchRequest
from cube_tui.service.notices import once_for_a_run, unused_embedded
from cube_tui.service.opening import Opener, open_file, read_output
from cube_tui.service.startup import ServiceStartup
from cube_tui.settings.folders import cache_folder, is_within_any
from cube_tui.store.arrays import Mask
from cube_tui.store.segment import Segment
from cube_tui.text import suggestion

_WORTH_WORKERS_SECONDS = 0.2  # for few files, if they take this long


class Service:
    def __init__(self, startup: ServiceStartup) -> None:
        self.sources, self.roots = startup.sources, startup.roots
        self.scoring_files, self.scoring_stamps = startup.scoring_files, startup.scoring_stamps
        self.pipeline = Pipeline(startup)
        self.hosts = Hosts(self.sources, self.roots, self.pipeline)
        self.store = self.hosts.table
        self.queries = Queries(self.hosts.table, self.roots.covered_by, self.pipeline.searcher.searches)
        self._search_answers = SearchAnswers(self.queries, self.pipeline.searcher)
        self.feed = ActivityLog(self.hosts.table, self.queries)
        self.hosts.on_roots = self.feed.set_roots_on_hosts
        self.on_other_roots: Callable[[], None] = lambda: None
        self._opener, self._database = Opener(), startup.database
        self.pipeline.table.admits = self._still_wanted
        self.pipeline.table.hidden = (*self.sources.leave_out, self.sources.annotations)
        self.review = Review(self.sources, self.hosts.table, self.queries, lambda: self.pipeline.scoring_config.layouts)
        self.review.ask_host, self.pipeline.searcher.ask_host = self.hosts.ask, self.hosts.search
        self.pipeline.restore(self.roots.real)

    def close(self) -> None:
        self.hosts.close()
        self.pipeline.close()
        self.scoring_files.close()
        self.pipeline.pool.close()

    def _still_wanted(self, segment: Segment) -> Mask | bool:
        """Reading that was under way when a root was left may end after that."""
        roots = self.roots
        return segment.within_any(roots.all) | ~segment.within_any(roots.left) if roots.left else True

    def _watch_paths(self, paths: Sequence[str]) -> None:
        roots, pipeline, before = self.roots, self.pipeline, self.roots.all
        roots.change_to(paths)
        self.hosts.follow()
        if roots.all == before:
            return
        if is_within_any(cache_folder(), set(roots.real)):  # nothing is written into a watched folder
            self._database.close()
        if roots.left:
            pipeline.table.keep_only(roots.all)
        self.start_over([root for root in roots.all if root not in before])

    def start_over(self, new_roots: Sequence[str]) -> None:
        """The next sweep finds again what was waiting, if it is still wanted."""
        self.pipeline.backlog.clear()
        self.pipeline.restore(new_roots)
        self.pipeline.table.change += 1
        self.pipeline.changes.sweep_wanted = True
        self.on_other_roots()

    def start_scoring(self, scoring_config: ScoringConfig) -> None:
        """Have the files read again under a scorer, after they were listed without it."""
        for segment in self.hosts.table.segments:
            # An unconfirmed row is replaced without a trace: it is no baseline, and is never kept as a stale row.
            segment.state["confirmed"] = False
        self.pipeline.rescore(scoring_config)
        self.hosts.follow()

    def read_all(self, progress: Callable[[int, int], None] | None = None, workers: bool = True) -> None:
        """Returns when every file has been read as far as is wanted."""
        pipeline, changes = self.pipeline, self.pipeline.changes
        pipeline.searcher.progress = progress
        in_parallel = bool(pipeline.scoring_config.scorer) or pipeline.pool.busy or pipeline.pool.is_remote
        if changes.sweep_wanted:
            changes.sweep_wanted = False
            for _ in changes.sweep(walk(self.roots.real)):
                if in_parallel := in_parallel or (workers and pipeline.backlog.new >= WORTH_WORKERS):
                    pipeline.dispatch()
                    pipeline.collect(0)
        most, started = pipeline.waiting, time.monotonic()
        while waiting := pipeline.waiting:
            if progress and (in_parallel or waiting < most):
                scored = self.scoring_files.scorer_progress(waiting, len(pipeline.pool.in_flight))
                progress(*scored if scored and pipeline.scoring_config.scorer else (max(0, most - waiting), most))
            slow = waiting > 1 and time.monotonic() - started > _WORTH_WORKERS_SECONDS
            if in_parallel := in_parallel or (workers and (waiting >= WORTH_WORKERS or slow)):
                pipeline.dispatch()
                pipeline.collect(0 if pipeline.tidy(busy=True) else 1.0)
            else:
                pipeline.read_here()
                pipeline.tidy(busy=True)
        if progress and most:
            progress(most, most)
        pipeline.pool.abandon()
        while pipeline.tidy(
            busy=in_parallel
        ):  # after much reading, the rest of the merging is left to the next session
            pass

    def prepare(self, request: AnyRequest) -> Callable[[], AnyAnswer] | AnyAnswer:
        """The answer; or, where that takes reading a file, the work for it, which can be done on another thread."""
        if (elsewhere := self.hosts.answer(request, self.queries.row)) is not None:
            return elsewhere
        self.review.update()
        match request:
            case Annotate():
                return self.review.annotate(request)
            case TakeFingerprints():
                return partial(self.review.fingerprints, request)
            case requests.OpenEpisode():
                row = self.queries.row(request.key)
                return partial(_refusing, partial(self._opener.episode, request, row, self.pipeline.scoring_config))
            case requests.OpenFile():
                return partial(_refusing, partial(open_file, request, self.pipeline.scoring_config))
            case requests.ReadOutput():
                return partial(read_output, request.path)
        answer = _refusing(partial(self._answer, request))
        while not self.sources.watch and self.pipeline.searcher.finish():
            answer = _refusing(partial(self._answer, request))
        self.pipeline.backlog.any_due = True
        self.hosts.read_further()
        if isinstance(answer, answers.Selected) and (unmatched := self.review.undecided) > answer.undecided:
            return structs.replace(answer, undecided=unmatched)
        return answer

    def _answer(self, request: AnyRequest) -> AnyAnswer:
        queries, table = self.queries, self.pipeline.table
        if isinstance(request, SearchRequest):
            return self._search_answers.answer(request)
        match request:
            case requests.ListEpisodes():
                window = queries.list_episodes(request)
                if request.before:
                    cursor = window.place - sum(heading.place < window.place for heading in window.headings)
                    nearest = sorted(enumerate(window.rows, window.start), key=lambda row: abs(row[0] - cursor))
                    self.pipeline.backlog.in_view = [row.path for _, row in nearest[: request.before]]
                return window
            case requests.GroupEpisodes():
                return queries.group_episodes(request)
            case Compare():
                from cube_tui.compare.answers import compare

                return compare(queries, request, queries.kept)
            case CheckAgreement():
                return self.review.agreement(request)
            case requests.CountFindings():
                return queries.count_findings(request)
            case requests.ListRuns():
                return queries.list_runs(request)
            case requests.ChartTrends():
                return queries.chart_trends(request)
            case requests.ListActivity():
                return self.feed.activity(request.query, self._read_of(request.query.paths), request.most)
            case requests.WatchPaths():
                self._watch_paths(request.paths)
            case requests.ListFields():
                return queries.list_fields(request)
            case requests.ListNotices():
                return self._notices(request)
            case requests.GetRow():
                return answers.FoundRow(queries.row(request.key))
            case requests.NextFailure():
                return answers.FoundRow(queries.next_failure(request))
            case requests.BestPass():
                return answers.FoundRow(queries.best_pass(request.key))
            case requests.LookAt():
                self.pipeline.changes.hint(request.path)
            case requests.AddRubric():
                self.scoring_files.rubric_paths.append(request.path)
            case requests.PinBaseline():
                table.pinned = request.pinned
                table.reset_baseline()
            case requests.Freeze():
                queries.freeze(request.frozen)
        return answers.Done()

    def _read_of(self, paths: Sequence[str]) -> set[str]:
        """The real paths below these that are read."""
        read = set(self.roots.everywhere)
        asked = set(self.roots.covered_by(paths)) if paths else read
        return {path for path in read | asked if is_within_any(path, read) and is_within_any(path, asked)}

    def _notices(self, request: requests.ListNotices) -> answers.Notices:
        answer, scoring_config = self.queries.notices(request.most_passed_over), self.pipeline.scoring_config
        first = [Notice("error", path, cause) for path, cause in self.scoring_files.errors.items()]
        first += [Notice("warning", "", failure) for failure in registry.installed()[1]]
        first += self.pipeline.pool.notices + self.review.notices
        first += self.hosts.notices() + self._search_answers.notices()
        if not self.sources.watch:
            first += self._root_errors(answer)
        last = []
        if not self.queries.still_reading:
            usage = self.queries.usage() if scoring_config.book.rubrics else ()
            last = [Notice("warning", "", warning) for warning in rubric_warnings(scoring_config.book, usage)]
            last += self.review.lost(set(self.roots.everywhere))
            last += unused_embedded(scoring_config.book, self.queries)
            first += self._metric_errors(scoring_config.measure.metric)
        notices = [*first, *once_for_a_run(answer.notices), *last]
        answer.notices, answer.counts = notices[: request.most], dict(Counter(notice.kind for notice in notices))
        return answer

    def _root_errors(self, answer: answers.Notices) -> list[Notice]:
        """A path that was named must be there, and be of a known format."""
        errors = []
        for path, written in self.roots.named.items():
            if found := self.pipeline.table.find(root := real_root(path)):
                if why := found[0].files.unkept_texts("passed_over").at(found[1]):
                    errors.append(Notice("error", root, why))
                    answer.passed_over_counts[why] -= 1
            elif not os.path.exists(path):
                errors.append(Notice("error", written, "no such file or folder"))
        answer.passed_over_counts = {why: number for why, number in answer.passed_over_counts.items() if number > 0}
        return errors

    def _metric_errors(self, metric: str) -> list[Notice]:
        fields = self.queries.list_fields(requests.ListFields(requests.Query())) if metric else None
        if fields is None or not fields.totals.n:
            return []
        known = [name.removeprefix(METRIC) for name in fields.recorded if name.startswith(METRIC)]
        found = metrics_named(metric, known)
        if len(found) > 1:
            return [Notice("error", "--metric", f"{metric} could be {' or '.join(found[:4])}: write one of those")]
        advice = suggestion(metric, known) or (f"; there are {', '.join(known[:8])}" if known else "")
        return [] if found else [Notice("error", "--metric", f"no episode has a metric {metric}{advice}")]


def _refusing(work: Callable[[], AnyAnswer]) -> AnyAnswer:
    try:
        return work()
    except (QueryError, ScoringError) as error:
        return answers.Refused(str(error), bad_query=isinstance(error, QueryError))
