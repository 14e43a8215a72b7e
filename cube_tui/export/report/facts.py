"""Asks a client for all that a report says."""

import math
import time
from dataclasses import dataclass, field
from typing import Any, TypeVar

from msgspec import structs

from cube_tui.annotations.messages import Agreement, CheckAgreement
from cube_tui.client import Client
from cube_tui.compare.messages import Compare, Compared, Comparison, Leaderboard, Side, Sides
from cube_tui.model.episode import FAILING
from cube_tui.model.fields import META, QueryError, short_name
from cube_tui.model.run import Run
from cube_tui.model.totals import Totals
from cube_tui.protocol.answers import Fields, Groups, Notice, Notices, Runs, ScoringSummary, Selected, Trends
from cube_tui.protocol.messages import AnyRequest
from cube_tui.protocol.requests import ChartTrends, GroupEpisodes, ListFields, ListNotices, ListRuns, Match, Query
from cube_tui.runner.redaction import is_secret_name
from cube_tui.search.messages import CountOddities, CountTools, Oddities, Tools
from cube_tui.settings.folders import is_within

Kind = TypeVar("Kind", bound=Selected)
EXAMPLES = 8
SIDE_BY_SIDE = 4  # runs that each get a card, a column and a chart
MOST_ROWS, MOST_GROUPS = 10, 60
_MOST_VALUES, _MOST_FIELDS_TRIED = 12, 20  # for a field to be grouped by unasked
_LARGEST_SHARE = 0.8  # likewise


@dataclass(frozen=True)
class Wanted:
    sides: Sides
    by: tuple[str, ...] = ()
    title: str = ""
    episodes: tuple[str, ...] = ()  # by id
    show: tuple[str, ...] = ()  # filters that choose the episodes
    examples: int = EXAMPLES
    wait_seconds: float = 0.0  # seconds to wait for a client that answers at once with what it has read so far


@dataclass
class Gathered:
    client: Client
    scoring_config: ScoringSummary
    wanted: Wanted
    query: Query
    totals: Totals = field(default_factory=Totals)
    runs: list[Run] = field(default_factory=list)
    unread: int = 0  # episodes that some figure could not wait for
    notices: list[Notice] = field(default_factory=list)
    compared: Comparison | Leaderboard | None = None
    effort: dict[str, Side] = field(default_factory=dict)  # by run's key
    trends: list[Trends] = field(default_factory=list)  # for each run, if they are few
    costed: dict[str, int] = field(default_factory=dict)  # by run's key: the episodes that record a cost
    by: tuple[str, ...] = ()
    groups: Groups = field(default_factory=Groups)
    causes: Groups = field(default_factory=Groups)
    causes_by_run: dict[tuple[Any, Any], int] = field(default_factory=dict)
    oddities: list[Oddities] = field(default_factory=list)  # for each run if they are few, or else for all
    tools: Tools = field(default_factory=Tools)
    agreement: Agreement = field(default_factory=Agreement)

    def ask(self, request: AnyRequest, kind: type[Kind]) -> Kind:
        """It waits for as long as the reading gets on."""
        fewest, deadline = math.inf, 0.0
        while (answer := self.client.ask(request, kind)).undecided and self.wanted.wait_seconds:
            if answer.undecided < fewest:
                fewest, deadline = answer.undecided, time.monotonic() + self.wanted.wait_seconds
            elif time.monotonic() > deadline:
                break
            time.sleep(0.1)
        if answer.doubt:
            raise QueryError(answer.doubt)
        self.unread = max(self.unread, answer.undecided)
        return answer

    def narrowed(self, *matches: Match) -> Query:
        return structs.replace(self.query, matches=(*self.query.matches, *matches))

    @property
    def few_runs(self) -> list[Run]:
        return self.runs if len(self.runs) <= SIDE_BY_SIDE else []


def _query_of(sides: Sides) -> Query:
    picked = [Match("run_key", sides.runs)] * bool(sides.runs and not sides.paths)
    query = sides.query
    return structs.replace(
        query, paths=sides.paths or query.paths, matches=(*query.matches, *picked), sort="path", descending=False
    )


def gather(client: Client, scoring_config: ScoringSummary, wanted: Wanted) -> Gathered:
    query = _query_of(wanted.sides)
    found = Gathered(client, scoring_config, wanted, query)
    fields = found.ask(ListFields(query, wanted.by, whole=True), Fields)
    if not fields.totals.n:
        said = f"no episode matches {' '.join(query.filters)}" if query.filters else "no episode found"
        raise QueryError("; ".join(filter(None, (said, fields.hint))))
    found.totals, found.runs = fields.totals, [run for run in found.ask(ListRuns(query), Runs).runs if run.totals.n]
    _compare(found)
    _group(found, fields.recorded)
    failing = found.narrowed(Match("status", tuple(sorted(FAILING))))
    found.causes = found.ask(GroupEpisodes(failing, ("cause",), MOST_ROWS, largest_first=True), Groups)
    if len(found.few_runs) > 1 and (causes := tuple(group.by["cause"] for group in found.causes.groups)):
        listed = structs.replace(failing, matches=(*failing.matches, Match("cause", causes)))
        groups = found.ask(GroupEpisodes(listed, ("cause", "run")), Groups).groups
        found.causes_by_run = {(group.by["cause"], group.by["run"]): group.totals.n for group in groups}
    each = [found.narrowed(Match("run_key", (run.key,))) for run in found.few_runs]
    found.trends = [found.ask(ChartTrends(one), Trends) for one in each]
    if found.totals.cost is not None:
        costed = structs.replace(query, filters=(*query.filters, "cost>=0"))
        found.costed = {run.key: run.totals.n for run in found.ask(ListRuns(costed), Runs).runs}
    found.oddities = [found.ask(CountOddities(one), Oddities) for one in each or [query]]
    found.tools = found.ask(CountTools(query), Tools)
    found.agreement = found.ask(CheckAgreement(query, most=0), Agreement)
    found.notices = _notices(found)  # last, as reading further may find more that is wrong
    return found


def _notices(found: Gathered) -> list[Notice]:
    """All but those of runs that the report is not about. What cannot be read might have belonged to any."""
    notices = found.client.ask(ListNotices(most_passed_over=0), Notices).notices

    def concerns(path: str) -> bool:
        return not path or any(is_within(path, run.path) or is_within(run.path, path) for run in found.runs)

    return [notice for notice in notices if notice.kind == "error" or concerns(notice.path)]


def _compare(found: Gathered) -> None:
    ranked = found.ask(Compare(sides=Sides(query=found.query), leaderboard=True), Compared)
    found.effort = {side.runs[0]: side for side in ranked.sides if side.runs}
    sides = found.wanted.sides
    if len(sides.paths) > len(found.runs) and len(sides.paths) != 2:  # the files of one run, as a glob gives them
        sides = structs.replace(sides, query=found.query, paths=())

    def ask(sides: Sides) -> Compared:
        request = Compare(sides=sides, by=found.wanted.by, by_best_split=True, with_rows=True, most_groups=MOST_GROUPS)
        return found.ask(structs.replace(request, count=MOST_ROWS, grid_count=2 * MOST_ROWS), Compared)

    try:
        answer = ask(sides)
    except QueryError:
        if not sides.paths:
            raise
        answer = ask(structs.replace(sides, query=found.query, paths=()))  # a path holds unlike runs
    if isinstance(answer, Comparison):
        found.compared = (
            answer if answer.difference.tasks or (len(found.runs) > 1 and (sides.paths or sides.runs)) else None
        )
    elif isinstance(answer, Leaderboard) and sum(bool(one.rank) for one in answer.standings) > 1:
        found.compared = answer
    listed = found.compared or ranked
    ranking = [listed.sides[one.side] for one in listed.standings] if isinstance(listed, Leaderboard) else listed.sides
    order = [key for side in ranking for key in side.runs]
    places = {key: place for place, key in enumerate(dict.fromkeys(order))}
    found.runs.sort(key=lambda run: places.get(run.key, len(places)))


def _group(found: Gathered, recorded: list[str]) -> None:
    """By what was asked for, by what splits the comparison, or else by the first field that makes a few groups."""
    found.by = found.wanted.by or (found.compared.by if isinstance(found.compared, Comparison) else ())
    offered = [short_name(name, recorded) for name in recorded if name.startswith(META) and not is_secret_name(name)]
    for name in () if found.by else ("scenario", "variant", *offered[:_MOST_FIELDS_TRIED]):
        values = found.ask(GroupEpisodes(found.query, (name,), _MOST_VALUES), Groups)
        if not 1 < values.size <= min(_MOST_VALUES, found.totals.n // 2):
            continue
        if max(group.totals.n for group in values.groups) > _LARGEST_SHARE * found.totals.n:
            continue
        # One that only tells the runs apart says nothing new.
        if found.ask(GroupEpisodes(found.query, (name, "run"), 1), Groups).size > len(found.runs):
            found.by = (name,)
            break
    if found.by:
        by = tuple(dict.fromkeys((*found.by, *["run"] * (len(found.runs) > 1))))
        found.groups = found.ask(GroupEpisodes(found.query, by, MOST_GROUPS), Groups)
