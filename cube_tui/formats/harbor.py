"""Harbor jobs. A trial's folder is one episode: its result, joined to its trajectory."""

import os
from collections.abc import Collection, Iterator
from typing import Any

from cube_tui.formats.atif import add_trajectory
from cube_tui.formats.decoding import Corrupt, UnknownFormat, elapsed, label, mapping, reward_from, sum_known, whole
from cube_tui.formats.reader import Reader
from cube_tui.formats.source import Source
from cube_tui.model.episode import Episode, Failure, Status, Step, finite, status_by_reward


class HarborReader(Reader):
    name = "harbor"
    markers = frozenset({"result.json", "config.json"})

    def owns(self, folder: str, names: Collection[str]) -> bool:
        heads = [Source(os.path.join(folder, name)).head() for name in self.markers if name in names]
        return any(b'"trial_name"' in head for head in heads) and not any(map(_is_job_file, heads))

    def recognises(self, path: str, head: bytes) -> bool:
        return _is_job_file(head) or (b'"trial_name"' in head and b'"task_name"' in head)

    def read(self, source: Source) -> Iterator[Episode]:
        if os.path.isdir(source.path):
            yield _read_trial(source)
        elif not _is_job_file(source.head()):  # a job's own totals are not used
            result = source.json()
            if "trial_name" not in result:
                raise UnknownFormat
            yield _judged(result, {}, source.path)


def _is_job_file(head: bytes) -> bool:
    return b'"n_total_trials"' in head or b'"jobs_dir"' in head


def _read_trial(source: Source) -> Episode:
    folder = source.path
    result = source.optional_json(f"{folder}/result.json")
    episode = _judged(result, mapping(result, "config") or source.optional_json(f"{folder}/config.json"), folder)
    recorded = episode.tokens, episode.cost, episode.seconds
    episode.tokens = episode.cost = episode.seconds = None
    stages = [label(mapping(stage).get("step_name")) for stage in result.get("step_results") or ()]
    stages += sorted(set(source.names(f"{folder}/steps")) - set(stages))
    names = ["agent/trajectory.json", *(f"steps/{stage}/agent/trajectory.json" for stage in stages)]
    paths = [path for name in names if (path := source.reference(folder, name))]
    if not paths:
        episode.call_count = 0
    elif result and not source.full:
        episode.steps_loaded, episode.call_count = False, None
    else:
        episode.calls_gap = episode.answer_gap = ""
        try:
            for path in paths:
                add_trajectory(source, path, episode)
        except Corrupt as error:
            if not result:
                raise
            source.errors.append(str(error))  # the verdict stands without it
            episode.calls_gap = episode.answer_gap = str(error)
    if result:  # as in the list, which has only the result to go by
        episode.tokens, episode.cost, episode.seconds = recorded
    if source.full and result:
        end = Step("raised" if episode.error else "verifier", kind="end", error=episode.error, raw=result)
        end.reward, end.result = episode.reward, result.get("verifier_result")
        episode.steps.append(end)
    return episode


def _judged(result: dict[str, Any], config: dict[str, Any], path: str) -> Episode:
    info, agent, spent = mapping(result, "agent_info"), mapping(config, "agent"), mapping(result, "agent_result")
    model = mapping(info, "model_info").get("name") or agent.get("model_name") or info.get("name") or agent.get("name")
    task = mapping(config, "task")
    episode = Episode(
        id=label(result.get("trial_name") or config.get("trial_name")) or os.path.basename(path),
        status=Status.INCOMPLETE,
        scenario=label(result.get("task_name") or task.get("name")) or os.path.basename(label(task.get("path"))),
        model=label(model),
        seconds=elapsed(result.get("started_at"), result.get("finished_at")),
        tokens=whole(sum_known(spent.get("n_input_tokens"), spent.get("n_output_tokens"))),
        cost=finite(spent.get("cost_usd")),
        calls_gap="the trial has no trajectory",
        answer_gap="the trial has no trajectory",
        run=os.path.dirname(path),
    )
    if not result:
        episode.source_status, episode.reason = "unfinished", "no result.json yet: it is running or was killed"
        return episode
    rewards = mapping(result, "verifier_result", "rewards")
    episode.metrics = dict(rewards)
    name = "reward" if "reward" in rewards or len(rewards) != 1 else next(iter(rewards))
    if result.get("reward_valid") is not False:
        episode.reward = reward_from(rewards.get(name), f"result.json: verifier_result.rewards.{name}")
    episode.status, episode.source_status = status_by_reward(episode.reward), "completed"
    if episode.reward is None:
        episode.reason = "none of its rewards is named reward" if name not in rewards and rewards else "no valid reward"
    if exception := mapping(result, "exception_info"):
        parts = (label(exception.get(f"exception_{part}")) for part in ("type", "message", "traceback"))
        episode.status, episode.source_status, episode.error = Status.ERROR, "errored", Failure(*parts)
    return episode
