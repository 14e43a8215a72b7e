"""The tables behind the tabs of the totals page."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from operator import attrgetter
from typing import Any

from cube_tui.live.query import Test
from cube_tui.model.row import Row
from cube_tui.render.columns import Column
from cube_tui.render.groups import brief, comparison_columns, group_columns, group_lines
from cube_tui.render.lines import Line, Span, line
from cube_tui.render.marks import episode_name, percent, short_path, totals_spans
from cube_tui.scoring.aggregate import (
    Group,
    aggregate,
    by_cause,
    by_finding,
    cause_key,
    compare_runs,
    split,
    task_key,
    total,
)
from cube_tui.scoring.rows import FINDINGS
from cube_tui.text import NOTHING

RunKey = tuple[str, str]
_run_of: Callable[[Row], RunKey] = attrgetter("run", "model")
_FINDING_ROLES = {"m": "warning", "f": "bad", "x": "info"}


@dataclass
class Sheet:
    """One tab's table. `opens` gives a line's title and the test for its episodes."""

    tab: str = ""
    items: Sequence[Any] = ()
    columns: Sequence[Column[Any]] = ()
    opens: Callable[[Any], tuple[str, Test]] = lambda _: ("", bool)
    detail: Callable[[Any], Iterator[Line]] = lambda _: iter(())
    empty: str = "No episodes."
    models: list[str] = field(default_factory=list)


def _examples(rows: list[Row]) -> Iterator[Line]:
    yield from (line(f"{episode_name(row)}  ", (row.reason, "muted")) for row in rows[:30])


def _in_group(group: Group) -> tuple[str, Test]:
    return f"{group.scenario} {group.model}", lambda row: (row.scenario, row.model) == (group.scenario, group.model)


def groups_sheet(rows: list[Row], include_errors: bool) -> Sheet:
    groups = aggregate(rows, include_errors)
    return Sheet("groups", groups, group_columns(groups), _in_group, group_lines)


def matrix_sheet(rows: list[Row], include_errors: bool, chosen: int) -> Sheet:
    cells: dict[str, dict[str, Group]] = {}
    for group in aggregate(rows, include_errors):
        cells.setdefault(group.scenario, {})[group.model] = group
    models = sorted({model for groups in cells.values() for model in groups})
    current = models[min(chosen, len(models) - 1)] if models else ""

    def cell(model: str, scenario: str) -> Span:
        group = cells[scenario].get(model)
        return brief(group.totals if group else None)

    def detail(scenario: str) -> Iterator[Line]:
        group = cells[scenario].get(current)
        yield from group_lines(group) if group else [line((f"{current} has no episode of {scenario}.", "muted"))]

    columns = [
        Column[str](
            "SCENARIO", 16, lambda scenario: scenario or NOTHING, most=max(map(len, cells), default=0), keep_end=True
        )
    ]
    for index, model in enumerate(models):  # those far from the chosen one give way
        title = f"{'▸' * (model == current)}{model or NOTHING}"
        columns.append(Column(title, 12, partial(cell, model), most=len(title), rank=abs(index - chosen)))
    return Sheet(
        "matrix",
        list(cells),
        columns,
        lambda name: (f"{name} {current}", lambda row: (row.scenario, row.model) == (name, current)),
        detail,
        models=models,
    )


def _counted(tab: str, items: list[tuple[str, list[Row]]], of: int, columns: list[Column[Any]], **more: Any) -> Sheet:
    share = [
        Column[Any]("EPISODES", 8, lambda item: f"{len(item[1]):,}", right=True),
        Column[Any](f"OF {of:,}", 4 + len(f"{of:,}"), lambda item: (percent(len(item[1]) / of), "muted"), right=True),
    ]
    return Sheet(tab, items, [*share, *columns], detail=lambda item: _examples(item[1]), **more)


def classes_sheet(rows: list[Row]) -> Sheet:
    columns = [
        Column[Any]("CLASS", 10, lambda item: (FINDINGS.get(item[0][:1], ""), _FINDING_ROLES.get(item[0][:1], ""))),
        Column[Any]("COMMAND", 20, lambda item: item[0][1:], most=200),
    ]

    def opens(item: tuple[str, list[Row]]) -> tuple[str, Test]:
        return item[0][1:], lambda row: item[0] in row.findings.split("\n")

    return _counted(
        "classes",
        by_finding(rows),
        len(rows),
        columns,
        opens=opens,
        empty="No missed, forbidden or extraneous command. It takes a rubric to tell.",
    )


def causes_sheet(rows: list[Row]) -> Sheet:
    def opens(item: tuple[str, list[Row]]) -> tuple[str, Test]:
        return item[0], lambda row: row.failing and cause_key(row) == item[0]

    columns = [Column[Any]("CAUSE", 20, lambda item: item[0], most=200)]
    return _counted(
        "causes", by_cause(rows), sum(row.failing for row in rows), columns, opens=opens, empty="Nothing failed."
    )


def runs_sheet(rows: list[Row], include_errors: bool, pair: list[RunKey]) -> Sheet:
    runs = split(rows, _run_of)
    if len(pair) == 2:
        compared = compare_runs(runs.get(pair[0], []), runs.get(pair[1], []), include_errors)

        def opens(one: Any) -> tuple[str, Test]:
            return one.task, lambda row: _run_of(row) in pair and task_key(row) == one.task

        return Sheet("runs", compared, comparison_columns(), opens, lambda one: _examples(one.rows))
    totals = {key: total(members, include_errors) for key, members in runs.items()}
    columns = [
        Column[RunKey]("RUN", 20, lambda key: os.path.basename(key[0]), most=44, keep_end=True),
        Column[RunKey]("MODEL", 14, lambda key: (key[1], "muted"), most=34, keep_end=True),
        Column[RunKey]("MEAN PASS", 16, lambda key: brief(totals[key])),
    ]
    return Sheet(
        "runs",
        sorted(runs),
        columns,
        lambda key: (os.path.basename(key[0]), lambda row: _run_of(row) == key),
        lambda key: iter([line(short_path(key[0])), Line(totals_spans(totals[key]))]),
    )
