"""What a job's summary and configuration say of its runs: one for each agent and model."""

import contextlib
import itertools
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any, Literal

from cube_tui.formats.decoding import Corrupt, label, mapping, mappings, unix_time, whole
from cube_tui.formats.harbor.trial import Player, player_of
from cube_tui.formats.run_settings import shown_settings
from cube_tui.formats.source import Source
from cube_tui.model.episode import finite
from cube_tui.model.run import RunRecord

_SETTINGS = ("n_attempts", "n_concurrent_trials", "timeout_multiplier", "datasets")
_FEW = 32

Stats = dict[str, Any]  # of one agent and model on one dataset


def runs_of(source: Source, folder: str, job: dict[str, Any]) -> list[RunRecord]:
    config: dict[str, Any] = {}
    with contextlib.suppress(Corrupt):  # it adds only settings, and the agents that have no trial yet
        config = source.optional_json(f"{folder}/config.json")
    agents = mappings(config.get("agents"))
    evals = [mapping(one) for one in mapping(job, "stats", "evals").values()]
    settings = shown_settings({name: config.get(name) for name in _SETTINGS})
    if len(agents) == 1 or (not agents and len(evals) <= 1):
        whole_job = _record(folder, job, config, evals, share=1)
        whole_job.settings = {**shown_settings(agents[0] if agents else {}), **settings}
        return [whole_job]
    stats_of: dict[tuple[str, str], list[Stats]] = defaultdict(list)  # by name and model, as Harbor pools them
    renamed: dict[Player, Player] = {}  # an agent may report another name than it was configured under
    imported = {player_of({}, agent) for agent in agents if agent.get("import_path")}
    for stats in evals:
        # A running job's summary is read again after every trial, so it must stay cheap.
        results = itertools.islice(_results(source, folder, job, stats), None if job.get("finished_at") else _FEW)
        for number, result in enumerate(results):
            configured = mapping(result, "config", "agent")
            player = renamed[player_of({}, configured)] = player_of(result, configured)
            if not number:
                stats_of[player.name, player.model].append(stats)
            if imported <= renamed.keys():
                break
    listed = [(renamed.get(player := player_of({}, agent), player), agent) for agent in agents]
    shares = Counter(player for player, _ in listed) or Counter(set(renamed.values()))
    records = []
    for player, times in sorted(shares.items()):
        record = _record(folder, job, config, stats_of[player.name, player.model], share=times / shares.total())
        record.model, record.agent = player.model, player.agent
        record.settings = {**shown_settings(dict(listed).get(player)), **settings}
        if sum((other.name, other.model) == (player.name, player.model) for other in shares) > 1:
            record.caveat = "Harbor pools agents of one name and model, however they are set up"
        records.append(record)
    return records or [_record(folder, job, config, [], share=1)]


def _results(source: Source, folder: str, job: dict[str, Any], stats: Stats) -> Iterator[dict[str, Any]]:
    """The trials that these figures are of. Their key cannot be taken apart: names may hold its separator."""
    holders = [*mapping(stats, "reward_stats").values(), stats.get("exception_stats")]
    lists = [names for holder in holders for names in mapping(holder).values() if isinstance(names, list)]
    embedded = {label(result.get("trial_name")): result for result in mappings(job.get("trial_results"))}
    for name in dict.fromkeys(label(name) for names in lists for name in names):
        if name in embedded:
            yield embedded[name]
        elif path := source.reference(folder, f"{name}/result.json"):
            with contextlib.suppress(Corrupt):  # the trial's own read reports it
                yield source.json(path)


def _record(folder: str, job: dict[str, Any], config: dict[str, Any], evals: list[Stats], share: float) -> RunRecord:
    """Every agent of a job gets the same tasks, so each has its share of the plan."""
    stats, total = mapping(job, "stats"), whole(job.get("n_total_trials"))
    record = RunRecord(path=folder, state=_state(job), started=unix_time(job.get("started_at")))
    record.updated = unix_time(job.get("finished_at")) or 0.0
    record.planned = None if total is None else round(total * share)
    if (
        record.planned
        and record.state == "finished"
        and stats.get("n_completed_trials", stats.get("n_trials")) == total
    ):
        record.declared["episodes"] = record.planned
    means = [(mean, finite(one.get("n_trials")) or 0) for one in evals if (mean := _mean(one, config)) is not None]
    if weight := sum(trials for _, trials in means):
        record.reported = sum(mean * trials for mean, trials in means) / weight
    elif len(means) == 1:
        record.reported = means[0][0]
    if record.reported is not None:
        record.reported_as = "mean reward"
        if record.state != "finished":
            record.caveat = "the job has not finished, and its summary can lag behind its trials"
        elif "schema_version" not in job and any(one.get("n_errors") for one in evals):
            record.caveat = "some releases of Harbor count a trial with no valid reward as 0"
    return record


def _state(job: dict[str, Any]) -> Literal["running", "finished", "interrupted"]:
    if job.get("finished_at"):
        return "finished"
    stats = mapping(job, "stats")
    return "interrupted" if stats.get("n_cancelled_trials") and not stats.get("n_running_trials") else "running"


def _mean(stats: Stats, config: dict[str, Any]) -> float | None:
    """With several rewards a metric has their names for keys, and only the configuration says that it is a mean."""
    kinds = [label(one.get("type", "mean")) for one in mappings(config.get("metrics"))]
    metrics = mappings(stats.get("metrics"))
    kinds = ["mean"] * (len(metrics) - len(kinds)) + kinds  # the dataset's own metrics come first
    for metric, kind in zip(metrics, kinds, strict=False):
        if "mean" in metric or (kind == "mean" and "reward" in metric):
            return finite(metric.get("mean", metric.get("reward")))
    return None
