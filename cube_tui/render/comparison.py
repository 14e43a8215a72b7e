"""Two sides compared: the verdict in words, and the tables of sides, groups and tasks."""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from operator import attrgetter
from typing import Any

from cube_tui.compare.differences import Difference, change_word, upward
from cube_tui.compare.messages import Comparison, GroupChange, Kind, Side, Split, TaskChange, Trials
from cube_tui.model.measure import Direction
from cube_tui.render.columns import Column
from cube_tui.render.intervals import Scale, difference_span, digits_of, interval_text, p_text, role_of, signed
from cube_tui.render.lines import Line, Span, bar, cells, line
from cube_tui.render.marks import percent, state_span
from cube_tui.text import NOTHING, as_text, count, duration, money, score_text, shorten

CORRECTED = "Verdicts allow for the number of groups; each interval stands alone."
LIVE = "Until both runs end, the interval is wider, so that it is safe to watch."
Labelled = tuple[str, Side]


def widest(texts: Sequence[str], title: str = "") -> int:
    return max(map(cells, [title, *texts]))


def sized(title: str, items: Sequence[Any], cell: Any, **options: Any) -> list[Column[Any]]:
    """A column as wide as its contents, or none if it has none."""
    column = Column[Any](title, 0, cell)
    texts = [column.span(item)[0] for item in items]
    return [Column(title, widest(texts, title), cell, **options)] if any(texts) else []


def kind_word(kind: Kind, better: Direction) -> str:
    """Return what B is at a task of that kind: worse or better, or else lower or higher."""
    if kind in ("regressed", "improved"):
        return change_word(upward(better) * (1 if kind == "improved" else -1), better)
    return "lost to errors" if kind == "errors" else kind


def _verdict_line(difference: Difference, is_unfinished: bool) -> Line:
    figure = difference_span(difference)[0]
    if not difference.tasks:
        return line(("No task has a score in both.", "warning strong"))
    if difference.interval is None:
        return line(("No clear difference:", "strong"), f" B − A is {figure}, and one task gives no interval.")
    words = difference.verdict[0].upper() + difference.verdict[1:] + (" so far" if is_unfinished else "")
    spread = f"95% from {interval_text(difference)}"
    return line((f"{words}:", f"{role_of(difference)} strong"), f" B − A is {figure}, {spread}.")


def detectable_text(difference: Difference) -> str:
    """Return a sentence on how large a gap could be hiding behind "no clear difference"."""
    if difference.sign or difference.interval is None:
        return ""
    if difference.detectable is None:
        return f"{difference.tasks:,} tasks are too few to show a gap of any size."
    digits = max(2, 1 - math.floor(math.log10(difference.detectable * 5)))
    gap = f"{difference.detectable:,.{digits}f}"
    return f"The smallest gap that these {difference.tasks:,} tasks could have shown is about {gap}."


def verdict_lines(answer: Comparison) -> Iterator[Line]:
    """Yield the verdict, and then what limits it."""
    difference = answer.difference
    yield _verdict_line(difference, difference.is_live or any(side.partial for side in answer.sides))
    if detectable := detectable_text(difference):
        yield line(detectable)
    if difference.is_live and difference.interval:
        yield line((LIVE, "muted"))


def _listed(parts: Sequence[str]) -> str:
    return ", ".join(parts[:-1]) + " and " * (len(parts) > 1) + "".join(parts[-1:])


def left_out_line(answer: Comparison) -> Line | None:
    episodes = [
        _listed([count(n, why) if why == "error" else f"{n:,} {why}" for why, n in reasons.items()]) + f" in {label}"
        for label, side in zip("AB", answer.sides, strict=True)
        if (reasons := {why: n for why, n in side.left_out.items() if why != "incomplete"})
    ]
    tasks = [f"{count(number, 'task')} {why}" for why, number in answer.unpaired.items()]
    parts = "; ".join(filter(None, (", ".join(episodes), ", ".join(tasks))))
    return line(("Left out: ", "warning"), f"{parts}.") if parts else None


def value_text(value: Any) -> str:
    return NOTHING if value is None else f"{value:.10g}" if isinstance(value, float) else as_text(value)


def _brief(field: str, value: Any, difference: Difference) -> str:
    of = "" if isinstance(value, str) else f"{shorten(field, 16)}="  # "better at true" would say nothing
    return f"{of}{shorten(value_text(value), 24)} ({difference_span(difference)[0]})"


def split_line(split: Split) -> Line:
    spans: list[Span] = []
    for wanted in (1, -1):
        clear = [(value, one) for value, one in split.clear if one.sign * upward(one.better) == wanted]
        shown = [_brief(split.field, *group) for group in clear[:2]] + [f"{len(clear) - 2:,} more"] * (len(clear) > 2)
        if shown:
            first = clear[0][1]
            words = f"{change_word(first.sign, first.better)} at {_listed(shown)}"
            spans += [(", " if spans else "B is ", ""), (words, role_of(first))]
    return Line([(f"By {split.field}: ", "strong"), *spans, (".", "")])


def caveat_lines(caveats: Sequence[str]) -> Iterator[Line]:
    return (line((f"! {caveat}", "warning")) for caveat in caveats)


def effort_columns(items: Sequence[Any], side_of: Any) -> list[Column[Any]]:
    """What an episode takes on average, and what the whole side has cost."""

    def column(title: str, attribute: str, show: Any, rank: int) -> list[Column[Any]]:
        def cell(item: Any) -> str:
            value = getattr(side_of(item), attribute)
            return "" if value is None else str(show(value))

        is_recorded = any(getattr(side_of(item), attribute) for item in items)
        return sized(title, items, cell, right=True, rank=rank) if is_recorded else []

    return [
        *column("STEPS", "mean_steps", "{:,.1f}".format, 2),
        *column("TIME", "mean_seconds", duration, 7),
        *column("TOKENS", "mean_tokens", "{:,.0f}".format, 6),
        *column("COST EACH", "mean_cost", money, 2),
        *column("SPENT", "cost", money, 5),
    ]


def partial_span(side: Side) -> Span:
    return str(side.partial or ""), "warning strong"


def side_columns(answer: Comparison) -> list[Column[Labelled]]:
    items, digits = list(zip("AB", answer.sides, strict=True)), digits_of(answer.difference)
    longest = widest([side.name for side in answer.sides])

    def passed(item: Labelled) -> str:
        side = item[1]
        return f"{side.passed:,}/{side.graded:,} {percent(side.passed / side.graded):>4}" if side.graded else ""

    def mean(item: Labelled) -> Span:
        value = item[1].score.mean
        return score_text(value) if digits == 2 or value is None else f"{value:.{digits}f}", "strong"

    def share(item: Labelled) -> list[Span]:
        return bar(item[1].passed / item[1].graded if item[1].graded else None, 10, "good")

    return [
        Column("", 1, lambda item: (item[0], "accent strong")),
        Column("RUN", min(16, max(3, longest)), lambda item: item[1].name, most=longest, wish=longest, keep_end=True),
        *sized("MODEL", items, lambda item: item[1].model, rank=3),
        *sized("DONE", items, lambda item: partial_span(item[1]), right=True),
        *sized("MEAN", items, mean, right=True),
        *sized("PASSED", items, passed, right=True, rank=1),
        *[Column("", 10, share, rank=4)] * any(side.graded for side in answer.sides),
        *effort_columns(items, lambda item: item[1]),
    ]


def group_name(group: GroupChange) -> str:
    return " · ".join(map(value_text, group.by.values()))


def group_columns(answer: Comparison, drawn: int = 21) -> list[Column[GroupChange]]:
    groups, title = answer.groups, " · ".join(answer.by).upper()
    scale, longest = Scale.around_zero(group.difference for group in groups), widest([*map(group_name, groups)], title)
    left, right = (change_word(sign, answer.better).upper() for sign in (-1, 1))
    axis = f"{left:<{drawn // 2}}0{right:>{drawn // 2}}"
    digits = min(3, max((digits_of(group.difference) for group in groups), default=2))  # alike, so that they line up

    def verdict(group: GroupChange) -> Span:
        one = group.difference
        if one.sign:
            return one.verdict, role_of(one)
        if one.is_clear_only_alone:
            return "could be chance", "muted"
        return "too few tasks" if one.detectable is None else one.verdict, "muted"

    return [
        Column(title, min(12, longest), group_name, most=longest, wish=min(24, longest), keep_end=True),
        *sized("TASKS", groups, lambda group: f"{group.difference.tasks:,}", right=True),
        *sized("A", groups, lambda group: score_text(group.a), right=True, rank=2),
        *sized("B", groups, lambda group: score_text(group.b), right=True, rank=2),
        *sized("B − A", groups, lambda group: difference_span(group.difference, digits), right=True),
        *sized(
            "95% INTERVAL", groups, lambda one: interval_text(one.difference, fewest_digits=digits), right=True, rank=1
        ),
        *[Column[GroupChange](axis, drawn, lambda one: scale.draw(one.difference, drawn, role_of(one.difference)))]
        * bool(drawn),
        *sized("VERDICT", groups, verdict, rank=3),
    ]


def group_lines(group: GroupChange) -> Iterator[Line]:
    difference = group.difference
    yield _verdict_line(difference, difference.is_live)
    tasks = ", ".join(f"{n:,} {kind_word(kind, difference.better)}" for kind, n in group.counts.items() if n)
    p = f"  {p_text(difference.corrected_p)}, allowing for the number of groups" if difference.interval else ""
    yield line(f"Tasks: {tasks}.", (p, "muted"))
    yield line(detectable_text(difference))


def trials_span(trials: Trials) -> Span:
    """One episode by its score, and several also by how many pass."""
    if not trials.n:
        return NOTHING, "muted"
    if not trials.scored:
        return state_span("error" if trials.errors else trials.row.status.value if trials.row else "unscored")
    if not trials.graded:
        return score_text(trials.mean) + ("!" if trials.errors else ""), ""
    mark, role = (
        ("✓", "good") if trials.passed >= trials.graded else ("~", "warning") if trials.passed else ("✗", "bad")
    )
    passes = f" {trials.passed}/{trials.graded}" * (trials.n > 1) + "!" * bool(trials.errors)
    return f"{mark} {score_text(trials.mean)}{passes}", role


def _why(better: Direction, task: TaskChange) -> str:
    """Of the side that did worse, or that has no score."""
    of_a = not task.a.scored and bool(task.a.n) if task.change is None else task.change * upward(better) > 0
    row = (task.a if of_a else task.b).row
    if task.change is None and row and row.reason:
        return f"{'A' if of_a else 'B'}: {row.reason}"
    return row.reason if row and task.change is not None else ""


def task_columns(tasks: Sequence[TaskChange], better: Direction) -> list[Column[TaskChange]]:
    longest, reason = widest([task.name for task in tasks], "TASK"), partial(_why, better)
    gains = [(task.change or 0) * upward(better) for task in tasks] if better else []
    why = "WHY A DID WORSE" if min(gains, default=0) > 0 else "WHY B DID WORSE" if any(gains) else "WHY"

    def change(task: TaskChange) -> Span:
        if not task.change:
            return "", ""
        role = "good" if task.change * upward(better) > 0 else "bad"
        return signed(task.change, 2 if abs(task.change) >= 0.005 else 4), role if better else ""

    def both(title: str, attribute: str, show: Any, rank: int) -> list[Column[TaskChange]]:
        """A's and B's, with the arrows one above the other."""
        values = attrgetter(f"a.{attribute}", f"b.{attribute}")
        known = [pair for pair in map(values, tasks) if None not in pair]
        width = widest([show(after) for _, after in known])

        def cell(task: TaskChange) -> str:
            before, after = values(task)
            return "" if None in (before, after) else f"{show(before)} → {show(after):<{width}}"

        return sized(title, tasks, cell, right=True, rank=rank) if any(map(any, known)) else []

    return [
        Column("TASK", min(16, longest), lambda task: task.name, most=longest, wish=min(32, longest), keep_end=True),
        *sized("A", tasks, lambda task: trials_span(task.a)),
        *sized("B", tasks, lambda task: trials_span(task.b)),
        *sized("B − A", tasks, change, right=True),
        *both("STEPS", "steps", lambda steps: f"{steps:.1f}".removesuffix(".0"), 2),
        *both("COST", "cost", money, 3),
        *[Column(why, len(why), reason, most=200, wish=44, rank=1)] * any(map(reason, tasks)),
    ]
