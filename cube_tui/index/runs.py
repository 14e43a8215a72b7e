"""Runs: their episodes' totals, set against what their own tools recorded."""

import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import numpy as np
from msgspec import structs

from cube_tui.index.columns import Array, Mask
from cube_tui.index.counting import add_up
from cube_tui.index.disagreements import disagreements
from cube_tui.index.run_names import Named, run_names
from cube_tui.index.scope import Scope
from cube_tui.index.statistics import Tally
from cube_tui.model.episode import Status
from cube_tui.model.run import QUIET_SECONDS, Run, RunRecord, run_key, split_key
from cube_tui.model.totals import Shortfall, Totals

Concerns = Callable[[str, str], bool]  # whether a query concerns the run with that key and name
_WORST_STATE_FIRST = ("alive", "running", "interrupted", "", "finished")


@dataclass(eq=False)
class Plan:
    """One record, and the runs that it describes: mostly one."""

    record: RunRecord
    runs: list[int] = field(default_factory=list)
    done: int = 0
    begun: int = 0

    @property
    def partial(self) -> bool:
        if self.record.planned is None:
            return self.done < self.begun or self.record.state in ("running", "alive", "interrupted")
        return self.done < self.record.planned


def _combined(records: list[RunRecord]) -> RunRecord:
    """The last record of each shard holds, and their plans add up."""
    shards = list({one.shard: one for one in sorted(records, key=lambda one: (one.started or 0, one.updated))}.values())
    last = structs.replace(shards[-1], updated=max(record.updated for record in records))
    if len(shards) == 1:
        return last
    plans = [shard.planned for shard in shards]
    return structs.replace(
        last,
        planned=None if None in plans else sum(filter(None, plans)),
        state=min((shard.state for shard in shards), key=_WORST_STATE_FIRST.index),
        started=shards[0].started,
        reported=None,
        declared={},
    )


class RunList:
    def __init__(self, scope: Scope) -> None:
        self._scope, self._frame = scope, scope.frame
        self._records: dict[str, dict[tuple[str | None, str | None], list[RunRecord]]] = {}
        for _, remarks in scope.remarks():
            for record in remarks.runs:
                self._records.setdefault(record.path, {}).setdefault((record.model, record.agent), []).append(record)

    @property
    def has_figures(self) -> bool:
        """Whether there is anything recorded to set the totals against."""
        groups = (records for by_player in self._records.values() for records in by_player.values())
        return any(record.reported is not None or record.declared for records in groups for record in records)

    @cached_property
    def _listed(self) -> tuple[dict[int, str], dict[int, Plan]]:
        """By each run's number, its key and its plan. A run with no episode yet has a number past the frame's."""
        codes, all_keys = self._frame.runs
        present = add_up(codes[self._scope.rows & self._frame.readable], len(all_keys))
        keys = {number: all_keys[number] for number in np.flatnonzero(present).tolist()}
        by_path: dict[str, list[tuple[int, str, str]]] = defaultdict(list)
        for number, key in keys.items() if self._records else ():
            path, its_model, its_agent = split_key(key)
            by_path[path].append((number, its_model, its_agent))
        unended = self._frame.has_status(Status.INCOMPLETE, Status.INTERRUPTED)
        counted = add_up(codes[self._scope.counted], len(all_keys))
        done = counted - add_up(codes[self._scope.counted & unended], len(all_keys))
        plans: dict[int, Plan] = {}
        for path, by_player in self._records.items():
            # The record that names a run's model and agent wins over one that leaves them open.
            for (model, agent), records in sorted(by_player.items(), key=lambda item: item[0].count(None)):
                runs = [
                    one for one, *player in by_path[path] if model in (None, player[0]) and agent in (None, player[1])
                ]
                if runs and max(runs) < len(all_keys) and not counted[runs].any():
                    continue  # a copy or a retry stands in for all of it
                plan = Plan(_combined(records), runs, int(done[runs].sum()), int(counted[runs].sum()))
                if not runs and (plan.partial or not by_path[path]):
                    plan.runs = [len(all_keys) + len(keys)]
                    keys[plan.runs[0]] = run_key(path, model or "", agent or "")
                    by_path[path].append((plan.runs[0], model or "", agent or ""))
                    done, counted = (np.pad(counts, (0, plan.runs[0] + 1 - len(counts))) for counts in (done, counted))
                for number in plan.runs:
                    plans.setdefault(number, plan)
        # With no record, the episodes that have begun are the least that was planned.
        for number in np.flatnonzero(done < counted).tolist():
            record = RunRecord(path=split_key(keys[number])[0])
            plans.setdefault(number, Plan(record, [number], int(done[number]), int(counted[number])))
        return keys, plans

    @cached_property
    def names(self) -> dict[str, str]:
        """By key."""
        keys, plans = self._listed
        return run_names(
            tuple(Named(key, plans[number].record.name if number in plans else "") for number, key in keys.items())
        )

    def _partial(self) -> dict[int, Plan]:
        if not (self._records or self._frame.has_status(Status.INCOMPLETE, Status.INTERRUPTED).any()):
            return {}
        return {number: plan for number, plan in self._listed[1].items() if plan.partial}

    def shortfall(self, concerns: Concerns) -> Shortfall | None:
        """Of the partial runs that it concerns, though they may have no episode to show for it yet."""
        plans = {plan for number, plan in self._partial().items() if self._is_concerned(number, concerns)}
        return _shortfall(plans) if plans else None

    def _is_concerned(self, number: int, concerns: Concerns) -> bool:
        key = self._listed[0][number]
        return concerns(key, self.names[key])

    def shortfalls(self, rows: Mask, groups: Array) -> dict[int, Shortfall]:
        """For each group that draws on partial runs."""
        if not (partial := self._partial()):
            return {}
        codes, keys = self._frame.runs
        drawn_on: dict[int, set[Plan]] = defaultdict(set)
        runs = codes[rows]
        short = np.isin(np.arange(len(keys)), list(partial))[runs]
        for pair in np.unique(groups[short].astype(np.int64) * len(keys) + runs[short]).tolist():
            drawn_on[pair // len(keys)].add(partial[pair % len(keys)])
        return {group: _shortfall(plans) for group, plans in drawn_on.items()}

    def describe(self, rows: Mask, include_errors: bool, everything: bool, concerns: Concerns) -> list[Run]:
        """The runs of these rows. Unless they are `everything`, their figures are not set against the recorded ones."""
        frame, now = self._frame, time.time()
        keys, plans = self._listed
        size = max(keys, default=0) + 1
        runs = frame.runs[0][rows]
        tally = Tally(frame, rows, runs, size, include_errors)
        as_recorded = Tally(frame, rows, runs, size, False) if include_errors else tally
        times = frame.floats("updated")[rows]
        updated = np.zeros(size)
        np.fmax.at(updated, runs, times)
        done = tally.n - tally.count(Status.INCOMPLETE, Status.INTERRUPTED)
        rescored = frame.present("rubric") | frame.gather(lambda one: np.full(one.rows.size, bool(one.packed.scoring)))
        is_rescored = np.bincount(runs[rescored[rows]], minlength=size) > 0
        activity = {
            word: np.bincount(runs[frame.activity(word, now)[rows]], minlength=size)
            for word in ("running", "paused", "queued")
        }
        described = []
        for number, key in keys.items():
            is_awaited = number in plans and (everything or plans[number].partial)
            if not (tally.n[number] or (is_awaited and self._is_concerned(number, concerns))):
                continue
            path, model, agent = split_key(key)
            plan = plans.get(number) or Plan(RunRecord(path=path), [number])
            record, totals, alone = plan.record, tally.totals(number), len(plan.runs) == 1
            totals.partial = _shortfall({plan}) if plan.partial else None
            last_write = max(float(updated[number]), record.updated)
            running = int(activity["running"][number] + activity["paused"][number])
            state = _state(plan, totals, bool(running or activity["queued"][number]), now - last_write)
            run = Run(
                key=key,
                name=self.names[key],
                path=path,
                model=model,
                agent=agent,
                settings=record.settings,
                state=state,
                planned=record.planned if alone else None,
                done=plan.done if number in plans and alone else int(done[number]),
                running=running,
                partial=plan.partial,
                totals=totals,
                reported=record.reported if alone else None,
                started=record.started,
                updated=last_write or None,
                eta_seconds=_time_to_go(plan, now) if state == "running" else None,
                warnings=[],
            )
            if everything and alone and state != "running":
                run.warnings += disagreements(record, as_recorded.totals(number), bool(is_rescored[number]))
            described.append(run)
        return sorted(described, key=lambda run: run.name)


def _shortfall(plans: set[Plan]) -> Shortfall:
    planned = [plan.record.planned for plan in plans]
    done = sum(plan.done for plan in plans)
    return Shortfall(done, None if None in planned else sum(filter(None, planned)), len(plans))


def _state(
    plan: Plan, totals: Totals, active: bool, quiet: float
) -> Literal["running", "silent", "finished", "interrupted"]:
    recorded = plan.record.state
    if recorded == "finished" or recorded == "interrupted":
        return recorded
    if recorded == "alive" or active:
        return "running"
    if recorded == "running" or totals.count(Status.INCOMPLETE) or (plan.partial and plan.record.planned):
        return "running" if quiet < QUIET_SECONDS else "silent"
    return "interrupted" if totals.count(Status.INTERRUPTED) else "finished"


def _time_to_go(plan: Plan, now: float) -> float | None:
    """At the pace so far."""
    planned, started = plan.record.planned, plan.record.started
    if planned is None or started is None or not 0 < plan.done <= planned or now <= started:
        return None
    return round((planned - plan.done) * (now - started) / plan.done, 1)
