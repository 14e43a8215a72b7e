"""The tables behind the tabs of Totals."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from cube_tui.model.natural_order import natural_key
from cube_tui.model.totals import Group
from cube_tui.protocol.answers import Findings, Groups
from cube_tui.protocol.requests import Match
from cube_tui.render.columns import Column
from cube_tui.render.groups import brief, group_columns, group_lines, value_text
from cube_tui.render.lines import Line, Span, line
from cube_tui.render.marks import percent
from cube_tui.scoring.rows import FINDINGS
from cube_tui.text import NOTHING

Opens = tuple[str, tuple[Match, ...]]  # a title, and what its episodes have in common
_SELF_EVIDENT = ("scenario", "task", "model", "agent", "variant", "run", "status")
_FINDING_ROLES = {"m": "warning", "f": "bad", "x": "info"}


@dataclass
class Sheet:
    """One tab's table. With no `detail`, a line's first episodes are shown."""

    tab: str = ""
    items: Sequence[Any] = ()
    columns: Sequence[Column[Any]] = ()
    opens: Callable[[Any], Opens] = lambda _: ("", ())
    detail: Callable[[Any], Iterator[Line]] | None = None
    empty: str = "No episodes."
    models: list[str] = field(default_factory=list)


def _in_group(group: Group) -> Opens:
    title = " ".join(
        f"{name} " * (name not in _SELF_EVIDENT) + value_text(group, name)
        for name, value in group.by.items()
        if value is not None
    )
    return title or NOTHING, tuple(Match(name, (value,)) for name, value in group.by.items())


def groups_sheet(answer: Groups) -> Sheet:
    return Sheet("groups", answer.groups, group_columns(answer.groups), _in_group, group_lines)


def matrix_sheet(answer: Groups, chosen: int) -> Sheet:
    """From groups by scenario, variant, model and agent."""
    cells: dict[str, dict[str, Group]] = {}
    for group in answer.groups:
        scenario, model = (
            " ".join(filter(None, (group.by[name] for name in names)))
            for names in (("scenario", "variant"), ("model", "agent"))
        )
        cells.setdefault(scenario, {})[model] = group
    models = sorted({model for groups in cells.values() for model in groups}, key=natural_key)
    current = models[min(chosen, len(models) - 1)] if models else ""

    def cell(model: str, scenario: str) -> Span:
        group = cells[scenario].get(model)
        return brief(group.totals if group else None)

    def detail(scenario: str) -> Iterator[Line]:
        group = cells[scenario].get(current)
        yield from group_lines(group) if group else [line((f"{current} has no episode of {scenario}.", "muted"))]

    def opens(scenario: str) -> Opens:
        group = cells[scenario].get(current)
        return f"{scenario} {current}", _in_group(group)[1] if group else (Match("scenario", ()),)

    columns = [
        Column[str](
            "SCENARIO", 16, lambda scenario: scenario or NOTHING, most=max(map(len, cells), default=0), keep_end=True
        )
    ]
    for index, model in enumerate(models):  # those far from the chosen one give way
        title = f"{'▸' * (model == current)}{model or NOTHING}"
        columns.append(Column(title, 12, partial(cell, model), most=len(title), rank=abs(index - chosen)))
    return Sheet("matrix", list(cells), columns, opens, detail, models=models)


def _counted(tab: str, items: list[tuple[str, int]], of: int, columns: list[Column[Any]], **more: Any) -> Sheet:
    share = [
        Column[Any]("EPISODES", 8, lambda item: f"{item[1]:,}", right=True),
        Column[Any](f"OF {of:,}", 4 + len(f"{of:,}"), lambda item: (percent(item[1] / of), "muted"), right=True),
    ]
    return Sheet(tab, items, [*share, *columns], **more)


def classes_sheet(answer: Findings) -> Sheet:
    columns = [
        Column[Any]("CLASS", 10, lambda item: (FINDINGS.get(item[0][:1], ""), _FINDING_ROLES.get(item[0][:1], ""))),
        Column[Any]("COMMAND", 20, lambda item: item[0][1:], most=200),
    ]
    return _counted(
        "classes",
        answer.counts,
        answer.totals.n,
        columns,
        opens=lambda item: (item[0][1:], (Match("finding", (item[0],)),)),
        empty="No missed, forbidden or extraneous command. It takes a rubric to tell.",
    )


def causes_sheet(answer: Groups, failing: Match) -> Sheet:
    return _counted(
        "causes",
        [(group.by["cause"], group.totals.n) for group in answer.groups],
        answer.totals.n,
        [Column[Any]("CAUSE", 20, lambda item: item[0], most=200)],
        opens=lambda item: (item[0], (failing, Match("cause", (item[0],)))),
        empty="Nothing failed.",
    )
