"""Two sides compared: the verdict in words, and the tables of sides, groups and tasks."""

from collections.abc import Iterator, Sequence
from operator import attrgetter
from typing import Any

from cube_tui.protocol.comparing import Comparison, GroupChange, Side, Split, TaskChange, Trials
from cube_tui.render.columns import Column
from cube_tui.render.intervals import Scale, difference_span, digits_of, interval_text, p_text, role_of, signed
from cube_tui.render.lines import Line, Span, bar, cells, line
from cube_tui.render.marks import percent, state_span
from cube_tui.scoring.estimates import OVERCONFIDENT, Estimate
from cube_tui.text import NOTHING, as_text, count, duration, money, score_text, shorten

UNCORRECTED = "Intervals are not corrected for the number of groups."
Labelled = tuple[str, Side]


def widest(texts: Sequence[str], title: str = "") -> int:
    return max(map(cells, [title, *texts]))


def sized(title: str, items: Sequence[Any], cell: Any, **options: Any) -> list[Column[Any]]:
    """A column as wide as its contents, or none if it has none."""
    column = Column[Any](title, 0, cell)
    texts = [column.span(item)[0] for item in items]
    return [Column(title, widest(texts, title), cell, **options)] if any(texts) else []


def verdict_line(answer: Comparison) -> Line:
    difference = answer.difference
    figure = difference_span(difference)[0]
    if not difference.tasks:
        return line(("No task has a score in both.", "warning strong"))
    if difference.interval is None:
        return line(("No clear difference:", "strong"), f" B − A is {figure}, and one task gives no interval.")
    words = difference.verdict[0].upper() + difference.verdict[1:]
    so_far = " so far" * any(side.partial for side in answer.sides)
    is_a_tie = difference.interval == (0, 0)
    spread = f" on each of {difference.tasks:,} tasks" if is_a_tie else f", 95% from {interval_text(difference)}"
    return line((f"{words}{so_far}:", f"{role_of(difference)} strong"), f" B − A is {figure}{spread}.")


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


def _brief(field: str, value: Any, difference: Estimate) -> str:
    alike = f" on all {difference.tasks} tasks" * difference.is_overconfident
    of = "" if isinstance(value, str) else f"{shorten(field, 16)}="  # "better at true" would say nothing
    return f"{of}{shorten(value_text(value), 24)} ({difference_span(difference)[0]}{alike})"


def split_line(split: Split) -> Line:
    spans: list[Span] = []
    for sign, words, role in ((1, "better", "good"), (-1, "worse", "bad")):
        clear = [group for group in split.clear if group[1].sign == sign]
        shown = [_brief(split.field, *group) for group in clear[:2]] + [f"{len(clear) - 2:,} more"] * (len(clear) > 2)
        if shown:
            spans += [(", " if spans else "B is ", ""), (f"{words} at {_listed(shown)}", role)]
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
        return f"{side.passed:,}/{side.scored:,} {percent(side.passed / side.scored):>4}" if side.scored else ""

    def mean(item: Labelled) -> Span:
        value = item[1].score.mean
        return score_text(value) if digits == 2 or value is None else f"{value:.{digits}f}", "strong"

    def share(item: Labelled) -> list[Span]:
        return bar(item[1].passed / item[1].scored if item[1].scored else None, 10, "good")

    return [
        Column("", 1, lambda item: (item[0], "accent strong")),
        Column("RUN", min(16, max(3, longest)), lambda item: item[1].name, most=longest, wish=longest, keep_end=True),
        *sized("MODEL", items, lambda item: item[1].model, rank=3),
        *sized("DONE", items, lambda item: partial_span(item[1]), right=True),
        *sized("MEAN", items, mean, right=True),
        *sized("PASSED", items, passed, right=True, rank=1),
        *[Column("", 10, share, rank=4)] * bool(answer.difference.tasks),
        *effort_columns(items, lambda item: item[1]),
    ]


def group_name(group: GroupChange) -> str:
    return " · ".join(map(value_text, group.by.values()))


def group_columns(answer: Comparison, drawn: int = 21) -> list[Column[GroupChange]]:
    groups, title = answer.groups, " · ".join(answer.by).upper()
    scale, longest = Scale.around_zero(group.difference for group in groups), widest([*map(group_name, groups)], title)
    axis = f"{'WORSE':<{drawn // 2}}0{'BETTER':>{drawn // 2}}"
    digits = min(3, max((digits_of(group.difference) for group in groups), default=2))  # alike, so that they line up

    def verdict(group: GroupChange) -> Span:
        one = group.difference
        words = "too few tasks" if one.se is None else one.verdict + ", on few tasks" * one.is_overconfident
        return words, role_of(one) or "muted"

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
    yield verdict_line(Comparison(difference=difference))
    words = {"regressed": "worse", "improved": "better", "errors": "lost to errors"}
    tasks = ", ".join(f"{number:,} {words.get(kind, kind)}" for kind, number in group.counts.items() if number)
    yield line(f"Tasks: {tasks}.", (f"  {p_text(difference.p)}", "muted"))
    yield line((OVERCONFIDENT, "warning") if difference.is_overconfident else (UNCORRECTED, "muted"))


def trials_span(trials: Trials) -> Span:
    """One episode by its score, and several also by how many pass."""
    if not trials.n:
        return NOTHING, "muted"
    if not trials.scored:
        return state_span("error" if trials.errors else trials.row.status.value if trials.row else "unscored")
    mark, role = (
        ("✓", "good") if trials.passed >= trials.scored else ("~", "warning") if trials.passed else ("✗", "bad")
    )
    passes = f" {trials.passed}/{trials.scored}" * (trials.n > 1) + "!" * bool(trials.errors)
    return f"{mark} {score_text(trials.mean)}{passes}", role


def _why(task: TaskChange) -> str:
    """Of the side that did worse, or that has no score."""
    of_a = not task.a.scored and bool(task.a.n) if task.change is None else task.change > 0
    row = (task.a if of_a else task.b).row
    if task.change is None and row and row.reason:
        return f"{'A' if of_a else 'B'}: {row.reason}"
    return row.reason if row and task.change is not None else ""


def task_columns(tasks: Sequence[TaskChange]) -> list[Column[TaskChange]]:
    longest, changes = widest([task.name for task in tasks], "TASK"), [task.change or 0 for task in tasks]
    why = "WHY A DID WORSE" if min(changes, default=0) > 0 else "WHY B DID WORSE" if any(changes) else "WHY"

    def change(task: TaskChange) -> Span:
        size = abs(task.change or 0)
        return signed(task.change, 2 if size >= 0.005 else 4) * bool(size), "good" if size == task.change else "bad"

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
        *[Column(why, len(why), _why, most=200, wish=44, rank=1)] * any(map(_why, tasks)),
    ]
