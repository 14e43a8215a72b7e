"""One trial. Its verdict follows Harbor's rule for which rewards count after an exception."""

import os
import re
import zlib
from typing import Any, NamedTuple

from cube_tui.formats.atif import add_trajectory
from cube_tui.formats.decoding import (
    Corrupt,
    elapsed,
    label,
    mapping,
    mappings,
    plain_fields,
    reward_from,
    sum_known,
    unix_time,
    whole,
)
from cube_tui.formats.provider_errors import error_status
from cube_tui.formats.run_settings import shown_settings
from cube_tui.formats.source import Source
from cube_tui.model.episode import Episode, Failure, Status, Step, status_by_reward
from cube_tui.text import as_text, shorten

# Harbor's own exceptions for what a model's service did to an installed agent.
_PROVIDER_ERROR = re.compile(
    r"(Unknown)?Api\w*Error|(AgentAuthentication|ModelNotFound|UnsupportedModelParameters)Error"
)
# The others after which Harbor drops a reward that the verifier gave. Most are litellm's.
_VOIDING = re.compile(
    r"Timeout|(API(Connection|ResponseValidation)?|Authentication|BadRequest|BudgetExceeded|Cancelled|InternalServer"
    r"|NetworkConnection|NotFound|PermissionDenied|RateLimit|ServiceUnavailable|UnprocessableEntity"
    r"|UnsupportedParams)Error"
)
_MOST_ARGUMENT_CHARACTERS = 80


class Player(NamedTuple):
    """An agent, with its arguments, on a model."""

    name: str
    arguments: str
    model: str

    @property
    def agent(self) -> str:
        return f"{self.name}({self.arguments})" if self.arguments else self.name


def player_of(result: dict[str, Any], configured: dict[str, Any]) -> Player:
    info = mapping(result, "agent_info")
    name = label(info.get("name") or configured.get("name") or configured.get("import_path"))
    model = label(configured.get("model_name"))
    if not configured.get("skip_model_parsing"):  # as its result will have it, without the provider
        model = model.split("/", 1)[-1]
    kwargs = {**_equipment(name, configured), **shown_settings(configured.get("kwargs"))}
    arguments = ", ".join(f"{key}={as_text(kwargs[key])}" for key in sorted(kwargs))
    if len(arguments) > _MOST_ARGUMENT_CHARACTERS:
        checksum = zlib.crc32(arguments.encode(errors="replace"))
        arguments = f"{shorten(arguments, _MOST_ARGUMENT_CHARACTERS)} {checksum:08x}"
    return Player(name, arguments, label(mapping(info, "model_info").get("name")) or model or name)


def _equipment(name: str, configured: dict[str, Any]) -> dict[str, str]:
    """What else makes it another agent under the same name."""
    skills = configured.get("skills")
    names = {
        "skills": [os.path.basename(label(one).rstrip("/")) for one in skills] if isinstance(skills, list) else [],
        "mcp_servers": [label(server.get("name")) for server in mappings(configured.get("mcp_servers"))],
    }
    # A subclass reports its parent's name, unless its author gave it one.
    path = label(configured.get("import_path"))
    own_class = path.rpartition(":")[2]
    if path and path != name and _bare(own_class) != _bare(name):
        names["class"] = [own_class]
    return {key: "+".join(sorted(values)) for key, values in names.items() if values}


def _bare(name: str) -> str:
    return re.sub(r"[\W_]|agent", "", name.lower())


def read_trial(source: Source) -> Episode:
    folder = source.path
    result = source.optional_json(f"{folder}/result.json")
    episode = judged(result, mapping(result, "config") or source.optional_json(f"{folder}/config.json"), folder)
    stages = [label(stage.get("step_name")) for stage in mappings(result.get("step_results"))]
    stages += sorted(set(source.names(f"{folder}/steps")) - set(stages))
    names = ["agent/trajectory.json", *(f"steps/{stage}/agent/trajectory.json" for stage in stages)]
    paths = [path for name in dict.fromkeys(names) if (path := source.reference(folder, name))]
    if not paths:
        episode.call_count = 0
    elif result and not source.full and episode.tokens is not None and episode.model:
        episode.steps_loaded, episode.call_count = False, None
    else:
        _add_trajectories(source, paths, episode, finished=bool(result))
    if result and episode.steps_loaded:
        episode.steps += _verdict_steps(result, episode)
    return episode


def _add_trajectories(source: Source, paths: list[str], episode: Episode, finished: bool) -> None:
    tokens, cost, seconds = episode.tokens, episode.cost, episode.seconds
    episode.tokens = episode.cost = episode.seconds = None
    episode.calls_gap = episode.answer_gap = ""
    try:
        for path in paths:
            add_trajectory(source, path, source.json(path), episode)
    except Corrupt as error:
        if not finished:
            raise
        source.errors.append(str(error))  # the verdict stands without it
        episode.calls_gap = episode.answer_gap = str(error)
        episode.tokens = episode.cost = None
    # The result's figures hold where it has them: a list goes by the result alone.
    if tokens is not None:
        episode.tokens, episode.cost = tokens, cost
    elif cost is not None:
        episode.cost = cost
    if finished:
        episode.seconds = seconds


def _verdict_steps(result: dict[str, Any], episode: Episode) -> list[Step]:
    steps = []
    for stage in mappings(result.get("step_results")):
        error = _failure(stage) if stage.get("exception_info") else None
        verdict = stage.get("verifier_result")
        steps.append(Step(label(stage.get("step_name")), kind="end", error=error, result=verdict, raw=stage))
    end = Step("verifier", kind="end", result=result.get("verifier_result"), reward=episode.reward, raw=result)
    if result.get("exception_info"):
        end.tool, end.error = "raised", _failure(result)
    for step in (*steps, end):
        step.role = "environment" if step.error and step.result is None else "grader"
    return [*steps, end]


def judged(result: dict[str, Any], config: dict[str, Any], path: str) -> Episode:
    player, task = player_of(result, mapping(config, "agent")), mapping(config, "task")
    stages = mappings(result.get("step_results"))
    spent = [mapping(one, "agent_result") for one in ([result] if result.get("agent_result") else stages)]
    dataset = label(result.get("source") or task.get("source"))
    about = {"dataset": dataset or None, "agent_version": mapping(result, "agent_info").get("version")}
    episode = Episode(
        id=label(result.get("trial_name") or config.get("trial_name")) or os.path.basename(path),
        status=Status.INCOMPLETE,
        scenario=label(result.get("task_name") or task.get("name")) or os.path.basename(label(task.get("path"))),
        model=player.model,
        seconds=elapsed(result.get("started_at"), result.get("finished_at")),
        tokens=whole(sum_known(*(one.get(f"n_{way}_tokens") for one in spent for way in ("input", "output")))),
        cost=sum_known(*(one.get("cost_usd") for one in spent)),
        calls_gap="the trial has no trajectory",
        answer_gap="the trial has no trajectory",
        run=os.path.dirname(path),
        agent=player.agent,
        metadata=plain_fields({**mapping(result, "agent_result", "metadata"), **about}, depth=1),
        variant=dataset,
        ended_at=unix_time(result.get("finished_at")),
    )
    if result:
        _apply_verdict(episode, result, [one for one in (result, *stages) if mapping(one, "exception_info")])
    else:
        episode.source_status, episode.reason = "unfinished", "no result.json yet: it is running or was killed"
    return episode


def _apply_verdict(episode: Episode, result: dict[str, Any], raised: list[dict[str, Any]]) -> None:
    """`raised` is the trial and those of its steps that have an exception."""
    rewards = mapping(result, "verifier_result", "rewards")
    episode.metrics = plain_fields(rewards)
    name = "reward" if "reward" in rewards or len(rewards) != 1 else next(iter(rewards))
    voiding = [one for one in raised if _voids_the_reward(one)]
    valid = result.get("reward_valid")
    if not isinstance(valid, bool | None):
        raise Corrupt("result.json: reward_valid must be true or false")
    if valid is not False:
        episode.reward = reward_from(rewards.get(name), f"result.json: verifier_result.rewards.{name}")
    episode.status, episode.source_status = status_by_reward(episode.reward), "errored" if raised else "completed"
    if episode.reward is None:
        episode.reason = "none of its rewards is named reward" if name not in rewards and rewards else "no valid reward"
    if raised:
        episode.error = _failure((voiding or raised)[0])
        episode.labels["exception"] = episode.error.type
        if not rewards or not (valid or (valid is None and not voiding)):
            episode.status = _status_after(episode.error)


def _failure(holder: dict[str, Any]) -> Failure:
    exception = mapping(holder, "exception_info")
    name, message, traceback = (label(exception.get(f"exception_{part}")) for part in ("type", "message", "traceback"))
    error = Failure(name, message, traceback)
    error.where = f"step {holder['step_name']}" if holder.get("step_name") else ""
    return error


def _voids_the_reward(holder: dict[str, Any]) -> bool:
    """Results from before Harbor recorded its policy are held to the same one."""
    recorded = mapping(holder, "exception_info", "policy").get("has_valid_reward")
    if isinstance(recorded, bool):
        return not recorded
    name = _failure(holder).type
    return bool(_PROVIDER_ERROR.fullmatch(name) or _VOIDING.fullmatch(name))


def _status_after(error: Failure) -> Status:
    if error.type == "CancelledError":
        return Status.INTERRUPTED
    return Status.PROVIDER_ERROR if _PROVIDER_ERROR.fullmatch(error.type) else error_status(error)
