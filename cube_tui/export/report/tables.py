"""A report's tables."""

from collections.abc import Callable, Sequence
from typing import Any

from cube_tui.export.redacting import is_redacting
from cube_tui.export.report.blocks import Bar, Cell, Heading, Interval, Table
from cube_tui.export.report.facts import MOST_GROUPS, MOST_ROWS, Gathered
from cube_tui.model.episode import ERRORS, Status
from cube_tui.model.run import Run
from cube_tui.model.totals import Group, Totals
from cube_tui.render import groups
from cube_tui.render.columns import Column
from cube_tui.render.intervals import Scale, mean_interval_text
from cube_tui.render.marks import percent
from cube_tui.runner.redaction import REDACTED, is_secret_name
from cube_tui.scoring.estimates import mean_of
from cube_tui.search.terms import ODDITIES
from cube_tui.text import NOTHING, duration, money, score_text

_RUN_ROLES = ("accent", "info", "warning", "muted")
Part = tuple[Heading, Callable[[Any], Cell | str]]


def table(parts: Sequence[Part], items: Sequence[Any], more: int = 0, title: str = "") -> Table:
    """A column with nothing in it is left out."""
    columns = [[(cell, "") if isinstance(cell := of(item), str) else cell for item in items] for _, of in parts]
    kept = [at for at, cells in enumerate(columns) if any(not isinstance(one, tuple) or one[0] for one in cells)]
    rows = list(zip(*(columns[at] for at in kept), strict=True))
    return Table([parts[at][0] for at in kept], rows, more, title)


def from_columns(columns: Sequence[Column[Any]]) -> list[Part]:
    """Those of a screen, whose titles are in capitals."""

    def title(text: str) -> str:
        words = text.capitalize().split(" ") if text.isupper() else [text]
        return " ".join(word.upper() if word in ("a", "b") else word for word in words)

    return [(Heading(title(column.title), column.right), column.span) for column in columns]


def figure(title: str, cell: Callable[[Any], Cell | str]) -> Part:
    return Heading(title, right=True), cell


def interval_of(totals: Totals) -> str:
    return mean_interval_text(mean_of(totals))


def outcomes(totals: Totals) -> Bar:
    numbers = {
        "good": totals.count(Status.PASSED),
        "bad": totals.count(Status.FAILED),
        "warning": totals.count(*ERRORS),
    }
    return Bar([(number / totals.n, role) for role, number in numbers.items() if number])


def _totals_parts(items: Sequence[Run] | Sequence[Group], role: Callable[[Any], str]) -> list[Part]:
    scale = Scale.of_scores(mean_of(item.totals) for item in items)
    return [
        figure("Done", lambda item: (str(item.totals.partial or ""), "warning")),
        figure("Episodes", lambda item: f"{item.totals.n:,}"),
        figure("Tasks", lambda item: f"{item.totals.n_tasks:,}"),
        figure("Mean", lambda item: (score_text(item.totals.task_mean), "strong")),
        figure("95% interval", lambda item: (interval_of(item.totals), "muted")),
        (Heading("", scale=scale), lambda item: Interval(mean_of(item.totals), scale, role(item))),
        *pass_parts(lambda item: item.totals),
        figure("Errors", lambda item: (f"{item.totals.count(*ERRORS) or ''}", "warning")),
    ]


def pass_parts(totals_of: Callable[[Any], Totals]) -> list[Part]:
    def passed(item: Any) -> str:
        totals = totals_of(item)
        return "" if totals.pass_rate is None else f"{percent(totals.pass_rate)} ({groups.interval_text(totals)})"

    return [figure("Passed", passed), figure("Dangerous", lambda item: (f"{totals_of(item).dangerous or ''}", "bad"))]


def runs_table(runs: Sequence[Run]) -> Table:
    shown = runs[:MOST_GROUPS]
    names: list[Part] = [
        (Heading("Run"), lambda run: run.name),
        (Heading("Model"), lambda run: "" if run.model in run.name else run.model),
    ]
    return table([*names, *_totals_parts(shown, lambda _: "accent")], shown, len(runs) - len(shown))


def groups_table(found: Gathered) -> Table:
    """Each value is named once, above its runs."""
    places = {run.name: place for place, run in enumerate(found.runs)}
    by_value: dict[str, list[Group]] = {}
    for group in found.groups.groups:
        by_value.setdefault(repr([group.by[name] for name in found.by]), []).append(group)

    def place(group: Group) -> int:
        return places.get(group.by.get("run", ""), 0)

    alike = [sorted(some, key=place) for some in by_value.values()]
    listed, firsts = [group for some in alike for group in some], {id(some[0]) for some in alike}

    def role(group: Group) -> str:
        return _RUN_ROLES[place(group)] if found.few_runs else "accent"

    def key(name: str) -> Part:
        def cell(group: Group) -> Cell:
            text = REDACTED if is_redacting() and is_secret_name(name) else groups.value_text(group, name)
            return (
                (text * (id(group) in firsts), "strong")
                if name in found.by
                else (text, role(group) * bool(found.few_runs))
            )

        return Heading(name.replace("_", " ").capitalize()), cell

    return table([*map(key, listed[0].by), *_totals_parts(listed, role)], listed, found.groups.size - len(listed))


def causes_table(found: Gathered) -> Table:
    causes, failing = found.causes.groups, found.causes.totals.n

    def of_run(run: Run) -> Part:
        return figure(run.name, lambda one: f"{found.causes_by_run.get((one.by['cause'], run.name), 0):,}")

    def drawn(group: Group) -> Bar:
        scale = group.totals.n / causes[0].totals.n
        return Bar([(share * scale, role) for share, role in outcomes(group.totals).parts])

    parts: list[Part] = [
        (Heading("Cause"), lambda group: str(group.by["cause"] or NOTHING)),
        *(of_run(run) for run in found.runs if found.causes_by_run),
        figure("All" if found.causes_by_run else "Episodes", lambda group: (f"{group.totals.n:,}", "strong")),
        figure("Share", lambda group: (percent(group.totals.n / failing), "muted")),
        (Heading(""), drawn),
    ]
    return table(parts, causes, found.causes.size - len(causes))


def oddities_table(found: Gathered) -> Table:
    names = [run.name for run in found.runs] if len(found.oddities) > 1 else ["Episodes"]

    def of_run(name: str, counts: dict[str, int]) -> Part:
        return figure(name, lambda kind: f"{counts.get(kind, 0):,}")

    parts: list[Part] = [(Heading("Episodes that stand out"), lambda kind: ODDITIES[kind].capitalize())]
    parts += [of_run(name, one.counts) for name, one in zip(names, found.oddities, strict=True)]
    return table(parts, [kind for kind in ODDITIES if any(one.counts.get(kind) for one in found.oddities)])


def tools_table(found: Gathered) -> Table:
    tools = found.tools
    parts: list[Part] = [
        (Heading("Tool"), lambda tool: tool.tool),
        figure("Calls", lambda tool: f"{tool.calls:,}"),
        figure("Errors", lambda tool: (percent(tool.errors / tool.calls), "warning" if tool.errors else "muted")),
        figure("Time a call", lambda tool: duration(tool.seconds / tool.timed) if tool.timed else ""),
        figure("Used in passes", lambda tool: percent(tool.passes / tools.passes) if tools.passes else ""),
        figure("Used in failures", lambda tool: percent(tool.failures / tools.failures) if tools.failures else ""),
    ]
    return table(parts, tools.tools[:MOST_ROWS], max(0, len(tools.tools) - MOST_ROWS))


def cost_table(found: Gathered) -> Table:
    runs, most = found.runs[:MOST_GROUPS], max(run.totals.cost or 0 for run in found.runs)
    costed = found.costed

    def each(title: str, attribute: str, show: Callable[[float], str]) -> Part:
        def cell(run: Run) -> str:
            value = getattr(found.effort.get(run.key), attribute, None)
            return "" if value is None else show(value)

        return figure(title, cell)

    def for_a_pass(run: Run) -> str:
        """Only where all that could have passed record a cost."""
        totals, passed = run.totals, run.totals.count(Status.PASSED)
        known = costed.get(run.key, 0) >= totals.count(Status.PASSED, Status.FAILED)
        return money(totals.cost / passed) if known and passed and totals.cost is not None else ""

    def recorded(run: Run) -> Cell:
        some = 0 < costed.get(run.key, 0) < run.totals.n
        return f"{costed[run.key]:,} of {run.totals.n:,}" if some else "", "warning"

    parts: list[Part] = [
        (Heading("Run"), lambda run: run.name),
        figure("Spent", lambda run: (money(run.totals.cost), "strong")),
        (Heading(""), lambda run: Bar([(run.totals.cost / most, "accent")]) if run.totals.cost and runs[1:] else ""),
        figure("Recorded by", recorded),
        figure("For each pass", for_a_pass),
        each("Mean cost", "mean_cost", money),
        each("Mean tokens", "mean_tokens", "{:,.0f}".format),
        each("Mean calls", "mean_steps", "{:,.1f}".format),
        each("Mean time", "mean_seconds", duration),
    ]
    return table(parts, runs, len(found.runs) - len(runs))
