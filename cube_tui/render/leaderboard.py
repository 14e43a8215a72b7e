"""Many sides: the leaderboard, and the grid of tasks by side."""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import takewhile

from cube_tui.compare.differences import upward
from cube_tui.compare.messages import GridRow, Leaderboard, Side, Standing
from cube_tui.render.columns import Column
from cube_tui.render.comparison import detectable_text, effort_columns, partial_span, sized, trials_span, widest
from cube_tui.render.intervals import Scale, difference_span, interval_text, mean_interval_text
from cube_tui.render.lines import Line, Span, fit, line
from cube_tui.text import NOTHING, count, duration, money, score_text

CORRECTED = "BEHIND is paired by task. * is a clear gap, allowing for the number of runs."
_WORD_OR_GAP = re.compile(r"\d+(?:\.\d+)+\w*|[^\W_]+|.", re.DOTALL)
_TITLE_WIDTH = 9  # that a run keeps in the grid, however many there are


def headline_lines(answer: Leaderboard) -> Iterator[Line]:
    ranked = [standing for standing in answer.standings if standing.rank]
    if len(ranked) < 2:
        yield line(("No two runs have scored the same tasks, so none is ranked.", "strong"))
        return
    first, sides = answer.sides[ranked[0].side], [answer.sides[standing.side] for standing in ranked]
    level = [standing for standing in ranked[1:] if standing.behind.sign != -upward(answer.better)]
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


def standing_columns(answer: Leaderboard, drawn: int = 15) -> list[Column[Standing]]:
    standings, longest = answer.standings, widest([side.name for side in answer.sides], "RUN")
    scale = Scale.of_scores(side.score for side in answer.sides)

    def side(standing: Standing) -> Side:
        return answer.sides[standing.side]

    def behind(standing: Standing) -> Span:
        if standing is standings[0] or not standing.behind.tasks or not standings[0].rank:
            return "", ""
        text, role = difference_span(standing.behind)
        return text + ("*" if standing.behind.sign else " "), role

    def drawing(standing: Standing) -> list[Span]:
        return scale.draw(side(standing).score, drawn, "accent" if standing.rank else "muted")

    def model(standing: Standing) -> str:
        return "" if side(standing).model in side(standing).name else side(standing).model

    axis = f"{scale.low:.3g}".ljust(drawn // 2) + f"{scale.high:.3g}".rjust(drawn - drawn // 2)
    return [
        *sized("#", standings, lambda standing: (str(standing.rank or NOTHING), "muted"), right=True),
        Column("RUN", min(14, longest), lambda one: side(one).name, most=longest, wish=min(20, longest), keep_end=True),
        *sized("MODEL", standings, model, rank=5),
        *sized("DONE", standings, lambda standing: partial_span(side(standing)), right=True),
        *sized("TASKS", standings, lambda standing: f"{side(standing).score.tasks:,}", right=True, rank=1),
        *sized("MEAN", standings, lambda standing: (score_text(side(standing).score.mean), "strong"), right=True),
        *sized("95% INTERVAL", standings, lambda one: mean_interval_text(side(one).score), right=True, rank=2),
        *[Column(axis, drawn, drawing, rank=1)] * bool(drawn),
        *sized("BEHIND", standings, behind, right=True),
        *sized("ERRORS", standings, lambda one: (f"{side(one).errors or ''}", "warning"), right=True, rank=4),
        *effort_columns(standings, side),
    ]


def _cell(side: int, row: GridRow) -> Span:
    trials = row.cells.get(side)
    if trials is None:
        return NOTHING, "muted"
    text, role = trials_span(trials)
    if not trials.scored:
        return text[0], role
    if not trials.graded:
        return text, role
    is_plain = trials.n == 1 and trials.mean == trials.passed
    return text[0] if is_plain else text if trials.n == 1 else f"{text[0]} {text.rpartition(' ')[2]}", role


def _shared_length(lists: Sequence[Sequence[str]]) -> int:
    return sum(1 for _ in takewhile(lambda words: len(set(words)) == 1, zip(*lists, strict=False)))


def _telling_parts(names: Sequence[str]) -> list[str]:
    """Without the words that all begin or end with, as the checkpoints of one model do."""
    words = [_WORD_OR_GAP.findall(name) for name in names]
    lead = _shared_length(words)
    tail = _shared_length([own[lead:][::-1] for own in words])
    parts = ["".join(own[lead : len(own) - tail]) for own in words]
    return parts if all(parts) else list(names)


def _places(answer: Leaderboard) -> Iterator[tuple[str, Standing]]:
    return ((str(standing.rank or NOTHING), standing) for standing in answer.standings)


def grid_columns(answer: Leaderboard, rows: Sequence[GridRow], first: int = 0) -> list[Column[GridRow]]:
    """From the `first` run on. Each is headed by what tells its name from the others, after its rank."""
    longest = widest([row.name for row in rows], "TASK")

    def solved(row: GridRow) -> Span:
        if not row.graded_by:
            return NOTHING, "muted"
        return (f"{row.solved_by} of {row.graded_by}", "") if row.solved_by else ("nobody", "bad strong")

    columns = [
        Column[GridRow]("TASK", min(20, longest), lambda row: row.name, most=longest, keep_end=True),
        *sized("SOLVED BY", rows, solved),
    ]
    shown = [(place, standing.side) for place, standing in _places(answer) if standing.in_grid]
    names = _telling_parts([answer.sides[side].name for _, side in shown])
    for (place, side), name in list(zip(shown, names, strict=True))[first:]:
        cell, title = partial(_cell, side), f"#{place} {name}" if place != NOTHING else name
        width = max(widest([cell(row)[0] for row in rows]), min(_TITLE_WIDTH, widest([title])))
        columns.append(Column(title, width, cell, most=widest([title]), rank=1))
    return columns


def standing_lines(answer: Leaderboard, standing: Standing) -> Iterator[Line]:
    side, first, behind = answer.sides[standing.side], answer.standings[0], standing.behind
    interval = f", 95% from {mean_interval_text(side.score)}" if side.score.interval else ""
    passed = f"; {side.passed:,} of {side.graded:,} passed" if side.graded else ""
    yield line(f"Mean {score_text(side.score.mean)} over {count(side.score.tasks, 'task')}{interval}{passed}.")
    effort = [(side.mean_steps, "{:,.1f} steps".format), (side.mean_seconds, duration), (side.mean_cost, money)]
    if taken := ", ".join(show(value) for value, show in effort if value):
        yield line(f"An episode takes {taken}.")
    if standing is not first and first.rank and behind.tasks:
        interval = f", 95% from {interval_text(behind)}" if behind.interval else ""
        yield line(
            f"Against {answer.sides[first.side].name} on {count(behind.tasks, 'task')}: ",
            difference_span(behind),
            f"{interval}.",
        )
    yield line((CORRECTED, "muted"))


def grid_lines(answer: Leaderboard, row: GridRow) -> Iterator[Line]:
    """Every run by its whole name, which the grid may have no room for."""
    played = [(place, one.side) for place, one in _places(answer) if one.side in row.cells]
    width = widest([answer.sides[side].name for _, side in played])
    for place, side in played:
        yield line((f"{place:>2} ", "muted"), fit(answer.sides[side].name, width + 2), trials_span(row.cells[side]))
