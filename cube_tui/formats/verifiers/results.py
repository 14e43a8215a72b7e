"""`results.jsonl`: a rollout a line, with `metadata.json` beside it."""

import os
import re
from typing import Any, NamedTuple

from cube_tui.formats.chat.messages import add_messages, tokens_in
from cube_tui.formats.chat.steps import Chat, raised_step
from cube_tui.formats.chat.summaries import count_calls_in, parse_if_raw
from cube_tui.formats.chat.written_calls import calls_gap_in, with_written_calls
from cube_tui.formats.common.run_settings import shown_settings
from cube_tui.formats.io.decoding import Corrupt
from cube_tui.formats.io.records import Record, records
from cube_tui.formats.io.shape import Shape, shape_of
from cube_tui.formats.io.source import Source
from cube_tui.formats.io.values import (
    mapping,
    reward_from,
    round_to_full_reward,
    sum_known,
    task_id,
    to_int,
    to_str,
    unix_time,
)
from cube_tui.formats.record_reader import RecordReader
from cube_tui.formats.verifiers.rollouts import digest, disown, numbers, short_fields, variant_of
from cube_tui.model.episode import Episode, Failure, Step, finite, status_by_reward
from cube_tui.model.run import RunRecord

_NO_METRICS = frozenset({"example_id", "id", "task", "answer", "reward", "generation_ms", "scoring_ms", "total_ms"})
_SETTINGS = ("env_args", "sampling_args", "num_examples", "rollouts_per_example", "pass_threshold", "version_info")
_REPR = re.compile(r"(\w+)\((.*)\)", re.DOTALL)


class _Run(NamedTuple):
    environment: str
    model: str
    variant: str
    no_metrics: frozenset[str]
    problems: dict[str, int] | None  # by their digests, where the ids do not tell them apart


class ResultsReader(RecordReader):
    name = "verifiers"
    numbers_trials = context_has_all_inputs = True
    message_paths = ("prompt", "completion", "trajectory", "tool_defs")

    def claims(self, path: str, shape: Shape) -> bool:
        # A training set may have the first three too.
        telling = (["example_id"], ["total_ms"], ["stop_condition"], ["task", "id"], ["task", "answer"])
        return any(shape.has("prompt", "completion", "reward", *keys) for keys in telling)

    def read_context(self, source: Source) -> _Run:
        about = _metadata(source)
        named = os.path.basename(os.path.dirname(os.path.dirname(source.path))).split("--", 1)
        environment, model = named if len(named) == 2 else ("", "")
        environment = to_str(about.get("env_id") or about.get("env")) or environment
        examples, rollouts = (max(0, to_int(about.get(key)) or 0) for key in ("num_examples", "rollouts_per_example"))
        source.runs.append(
            RunRecord(
                path=source.path,
                name=environment,  # its folder is named by a random id
                settings=shown_settings({key: about.get(key) for key in _SETTINGS}),
                planned=examples * rollouts or None,
                reported=finite(about.get("avg_reward")),
                reported_as="avg_reward",
            )
        )
        columns = about.get("state_columns")
        return _Run(
            environment=environment or self.name,
            model=to_str(about.get("model")) or model.replace("--", "/"),
            variant=variant_of(mapping(about, "env_args")),
            no_metrics=_NO_METRICS.union(map(to_str, columns) if isinstance(columns, list) else ()),
            problems=_problems(source),
        )

    def episode(self, record: Record, source: Source, context: _Run) -> Episode:
        rollout = record.value
        if "completion" not in rollout:
            raise Corrupt("completion is missing")
        reward, timing = round_to_full_reward(reward_from(rollout.get("reward"), "reward")), mapping(rollout, "timing")
        metrics = mapping(rollout, "metrics") or {
            key: value
            for key, value in rollout.items()
            if type(value) in (int, float) and key not in context.no_metrics
        }
        milliseconds = finite(timing.get("total_ms", rollout.get("total_ms")))
        episode = Episode(
            "",
            status_by_reward(reward),
            scenario=context.environment,
            model=context.model,
            variant=context.variant,
            task=_task(rollout, context.problems),
            source_status=to_str(rollout.get("stop_condition")),
            reward=reward,
            seconds=finite(timing.get("total")) if milliseconds is None else milliseconds / 1000,
            tokens=tokens_in(rollout.get("token_usage")),
            ended_at=finite(mapping(timing, "scoring").get("end")) or None,
            metrics=numbers(metrics),
            metadata=short_fields(mapping(rollout, "info")),
        )
        if rollout.get("task") not in (None, "default"):
            episode.metadata |= short_fields({"task": rollout["task"]})
        if milliseconds is not None and (start := unix_time(timing.get("start_time"))):
            episode.ended_at = sum_known(start, episode.seconds)
        if rollout.get("is_truncated") is True:
            episode.labels["truncated"] = "yes"
        if rollout.get("error"):  # verifiers still scores it, and counts it
            episode.error, episode.labels["exception"] = _failure(rollout["error"]), "yes"
        if source.full:
            _add_steps(episode, rollout)
        else:
            episode.steps_loaded, episode.call_count = (
                False,
                count_calls_in(_messages(rollout["completion"], "assistant")),
            )
        return episode


def _metadata(source: Source) -> dict[str, Any]:
    folder, name = os.path.split(source.path)
    if not name.startswith("results."):  # it describes that file, and no other
        return {}
    for path in (os.path.join(folder, "metadata.json"), os.path.join(folder, "metadata.json.gz")):
        if source.stat(path):
            source.parts.append(path)
            try:
                return source.json(path)
            except Corrupt as error:
                source.errors.append(str(error))
    return {}


def _problem(rollout: dict[str, Any]) -> str:
    return digest([parse_if_raw(rollout.get(key)) for key in ("prompt", "answer", "info")])


def _problems(source: Source) -> dict[str, int] | None:
    """Up to 0.1.5 the whole set was run again for each repeat, while `id` counted as if repeats were neighbours."""
    shape = shape_of(source)
    first = shape.records[:2] if shape else []
    if len(first) < 2 or "example_id" in first[0] or first[0].get("id") != first[1].get("id"):
        return None
    if "id" in first[0] and _problem(first[0]) == _problem(first[1]):
        return None
    problems: dict[str, int] = {}
    for record in records(Source(source.path)):  # a source of its own, so that no fault is reported twice
        if (problem := _problem(mapping(record.value))) in problems:
            break
        problems[problem] = len(problems)
    return problems


def _task(rollout: dict[str, Any], problems: dict[str, int] | None) -> str:
    if problems is None and (given := task_id(rollout.get("example_id", rollout.get("id")))):
        return given
    problem = _problem(rollout)
    return str((problems or {}).get(problem, problem))


def _add_steps(episode: Episode, rollout: dict[str, Any]) -> None:
    chat = Chat(episode.steps)
    add_messages(chat, _messages(rollout.get("prompt"), "user"))
    disown(episode.steps, "user")
    chat.answer, told = "", len(episode.steps)
    completion = with_written_calls(_messages(rollout["completion"], "assistant"))
    add_messages(chat, completion)
    episode.answer, episode.calls_gap = chat.answer, calls_gap_in(completion)
    replies = {step.turn: step for step in reversed(episode.steps[told:]) if step.role == "agent"}
    spans = mapping(rollout, "timing", "model").get("spans")
    if isinstance(spans, list) and len(spans) == len(replies):
        for step, span in zip(reversed(replies.values()), spans, strict=True):
            step.model_seconds = finite(mapping(span).get("duration"))
    if episode.error:
        episode.steps.append(raised_step(episode.error))
    verdict = {"answer": rollout["answer"], **episode.metrics} if "answer" in rollout else episode.metrics
    episode.steps.append(Step("reward", kind="end", reward=episode.reward, result=verdict, role="grader"))


def _messages(value: Any, role: str) -> Any:
    """A model that only completes text has a string in their place."""
    return [{"role": role, "content": value}] if isinstance(value, str) else [] if value is None else value


def _failure(error: Any) -> Failure:
    if isinstance(error, dict):
        return Failure(to_str(error.get("error")), to_str(error.get("error_chain_repr") or error.get("message")))
    found = _REPR.fullmatch(to_str(error))
    return Failure(found[1], found[2]) if found else Failure("", to_str(error))
