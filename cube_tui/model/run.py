"""A run: one execution of one configuration."""

from typing import Any, Literal

from msgspec import Struct, field

from cube_tui.model.totals import Totals

QUIET_SECONDS = 300.0  # what is unfinished and has written nothing for this long is silent
RunState = Literal["running", "silent", "finished", "interrupted"]


class RunRecord(Struct, kw_only=True):
    """What a recording says about a run. Its totals never come from here: these are only checked against them.

    It applies to the episodes whose `run` is `path`, whichever files they lie in. Where several records describe one
    run, as a log and its retry do, the one that started last holds, and the plans of different shards add up.
    """

    path: str
    model: str | None = None  # None: whichever its episodes have
    agent: str | None = None
    name: str = ""  # left empty, the path names it
    settings: dict[str, Any] = field(default_factory=dict)
    planned: int | None = None  # episodes
    # `running` is only a claim: it turns into `silent` when nothing is written. `alive` is known, as from a lock.
    state: Literal["", "running", "alive", "finished", "interrupted"] = ""
    started: float | None = None
    updated: float = 0.0  # when it ended, where its tool says; else filled in from the files' times
    reported: float | None = None  # the headline that its own tool recorded
    reported_as: str = ""  # that figure's name, such as `accuracy of match`
    caveat: str = ""  # why that figure may differ from the episodes' mean, where known
    declared: dict[Literal["episodes", "passed", "failed", "errors"], int] = field(default_factory=dict)
    shard: str = ""
    reported_metric: str = ""  # the episodes' metric that `reported` was made from
    variant: str = ""  # that all its episodes share
    spent: float | None = None  # Its tool's own total in dollars, which may cover attempts that left no episode.
    queued: bool = False  # It has not begun, and waits for the other runs in its folder.


def run_key(path: str, model: str, agent: str) -> str:
    return f"{path}\x1f{model}\x1f{agent}"


def split_key(key: str) -> tuple[str, str, str]:
    path, model, agent = key.rsplit("\x1f", 2) if key else ("", "", "")
    return path, model, agent


class Run(Struct, kw_only=True):
    key: str
    name: str  # tells it from its neighbours
    path: str
    model: str
    agent: str
    settings: dict[str, Any]
    state: RunState
    planned: int | None
    done: int  # the episodes that ran to an end
    running: int
    partial: bool  # short of its plan, or recorded as unfinished
    totals: Totals
    reported: float | None
    started: float | None
    updated: float | None
    eta_seconds: float | None
    warnings: list[str]  # where its own tool's figures differ from the episodes'
    host: str | None = None
