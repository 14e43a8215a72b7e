"""A sample's steps.

Its events lead, since its messages are only what the solver left: `react()` takes its submit call out, a history may
be trimmed, and a sub-agent's is not there at all. The messages add what no event holds.
"""

import itertools
from collections import defaultdict, deque
from collections.abc import Iterator
from typing import Any

from cube_tui.formats.chat.steps import Call, Chat, raised_step
from cube_tui.formats.inspect.events import Event, Scope, events_in
from cube_tui.formats.inspect.messages import content_of, provider_calls, resolve, tool_error
from cube_tui.formats.inspect.rewrites import add_rewrites
from cube_tui.formats.inspect.samples import failure_from
from cube_tui.formats.io.values import arguments_from, mapping, mappings, to_int, to_str
from cube_tui.model.episode import Episode, Step, finite

Message = dict[str, Any]


def add_steps(episode: Episode, sample: dict[str, Any]) -> None:
    for number, error in enumerate(mappings(sample.get("error_retries")), 1):
        episode.steps.append(Step(f"attempt {number}", kind="message", error=failure_from(error), role="environment"))
    answer = _Timeline(episode, sample).build()
    completion = resolve(mapping(sample, "output").get("completion"), mapping(sample, "attachments"))
    episode.answer = to_str(completion) or answer
    episode.call_count = len(episode.calls)
    if episode.error:
        episode.steps.append(raised_step(episode.error))
    if sample.get("scores"):
        outcome = {"target": sample.get("target"), "scores": sample["scores"]}
        episode.steps.append(
            Step("score", kind="end", reward=episode.reward, result=outcome, raw=outcome, role="grader")
        )


def _call_key(call: dict[str, Any]) -> tuple[str, str]:
    return to_str(call.get("id")), to_str(call.get("function"))


def _calls_of(message: Message) -> list[dict[str, Any]]:
    return mappings(message.get("tool_calls"))


class _Timeline:
    def __init__(self, episode: Episode, sample: dict[str, Any]) -> None:
        self._episode = episode
        self._attachments = mapping(sample, "attachments")
        self._pool = mappings(mapping(sample, "events_data").get("messages"))
        self._events = list(events_in(sample.get("events"), Scope()))
        self._main = Chat(episode.steps)
        self._chats = {"": self._main}
        self._started: set[str] = set()  # the conversations whose opening is shown
        self._shown: dict[Any, int] = {}  # with how many turns had been taken by then
        self._origins: dict[str, Step] = {}  # This has the step that shows each message, by the message's id.
        self._turns = 0
        self._last_lost_reply: list[Step] = []
        self._call_ids: set[str] = set()
        self._not_run: dict[tuple[Chat, str, str], deque[Step]] = {}

        self._messages = mappings(sample.get("messages"))
        self._next = 0  # the first of them that has not been looked at
        self._places = {to_str(one["id"]): at for at, one in enumerate(self._messages) if one.get("id")}
        self._kept_calls: defaultdict[tuple[str, str], deque[int]] = defaultdict(deque)  # where each lies
        for at, message in enumerate(self._messages):
            for call in _calls_of(message):
                self._kept_calls[_call_key(call)].append(at)
        replies = [reply for event in self._events if event.scope.role == "agent" and (reply := event.reply)]
        self._reply_ids = {to_str(reply["id"]) for reply in replies if reply.get("id")}
        # These are among the messages under another id, if at all.
        self._edited = [reply for reply in replies if to_str(reply.get("id")) not in self._places]
        self._edited_calls = {_call_key(call) for reply in self._edited for call in _calls_of(reply)}

    def build(self) -> str:
        """Returns the agent's last words."""
        for event in self._events:
            if event.scope.role != "agent":
                self._aside(event)
            elif event.kind == "model":
                self._model_call(event)
            else:
                self._tool_call(event)
        self._catch_up(len(self._messages))
        self._drop_calls_that_never_ran()
        if self._events:
            add_rewrites(self._episode.steps, self._versions(), self._origins, self._attachments)
        last = next((one for one in reversed(self._messages) if one.get("role") == "assistant"), None)
        return content_of(self._resolve(last.get("content"))).text if last else self._main.answer

    def _versions(self) -> Iterator[Message]:
        """Yield each wording of a shown message that a model was given, and then the final conversation."""
        inputs = (message for event in self._events for message in mappings(event.record.get("input")))
        last_wording: dict[str, Any] = {}
        for message in itertools.chain(self._pool, inputs):
            name = to_str(message.get("id"))
            if name in self._origins and last_wording.get(name) != message.get("content"):
                last_wording[name] = message.get("content")
                yield message
        for message in self._messages:
            if last_wording.get(to_str(message.get("id"))) != message.get("content"):
                yield message

    def _note_origin(self, message: Message, step: Step) -> None:
        if name := to_str(message.get("id")):
            self._origins.setdefault(name, step)

    def _resolve(self, value: Any) -> Any:
        return resolve(value, self._attachments)

    def _chat(self, scope: Scope) -> Chat:
        if scope.conversation not in self._chats:
            self._chats[scope.conversation] = self._main.sub_agent(scope.name)
        return self._chats[scope.conversation]

    def _aside(self, event: Event) -> None:
        """What a grader or the environment asked of a model or a tool. It is shown, and never scored."""
        if event.scope.role == "grader" and event.record.get("origin") in (None, "scorer"):
            self._catch_up(len(self._messages))
        record = self._resolve(event.reply if event.kind == "model" else event.record)
        if record:
            content = content_of(record.get("content", record.get("result")))
            step = self._main.message(event.scope.role, content.text, media=content.media, raw=record)
            step.tool = to_str(record.get("function")) or step.tool

    def _model_call(self, event: Event) -> None:
        chat, record, reply = self._chat(event.scope), event.record, event.reply
        place = self._places.get(to_str(reply.get("id")))
        if chat is self._main and place is not None:
            self._catch_up(place + 1)
        elif chat is self._main and not record.get("input") and not record.get("input_refs"):
            ahead = range(self._next, len(self._messages))
            self._catch_up(next((at + 1 for at in ahead if self._messages[at].get("role") == "assistant"), ahead.stop))
        self._show_input(chat, event)
        if record.get("error"):
            chat.message("environment", None).error = tool_error(record["error"])
        elif reply:
            if place is not None and "tool_calls" not in reply:
                reply = self._messages[place] | reply
            usage = mapping(record, "output", "usage")
            steps = self._turn(chat, reply, record.get("agent_tool_call_ids"))
            kept = place is not None if reply.get("id") else self._kept_calls.keys() & map(_call_key, _calls_of(reply))
            first, self._last_lost_reply = steps[0], [] if kept else steps
            first.tokens, first.cost = to_int(usage.get("total_tokens")), finite(usage.get("total_cost"))
            first.model_seconds = finite(record.get("working_time"))

    def _show_input(self, chat: Chat, event: Event) -> None:
        """All of it the first time. After that, only what follows the last reply can be new."""
        newest_first = self._input_backwards(event.record)
        if event.scope.conversation in self._started:
            newest_first = itertools.takewhile(lambda message: message.get("role") != "assistant", newest_first)
        self._started.add(event.scope.conversation)
        for message in reversed(list(newest_first)):
            if message.get("role") != "assistant" or message.get("source") == "input":
                self._show(chat, message, given_to_model=True)

    def _input_backwards(self, record: dict[str, Any]) -> Iterator[Message]:
        yield from reversed(mappings(record.get("input")))
        ranges = record.get("input_refs")
        left = len(self._pool) * 4  # an input may repeat a message, but not without end
        for bounds in reversed(ranges) if isinstance(ranges, list) else ():
            if isinstance(bounds, list) and len(bounds) == 2 and left > 0:
                places = range(len(self._pool))[to_int(bounds[0]) : to_int(bounds[1])]
                left -= len(places)
                yield from (self._pool[at] for at in reversed(places))

    def _tool_call(self, event: Event) -> None:
        chat, key = self._chat(event.scope), _call_key(event.record)
        places = self._kept_calls.get(key, deque())
        while not self._not_run.get((chat, *key)) and chat is self._main and places:
            self._catch_up(places.popleft() + 1)
        record = self._resolve({name: value for name, value in event.record.items() if name != "events"})
        if not self._not_run.get((chat, *key)):  # the solver or a tool made the call itself
            self._turn(chat, {"tool_calls": [record]})
        step = self._not_run[chat, *key].popleft()
        if "arguments" in record:  # an approver may have changed them
            step.args = arguments_from(record["arguments"])
        if "result" in record and not record.get("pending"):
            content = content_of(record["result"])
            cut_off = not content.text and (record.get("failed") or record.get("error"))
            step.result, step.media = None if cut_off else content.text, step.media + content.media
        step.seconds, step.raw = finite(record.get("working_time")), [step.raw, record]
        step.error = tool_error(record.get("error")) or (self._episode.error if record.get("failed") else step.error)

    def _catch_up(self, end: int) -> None:
        """Shows the messages before that place that no event tells of."""
        for message in self._messages[self._next : end]:
            if message.get("role") != "assistant" or message.get("source") == "input":
                self._show(self._main, message)
            elif to_str(message.get("id")) not in self._reply_ids and not self._is_edited_reply(message):
                self._turn(self._main, message)
        self._next = max(self._next, end)

    def _is_edited_reply(self, message: Message) -> bool:
        return bool(self._edited) and all(_call_key(call) in self._edited_calls for call in _calls_of(message))

    def _turn(self, chat: Chat, message: Message, given_ids: Any = None) -> list[Step]:
        message = self._resolve(message)
        done, asked = provider_calls(message), _calls_of(message)
        # A bridge may hand the calls to its agent under other ids.
        renamed = isinstance(given_ids, list) and len(given_ids) == len(asked)
        ids = [to_str(one) for one in (given_ids if renamed else [call.get("id") for call in asked])]
        calls = [Call(f"ran {to_str(one.get('id'))}", to_str(one.get("name")), one.get("arguments")) for one in done]
        calls += [Call(name, _call_key(one)[1], one.get("arguments")) for name, one in zip(ids, asked, strict=True)]
        content = content_of(message.get("content"))
        steps = chat.turn(content.text, calls, reasoning=content.reasoning, media=content.media, raw=message)
        for step, one in zip(steps, done, strict=False):
            step.result, step.error = one.get("result"), tool_error(one.get("error"))
        made: dict[tuple[Chat, str, str], deque[Step]] = {}
        for step, name in zip(steps[len(done) :], ids, strict=False):
            made.setdefault((chat, name, step.tool), deque()).append(step)
        self._note_origin(message, steps[-1])
        self._turns += 1
        self._not_run |= made
        self._call_ids.update(ids)
        return steps

    def _show(self, chat: Chat, message: Message, given_to_model: bool = False) -> None:
        """Anything but the model's own reply, once."""
        name, role, call_id = (to_str(message.get(key)) for key in ("id", "role", "tool_call_id"))
        if name in self._shown or name in self._reply_ids:
            return
        message = self._resolve(message)
        content = content_of(message.get("content"))
        # Older logs have no ids. There a message that both an event and the sample hold is known by its words.
        key = name or (role, call_id, content.text)
        if key in self._shown and (self._shown[key] == self._turns if given_to_model else self._edited):
            return
        self._shown[key] = self._turns
        if role != "tool":  # an assistant's message here is an example in the prompt
            step = chat.message(
                "system" if role == "system" else "user", content.text, media=content.media, raw=message
            )
            step.tool = role
            self._note_origin(message, step)
        elif chat.waits_for(call_id) or call_id not in self._call_ids:
            step = chat.result(call_id, None, error=tool_error(message.get("error")))
            self._note_origin(message, step)
            # What the tool returned stays, if the message no longer holds it.
            if step.result is None or (not self._edited and to_str(step.result) in content.text):
                step.result, step.media = content.text, step.media or content.media
            step.raw = step.raw if isinstance(step.raw, list) else [step.raw, message]

    def _drop_calls_that_never_ran(self) -> None:
        """A limit on usage strikes as a reply arrives. The events hold that reply, though the agent never got it."""
        if self._episode.labels.get("limit") not in ("token", "cost", "message", "turn"):
            return
        for step in self._last_lost_reply:
            if step.kind == "call" and step.result is None and not isinstance(step.raw, list):
                step.kind, step.note = "message", "a limit was hit before this call ran"
