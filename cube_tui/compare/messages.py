"""Runs set against each other: two as a `Comparison`, any other number as a `Leaderboard`."""

from typing import Any, Literal

from msgspec import Struct, field

from cube_tui.compare.differences import Difference
from cube_tui.model.measure import Direction
from cube_tui.model.row import Row
from cube_tui.model.totals import Shortfall
from cube_tui.protocol.answers import Selected
from cube_tui.protocol.requests import Match, Query, Request
from cube_tui.scoring.estimates import Estimate

# What became of a task. The last two have no score on one side: for an error, or for any other reason.
# Where neither way is better, a task that fell is listed as regressed, and one that rose as improved.
Kind = Literal["regressed", "improved", "same", "errors", "unpaired"]
KINDS: tuple[Kind, ...] = ("regressed", "improved", "same", "errors", "unpaired")
NOTABLE_KINDS: tuple[Kind, ...] = ("regressed", "improved", "errors", "unpaired")


class Sides(Struct, frozen=True, kw_only=True):
    """What is compared, A first: the paths, or else the runs, or else each value that a field has in the query."""

    query: Query
    paths: tuple[str, ...] = ()  # each takes the place of the query's own
    runs: tuple[str, ...] = ()  # by key
    across: str = "run"
    values: tuple[Any, ...] = ()  # of that field, if only these are to be compared
    pair_by: tuple[str, ...] = ()  # the fields that say which episodes are of one task, if not the usual ones


class Compare(Request, frozen=True, kw_only=True):
    sides: Sides
    by: tuple[str, ...] = ()
    by_best_split: bool = False  # where `by` is empty
    within: tuple[Any, ...] | None = None  # a group's values: only its tasks are listed and counted
    kind: Kind | None = None  # of the tasks to list. None: of every notable kind
    start: int = 0  # of the window on the tasks
    count: int | None = 0  # None: all. With 0 and no kind, the answer has the notable tasks' names instead
    grid_count: int | None = 0  # the same for a leaderboard
    with_rows: bool = False
    most_groups: int | None = None
    leaderboard: bool = False  # even for two


class Side(Struct, kw_only=True):
    """From `scored` on, a comparison's figures are over the scored episodes of the tasks that are paired."""

    name: str
    runs: list[str] = []  # by key
    value: Any = None  # of the field that it is compared across
    started: float | None = None  # if it is a run that records it
    model: str = ""  # empty if it has several
    agent: str = ""
    partial: Shortfall | None = None
    is_live: bool = False  # more episodes may be on their way
    n: int = 0
    errors: int = 0
    left_out: dict[str, int] = {}  # its episodes that have no score to count, by why
    cost: float | None = None
    scored: int = 0
    graded: int = 0  # the scored ones, without those on a scale that has no pass
    passed: int = 0
    score: Estimate = field(default_factory=Estimate)
    # Means over the episodes that record them. Steps are None until all are counted.
    mean_steps: float | None = None
    mean_seconds: float | None = None
    mean_tokens: float | None = None
    mean_cost: float | None = None


class Trials(Struct, array_like=True, gc=False):
    """One side's episodes of one task."""

    n: int = 0
    scored: int = 0
    graded: int = 0  # the scored ones, without those on a scale that has no pass
    passed: int = 0
    errors: int = 0
    mean: float | None = None
    # If rows were asked for: the episode to look at, and the means of those that record them.
    row: Row | None = None
    steps: float | None = None
    cost: float | None = None


class TaskChange(Struct, array_like=True, gc=False):
    name: str
    a: Trials
    b: Trials
    change: float | None
    matches: tuple[Match, ...] = ()  # what its episodes have in common, if rows were asked for


class GroupChange(Struct, kw_only=True):
    by: dict[str, Any]
    difference: Difference
    a: float | None  # the means over its paired tasks
    b: float | None
    counts: dict[Kind, int]
    names: dict[Kind, list[str]] = {}  # of its tasks


class Split(Struct, kw_only=True):
    """A field whose groups differ in their difference by more than chance would have it."""

    field: str
    share: float  # of the variance of the tasks' differences that it accounts for
    p: float  # corrected for the number of fields that were tried
    clear: list[tuple[Any, Difference]]  # its values with a clear difference, the largest first


class Compared(Selected, kw_only=True):
    sides: list[Side] = field(default_factory=list)
    caveats: list[str] = field(default_factory=list)  # whole sentences, to be shown with the figures
    better: Direction = "higher"  # empty if neither way is known to be better
    mixes_metrics: bool = False  # the sides' scores measure different things
    start: int = 0  # of the window on the tasks


class Comparison(Compared, kw_only=True):
    difference: Difference = field(default_factory=Difference)  # B minus A
    gap: str = ""  # a sentence, if so much has no score that a regression could hide there
    not_in_b: int = 0  # A's tasks of which B has no episode
    unpaired: dict[str, int] = field(default_factory=dict)  # tasks, by why, in words that follow "3 tasks"
    splits: list[Split] = field(default_factory=list)  # the strongest first
    by: tuple[str, ...] = ()  # what the groups are by
    groups: list[GroupChange] = field(default_factory=list)
    n_groups: int = 0
    counts: dict[Kind, int] = field(default_factory=dict)
    tasks: dict[Kind, list[TaskChange]] = field(default_factory=dict)  # a window of each, the largest change first
    names: dict[Kind, list[str]] = field(default_factory=dict)  # of all notable tasks, in that order


class Standing(Struct, array_like=True):
    side: int  # its place in `sides`
    rank: int | None  # None: its tasks are not those of the others
    behind: Difference  # it minus the first, over the tasks that both have scored
    in_grid: bool


class GridRow(Struct, array_like=True, gc=False):
    name: str
    solved_by: int  # the sides with a pass
    graded_by: int  # the sides with a pass or a failure
    cells: dict[int, Trials]  # by place in `sides`
    matches: tuple[Match, ...] = ()


class Leaderboard(Compared, kw_only=True):
    standings: list[Standing] = field(default_factory=list)  # the best first
    unsolved: int = 0  # tasks that were scored, and that nobody passes. They lead the grid
    grid: list[GridRow] = field(default_factory=list)  # the hardest first. `size` is the number of all
