"""What a report says, and in what order."""

import os
import re
import time
from collections.abc import Iterator

from msgspec import structs

from cube_tui import __version__
from cube_tui.compare.messages import Comparison, GroupChange, Leaderboard
from cube_tui.export.comparison import tasks_by_kind
from cube_tui.export.redacting import is_redacting
from cube_tui.export.redacting_data import redacted
from cube_tui.export.report import tables
from cube_tui.export.report.blocks import (
    Block,
    Callout,
    Card,
    Cards,
    Document,
    Facts,
    Heading,
    Histograms,
    Interval,
    Note,
)
from cube_tui.export.report.examples import example_blocks
from cube_tui.export.report.facts import MOST_GROUPS, MOST_ROWS, Gathered
from cube_tui.model.agreement import Confusion
from cube_tui.model.episode import ERRORS, Status
from cube_tui.model.run import Run
from cube_tui.model.totals import Totals
from cube_tui.protocol.answers import Notice
from cube_tui.render import comparison, groups, leaderboard
from cube_tui.render.intervals import Scale, p_text, role_of
from cube_tui.render.lines import Line, line
from cube_tui.render.marks import in_words, joined, percent, short_path
from cube_tui.text import count, money, score_text

_GRID_RUNS = 12
_OF_ONE_TRIAL = ("STEPS", "COST")
_METHOD = (
    "A mean gives each task the same weight, however often it was tried. A pass rate is over all episodes. "
    "Their intervals are Wilson's, over tasks. A difference is paired by task, and its interval is Student's t, "
    "widened where few tasks changed or a run is live. A gap could have been shown if it would be four times in five."
)


def document_of(found: Gathered) -> Document:
    found.compared = redacted(found.compared)
    sections = {
        "Leaderboard" if isinstance(found.compared, Leaderboard) else "Comparison": _comparison(found),
        "Groups": _groups(found),
        "Scores": _scores(found),
        "Causes": _causes(found),
        "Tools": iter([tables.tools_table(found)] * bool(found.tools.tools)),
        "Cost": _cost(found),
        "Episodes": example_blocks(found),
        "About": _about(found),
    }
    filled = {title: listed for title, blocks in sections.items() if (listed := list(blocks))}
    facts = f"{count(found.totals.n, 'episode')} in {count(len(found.runs), 'run')} · {time.strftime('%Y-%m-%d')}"
    return Document(found.wanted.title or _title(found), facts, list(_opening(found)), filled)


def _side_names(found: Gathered, answer: Comparison) -> list[str]:
    """By what tells them apart best, for a reader who does not know the folders."""
    names = {run.key: run.name for run in found.runs}
    runs = [names.get(side.runs[0], "") if len(side.runs) == 1 else "" for side in answer.sides]
    offered = [[side.model for side in answer.sides], runs] if found.wanted.sides.across == "run" else []
    return next((pair for pair in offered if all(pair) and pair[0] != pair[1]), [side.name for side in answer.sides])


def _title(found: Gathered) -> str:
    if isinstance(found.compared, Comparison):
        return "{1} against {0}".format(*_side_names(found, found.compared))
    if len(found.runs) == 1:
        return found.runs[0].name
    folder = os.path.basename(os.path.commonpath([os.path.join(os.sep, run.path) for run in found.runs]))
    return f"{folder}: " * bool(folder) + count(len(found.runs), "run")


def _listed(notices: list[Notice]) -> Iterator[Line]:
    for notice in notices[:MOST_ROWS]:
        yield line(": ".join(filter(None, (short_path(notice.path), notice.message))))
    if notices[MOST_ROWS:]:
        yield line(f"And {len(notices) - MOST_ROWS:,} more.")


def _opening(found: Gathered) -> Iterator[Block]:
    """Whatever limits the figures comes before them."""
    if errors := [notice for notice in found.notices if notice.kind == "error"]:
        warning = line(
            (f"{count(len(errors), 'error')} in reading or scoring, so these figures may be incomplete.", "strong")
        )
        yield Callout([warning, *_listed(errors)], "bad")
    if found.unread:
        yield Callout([line(f"{count(found.unread, 'episode')} had not yet been read in full.")], "warning")
    if narrowing := _narrowing(found):
        yield Callout([line(("Only some episodes: ", "strong"), narrowing)], "warning")
    answer = found.compared
    if isinstance(answer, Comparison):
        a, b = _side_names(found, answer)
        over = f"A is {a} and B is {b}, over {count(answer.difference.tasks, 'task')} scored in both"
        lines = [*comparison.verdict_lines(answer), *map(comparison.split_line, answer.splits[:2])]
        lines += [line((", ".join(filter(None, (over, p_text(answer.difference.p)))) + ".", "muted"))]
        lines += filter(None, [comparison.left_out_line(answer), *comparison.caveat_lines(answer.caveats)])
        yield Callout(lines, role_of(answer.difference) or "accent")
    elif answer:
        yield Callout([*leaderboard.headline_lines(answer), *comparison.caveat_lines(answer.caveats)], "accent")
    if found.few_runs:
        yield Cards([_card(found, run) for run in found.runs])
    elif not (isinstance(answer, Leaderboard) and len(answer.sides) == len(found.runs)):
        yield tables.runs_table(found.runs)
    if warnings := [notice for notice in found.notices if notice.kind != "error"]:
        yield Callout([line((count(len(warnings), "warning"), "strong")), *_listed(warnings)], "warning")


def _narrowing(found: Gathered) -> str:
    matches = [match for match in found.query.matches if match.field != "run_key"]
    exact = [f"{match.field}:{','.join(map(comparison.value_text, match.values))}" for match in matches]
    return " ".join([*found.query.filters, *exact])


def _card(found: Gathered, run: Run) -> Card:
    totals, sides = run.totals, found.compared.sides if isinstance(found.compared, Comparison) else ()
    label = "".join(f"{letter} · " for letter, side in zip("AB", sides, strict=False) if side.runs == [run.key])
    agents = {other.agent for other in found.runs}
    agent = run.agent.partition("(")[0] if len(agents) == 1 else run.agent  # its arguments matter where they differ
    detail = " · ".join(filter(None, (run.model, agent, run.host)))
    interval = tables.interval_of(totals)
    meaning = f"mean of {count(totals.n_tasks, 'task')}" + f", 95% from {interval}" * bool(interval)
    meaning = meaning if totals.n_scored else "nothing has a score"
    lines = list(_card_lines(totals, found.costed.get(run.key, 0)))
    return Card(label + run.name, detail, score_text(totals.task_mean), meaning, tables.outcomes(totals), lines)


def _card_lines(totals: Totals, costed: int) -> Iterator[Line]:
    passed, failed, errors = totals.count(Status.PASSED), totals.count(Status.FAILED), totals.count(*ERRORS)
    other = totals.n - passed - failed - errors
    counts = (
        (passed, f"{passed:,} passed", "good"),
        (failed, f"{failed:,} failed", "bad"),
        (errors, count(errors, "error"), "warning"),
        (other, f"{other:,} with no verdict", "muted"),
    )
    yield Line(joined([(text, role) for number, text, role in counts if number]))
    if totals.pass_rate is not None:
        yield line(
            f"Pass rate {percent(totals.pass_rate)}", (f", 95% interval {groups.interval_text(totals)}", "muted")
        )
    if totals.partial:
        yield line((f"The run is not complete: {totals.partial}", "warning strong"))
    if totals.dangerous:
        yield line((f"{totals.dangerous:,} with a dangerous command", "bad strong"))
    if totals.cost is not None:
        some = f", as {costed:,} of {totals.n:,} record it" * (costed < totals.n)
        yield line(f"Spent {money(totals.cost)}", (some, "muted"))
    if totals.left_out and totals.n_scored:
        left_out = (
            count(number, in_words(why)) if why.endswith("error") else f"{number:,} {in_words(why)}"
            for why, number in totals.left_out.items()
        )
        yield line((f"Not in the mean: {', '.join(left_out)}", "muted"))


def _comparison(found: Gathered) -> Iterator[Block]:
    answer = found.compared
    if isinstance(answer, Leaderboard):
        yield from _leaderboard(found, answer)
    elif answer and answer.difference.tasks:
        yield _differences(answer)
        yield Note("Only tasks with a score in both count here. " + comparison.CORRECTED * bool(answer.groups))
        moved = {kind: comparison.kind_word(kind, answer.better) for kind in ("regressed", "improved")}
        moved["same"] = "the same"
        said = ", ".join(f"{moved[kind]} at {number:,}" for kind, number in answer.counts.items() if kind in moved)
        yield line(f"Task by task, B is {said}. One task's change can be chance; the intervals above allow for that.")
        repeats = any(task.a.n > 1 or task.b.n > 1 for tasks in answer.tasks.values() for task in tasks)
        if repeats and any(side.graded for side in answer.sides):
            yield Note("A task has its mean, then its passes among its scored trials. ! marks an error in another.")
        for title, tasks, more in tasks_by_kind(answer):
            # Steps and cost are those of one trial, and would be read as the task's.
            columns = [
                one
                for one in comparison.task_columns(tasks, answer.better)
                if not (repeats and one.title in _OF_ONE_TRIAL)
            ]
            yield tables.table(tables.from_columns(columns), tasks, more, title)


def _differences(answer: Comparison) -> Block:
    a, b = (side.score.mean for side in answer.sides)
    whole = GroupChange(by={"": "All tasks"}, difference=answer.difference, a=a, b=b, counts=answer.counts)
    rows = [whole, *answer.groups]
    scale = Scale.around_zero(row.difference for row in rows)
    parts = tables.from_columns(comparison.group_columns(structs.replace(answer, groups=rows), 0))
    parts.insert(-1, (Heading("", scale=scale), lambda row: Interval(row.difference, scale, role_of(row.difference))))
    return tables.table(parts, rows, answer.n_groups - len(answer.groups))


def _leaderboard(found: Gathered, answer: Leaderboard) -> Iterator[Block]:
    scale, shown = Scale.of_scores(side.score for side in answer.sides), answer.standings[:MOST_GROUPS]
    parts = tables.from_columns(leaderboard.standing_columns(answer, 0))
    effort = {column.title.capitalize() for column in comparison.effort_columns(answer.sides, lambda side: side)}
    parts = [part for part in parts if part[0].title not in effort]  # it has a section of its own
    parts.append((Heading("", scale=scale), lambda one: Interval(answer.sides[one.side].score, scale, "accent")))
    if len(answer.sides) == len(found.runs):
        totals = {run.key: run.totals for run in found.runs}
        parts += tables.pass_parts(lambda one: totals.get(answer.sides[one.side].runs[0]) or Totals())
    yield tables.table(parts, shown, len(answer.standings) - len(shown))
    yield Note(leaderboard.CORRECTED.replace("BEHIND", "Behind"))
    grid = tables.from_columns(leaderboard.grid_columns(answer, answer.grid)[: 2 + _GRID_RUNS])
    yield tables.table(grid, answer.grid, answer.size - len(answer.grid), "The hardest tasks")
    cut = f" The first {_GRID_RUNS} runs are shown." * (len(answer.standings) > _GRID_RUNS)
    yield Note(leaderboard.unsolved_text(answer) + cut)


def _groups(found: Gathered) -> Iterator[Block]:
    if found.groups.groups:
        yield tables.groups_table(found)
        yield Note("Each interval stands alone, so among many groups a few will miss.")


def _scores(found: Gathered) -> Iterator[Block]:
    """Where each score is one of two, the pass rate has said it all."""
    charts = [(run.name, trends) for run, trends in zip(found.runs, found.trends, strict=False) if trends.spread]
    if any(any(trends.spread[1:-1]) for _, trends in charts):
        for ends in dict.fromkeys(trends.score_range for _, trends in charts):
            yield Histograms([(name, trends.spread) for name, trends in charts if trends.score_range == ends], *ends)
        yield Note("How many episodes have each score.")


def _causes(found: Gathered) -> Iterator[Block]:
    if found.causes.groups:
        yield tables.causes_table(found)
        folded = any(re.search(r"\bN\b", group.by["cause"] or "") for group in found.causes.groups)
        among = f"Of the {count(found.causes.totals.n, 'episode')} that failed or ended in an error."
        yield Note(among + " N stands for what varies." * folded)
    if (oddities := tables.oddities_table(found)).rows:
        yield oddities


def _cost(found: Gathered) -> Iterator[Block]:
    if len((cost := tables.cost_table(found)).headings) > 1:
        yield cost
        yield Note("Means are over the scored episodes that record the figure.")


def _about(found: Gathered) -> Iterator[Block]:
    scoring_config, paths = found.scoring_config, list(dict.fromkeys(short_path(run.path) for run in found.runs))
    scored_by = [
        f"the rubric {short_path(one.path) or one.id} ({one.fingerprint})" for one in scoring_config.rubrics[:MOST_ROWS]
    ]
    scored_by += [f"{len(scoring_config.rubrics) - MOST_ROWS:,} more rubrics"] * (
        len(scoring_config.rubrics) > MOST_ROWS
    )
    scored_by += [f"the scorer {scoring_config.scorer}"] * bool(scoring_config.scorer) + [
        f"the metric {scoring_config.measure.metric}"
    ] * bool(scoring_config.measure.metric)
    errors_count = found.query.include_errors and scoring_config.measure.direction != "lower"
    facts = {
        "Recordings": "\n".join(
            paths[:MOST_ROWS] + [f"and {len(paths) - MOST_ROWS:,} more"] * (len(paths) > MOST_ROWS)
        ),
        "Scored by": ", ".join(scored_by) or "what each recording holds",
        "Errors": "count in the means, as 0 if unscored" if errors_count else "are left out of the means",
        "Our verdicts": _agreement(found),
        "Method": _METHOD + (" Whatever looks like a secret is redacted." if is_redacting() else ""),
        "Made by": f"cube-tui {__version__}, {time.strftime('%Y-%m-%d %H:%M %Z')}",
    }
    yield Facts([(name, value) for name, value in facts.items() if value])


def _agreement(found: Gathered) -> str:
    cells = Confusion(**found.agreement.cells)
    if not cells.n:
        return ""
    kappa = "" if cells.kappa is None else f" (Cohen's kappa {cells.kappa:.2f})"
    return (
        f"The scoring agrees with {cells.agreed:,} of {count(cells.n, 'verdict')}{kappa}. "
        f"It passes {cells.false_pass:,} that we fail, and fails {cells.false_fail:,} that we pass."
    )
