"""mini-swe-agent's trajectories: commands in fences in version 1, and in `extra.actions` since."""

import re
from collections import Counter
from typing import Any

import regex

from cube_tui.formats.chat.messages import add_messages, is_message, text_in, tokens_in
from cube_tui.formats.chat.steps import Chat
from cube_tui.formats.io.decoding import Corrupt
from cube_tui.formats.io.records import records
from cube_tui.formats.io.shape import Shape, shape_of
from cube_tui.formats.io.source import Source
from cube_tui.formats.io.values import elapsed, mapping, mappings, plain_fields, sum_known, to_int, to_str
from cube_tui.formats.swe.run_folders import instance_named_by
from cube_tui.formats.swe.trajectory import (
    Parsed,
    TrajectoryReader,
    at_least,
    exit_failure,
    root_of,
    set_aside,
    show_patch,
    stop_at_limit,
    stop_with_error,
)
from cube_tui.model.episode import Episode, Failure, Status, Step, finite

_FENCE = r"```bash\s*\n(.*?)\n```"
_SUBMITS = "_FINAL_OUTPUT"
_ENDED = "Ended"  # in a way that the file does not tell
_PATTERN_SECONDS = 1.0
_RETURN_CODE = re.compile(r"\s*(?:<returncode>|Observation: \{'output': .*'returncode': )(-?\d+)", re.DOTALL)
_TIMED_OUT = re.compile(r"The last command <command>.*</command> timed out", re.DOTALL)
_LIMITS = ("LimitsExceeded", "TimeExceeded", "RepeatedFormatError", "ContextWindowExceededError")
_INTERRUPTIONS = ("KeyboardInterrupt", "UserInterruption", "Abort")


class MiniReader(TrajectoryReader):
    name = "mini-swe-agent"

    def claims(self, path: str, shape: Shape) -> bool:
        if shape.form == "array":
            return _is_bare_trajectory(shape.records)
        # The format's name comes last, so a file that is being written lacks it.
        root, info = shape.root, mapping(shape.root, "info")
        early = "messages" in root and "api_calls" in mapping(info, "model_stats") and "trajectory" not in root
        return to_str(root.get("trajectory_format")).startswith("mini-swe-agent") or "mini_version" in info or early

    def parse(self, source: Source) -> Parsed:
        root, path = _root_of(source), source.path
        info, messages = mapping(root, "info"), root.get("messages")
        if not isinstance(messages, list) or not all(isinstance(message, dict) for message in messages):
            raise Corrupt("messages must be a list of objects")
        episode = self.begin(path, to_str(root.get("instance_id")) or instance_named_by(path))
        episode.source_status = _exit_status(info)
        patch = info.get("submission") if episode.source_status == "Submitted" else ""
        patch = patch if isinstance(patch, str) else None
        _add_steps(episode, messages, to_str(mapping(info, "config", "agent").get("action_regex")) or _FENCE, patch)
        answered_by = (_response(message).get("model") for message in messages)
        episode.model = to_str(
            mapping(info, "config", "model").get("model_name") or next(filter(None, answered_by), "")
        )
        episode.model = episode.model.removeprefix("@")  # Portkey's way to name the provider of the same model
        # Some versions leave the replies that they rejected out of their total.
        spent = sum_known(*(step.cost for step in episode.steps))
        episode.cost = at_least(finite(mapping(info, "model_stats").get("instance_cost")), spent)
        episode.tokens = to_int(sum_known(*(step.tokens for step in episode.steps)))
        episode.metadata |= plain_fields({"exit_status": episode.source_status or None})
        episode.metadata |= plain_fields({"agent_version": info.get("mini_version")})
        episode.metrics = plain_fields({"api_calls": mapping(info, "model_stats").get("api_calls")})
        times = [time for message in messages if (time := _time(message) or finite(_response(message).get("created")))]
        episode.seconds = elapsed(times[0], times[-1]) if times[1:] else None
        show_patch(episode, patch)
        _end(episode, {**mapping(messages[-1] if messages else None, "extra"), **info})
        episode.ended_at = times[-1] if times and episode.status is not Status.INCOMPLETE else None
        limits = {key: value for key, value in mapping(info, "config", "agent").items() if "_limit" in key}
        return Parsed(episode, patch, limits | mapping(info, "config", "model", "model_kwargs"))


def _is_bare_trajectory(messages: list[dict[str, Any]]) -> bool:
    """The first versions saved only the messages, in which a user reports each command's return code."""
    reports = (message for message in messages if message.get("role") == "user")
    return all(map(is_message, messages)) and any(text_in(one).startswith("<returncode>") for one in reports)


def _root_of(source: Source) -> dict[str, Any]:
    shape = shape_of(source)
    if shape is None or shape.form != "array":
        return root_of(source)
    messages = [record.value for record in records(source)]
    reply, last = map(mapping, [None, None, *messages][-2:])
    submitted = last.get("role") == "user" and any(_SUBMITS in command for command in _commands(reply, _FENCE))
    # Such a file was written only at the end.
    info = {"exit_status": "Submitted", "submission": text_in(last)} if submitted else {"exit_status": _ENDED}
    return {"messages": messages, "info": info}


def _exit_status(info: dict[str, Any]) -> str:
    """A run that has not ended has an empty status and no submission. Other agents' files often have no status."""
    status, submission = to_str(info.get("exit_status")), info.get("submission")
    has_submitted = isinstance(submission, str) and bool(submission or "exit_status" not in info)
    return "Submitted" if status.lower() == "submitted" or (has_submitted and not status) else status


def _end(episode: Episode, info: dict[str, Any]) -> None:
    status = episode.source_status
    if not status:
        episode.status, episode.reason = Status.INCOMPLETE, "it has not ended"
    elif status in _LIMITS:
        stop_at_limit(episode, status)
    elif status in _INTERRUPTIONS:
        episode.status, episode.reason = Status.INTERRUPTED, status
    elif status not in ("Submitted", _ENDED):
        message = to_str(info.get("exception_str") or info.get("submission"))  # version 1 puts it there
        stop_with_error(episode, Failure(status, message, to_str(info.get("traceback"))))


def _response(message: dict[str, Any]) -> dict[str, Any]:
    return message if message.get("object") == "response" else mapping(message, "extra", "response")


def _time(message: dict[str, Any]) -> float | None:
    return finite(mapping(message, "extra").get("timestamp", message.get("timestamp")))


def _add_steps(episode: Episode, messages: list[dict[str, Any]], fence: str, patch: str | None) -> None:
    chat, plain, origins = Chat(episode.steps), list[Any](), list[int]()
    refusals: set[int] = set()
    waiting = 0  # commands that are answered by plain messages
    for number, message in enumerate(messages):
        role, extra = message.get("role"), mapping(message, "extra")
        if role == "exit":
            continue
        if message.get("object") == "response":
            told, waiting = mappings(message.get("output")), 0
        elif role == "assistant":
            commands = [] if message.get("tool_calls") else _commands(message, fence)
            told, waiting = [_reply(message, commands)], len(commands)
        elif role == "user" and waiting and "interrupt_type" not in extra:
            told, waiting = [{**message, "role": "tool"}], waiting - 1
        elif extra.get("interrupt_type") == "FormatError" or (role == "user" and plain[-1:] and _is_refused(plain[-1])):
            told, waiting = [*_rejected_reply(extra), {**message, "role": "environment"}], 0
            refusals.add(number)
        else:
            told, waiting = [message], 0
        plain += told
        origins += [number] * len(told)
    touched: dict[int, list[Step]] = {}
    for number, steps in zip(origins, add_messages(chat, plain), strict=True):
        touched[number] = touched.get(number) or steps
        if number in refusals:
            _mark_rejected(steps)
    for number, steps in touched.items():
        if steps:
            _add_details(steps[0], messages[number], _time(messages[number - 1]) if number else None)
    episode.answer = chat.answer
    calls_in_turn = Counter(call.turn for call in episode.calls)
    for call in episode.calls:
        if calls_in_turn[call.turn] > 1:  # their replies are dated together, after the last
            call.seconds = None
    # The call that submits gets no reply, and calls after it in its turn are not run.
    unanswered = [call for call in episode.calls if call.turn == episode.steps[-1].turn and call.result is None]
    submitting = [call for call in unanswered if _SUBMITS in to_str(call.args.get("command"))] or unanswered
    if patch and submitting:
        submitting[0].result = patch


def _is_refused(message: dict[str, Any]) -> bool:
    """A reply with no command, which version 1 answers with its format's rules."""
    return message.get("role") == "assistant" and not message.get("tool_calls")


def _rejected_reply(extra: dict[str, Any]) -> list[dict[str, Any]]:
    """Version 2 keeps a reply that it rejected only inside the message that rejects it."""
    response = extra.get("response")
    items = mappings(mapping(response).get("output"))  # as the Responses API gives it
    said = mapping(next(iter(mappings(mapping(response).get("choices"))), None), "message")
    texts = [text_in(message) for message in (said, *items) if message.get("type") != "reasoning"]
    text = "\n".join(filter(None, texts)) or to_str(extra.get("model_response"))
    if isinstance(response, str):  # it could not be saved as JSON
        text = text or response
    thoughts = [to_str(part.get("text")) for item in items for part in mappings(item.get("summary"))]
    reasoning = said.get("reasoning_content") or said.get("reasoning") or "\n".join(thoughts)
    made = [mapping(call, "function") for call in mappings(said.get("tool_calls"))]
    made += [item for item in items if item.get("type") == "function_call"]
    calls = [{"id": "rejected", "name": to_str(call.get("name")), "arguments": call.get("arguments")} for call in made]
    if not (text or reasoning or calls):
        return []
    return [{"role": "assistant", "content": text, "reasoning_content": reasoning, "tool_calls": calls}]


def _mark_rejected(steps: list[Step]) -> None:
    if steps and steps[0].role == "agent":
        steps[0].note = "This reply was rejected for its format, so nothing was run."
    set_aside(steps)


def _reply(message: dict[str, Any], commands: list[str]) -> dict[str, Any]:
    """With its commands as calls, and the reasoning that version 1 keeps only in the response."""
    said = mapping(next(iter(mappings(_response(message).get("choices"))), None), "message")
    reasoning = message.get("reasoning_content") or said.get("reasoning_content") or said.get("reasoning")
    calls = [{"name": "bash", "arguments": {"command": command}} for command in commands]
    return {**message, "reasoning_content": reasoning, "tool_calls": message.get("tool_calls") or calls}


def _commands(message: dict[str, Any], fence: str) -> list[str]:
    if "actions" in mapping(message, "extra"):
        return [to_str(action.get("command")) for action in mappings(message["extra"]["actions"])]
    try:
        found = regex.findall(fence, text_in(message), regex.DOTALL, timeout=_PATTERN_SECONDS)
    except (regex.error, TimeoutError) as error:
        raise Corrupt(f"info.config.agent.action_regex cannot be used: {error}") from None
    return [to_str(found[0]).strip()] if len(found) == 1 else []  # with more, none is run


def _add_details(step: Step, message: dict[str, Any], before: float | None) -> None:
    extra, response, seconds = mapping(message, "extra"), _response(message), elapsed(before, _time(message))
    is_reply = message.get("role") == "assistant" or response is message
    if is_reply or response or "cost" in extra:  # a reply that was rejected is paid for too
        step.tokens = tokens_in(response.get("usage"))
        step.cost = finite(extra.get("cost", mapping(response, "usage").get("cost")))
    if is_reply:
        step.model_seconds = seconds
    elif step.kind == "call":
        step.seconds, text = seconds, text_in(message)
        code = _RETURN_CODE.match(text)
        if extra.get("exception_info") or _TIMED_OUT.match(text):
            step.error = exit_failure(extra.get("exception_info") or "timed out")
        else:
            step.error = exit_failure(extra.get("returncode", code[1] if code else None))
