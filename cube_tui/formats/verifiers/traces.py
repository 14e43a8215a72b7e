"""`traces.jsonl`: an episode a line, with a trace for each agent in it. In 0.2 a line is one trace."""

import contextlib
import os
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import msgspec

from cube_tui.formats.chat.messages import add_messages
from cube_tui.formats.chat.steps import Chat, raised_step
from cube_tui.formats.chat.summaries import count_calls_in, parse_if_raw
from cube_tui.formats.chat.written_calls import calls_gap_in
from cube_tui.formats.common.run_settings import shown_settings
from cube_tui.formats.io.decoding import Corrupt
from cube_tui.formats.io.records import Record
from cube_tui.formats.io.shape import Shape
from cube_tui.formats.io.source import Source
from cube_tui.formats.io.values import elapsed, mapping, mappings, sum_known, task_id, to_int, to_str
from cube_tui.formats.record_reader import FileState, ListedEpisode, RecordReader
from cube_tui.formats.verifiers.rewards import judge
from cube_tui.formats.verifiers.rollouts import disown, short_fields, variant_of
from cube_tui.formats.verifiers.task_names import TaskNames, environment_in, key_of, label_of, name_of, task_in
from cube_tui.model.episode import Episode, Status, Step, finite
from cube_tui.model.run import RunRecord

_CONFIGS = ("configs/resolved/eval.json", "configs/eval.json", "config.toml")
_LOGS = ("logs/attempt_1/eval.log", "logs/eval.log", "eval.log")
_PLAN = re.compile(rb"running (\d{1,9})x(\d{1,9}) rollouts on ")
_LOG_HEAD_BYTES = 2**16
_RANDOM_ID = re.compile(r"[0-9a-f]{32}")
_NOT_METADATA = frozenset({"idx", "id", "name", "prompt", "system_prompt", "description", "artifact_max_bytes"})
_USAGE = ("prompt_tokens", "cached_input_tokens", "completion_tokens")


class _Request(msgspec.Struct, gc=False):
    usage: dict[str, Any] | None = None


_only_usage = msgspec.json.Decoder(list[_Request]).decode


class _Run(NamedTuple):
    taskset: Any
    variant: str
    model: Any
    agent: dict[str, Any]
    harness: dict[str, Any]


def _run_of(config: dict[str, Any]) -> _Run:
    taskset = mapping(config, "env", "taskset") or mapping(config, "taskset")
    arguments = {key: value for key, value in taskset.items() if key not in ("id", "task") and value != []}
    agent, harness = mapping(config, "env", "agent"), mapping(config, "harness")
    return _Run(taskset.get("id"), variant_of(arguments), config.get("model"), agent, harness)


class TracesReader(RecordReader):
    name = "verifiers"
    numbers_trials = context_has_all_inputs = True
    message_paths = ("nodes", "traces.nodes")

    def claims(self, path: str, shape: Shape) -> bool:
        return shape.has("traces", "ok", "env", "errors") or shape.has("nodes", "rewards", "task", "is_completed")

    def read_context(self, source: Source) -> _Run:
        folder, name = os.path.split(source.path)
        if not name.startswith("traces."):
            return _run_of({})
        config = _config(source, folder)
        settings = {key: config.get(key) for key in ("sampling", "select", "num_rollouts")}
        run, planned = _run_of(config), _plan(source, folder)
        source.runs.append(
            RunRecord(path=source.path, name=to_str(run.taskset), settings=shown_settings(settings), planned=planned)
        )
        return run

    def episode(self, record: Record, source: Source, context: _Run) -> Episode:
        line = record.value
        traces = [line] if "nodes" in line else line.get("traces")
        if not isinstance(traces, list) or not all(isinstance(trace, dict) for trace in traces):
            raise Corrupt("traces must be a list of objects")
        # As in verifiers' own headline, a judge or a simulated user is no part of what is measured.
        played = [trace for trace in traces if mapping(trace, "agent").get("trainable") is not False] or traces
        lead = played[0] if played else {}
        task = task_in(line)
        data = mapping(task, "data")
        agent = mapping(lead, "agent", "config") or mapping(lead, "agent") or context.agent
        episode = Episode(
            "",
            Status.UNSCORED,
            scenario=to_str(environment_in(line) or context.taskset or task.get("type")) or self.name,
            model=to_str(agent.get("model") or context.model),
            agent=to_str((mapping(agent, "harness") or context.harness).get("id")),
            task=name_of(task),
            variant=context.variant,
            source_status=to_str(lead.get("stop_condition")),
            metadata=short_fields({key: value for key, value in data.items() if key not in _NOT_METADATA}),
        )
        _add_usage(episode, traces, played)
        judge(episode, line, played, source)
        if "traces" in line and _RANDOM_ID.fullmatch(to_str(line.get("id"))):
            episode.identity = f"verifiers {line['id']}"
        if source.full:
            episode.calls_gap = calls_gap_in(_replies(played))
            _add_steps(episode, played, [trace for trace in traces if not any(trace is one for one in played)])
        else:
            episode.steps_loaded = False
            episode.call_count = count_calls_in(_replies(played)) if source.wants_call_counts else None
        return episode

    def summarise(self, record: Record, episode: Episode, source: Source) -> tuple[str, str, str, bool]:
        task = task_in(record.value)
        is_numbered = episode.task == task_id(mapping(task, "data").get("idx"))
        return environment_in(record.value), label_of(task), key_of(task), is_numbered

    def assign_ids(
        self, listed: Iterator[ListedEpisode], source: Source, file_state: FileState
    ) -> Iterator[ListedEpisode]:
        return super().assign_ids(_with_distinct_tasks(listed, source, file_state), source, file_state)

    def can_resume(self, old: FileState, context: Any) -> bool:
        return super().can_resume(old, context) and not (old.reader_state and old.reader_state.is_outdated)


def _with_distinct_tasks(
    listed: Iterator[ListedEpisode], source: Source, file_state: FileState
) -> Iterator[ListedEpisode]:
    for one in listed:
        environment, task_label, key, is_numbered = one.summary
        if file_state.reader_state is None:
            file_state.reader_state = TaskNames()
            if not is_numbered:
                file_state.reader_state.look_ahead(source.path)
        names: TaskNames = file_state.reader_state
        one.episode.task = names.distinct(environment, one.episode.task, key)
        if one.episode.task != task_label:  # annotations find an episode by its id, so that keeps to the label
            file_state.trials[environment, task_label] += 1
            one.episode.id = f"{task_label}@{file_state.trials[environment, task_label]}"
        source.volatile |= names.is_outdated  # so that it is soon read again, from its start
        yield one


def _replies(traces: list[dict[str, Any]]) -> list[Any]:
    nodes = [node for trace in traces for node in mappings(trace.get("nodes"))]
    return [node.get("message") for node in nodes if node.get("sampled") is True]


def _config(source: Source, folder: str) -> dict[str, Any]:
    for path in (os.path.join(folder, name) for name in _CONFIGS):
        if source.stat(path):
            source.parts.append(path)
            try:
                return source.json(path) if path.endswith(".json") else _toml(source.text(path))
            except Corrupt as error:
                source.errors.append(str(error))
    return {}


def _toml(text: bytes) -> dict[str, Any]:
    import tomllib

    try:
        return tomllib.loads(text.decode())
    except tomllib.TOMLDecodeError as error:
        raise Corrupt(f"config.toml: {error}") from None


def _plan(source: Source, folder: str) -> int | None:
    """Only the log has it: the configuration's limit may be absent, or more than there are tasks."""
    for name in _LOGS:
        # Not through `source.open`: the log's start never changes, and each later line would cause a new read.
        with contextlib.suppress(OSError, Corrupt), Source(os.path.join(folder, name)).open() as file:
            if found := _PLAN.search(file.read(_LOG_HEAD_BYTES)):
                return int(found[1]) * int(found[2])
    return None


def _usages(requests: Any) -> list[dict[str, Any]]:
    if isinstance(requests, msgspec.Raw):
        with contextlib.suppress(msgspec.DecodeError, UnicodeError, RecursionError):
            return [request.usage for request in _only_usage(requests) if request.usage]
    return mappings([request.get("usage") for request in mappings(parse_if_raw(requests))])


def _add_usage(episode: Episode, traces: list[dict[str, Any]], played: list[dict[str, Any]]) -> None:
    usages = [one for trace in played for one in _usages(trace.get("calls") or trace.get("nodes"))]
    episode.tokens = to_int(sum_known(*[usage.get(name) for usage in usages for name in _USAGE]))
    episode.cost = sum_known(*[usage.get("cost") for usage in usages])
    timings = [mapping(trace, "timing") for trace in traces]
    starts = [start for timing in timings if (start := finite(timing.get("start")))]
    ends = [end for timing in timings for phase in timing if (end := finite(mapping(timing, phase).get("end")))]
    episode.ended_at = max(ends, default=None)
    episode.seconds = elapsed(min(starts, default=None), episode.ended_at)


def _add_steps(episode: Episode, played: list[dict[str, Any]], others: list[dict[str, Any]]) -> None:
    chat = Chat(episode.steps)
    for number, trace in enumerate(played, 1):
        own = chat.sub_agent(f"{to_str(mapping(trace, 'agent').get('name'))} {number}") if played[1:] else chat
        _tell_trace(own, trace)
        episode.answer = to_str(trace.get("root_reply")) or own.answer
    if played[1:]:
        episode.answer_gap = f"{len(played)} agents each gave an answer"
    for trace in others:
        name, told = to_str(mapping(trace, "agent").get("name")), len(episode.steps)
        _tell_trace(chat.sub_agent(name), trace)
        disown(episode.steps[told:], "user" if name == "user" else "grader")
    if episode.error:
        episode.steps.append(raised_step(episode.error))
    if episode.reward is not None or not episode.error:
        episode.steps.append(Step("reward", kind="end", reward=episode.reward, result=episode.metrics, role="grader"))


def _tell_trace(chat: Chat, trace: dict[str, Any]) -> None:
    """Its messages form a tree. A harness that rewrites its history starts a branch, which repeats earlier replies."""
    if not isinstance(nodes := trace.get("nodes", []), list):
        raise Corrupt("nodes must be a list")
    requests = {to_int(call.get("node")): call for call in mappings(trace.get("calls"))}
    delegated: set[int | None] = set()
    answer = None
    for number, node in enumerate(map(mapping, nodes)):
        message, sampled = mapping(node, "message"), node.get("sampled") is True
        is_copy = message.get("role") == "assistant" and not sampled
        is_copy |= message.get("role") == "tool" and not chat.waits_for(to_str(message.get("tool_call_id")))
        links = [link.get("type") for link in mappings(node.get("semantic_parents"))]
        if "subagent_call" in links or to_int(node.get("parent")) in delegated:
            delegated.add(number)
        if is_copy and answer is not None:
            continue
        try:
            [steps] = add_messages(chat, [message])
        except Corrupt as error:
            raise Corrupt(f"nodes.{number}: {str(error).removeprefix('message 1: ')}") from None
        if is_copy:
            disown(steps, "user")
        for step in steps if number in delegated else ():
            step.sub_agent = step.sub_agent or "sub-agent"
        if sampled and steps:
            answer = answer or "" if number in delegated else chat.answer
            request = requests.get(number, node)
            usage, time = mapping(request, "usage"), mapping(request, "time")
            steps[0].tokens, steps[0].cost = to_int(sum_known(*map(usage.get, _USAGE))), finite(usage.get("cost"))
            steps[0].model_seconds = elapsed(time.get("start"), time.get("end"))
    chat.answer = answer or ""
