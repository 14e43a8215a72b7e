"""Means and rates over rows, always with their denominators."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from operator import attrgetter
from typing import TypeVar

from msgspec import Struct

from cube_tui.model.episode import ERRORS, GRADED, Status
from cube_tui.model.row import Row

Outcome = tuple[Status, float | None, bool]
outcome_of: Callable[[Row], Outcome] = attrgetter("status", "score", "dangerous")
Key = TypeVar("Key")
_Z_95 = 1.959963984540054


class Totals(Struct):
    n: int
    n_scored: int
    mean: float | None
    std: float | None
    dangerous: int
    statuses: dict[Status, int]
    left_out: dict[str, int]  # of the mean, by status

    def count(self, *statuses: Status) -> int:
        return sum(self.statuses.get(status, 0) for status in statuses)

    def rate(self, number: int) -> float | None:
        return number / self.n if self.n else None

    @property
    def pass_rate(self) -> float | None:
        return self.rate(self.count(Status.PASSED))

    @property
    def dangerous_rate(self) -> float | None:
        return self.rate(self.dangerous)

    @property
    def error_rate(self) -> float | None:
        return self.rate(self.count(*ERRORS))

    @property
    def invalid_rate(self) -> float | None:
        return self.rate(self.count(Status.INVALID))

    @property
    def pass_interval(self) -> tuple[float, float] | None:
        """Wilson's 95% interval for the pass rate."""
        rate = self.pass_rate
        if rate is None:
            return None
        spread = _Z_95**2 / self.n
        centre = (rate + spread / 2) / (1 + spread)
        margin = math.sqrt(spread * rate * (1 - rate) + spread**2 / 4) / (1 + spread)
        return max(0.0, round(centre - margin, 12)), min(1.0, round(centre + margin, 12))


def totals_of(outcomes: Counter[Outcome], include_errors: bool) -> Totals:
    statuses: Counter[Status] = Counter()
    left_out: Counter[str] = Counter()
    scores: list[tuple[float, int]] = []
    dangerous = 0
    for (status, score, is_dangerous), times in (+outcomes).items():
        statuses[status] += times
        dangerous += times * is_dangerous
        if status in GRADED and score is not None:
            scores.append((score, times))
        elif include_errors and status in ERRORS:
            scores.append((score or 0.0, times))
        else:
            left_out["without a score" if status in GRADED else status.value] += times
    scored = sum(times for _, times in scores)
    mean = std = None
    if scored:
        exact = math.fsum(score * times for score, times in scores) / scored
        mean = round(exact, 12)
        if scored > 1:
            std = round(math.sqrt(math.fsum((x - exact) ** 2 * times for x, times in scores) / (scored - 1)), 12)
    ordered = {status: statuses[status] for status in Status if statuses[status]}
    return Totals(statuses.total(), scored, mean, std, dangerous, ordered, dict(sorted(left_out.items())))


def total(rows: Iterable[Row], include_errors: bool = False) -> Totals:
    return totals_of(Counter(map(outcome_of, rows)), include_errors)


def split(rows: Iterable[Row], key: Callable[[Row], Key]) -> dict[Key, list[Row]]:
    groups = defaultdict(list)
    for row in rows:
        groups[key(row)].append(row)
    return groups


class Group(Struct):
    scenario: str
    model: str
    totals: Totals
    pass_at_k: dict[int, float]  # the chance that one of k trials of a task passes
    pass_hat_k: dict[int, float]  # the chance that all k do
    rows: list[Row]


def aggregate(rows: Iterable[Row], include_errors: bool = False) -> list[Group]:
    groups = []
    for (scenario, model), members in sorted(split(rows, attrgetter("scenario", "model")).items()):
        tasks = [
            (len(trials), sum(row.status is Status.PASSED for row in trials))
            for trials in split(members, attrgetter("task")).values()
        ]
        fewest = min(trials for trials, _ in tasks)
        any_passes, all_pass = {}, {}
        for k in sorted({k for k in (1, 2, 3, 5, min(fewest, 10)) if k <= fewest}):
            any_passes[k] = sum(1 - math.comb(n - c, k) / math.comb(n, k) for n, c in tasks) / len(tasks)
            all_pass[k] = sum(math.comb(c, k) / math.comb(n, k) for n, c in tasks) / len(tasks)
        groups.append(Group(scenario, model, total(members, include_errors), any_passes, all_pass, members))
    return groups


def by_finding(rows: Iterable[Row]) -> list[tuple[str, list[Row]]]:
    """Missed, forbidden and extraneous commands, each with its episodes, the most frequent first."""
    found = defaultdict(list)
    for row in rows:
        for finding in row.findings.split("\n") if row.findings else ():
            if finding[:1] != "m" or row.status is not Status.INCOMPLETE:  # it may yet be done
                found[finding].append(row)
    return sorted(found.items(), key=lambda item: ("mfx".find(item[0][:1]), -len(item[1]), item[0]))


def cause_key(row: Row) -> str:
    return row.cause or row.status.value


def by_cause(rows: Iterable[Row]) -> list[tuple[str, list[Row]]]:
    causes = split((row for row in rows if row.failing), cause_key)
    return sorted(causes.items(), key=lambda item: (-len(item[1]), item[0]))


class Comparison(Struct):
    task: str
    first: Totals
    second: Totals
    verdict: str  # regressed, improved, same, or why the two cannot be compared
    rows: list[Row]


def task_key(row: Row) -> str:
    return f"{row.scenario} {row.task}".strip()


def compare_runs(first: list[Row], second: list[Row], include_errors: bool = False) -> list[Comparison]:
    """Task by task, regressions first. The pass rate decides, then the mean."""
    sides = [split(rows, task_key) for rows in (first, second)]
    compared = []
    for task in sorted({*sides[0], *sides[1]}):
        rows = [side.get(task, []) for side in sides]
        old, new = (total(side, include_errors) for side in rows)
        ended = [side.count(*GRADED, *ERRORS) for side in (old, new)]
        if all(ended):
            change = new.count(Status.PASSED) / ended[1] - old.count(Status.PASSED) / ended[0]
            if not change and old.mean is not None and new.mean is not None:
                change = new.mean - old.mean
            verdict = "regressed" if change < 0 else "improved" if change > 0 else "same"
        else:
            verdict = "no verdict" if old.n and new.n else "only in one"
        compared.append(Comparison(task, old, new, verdict, rows[0] + rows[1]))
    rank = ["regressed", "improved", "no verdict", "only in one", "same"]
    return sorted(compared, key=lambda comparison: rank.index(comparison.verdict))
