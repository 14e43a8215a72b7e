"""The trials that a job's summary names, for a summary that was kept without their folders."""

from collections import defaultdict
from typing import Any

from cube_tui.formats.io.decoding import Corrupt, label, mapping

Result = dict[str, Any]


def trial_names(stats: dict[str, Any]) -> list[str]:
    holders = [*mapping(stats, "reward_stats").values(), stats.get("exception_stats")]
    return list(dict.fromkeys(name for holder in holders for _, name in _entries(holder)))


def played_by(key: str, agents: list[dict[str, Any]]) -> Result:
    """Return the agent, model and dataset of one entry of a summary's `evals`, as a trial's result would have them.

    The key joins the three with `__`, which names may also hold, so the configured agents are tried first.
    """
    fitting = [agent for agent in agents if key.startswith(_prefix(agent))]
    if fitting:
        agent, dataset = fitting[0], key.removeprefix(_prefix(fitting[0]))
        if any(other != agent for other in fitting):  # The summary does not say which of them ran a trial.
            agent = {name: agent.get(name) for name in ("name", "model_name", "skip_model_parsing")}
    else:
        name, *between, dataset = key.split("__") if "__" in key else (key, "")
        agent = {"name": name, "model_name": "__".join(between), "skip_model_parsing": True}
    return {"config": {"agent": agent}, "source": "" if dataset == "adhoc" else dataset}


def listed_results(stats: dict[str, Any], records_validity: bool) -> dict[str, Result]:
    """Return what the summary says of each trial, by name. Current releases list only the rewards that are valid."""
    rewards: dict[str, dict[str, float]] = defaultdict(dict)
    for kind, by_value in mapping(stats, "reward_stats").items():
        for value, name in _entries(by_value):
            try:
                rewards[name][kind] = float(value)
            except ValueError:
                raise Corrupt(f"reward_stats.{kind}: the reward {value} of {name} is not a number") from None
    raised = defaultdict(list)
    for exception, name in _entries(stats.get("exception_stats")):
        raised[name].append({"exception_info": {"exception_type": exception}})
    return {
        name: {
            "trial_name": name,
            "task_name": name.rpartition("__")[0] or name,  # Harbor adds a random ending to the task's name.
            "verifier_result": {"rewards": rewards[name]},
            "reward_valid": bool(rewards[name]) if records_validity else None,
            "step_results": raised[name],
        }
        for name in trial_names(stats)
    }


def _entries(holder: Any) -> list[tuple[str, str]]:
    """Return each key of a mapping to lists of trials, with each of its trials."""
    return [(key, label(name)) for key, names in mapping(holder).items() if isinstance(names, list) for name in names]


def _prefix(agent: dict[str, Any]) -> str:
    model = label(agent.get("model_name"))
    if not agent.get("skip_model_parsing"):
        model = model.split("/", 1)[-1]
    return f"{label(agent.get('name'))}__{model}__" if model else f"{label(agent.get('name'))}__"
