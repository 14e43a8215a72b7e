"""The reward of an episode in `traces.jsonl`, by the rules of verifiers' own headline."""

import math
from typing import Any

from cube_tui.formats.common.provider_errors import error_status
from cube_tui.formats.io.source import Source
from cube_tui.formats.io.values import mapping, mappings, reward_from, round_to_full_reward, to_str
from cube_tui.formats.verifiers.rollouts import numbers
from cube_tui.model.episode import Episode, Failure, Status, finite, status_by_reward

_UNEQUAL_WEIGHTS = (
    "some episodes lost a part of their attempts. Each episode weighs the same here, "
    "and each attempt does in verifiers' own mean"
)


def judge(episode: Episode, line: dict[str, Any], played: list[dict[str, Any]], source: Source) -> None:
    """Give the episode the mean of the traces that were neither dropped nor ended by an error of their own."""
    kept = [trace for trace in played if trace.get("dropped") is None]
    counted = [trace for trace in kept if _is_ok(trace)]
    if played and not kept:
        episode.excluded = f"verifiers dropped it: {to_str(played[0]['dropped']) or 'no reason is given'}"
    if not _is_ok(line) or len(counted) < len(kept):
        episode.error = _last_error(line, episode.source_status)
    if any(holder.get("is_timeout") is True for holder in (line, *played)):
        episode.labels["limit"] = episode.source_status if episode.source_status.endswith("_timeout") else "timeout"
    episode.metrics = _mean_metrics(counted or played)
    if counted:
        _add_reward(episode, counted)
        if len(counted) < len(played):
            source.notes.append(_UNEQUAL_WEIGHTS)
    elif episode.error:
        is_providers = episode.error.type == "ProviderError"
        episode.status = Status.PROVIDER_ERROR if is_providers else error_status(episode.error)


def _is_ok(holder: dict[str, Any]) -> bool:
    """`errors` also keeps those of attempts that were retried, so it decides only where there is no `ok`."""
    return holder.get("ok", not holder.get("errors")) is True


def _add_reward(episode: Episode, traces: list[dict[str, Any]]) -> None:
    episode.reward = round_to_full_reward(finite(math.fsum(map(_total, traces)) / len(traces)))
    episode.status = status_by_reward(episode.reward)
    if episode.error:
        episode.labels["exception"] = "yes"
    rewards = [given for trace in traces for given in mapping(trace, "rewards").values()]
    if episode.status is Status.FAILED and (not rewards or None in rewards):
        after = f", after {episode.error}" if episode.error else ""
        episode.reason = f"a reward that was never given counts as 0{after}"


def _scores(trace: dict[str, Any]) -> dict[str, float | None]:
    """A reward whose function never ran is null, and counts as 0. A score that is null was not a number."""
    scores = {}
    for name, given in mapping(trace, "rewards").items():
        score = given.get("score") if isinstance(given, dict) else given
        scores[name] = 0.0 if given is None else reward_from(score, f"rewards.{name}")
    return scores


def _total(trace: dict[str, Any]) -> float:
    weighted = []
    for name, score in _scores(trace).items():
        weight = reward_from(mapping(trace, "rewards", name).get("weight", 1), f"rewards.{name}.weight")
        weighted.append(math.nan if score is None else score * (weight or 0))
    return math.fsum(weighted)


def _mean_metrics(traces: list[dict[str, Any]]) -> dict[str, float]:
    values: dict[str, list[float]] = {}
    for trace in traces:
        scores = _scores(trace)
        if not _is_ok(trace):
            scores = {name: score for name, score in scores.items() if trace["rewards"][name] is not None}
        for name, value in numbers(mapping(trace, "metrics") | scores).items():
            values.setdefault(name, []).append(value)
    return {name: math.fsum(found) / len(found) for name, found in values.items()}


def _last_error(line: dict[str, Any], stop_condition: str) -> Failure:
    failed = [trace for trace in mappings(line.get("traces")) if not _is_ok(trace)]
    errors = [error for holder in (line, *failed) for error in mappings(holder.get("errors"))]
    last = errors[-1] if errors else {"message": stop_condition or "it did not complete"}
    return Failure(to_str(last.get("type")), to_str(last.get("message")), to_str(last.get("traceback")))
