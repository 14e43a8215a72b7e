"""What a client gets back."""

from typing import Any, Literal

from msgspec import Struct, field

from cube_tui.model.episode import Episode, Status
from cube_tui.model.hosts import HostState
from cube_tui.model.measure import Measure
from cube_tui.model.row import Row, RowKey
from cube_tui.model.run import Run
from cube_tui.model.suite import SuiteRun
from cube_tui.model.totals import Group, Movement, Totals
from cube_tui.scoring.card import ScoreCard
from cube_tui.scoring.rules import Rubric

UNREADABLE_HEADING = "\0unreadable"  # the key of the heading above the files that could not be read


class Answer(Struct, tag=True, kw_only=True):
    pass


class Refused(Answer):
    """Why there is no answer."""

    why: str
    bad_query: bool = False


class Done(Answer):
    pass


class Selected(Answer, kw_only=True):
    """Of the episodes that a query selects."""

    size: int = 0  # of the whole list, of which the answer may hold a part
    change: int = 0  # the state of the index that it was made from
    undecided: int = 0  # episodes that must be read further before the answer is whole
    doubt: str = ""  # about a field that no episode has, as far as they are read
    hint: str = ""  # why a filter may match nothing
    totals: Totals = field(default_factory=Totals)


class QuestionAnswer(Selected, kw_only=True):
    """Each question that `cube_tui.questions` registers derives its answer from this."""

    def as_json(self) -> dict[str, Any]:
        """Return the keys that the command's `--json` prints, and that the function in `api` returns."""
        raise NotImplementedError


class GroupHeading(Struct, array_like=True):
    key: str  # stays the same as episodes come and go. A run's heading has the run's key
    title: str  # the value that its episodes share; empty if they have none
    place: int
    totals: Totals  # of its episodes that the query lists
    closed: bool
    size: int  # its rows, shown or not, unreadable files among them


class Window(Selected, kw_only=True):
    start: int = 0
    rows: list[Row] = []
    place: int = 0  # of the row that was asked for
    sample: list[Row] = []  # from all over a list that is longer than the window, to choose columns by
    unreadable: int = 0
    superseded: int = 0  # earlier attempts, which only `is:superseded` lists
    movement: Movement | None = None
    headings: list[GroupHeading] = []  # those in the window; `rows` fill the places between them
    above: GroupHeading | None = None  # of the window's first row, if that heading lies before the window
    grouped_by: str = ""  # the field's full name; empty if the list has no headings
    varies: list[str] = []  # which of run, scenario and model differ among its episodes, whatever the filter


class Groups(Selected, kw_only=True):
    groups: list[Group] = []


class Findings(Selected, kw_only=True):
    counts: list[tuple[str, int]] = []  # as in `Row.findings`, each with the number of its episodes


class Runs(Selected, kw_only=True):
    runs: list[Run] = []
    unreadable: int = 0  # files, which belong to no run


class Bucket(Struct, array_like=True):
    done: int
    passed: int
    errors: int


class Trends(Selected, kw_only=True):
    """Of the episodes that have ended, the earliest first."""

    buckets: list[Bucket] = []
    # The time that each bucket spans. None if it is not recorded when they ended: buckets then follow their order.
    bucket_seconds: float | None = None
    spread: list[int] = []  # how many scores lie in each tenth of `score_range`
    score_range: tuple[float, float] = (0.0, 1.0)
    slowest: Row | None = None
    n_costed: int = 0  # the episodes that record a cost
    first_bucket: float | None = None  # when that begins
    undated: int = 0  # the few that lie in no bucket, as it is not recorded when they ended


class Event(Struct, kw_only=True):
    number: int  # from 1, in the order they were noticed. 0 for what had happened before the watching began
    time: float
    kind: Literal["failure", "started", "ended", "silent", "interrupted", "rescored"]
    text: str  # one line, in words
    run_key: str = ""
    run_name: str = ""
    row: RowKey | None = None  # of a failure
    name: str = ""  # that episode's
    status: Status | None = None  # that episode's; or, for a run that ended, passed or failed as a whole, if either


class Activity(Answer):
    events: list[Event] = []  # the newest first
    new_failures: int = 0  # since the watching began, listed or not


class Fields(Selected, kw_only=True):
    recorded: list[str] = []  # the full names of the metadata keys and metrics that episodes have
    resolved: list[str] = []


class Notice(Struct, array_like=True):
    kind: Literal["error", "warning", "suite fault"]
    path: str
    message: str


class CountedOnce(Struct):
    """Episodes of one file or folder that count in another, or in another line of the same."""

    path: str
    episodes: int
    why: str
    counted_in: str


class Notices(Answer):
    notices: list[Notice] = []
    counts: dict[str, int] = {}  # by kind, of all there are
    passed_over: list[tuple[str, str]] = []  # paths, and why
    passed_over_counts: dict[str, int] = {}  # by why
    counted_once: list[CountedOnce] = []


class FoundRow(Answer):
    row: Row | None


class Opened(Answer):
    row: Row | None
    episode: Episode
    card: ScoreCard
    suite: SuiteRun | None = None
    edition: str = ""
    steps_held: int = 0  # the episode's steps follow this many of the edition that the asker holds


class OpenedFile(Answer):
    episodes: list[Episode]
    errors: list[str]  # of the parts that could not be read


class RunOutput(Answer):
    path: str = ""
    text: str = ""
    cut: bool = False


class ScoringSummary(Struct):
    """What the scores are worked out by."""

    rubrics: list[Rubric] = []
    scorer: str = ""
    measure: Measure = Measure()


class State(Struct):
    change: int = 0  # rises whenever an answer may differ
    checked: bool = False  # until then, rows come from the stored index and may be out of date
    busy: bool = True
    waiting: int = 0  # files
    mode: str = "events"
    watching: bool = False  # whether a change made now will be noticed promptly
    folders: tuple[str, ...] = ()  # all that is watched, by real path
    scoring_errors: dict[str, str] = {}  # by file
    scored: tuple[int, int] | None = None  # while a user's scorer is at work: episodes done, and of how many
    hosts: tuple[HostState, ...] = ()


class StateUpdate(Answer):
    """Sent unasked, when something has changed."""

    state: State
    scoring_config: ScoringSummary | None = None  # if that has
    suites: dict[str, SuiteRun | None] = {}  # those that have; None for one that is gone
    restarted: bool = False  # this is a new service, which knows of no baseline and no freeze


class Crashed(Answer):
    why: str
