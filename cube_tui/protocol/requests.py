"""All that can be asked of a client. Plain data, so that it can cross a pipe; `answers` has what comes back."""

from typing import Any

from msgspec import Struct

from cube_tui.model.fields import USUAL_GROUPS
from cube_tui.model.hosts import Host
from cube_tui.model.measure import Measure
from cube_tui.model.row import RowKey

PROTOCOL_VERSION = 2
SCORER_SECONDS = 10.0
WORST_FIRST = "worst"  # a sort: failures and errors from the lowest score up, then what is running, the rest, passes
AUTOMATIC = "*"  # a grouping: by run if there are several, else by scenario if scenarios repeat, else none


class Sources(Struct, frozen=True, kw_only=True):
    """What to read, and how to score it."""

    paths: tuple[str, ...] = ()
    rubrics: tuple[str, ...] = ()
    scorer: str = ""
    scorer_seconds: float = SCORER_SECONDS
    measure: Measure = Measure()
    leave_out: tuple[str, ...] = ()  # files, by real path
    watch: bool = False
    poll: bool = False
    sweep_seconds: float = 5.0  # the least time between the sweeps that catch what events miss
    count_steps: bool = False  # read enough of every episode to count its calls
    index_megabytes: float | None = None  # the cap on the stored index. 0: store nothing
    layouts: tuple[str, ...] = ()
    annotations: str = ""  # the file of verdicts, tags and notes, by real path. Empty: none are shown or taken
    scorer_python: str = ""
    scorer_workers: int = 0  # 0: one for each process that reads
    keep_scores: bool = False
    only_kept_scores: bool = False  # The scorer is asked about nothing new.
    cluster: str = ""  # the Dask scheduler whose workers do the reading
    cluster_seconds: float = 0.0  # how long to wait for it. 0: the default
    hosts: tuple[Host, ...] = ()  # those that the configuration names
    suite_host: str = ""  # where suites are started, if not here


class Match(Struct, frozen=True, array_like=True):
    """A field has exactly one of these values. Unlike a filter, it needs no quoting."""

    field: str
    values: tuple[Any, ...]


class Query(Struct, frozen=True, kw_only=True, omit_defaults=True):
    paths: tuple[str, ...] = ()  # none: all that is read
    filters: tuple[str, ...] = ()
    matches: tuple[Match, ...] = ()
    sort: str = "path"
    descending: bool = False
    include_errors: bool = False  # in the mean


class Request(Struct, frozen=True, tag=True):
    pass


class QuestionRequest(Request, frozen=True):
    """Each question that `cube_tui.questions` registers derives its request from this."""

    query: Query


class Outline(Struct, frozen=True):
    """Puts a heading above each group of a list. The sort holds inside the groups, and a closed one shows no rows."""

    by: str = AUTOMATIC
    closed: bool = False  # how the groups start out
    toggled: frozenset[str] = frozenset()  # the keys of the headings that are the other way


class ListEpisodes(Request, frozen=True):
    """A window of rows around one place, with the totals of all that the query lists.

    With an outline, places and sizes count the headings too. With `before`, it is for a screen: its rows come without
    their classes, findings, arguments and identity, and with long recorded values cut. `GetRow` gives a row whole.
    """

    query: Query
    place: int = 0
    around: RowKey | None = None  # wins over `place`, if it is listed
    before: int = 0
    count: int | None = 100  # None: every row
    outline: Outline | None = None
    around_heading: str | None = None  # as `around`, by its key


class GroupEpisodes(Request, frozen=True):
    query: Query
    by: tuple[str, ...] = USUAL_GROUPS
    most: int | None = None
    largest_first: bool = False


class CountFindings(Request, frozen=True):
    query: Query
    most: int | None = None


class ListRuns(Request, frozen=True):
    query: Query


class ChartTrends(Request, frozen=True):
    query: Query
    buckets: int = 20


class ListActivity(Request, frozen=True):
    """The latest events below the query's paths."""

    query: Query
    most: int = 100


class ListFields(Request, frozen=True):
    query: Query
    resolve: tuple[str, ...] = ()  # names as a user wrote them
    whole: bool = False  # read as far as it takes to know every field


class ListNotices(Request, frozen=True):
    most: int | None = None
    most_passed_over: int | None = None


class GetRow(Request, frozen=True):
    key: RowKey


class NextFailure(Request, frozen=True):
    query: Query
    key: RowKey
    backwards: bool = False
    outline: Outline | None = None  # so that it follows the order on screen


class BestPass(Request, frozen=True):
    """The pass of the same task that an episode is best compared with."""

    key: RowKey


class OpenEpisode(Request, frozen=True):
    key: RowKey
    only_if_small: bool = False
    holding: str = ""  # the `edition` of an earlier answer, whose steps need not be sent again


class OpenFile(Request, frozen=True):
    """Every episode of a file or a recorded run, with its steps."""

    path: str
    calls_only: bool = False  # and without their results


class ReadOutput(Request, frozen=True):
    """The end of the log that lies in a recording's folder."""

    path: str


class LookAt(Request, frozen=True):
    path: str


class WatchPaths(Request, frozen=True):
    """From now on these are read, in the place of `Sources.paths`."""

    paths: tuple[str, ...]


class AddRubric(Request, frozen=True):
    path: str


class PinBaseline(Request, frozen=True):
    pinned: bool


class Freeze(Request, frozen=True):
    """Answers come from how things stand now, while reading goes on."""

    frozen: bool
