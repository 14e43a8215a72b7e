"""OpenHands' events to steps: actions and observations up to version 0.62, and the SDK's kinds since."""

import re
from typing import Any

from cube_tui.formats.chat.messages import call_from
from cube_tui.formats.chat.steps import Call, Chat, tool_error
from cube_tui.formats.common.observations import media_from_uri
from cube_tui.formats.io.decoding import Corrupt
from cube_tui.formats.io.values import elapsed, mapping, mappings, sum_known, to_int, to_str, unix_time
from cube_tui.formats.swe.openhands_usage import tokens_of
from cube_tui.formats.swe.trajectory import exit_failure, set_aside
from cube_tui.model.episode import Episode, Failure, Media, Role, Step, finite

_NO_CALLS = ("null", "recall", "change_agent_state", "condensation", "condensation_request", "loop_recovery", "start")
_UNSAID = ("null", "agent_state_changed", "recall")
_SDK_RESULTS = ("ObservationEvent", "AgentErrorEvent", "UserRejectObservation")
_ROOT = "__root__"
_NEVER_THE_LEAF = ("ConversationStateUpdateEvent", "ConversationErrorEvent")


def is_event(value: Any) -> bool:
    if not isinstance(value, dict) or value.get("source") not in ("agent", "user", "environment", "hook"):
        return False
    if re.fullmatch(r"[A-Z]\w+Event|Condensation\w*", to_str(value.get("kind"))):
        return "timestamp" in value
    return ("action" in value and "args" in value) or ("observation" in value and "extras" in value)


class Timeline:
    """Takes an episode's events in order."""

    def __init__(self, episode: Episode, metrics: dict[str, Any]) -> None:
        self.episode = episode
        self.model = self.agent = self.version = ""
        self.error: Failure | None = None  # that it ended on
        self._main = self._chat = Chat(episode.steps)
        self._abandoned = self._main.sub_agent("abandoned branch")
        self._usages = {to_str(usage.get("response_id")): usage for usage in mappings(metrics.get("token_usages"))}
        self._calls: dict[str, tuple[Step, Any]] = {}  # by the action's id, with its time
        self._response, self._turn = "", 0  # one response may make several actions
        self._previous: Any = None  # the last event's time
        self._spent: float | None = None

    def add_all(self, events: Any, state: dict[str, Any]) -> None:
        if not isinstance(events, list):
            raise Corrupt("the events must be a list")
        # Before version 0.13, each item is an action with its observation.
        events = [event for item in events for event in (item if isinstance(item, list) else [item])]
        abandoned = abandoned_in(events, state)
        for number, event in enumerate(events, 1):
            try:
                if number - 1 in abandoned:
                    self._add_abandoned(event)
                else:
                    self._add(event)
            except Corrupt as error:
                raise Corrupt(f"event {number}: {error}") from None
            self._previous = event.get("timestamp") or self._previous
        episode, first = self.episode, next((event["timestamp"] for event in events if event.get("timestamp")), None)
        episode.answer, episode.cost = self._main.answer, self._spent
        episode.tokens = to_int(sum_known(*(step.tokens for step in episode.steps)))
        episode.call_count = len(episode.calls) if abandoned else episode.call_count
        episode.seconds, episode.ended_at = elapsed(first, self._previous), unix_time(self._previous)

    def _add_abandoned(self, event: Any) -> None:
        """It is shown, but gives neither the answer nor the error that the conversation ended on."""
        chat, error, told = self._chat, self.error, len(self.episode.steps)
        self._chat = self._abandoned
        self._add(event)
        self._chat, self.error = chat, error
        steps = self.episode.steps[told:]
        if any(step.kind == "call" for step in steps):
            self.episode.calls_gap = "it went back on calls whose effects may have stayed"
        set_aside(steps)

    def _add(self, event: Any) -> None:
        if not isinstance(event, dict):
            raise Corrupt("must be an object")
        if "kind" in event:
            self._add_of_sdk(event, to_str(event["kind"]))
        elif "action" in event:
            self._add_action(event, to_str(event["action"]), mapping(event, "args"))
        elif "observation" in event:
            self._add_observation(event, to_str(event["observation"]), mapping(event, "extras"))
        else:
            raise Corrupt("is neither an action nor an observation")

    def _reply(self, event: dict[str, Any], response: str, text: str, call: Call | None, reasoning: Any) -> Step:
        """The step has tokens only if it is its response's first."""
        (step,) = self._chat.turn(text, [call] if call else [], reasoning=to_str(reasoning), raw=event)
        if not response or response != self._response:
            self._turn += 1
            usage = mapping(event, "tool_call_metadata", "model_response", "usage") or self._usages.get(response)
            step.tokens, step.model_seconds = tokens_of(usage), elapsed(self._previous, event.get("timestamp"))
        self._response, step.turn, self.error = response, self._turn, None
        if call:
            self._calls[call.id] = step, event.get("timestamp")
            if call.tool == "finish":
                self._chat.answer = to_str(step.args.get("message") or step.args.get("final_thought")) or text
        return step

    def _result(self, event: dict[str, Any], call_id: str, content: Any, error: Failure | None) -> Step:
        step, began = self._calls.pop(call_id)
        step.result, step.error, step.raw = content, error, [step.raw, event]
        step.seconds = elapsed(began, event.get("timestamp"))
        return step

    def _say(self, role: Role, text: Any, event: dict[str, Any], images: Any = None) -> Step:
        self._response = ""
        step = self._chat.message(role, text, media=_media(images), raw=event)
        step.turn = self._turn
        return step

    def _add_action(self, event: dict[str, Any], action: str, args: dict[str, Any]) -> None:
        metadata = mapping(event, "tool_call_metadata")
        response = mapping(metadata, "model_response")
        usage = mapping(event, "llm_metrics", "accumulated_token_usage")
        self.model = self.model or to_str(response.get("model") or usage.get("model"))
        if action == "system":
            self.agent, self.version = (
                self.agent or to_str(args.get("agent_class")),
                to_str(args.get("openhands_version")),
            )
            self._say("system", args.get("content"), event)
        elif action in _NO_CALLS and not metadata:
            return
        elif event.get("source") in ("user", "environment"):
            said = args.get("content") if action == "message" else {action: args}
            self._say(event["source"], said, event, args.get("image_urls") or args.get("images_urls"))
        elif action == "message":
            self._charge(self._reply(event, "", to_str(args.get("content")), None, None), event)
        else:
            said = mapping(next(iter(mappings(response.get("choices"))), None), "message")
            call = _call_of(event, action, args, said)
            text = to_str(args.get("thought")) * (action != "think")
            # Some providers give every response one id, but then no two of their first calls are in a row.
            is_first = metadata.get("tool_call_id") == next(iter(mappings(said.get("tool_calls"))), {}).get("id")
            self._response = "" if is_first else self._response
            self._charge(
                self._reply(event, to_str(response.get("id")), text, call, said.get("reasoning_content")), event
            )
            if action == "delegate":
                self._chat = self._main.sub_agent(to_str(args.get("agent")))

    def _charge(self, step: Step, event: dict[str, Any]) -> None:
        if (spent := finite(mapping(event, "llm_metrics").get("accumulated_cost"))) is not None:
            step.cost, self._spent = max(0.0, spent - (self._spent or 0)), spent

    def _add_observation(self, event: dict[str, Any], kind: str, extras: dict[str, Any]) -> None:
        content, cause = event.get("content"), to_str(event.get("cause"))
        if kind == "delegate":
            self._chat = self._main
        if kind == "agent_state_changed" and extras.get("agent_state") == "error":
            self.error = failure_from(to_str(extras.get("reason")) or "the agent stopped with an error")
        if kind in _UNSAID:
            return
        code = mapping(extras, "metadata").get("exit_code", extras.get("exit_code"))
        error = None if code == -1 else exit_failure(code)  # -1: it is still running
        if kind in ("error", "user_rejected") or extras.get("error") is True or to_str(content).startswith("ERROR:\n"):
            error = tool_error(content)
        if not cause and self._calls and event.get("source") != "user":
            cause = next(reversed(self._calls))
        if cause in self._calls:
            self._result(event, cause, content or extras.get("outputs") or content, error)
        else:
            self._say("environment", content, event).error = error

    def _add_of_sdk(self, event: dict[str, Any], kind: str) -> None:
        response, call_id = to_str(event.get("llm_response_id")), to_str(event.get("tool_call_id"))
        if kind == "ActionEvent":
            made = mapping(event, "tool_call")
            action = {key: value for key, value in mapping(event, "action").items() if key != "kind"}
            call = call_from(made or {"name": event.get("tool_name"), "arguments": action})._replace(id=call_id)
            self._reply(event, response, _text(event.get("thought")), call, _reasoning(event))
        elif kind == "ACPToolCallEvent":
            self._add_of_acp(event, call_id)
        elif kind in _SDK_RESULTS:
            self._add_result_of_sdk(event, call_id, mapping(event, "observation"))
        elif kind == "MessageEvent":
            message = mapping(event, "llm_message")
            if event.get("source") == "agent":
                self._reply(event, response, _text(message.get("content")), None, _reasoning(message))
            else:
                role: Role = "user" if event.get("source") == "user" else "environment"
                self._say(role, _text(message.get("content")), event, _images(message.get("content")))
        elif kind == "SystemPromptEvent":
            self._say("system", _text([event.get("system_prompt"), event.get("dynamic_context")]), event)
        elif kind == "ConversationErrorEvent":
            self.error = Failure(to_str(event.get("code")), to_str(event.get("detail")))
        elif kind == "Condensation" and event.get("summary"):
            self._say("environment", event["summary"], event).tool = "condensation"

    def _add_result_of_sdk(self, event: dict[str, Any], call_id: str, seen: dict[str, Any]) -> None:
        refusal = event.get("error") or event.get("rejection_reason")
        content = refusal or _text(seen.get("content")) or seen.get("output", "")
        error = None if seen.get("exit_code") == -1 else exit_failure(seen.get("exit_code"))
        if not error and (refusal or seen.get("is_error") or seen.get("error")):
            error = tool_error(content)
        if call_id in self._calls:
            self._result(event, call_id, content, error).media += _media(_images(seen.get("content")))
        else:
            self._say("environment", content, event).error = error

    def _add_of_acp(self, event: dict[str, Any], call_id: str) -> None:
        """Another agent's call, which is told again each time that it moves on."""
        if call_id not in self._calls:
            self._reply(event, "", "", Call(call_id, to_str(event.get("tool_kind") or event.get("title"))), None)
        step, began = self._calls[call_id]
        step.args = mapping(event, "raw_input") or step.args
        step.result, step.seconds = (
            event.get("raw_output") or event.get("content"),
            elapsed(began, event.get("timestamp")),
        )
        step.error = Failure("ToolError") if event.get("is_error") or event.get("status") == "failed" else None


def _call_of(event: dict[str, Any], action: str, args: dict[str, Any], said: dict[str, Any]) -> Call:
    """With the arguments as the model gave them. The action's own are a translation, and lack an edit's text."""
    metadata, call_id = mapping(event, "tool_call_metadata"), to_str(event.get("id"))
    for made in mappings(said.get("tool_calls")):
        if made.get("id") == metadata.get("tool_call_id") and (call := call_from(made)).tool == metadata.get(
            "function_name"
        ):
            return call._replace(id=call_id)
    own = {key: value for key, value in args.items() if key != "thought" or action == "think"}
    return Call(call_id, to_str(metadata.get("function_name")) or action, own)


def failure_from(text: str) -> Failure:
    named = re.match(r"([\w.]+(?:Error|Exception)): ?(.*)", text, re.DOTALL)
    return Failure(named[1], named[2]) if named else Failure("Error", text)


def _text(content: Any) -> str:
    if isinstance(content, str):
        return content
    return "\n".join(to_str(part["text"]) for part in mappings(content) if part.get("text"))


def _reasoning(holder: dict[str, Any]) -> str:
    thoughts = [block.get("thinking") for block in mappings(holder.get("thinking_blocks"))]
    summary = mapping(holder, "responses_reasoning_item").get("summary")
    thoughts += summary if isinstance(summary, list) else []
    return to_str(holder.get("reasoning_content")) or "\n".join(map(to_str, filter(None, thoughts)))


def _images(content: Any) -> list[Any]:
    return [url for part in mappings(content) if isinstance(part.get("image_urls"), list) for url in part["image_urls"]]


def _media(urls: Any) -> tuple[Media, ...]:
    return tuple(media_from_uri("image", "", url) for url in urls) if isinstance(urls, list) else ()


def abandoned_in(events: list[Any], state: dict[str, Any]) -> set[int]:
    """Return the places of the events that the conversation went back on.

    `state` is the saved state, if there is one. Without a leaf from it, the conversation leads to the last event.
    """
    nodes = [mapping(event) for event in events]
    if not any(node.get("parent_id") for node in nodes):
        return set()
    places = {to_str(node.get("id")): place for place, node in enumerate(nodes)}
    end = len(nodes)
    if state.get("execution_status") == "running":  # the state is saved after the events, and may lag behind them
        state = {}
    if state.get("head_is_empty") is True:
        return set(range(end))
    place = places.get(to_str(state["leaf_event_id"])) if state.get("leaf_event_id") else None
    if place is None:
        place = max((place for place, node in enumerate(nodes) if node.get("kind") not in _NEVER_THE_LEAF), default=-1)
        end = place + 1
    abandoned = set(range(end))
    while place in abandoned:
        abandoned.remove(place)
        parent = to_str(nodes[place].get("parent_id"))
        if parent == _ROOT:
            break
        place = places.get(parent, place - 1) if parent else place - 1  # older events follow one another
    return abandoned
