"""Chat messages as people keep them: bare, under `messages`, or as logged requests with their responses."""

import functools
import os
from collections.abc import Iterator
from typing import Any, NamedTuple

from msgspec import Raw

from cube_tui.formats.api_answers import unwrapped
from cube_tui.formats.conversations import Conversation, ConversationReader, Link, add_steps
from cube_tui.formats.decoding import Corrupt, full_if_near, label, mapping, mappings, reward_from, stem, whole
from cube_tui.formats.gists import gists_of, unskimmed
from cube_tui.formats.messages import is_message, is_reply, tokens_in
from cube_tui.formats.record_reader import Unrelated
from cube_tui.formats.records import Record, records
from cube_tui.formats.run_settings import shown_settings
from cube_tui.formats.shape import SAMPLED, Shape, shape_of
from cube_tui.formats.source import Source
from cube_tui.model.episode import Episode, Failure, Status, finite, status_by_reward

_REQUESTS = ("request", "responses_create_params", "request_body", "body", "kwargs", "params")
_HOLDERS = frozenset({*_REQUESTS, "messages", "input", "response"})
_TASKS = ("task_id", "instance_id", "example_id", "problem_id", "sample_id", "_ng_task_index", "task")
_THREADS = ("conversation_id", "session_id", "thread_id", "episode_id", "rollout_id", "env_index")
_NAMES = frozenset({*_TASKS, *_THREADS, "id", "step", "timestamp", "created", "seed", "temperature", "max_tokens"})
_READ = frozenset(
    {*_REQUESTS, "messages", "input", "response", "system", "instructions", "model", "reward", "error", "usage"}
    | {"trial", "cost", "tokens", "total_tokens", "scenario", "metadata", "metrics", "_ng_rollout_index", "agent"}
    | {"previous_response_id", "conversation"}
)
_PLAIN = frozenset({str, int, bool})
_SHORT = 120  # longer text is content, not a field


class _File(NamedTuple):
    name: str  # of its one episode, if it is no list of them
    scenario: str  # for episodes that name no task


class ChatReader(ConversationReader):
    name = "chat"
    ids_may_be_of_requests = True
    message_paths = (
        *(f"{request}{key}" for request in ("", *(f"{name}." for name in _REQUESTS)) for key in ("messages", "input")),
        "response.output",
    )

    def claims(self, path: str, shape: Shape) -> bool:
        """The model must have replied: prompts alone, even with examples, are a data set or a configuration."""
        if _is_bare(shape):
            return _was_run(shape.values)
        answers = filter(None, map(unwrapped, shape.records))
        if any(answer.get("error") or _reply(answer["response"]) for answer in answers):
            return True
        if not (first := self._conversations(shape.values[:SAMPLED])):
            return False
        # A log of many agents' requests starts with the first request of each.
        return _show_a_run(first) or _show_a_run(first + self._conversations(shape.last()))

    def _conversations(self, values: list[Any]) -> list[list[Any]]:
        found = []
        for value in values:
            record = value if isinstance(value, dict) else {"messages": value}
            is_unanswered = "responses_create_params" in record and "response" not in record
            if not (is_unanswered or _HOLDERS.isdisjoint(record)):
                parts = [part for part in self.conversation(record).parts if isinstance(part, list)]
                found.append([message for part in parts for message in part])
        return list(filter(_are_messages, found))

    def read(self, source: Source) -> Iterator[Episode]:
        shape = shape_of(source)
        if shape is None or not _is_bare(shape):
            yield from super().read(source)
            return
        folder, name = os.path.dirname(source.path), stem(source.path)
        episode = Episode(name, Status.UNSCORED, os.path.basename(folder), task=name, run=folder)
        messages = [record.value for record in records(source)]
        add_steps(episode, Conversation([messages]))
        episode.model = next((label(one["model"]) for one in mappings(messages) if one.get("model")), "")
        if source.errors:
            episode.calls_gap = episode.answer_gap = "some of its lines cannot be read"
        elif source.notes:
            episode.status, episode.reason = Status.INCOMPLETE, "its last line is cut short"
        yield episode

    def begin(self, source: Source) -> _File:
        shape, name = shape_of(source), stem(source.path)
        folder = os.path.basename(os.path.dirname(source.path))
        return _File(name, folder) if shape and shape.form == "object" else _File("", f"{folder}/{name}")

    def as_mapping(self, value: Any) -> dict[str, Any]:
        return {"messages": value} if isinstance(value, list) else super().as_mapping(value)

    def mapped(self, record: Record) -> Record:
        value = record.value
        if not isinstance(value, dict):
            return super().mapped(record)
        answer = unwrapped(value) if "custom_id" in value or "object" in value else None
        return record._replace(value=answer) if answer else record

    def stands_alone(self, record: dict[str, Any]) -> bool:
        return record.get("messages") is not None and not _sorted_out(tuple(record)).thread

    def conversation(self, record: dict[str, Any]) -> Conversation:
        request, reply = _request(record), _reply(record.get("response"))
        asked = request.get("messages")
        if asked is None and (reply or request is not record or isinstance(request.get("input"), list | Raw)):
            asked = request.get("input")
        link = None if "messages" in request else _link(record, request)
        system = request.get("system") or request.get("instructions")
        parts = [[{"role": "system", "content": system}]] if system and asked else []
        if asked is not None:
            parts.append([{"role": "user", "content": asked}] if isinstance(asked, str) and (reply or link) else asked)
        thread = _sorted_out(tuple(record)).thread
        return Conversation([*parts, reply] if reply else parts, bool(reply), record[thread] if thread else None, link)

    def episode(self, record: Record, source: Source, context: _File) -> Episode:
        value = record.value
        keys, response, error = _sorted_out(tuple(value)), mapping(value, "response"), value.get("error")
        task = next(map(str, filter(_is_name, map(value.get, keys.tasks))), "")
        if "messages" not in value and not (task or "reward" in value or error or self.conversation(value).parts):
            raise Unrelated("holds no conversation, and is left out")
        reward = full_if_near(reward_from(value.get("reward"), "reward"))
        episode = Episode("", status_by_reward(reward), "chat" if task else context.scenario, reward=reward)
        episode.id = str(value["id"]) if "id" in value and _is_name(value["id"]) else ""
        episode.task = task or context.name or episode.id or str(record.number)
        episode.agent = value["agent"] if isinstance(value.get("agent"), str) else ""
        episode.model = label(response.get("model") or value.get("model") or _request(value).get("model"))
        if "scenario" in value or "agent_ref" in value:
            episode.scenario = label(
                value.get("scenario") or mapping(value, "agent_ref").get("name") or episode.scenario
            )
        repeat = whole(value["_ng_rollout_index"]) if "_ng_rollout_index" in value else None
        episode.trial = whole(value.get("trial")) if repeat is None else repeat + 1
        if context.name:
            episode.id, episode.run = context.name, os.path.dirname(source.path)
        set_error(episode, error or response.get("error"))
        _add_fields(episode, value, keys.others)
        if keys.has_usage:
            _add_usage(episode, value, response)
        return episode


class _Keys(NamedTuple):
    tasks: list[str]
    thread: str
    others: list[str]  # those that may be shown as fields
    has_usage: bool


@functools.lru_cache(maxsize=256)
def _sorted_out(keys: tuple[str, ...]) -> _Keys:
    """A file's records mostly have the same keys."""
    return _Keys(
        tasks=[key for key in _TASKS if key in keys],
        thread=next((key for key in _THREADS if key in keys), ""),
        others=list(shown_settings({key: 0 for key in keys if key not in _READ})),
        has_usage=not {"response", "usage", "tokens", "total_tokens", "cost"}.isdisjoint(keys),
    )


def _is_bare(shape: Shape) -> bool:
    return shape.form != "object" and _are_messages(shape.values) and not shape.has("messages")


def _are_messages(values: list[Any]) -> bool:
    return 2 * sum(map(is_message, values[:SAMPLED])) > len(values[:SAMPLED])


def _show_a_run(conversations: list[list[Any]]) -> bool:
    return any(map(_was_run, conversations)) or any(
        len(later) > len(earlier) and later[: len(earlier)] == earlier and is_reply(later[len(earlier)])
        for number, earlier in enumerate(conversations)
        for later in conversations[number + 1 :]
    )


def _was_run(messages: list[Any]) -> bool:
    replies = list(filter(is_reply, messages))
    if not replies or len(messages) < 2:
        return False
    plain = all(isinstance(one.get("content"), str) and not one.get("tool_calls") for one in replies)
    return not plain or len(messages) >= SAMPLED or mapping(messages[-1]).get("role") not in ("user", "system")


def _request(record: dict[str, Any]) -> dict[str, Any]:
    for key in () if "messages" in record else _REQUESTS:
        if isinstance(request := record.get(key), dict) and ("messages" in request or "input" in request):
            return request
    return record


def _link(record: dict[str, Any], request: dict[str, Any]) -> Link | None:
    """With the Responses API the server may keep the conversation, and a request then holds only what is new."""
    response = mapping(record, "response")
    previous = request.get("previous_response_id") or response.get("previous_response_id")
    kept = request.get("conversation") or response.get("conversation")
    is_answered = "output" in response and not (record.get("error") or response.get("error"))
    if isinstance(name := mapping(kept).get("id", kept), str) and name.startswith("conv_") and not previous:
        return Link(name if is_answered else "", name, may_be_first=True)
    return Link(label(response.get("id")) if is_answered else "", label(previous)) if previous or is_answered else None


def _reply(response: Any) -> Any:
    """The messages in a response of any of the three APIs."""
    if not isinstance(response, dict):
        return None
    if choices := mappings(response.get("choices")):
        return [message] if (message := choices[0].get("message")) else None
    if isinstance(response.get("output"), list | Raw):
        return response["output"]
    if is_reply(response):
        return [{key: value for key, value in response.items() if key != "usage"}]
    return _reply(response["body"]) if isinstance(mapping(response, "body").get("model"), str) else None


def _is_name(value: Any) -> bool:
    return (isinstance(value, str) and 0 < len(value) <= _SHORT) or type(value) is int


def set_error(episode: Episode, error: Any) -> None:
    """A reward that was given despite an error stands."""
    if not error:
        return
    details = mapping(error)
    failure = Failure(label(details.get("type") or details.get("code")), label(details.get("message") or error))
    if episode.reward is None:
        episode.status, episode.error = Status.ERROR, failure
    else:
        episode.labels["exception"] = failure.type or "error"
        episode.notes = [str(failure)]


def _add_fields(episode: Episode, record: dict[str, Any], keys: list[str]) -> None:
    """Only `reward` is taken for a verdict: a `score` or a `success` may mean anything, and so is a metric."""
    for key in keys:
        value = record[key]
        if isinstance(value, (int, float)) and key not in _NAMES:
            episode.metrics[key] = value
        elif (_is_name(value) or isinstance(value, float)) and label(value) != episode.task:
            episode.metadata[key] = value
    if "metadata" in record:
        episode.metadata |= _shown(record["metadata"])
    if "metrics" in record:
        episode.metrics |= _shown(record["metrics"])


def _shown(fields: Any) -> dict[str, Any]:
    """As `shown_settings`, with a short cut for the usual mapping of plain values."""
    if isinstance(fields, dict) and _PLAIN.issuperset(map(type, fields.values())) and _are_shown(tuple(fields)):
        return fields
    return shown_settings(fields)


@functools.lru_cache(maxsize=256)
def _are_shown(keys: tuple[str, ...]) -> bool:
    return len(shown_settings(dict.fromkeys(keys, 0))) == len(keys)


def _add_usage(episode: Episode, record: dict[str, Any], response: dict[str, Any]) -> None:
    usage = response.get("usage") or mapping(response, "body").get("usage") or record.get("usage")
    tokens = tokens_in(usage) if usage else whole(record.get("total_tokens", record.get("tokens")))
    episode.ended_at = finite(response.get("completed_at") or response.get("created_at") or response.get("created"))
    episode.cost = finite(record.get("cost", mapping(usage).get("cost")))
    if tokens is not None and "output" in response and _took_several_requests(response["output"]):
        episode.metrics["usage_tokens"] = tokens  # of the last request or of all, by the harness's version
    else:
        episode.tokens = tokens


def _took_several_requests(output: Any) -> bool:
    if (gists := gists_of(output)) is not None:
        return any(gist.type == "function_call_output" for gist in gists)
    try:
        return any(item.get("type") == "function_call_output" for item in mappings(unskimmed(output)))
    except Corrupt:
        return True
