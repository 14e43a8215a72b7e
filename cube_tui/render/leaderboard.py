"""This module shows many sides at once: the leaderboard, and the grid of tasks by side."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import takewhile

from cube_tui.compare.differences import gain_sign
from cube_tui.compare.messages import GridRow, Leaderboard, Side, Standing
from cube_tui.render.columns import Column, sized
from cube_tui.render.comparison import SIDE_DONE, SIDE_NAME, detectable_text, effort_columns, trials_span
from cube_tui.render.intervals import Interval, Scale, difference_span, interval_text, mean_interval_text
from cube_tui.render.lines import Line, Span, cells, fit, line
from cube_tui.text import NOTHING, count, duration, money, score_text

CORRECTED = "BEHIND is paired by task. * is a clear gap, allowing for the number of runs."
_WORD_OR_GAP = re.compile(r"\d+(?:\.\d+)+\w*|[^\W_]+|.", re.DOTALL)
_TITLE_WIDTH = 9  # A run keeps this much of its title in the grid, however many runs there are.


def headline_lines(answer: Leaderboard) -> Iterator[Line]:
    ranked = [standing for standing in answer.standings if standing.rank]
    if len(ranked) < 2:
        yield line(("No two runs have scored the same tasks, so none is ranked.", "strong"))
        return
    first, sides = answer.sides[ranked[0].side], [answer.sides[standing.side] for standing in ranked]
    level = [standing for standing in ranked[1:] if standing.behind.sign != -gain_sign(answer.better)]
    so_far = " so far" if any(side.partial or side.is_live for side in sides) else ""
    ahead = "ahead of" if answer.better else "above"
    if not level:
        best, role = ("best", "good") if answer.better else ("highest", "info")
        yield line((f"{first.name} is {best}{so_far},", f"{role} strong"), f" clearly {ahead} each of the others.")
        return
    others = answer.sides[level[0].side].name + (f" or {len(level) - 1:,} more" if len(level) > 1 else "")
    unclear = "No clear winner" if answer.better else "None is clearly highest"
    yield line((f"{unclear}{so_far}:", "strong"), f" {first.name} is not clearly {ahead} {others}.")
    if detectable := detectable_text(level[0].behind):
        yield line(detectable)


def unsolved_text(answer: Leaderboard) -> str:
    if answer.unsolved:
        return f"Nobody solves {answer.unsolved:,} of {count(answer.size, 'task')}."
    if not any(side.graded for side in answer.sides):
        return "These scores give no task a pass or a fail."
    return "Every task with a score is solved by some run."


def standing_columns(answer: Leaderboard, drawn: int = 15, with_effort: bool = True) -> list[Column[Standing]]:
    """Return the leaderboard's columns. `drawn` is the width of the intervals' drawing, and 0 leaves that out."""
    standings = answer.standings
    scale = Scale.of_scores(side.score for side in answer.sides)

    def side(standing: Standing) -> Side:
        return answer.sides[standing.side]

    def behind(standing: Standing) -> Span:
        if standing is standings[0] or not standing.behind.tasks or not standings[0].rank:
            return "", ""
        text, role = difference_span(standing.behind)
        return text + ("*" if standing.behind.sign else " "), role

    def drawing(standing: Standing) -> Interval:
        return Interval(side(standing).score, scale, "accent" if standing.rank else "muted")

    def model(standing: Standing) -> str:
        return "" if side(standing).model in side(standing).name else side(standing).model

    columns: list[Column[Standing]] = [
        Column("#", lambda standing: (str(standing.rank or NOTHING), "muted"), right=True),
        SIDE_NAME.flexible(answer.sides, 14, preferred=20).of(side),
        Column("MODEL", model, drop_order=5),
        SIDE_DONE.of(side),
        Column("TASKS", lambda standing: f"{side(standing).score.tasks:,}", right=True, drop_order=1),
        Column("MEAN", lambda standing: (score_text(side(standing).score.mean), "strong"), right=True),
        Column("95% INTERVAL", lambda standing: mean_interval_text(side(standing).score), right=True, drop_order=2),
    ]
    if drawn:
        axis = f"{scale.low:.3g}".ljust(drawn // 2) + f"{scale.high:.3g}".rjust(drawn - drawn // 2)
        columns.append(Column(axis, drawing, drawn, drop_order=1))
    columns += [
        Column("BEHIND", behind, right=True),
        Column("ERRORS", lambda standing: (f"{side(standing).errors or ''}", "warning"), right=True, drop_order=4),
    ]
    if with_effort:
        columns += effort_columns(standings, side)
    return sized(columns, standings)


def _cell(side: int, row: GridRow) -> Span:
    trials = row.cells.get(side)
    if trials is None:
        return NOTHING, "muted"
    text, role = trials_span(trials)
    if not trials.scored:
        return text[0], role
    if not trials.graded:
        return text, role
    mark = text[0]
    if trials.n > 1:
        return f"{mark} {text.rpartition(' ')[2]}", role
    # A score of exactly 0 or 1 says no more than the mark.
    return mark if trials.mean == trials.passed else text, role


def _shared_length(lists: Sequence[Sequence[str]]) -> int:
    return sum(1 for _ in takewhile(lambda words: len(set(words)) == 1, zip(*lists, strict=False)))


def _distinct_parts(names: Sequence[str]) -> list[str]:
    """Return the names without the words that all begin or end with, as the checkpoints of one model do."""
    words = [_WORD_OR_GAP.findall(name) for name in names]
    lead = _shared_length(words)
    tail = _shared_length([own[lead:][::-1] for own in words])
    parts = ["".join(own[lead : len(own) - tail]) for own in words]
    return parts if all(parts) else list(names)


def _places(answer: Leaderboard) -> Iterator[tuple[str, Standing]]:
    return ((str(standing.rank or NOTHING), standing) for standing in answer.standings)


def grid_columns(answer: Leaderboard, rows: Sequence[GridRow], first: int = 0) -> list[Column[GridRow]]:
    """Return the grid's columns from the `first` run on.

    Each run is headed by its rank, and by what tells its name from the others.
    """

    def solved(row: GridRow) -> Span:
        if not row.graded_by:
            return NOTHING, "muted"
        return (f"{row.solved_by} of {row.graded_by}", "") if row.solved_by else ("nobody", "bad strong")

    columns = [
        Column[GridRow]("TASK", lambda row: row.name, keep_end=True).flexible(rows, 20),
        *sized([Column("SOLVED BY", solved)], rows),
    ]
    shown = [(place, standing.side) for place, standing in _places(answer) if standing.in_grid]
    names = _distinct_parts([answer.sides[side].name for _, side in shown])
    for (place, side), name in list(zip(shown, names, strict=True))[first:]:
        title = name if place == NOTHING else f"#{place} {name}"
        column = Column(title, partial(_cell, side), max_width=cells(title), drop_order=1)
        columns.append(replace(column, width=max(column.content_width(rows), min(_TITLE_WIDTH, cells(title)))))
    return columns


def standing_lines(answer: Leaderboard, standing: Standing) -> Iterator[Line]:
    side, first, behind = answer.sides[standing.side], answer.standings[0], standing.behind
    interval = f", 95% from {mean_interval_text(side.score)}" if side.score.interval else ""
    passed = f"; {side.passed:,} of {side.graded:,} passed" if side.graded else ""
    yield line(f"Mean {score_text(side.score.mean)} over {count(side.score.tasks, 'task')}{interval}{passed}.")
    effort = [(side.mean_steps, "{:,.1f} steps".format), (side.mean_seconds, duration), (side.mean_cost, money)]
    taken = ", ".join(show(value) for value, show in effort if value)
    if taken:
        yield line(f"An episode takes {taken}.")
    if standing is not first and first.rank and behind.tasks:
        interval = f", 95% from {interval_text(behind)}" if behind.interval else ""
        yield line(
            f"Against {answer.sides[first.side].name} on {count(behind.tasks, 'task')}: ",
            difference_span(behind),
            f"{interval}.",
        )
    if len(answer.standings) > 1:
        yield line((CORRECTED, "muted"))


def grid_lines(answer: Leaderboard, row: GridRow) -> Iterator[Line]:
    """Yield a line for each run at one task, with its whole name, which the grid may have no room for."""
    played = [(place, one.side) for place, one in _places(answer) if one.side in row.cells]
    width = max((cells(answer.sides[side].name) for _, side in played), default=0)
    for place, side in played:
        yield line((f"{place:>2} ", "muted"), fit(answer.sides[side].name, width + 2), trials_span(row.cells[side]))
