"""One simulation of tau2-bench as an episode."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from cube_tui.formats.chat.messages import add_messages, tokens_in
from cube_tui.formats.chat.steps import Chat, raised_step
from cube_tui.formats.chat.summaries import count_calls_in
from cube_tui.formats.common.provider_errors import error_status
from cube_tui.formats.io.decoding import Corrupt
from cube_tui.formats.io.values import (
    elapsed,
    mapping,
    mappings,
    plain_fields,
    reward_from,
    sum_known,
    task_id,
    to_int,
    to_str,
    unix_time,
)
from cube_tui.model.episode import Check, Episode, Failure, Status, Step, finite, status_by_reward
from cube_tui.scoring.expected import expected_calls
from cube_tui.text import call_text, literal

_PROPER_ENDS = ("user_stop", "agent_stop", "")
_ALL_CRITERIA = ("DB", "ENV_ASSERTION", "ACTION", "COMMUNICATE", "NL_ASSERTION")


class Setting(NamedTuple):
    """What the simulations of a run share."""

    run: str
    run_id: str  # the same for all copies of the run
    excluded: str  # why the benchmark does not count these simulations
    domain: str
    model: str
    agent: str
    policy: str
    solo: bool  # there is no user, and the agent has the user's tools too
    metadata: dict[str, Any]
    tasks: dict[str, dict[str, Any]]


def episode_of(simulation: dict[str, Any], setting: Setting, full: bool) -> Episode:
    if not (name := task_id(simulation.get("task_id"))):
        raise Corrupt("task_id is missing")
    if not isinstance(simulation.get("reward_info"), dict | None):
        raise Corrupt("reward_info must be an object")
    trial = to_int(simulation.get("trial"))
    outcome, task = mapping(simulation, "reward_info"), setting.tasks.get(name, {})
    reward = reward_from(outcome.get("reward"), "reward_info.reward")
    episode = Episode(
        "",
        status_by_reward(reward),
        scenario=setting.domain,
        model=setting.model,
        agent=setting.agent,
        run=setting.run,
        task=name,
        trial=None if trial is None else trial + 1,
        source_status=to_str(simulation.get("termination_reason")),
        reward=reward,
        seconds=finite(simulation.get("duration")),
        cost=finite(simulation.get("agent_cost")),
        ended_at=unix_time(simulation.get("end_time")),
        checks=list(_checks(outcome)),
        truth=_truth(task, outcome, setting.solo),
        metadata=setting.metadata | plain_fields({"termination_reason": simulation.get("termination_reason")}),
        metrics=plain_fields({**mapping(outcome, "reward_breakdown"), "user_cost": simulation.get("user_cost")}),
    )
    episode.excluded = setting.excluded
    if trial is not None and not setting.excluded:  # the benchmark keeps one simulation for each of these
        episode.identity = "\x1f".join((setting.run_id, name, str(trial), to_str(simulation.get("seed"))))
        episode.attempted_at = max(0.0, episode.ended_at or 0.0)
    _judge_end(episode, mapping(simulation, "info"))
    if (messages := _messages(simulation)) is None:
        episode.calls_gap = episode.answer_gap = "the simulation was saved without its messages"
    replies = [message for message in mappings(messages) if message.get("role") == "assistant"]
    episode.tokens = to_int(sum_known(*(tokens_in(reply.get("usage")) for reply in replies)))
    if not episode.cost:  # the benchmark gives no total if a single reply has no cost
        episode.cost = sum_known(episode.cost, *(reply.get("cost") for reply in replies))
    if not full:
        episode.steps_loaded, episode.call_count = False, count_calls_in(messages)
        return episode
    _add_steps(episode, messages or [], to_str(simulation.get("policy")) or setting.policy)
    if episode.error:
        episode.steps.append(raised_step(episode.error))
    if outcome:
        verdict = {"reward_info": outcome, "user_scenario": task.get("user_scenario")}
        episode.steps.append(Step("reward", kind="end", reward=reward, result=verdict, raw=task, role="grader"))
    return episode


def _judge_end(episode: Episode, info: dict[str, Any]) -> None:
    """The benchmark leaves out what its own infrastructure lost, and counts every other early end by its reward."""
    end = episode.source_status
    if end == "infrastructure_error" or (episode.reward is None and end.endswith("_error")):
        kind, traceback = to_str(info.get("error_type")) or end, to_str(info.get("error_traceback"))
        episode.error = Failure(kind, to_str(info.get("error")), traceback)
        episode.status = error_status(episode.error)
    elif episode.status is not Status.PASSED and end not in _PROPER_ENDS:
        episode.reason = f"ended early: {end}"


def _truth(task: dict[str, Any], outcome: dict[str, Any], solo: bool) -> str:
    if isinstance(task.get("evaluation_criteria"), dict):
        actions = mappings(task["evaluation_criteria"].get("actions"))
    elif not (actions := [mapping(check, "action") for check in mappings(outcome.get("action_checks"))]):
        return ""
    return expected_calls(_expected(action) for action in actions if solo or action.get("requestor") != "user")


def _expected(action: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    arguments, compared = mapping(action, "arguments"), action.get("compare_args")
    if isinstance(compared, list):
        arguments = {name: value for name, value in arguments.items() if name in compared}
    return to_str(action.get("name")), arguments


def _checks(outcome: dict[str, Any]) -> Iterator[Check]:
    """Only those that the reward rests on. The benchmark records others too."""
    basis = outcome["reward_basis"] if isinstance(outcome.get("reward_basis"), list) else _ALL_CRITERIA

    def listed(criterion: str, key: str) -> list[dict[str, Any]]:
        return mappings(outcome.get(key)) if criterion in basis else []

    if "DB" in basis and mapping(outcome, "db_check"):
        yield Check("final database state", outcome["db_check"].get("db_match") is True)
    for check in listed("ENV_ASSERTION", "env_assertions"):
        asserted = mapping(check, "env_assertion")
        name = call_text(to_str(asserted.get("func_name")), mapping(asserted, "arguments"))
        yield Check(name, check.get("met") is True)
    for check in listed("ACTION", "action_checks"):
        caller = "the user" if mapping(check, "action").get("requestor") == "user" else "the agent"
        yield Check(
            f"{caller} calls {call_text(*_expected(mapping(check, 'action')))}", check.get("action_match") is True
        )
    for check in listed("COMMUNICATE", "communicate_checks"):
        yield Check(f"tell the user {literal(check.get('info'))}", check.get("met") is True)
    for check in listed("NL_ASSERTION", "nl_assertions"):
        yield Check(to_str(check.get("nl_assertion")), check.get("met") is True, to_str(check.get("justification")))


def _messages(simulation: dict[str, Any]) -> list[Any] | None:
    if (messages := simulation.get("messages")) is None:
        return list(_spoken(mappings(simulation["ticks"]))) if isinstance(simulation.get("ticks"), list) else None
    if not isinstance(messages, list):
        raise Corrupt("messages must be a list")
    return [one for message in messages for one in mappings(mapping(message).get("tool_messages")) or [message]]


def _add_steps(episode: Episode, messages: list[Any], policy: str) -> None:
    chat = Chat(episode.steps)
    if policy:
        chat.message("system", policy)
    before = None
    for steps, message in zip(add_messages(chat, messages), messages, strict=True):
        seconds, before = elapsed(before, message.get("timestamp")), message.get("timestamp")
        if steps and message.get("role") == "tool":
            steps[0].seconds = seconds
        elif steps and message.get("role") == "assistant":
            steps[0].cost = finite(message.get("cost"))
            steps[0].model_seconds = finite(message.get("generation_time_seconds")) or seconds
    episode.answer = chat.answer


def _spoken(ticks: list[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    """A voice call is recorded in ticks of a fraction of a second. Each side's words are joined until it pauses."""
    words: dict[str, list[str]] = {"assistant": [], "user": []}
    for tick in [*ticks, {}]:
        for role, side in (("user", "user"), ("assistant", "agent")):
            chunk = mapping(tick, f"{side}_chunk")
            calls, said = tick.get(f"{side}_tool_calls") or chunk.get("tool_calls"), to_str(chunk.get("content"))
            words[role] += [said] * bool(said)
            if calls or (words[role] and not (said or chunk.get("contains_speech"))):
                yield {"role": role, "content": "".join(words[role]), "tool_calls": calls}
                words[role] = []
            yield from ({**result, "timestamp": None} for result in mappings(tick.get(f"{side}_tool_results")))
