"""A trace's requests and tool runs as steps."""

from collections import Counter, deque
from dataclasses import dataclass, field

from cube_tui.formats.chat.steps import Call, Chat
from cube_tui.formats.chat.written_calls import CALL_IN_TEXT_GAP, has_markup
from cube_tui.formats.io.values import arguments_from
from cube_tui.formats.otlp.contents import Said
from cube_tui.formats.otlp.spans import Span
from cube_tui.formats.otlp.tree import Node
from cube_tui.model.episode import Episode, Role, Step
from cube_tui.text import call_text

_ROLES: dict[str, Role] = {"system": "system", "user": "user"}


@dataclass
class _Conversation:
    chat: Chat
    seen: Counter[tuple[str, str]] = field(default_factory=Counter)  # every prompt repeats the earlier ones
    asked: list[tuple[str, Step]] = field(default_factory=list)  # the last reply's calls, with their ids
    by_id: dict[tuple[str, str], deque[Step]] = field(default_factory=dict)  # those that no span has run yet
    by_tool: dict[str, deque[Step]] = field(default_factory=dict)
    turn: int = 0


class Timeline:
    """A call is a tool's span, joined to the model's request for it. Many traces have only one of the two."""

    def __init__(self, episode: Episode) -> None:
        self._episode = episode
        self._main = _Conversation(Chat(episode.steps))
        self._conversations: dict[Node | None, _Conversation] = {None: self._main}
        self._latest = self._main  # of the last request
        self._requested: list[Step] = []
        self._ran: set[int] = set()  # the steps that a span ran, by identity
        self._answered: set[int] = set()  # those whose result a later prompt holds
        self._no_arguments: dict[int, str] = {}

    def add_all(self, nodes: list[Node], judging: list[Node]) -> None:
        """Add the agent's nodes, and between them those of its judges, which are shown and never scored."""
        nodes = [node for node in nodes if not node.repeats]
        verdicts = deque(node.span for node in judging if not node.repeats)
        for node in nodes:
            while verdicts and (verdicts[0].start or 0) < (node.span.start or 0):
                self._add_judging(verdicts.popleft())
            if node.span.kind == "model":
                self._add_request(node.span, self._conversation(node.owner))
            elif node.span.kind == "tool":
                self._add_run(node.span, self._conversation(node.owner))
            elif node.owner is node and node.above is not None:
                # A framework may offer an agent as a tool, and then record only the agent.
                self._join(node.span, self._conversation(node.above.owner))
        for span in verdicts:
            self._add_judging(span)
        self._finish([node for node in nodes if node.span.kind != "agent"])

    def _add_judging(self, span: Span) -> None:
        if span.kind == "agent":
            return
        step = Step(span.model or span.name, kind="message", role="grader", turn=self._main.turn, raw=span.raw)
        step.result, step.error, step.seconds = span.result, span.error, span.seconds
        if span.kind == "tool":
            step.args = arguments_from(span.arguments)
        if reply := span.reply:
            asked = [call_text(call.tool, arguments_from(call.arguments)) for call in reply.calls]
            step.result, step.reasoning = "\n".join(filter(None, [reply.text, *asked])), reply.reasoning
        self._episode.steps.append(step)

    def _conversation(self, owner: Node | None) -> _Conversation:
        if owner is not None and owner not in self._conversations:
            self._conversations[owner] = _Conversation(self._main.chat.sub_agent(owner.span.name))
        return self._conversations[owner]

    def _add_request(self, span: Span, conversation: _Conversation) -> None:
        self._add_prompt(span.prompt, conversation)
        self._latest = conversation
        reply = span.reply or Said("assistant")
        steps = conversation.chat.turn(
            reply.text,
            reply.calls,
            reasoning=reply.reasoning,
            tokens=span.tokens,
            cost=span.cost,
            model_seconds=span.seconds,
            raw=span.raw,
        )
        if not reply.calls:
            steps[0].error = span.error
        conversation.turn = steps[0].turn
        if span.reply is None and not span.error:
            return  # nothing says that the earlier calls are given up
        conversation.asked = [(call.id, step) for call, step in zip(reply.calls, steps, strict=False)]
        conversation.by_id, conversation.by_tool = {}, {}
        for call, step in zip(reply.calls, steps, strict=False):
            conversation.by_id.setdefault((call.id, call.tool), deque()).append(step)
            conversation.by_tool.setdefault(call.tool, deque()).append(step)
            self._requested.append(step)
            if call.arguments is None:
                self._no_arguments[id(step)] = call.tool
        self._add_results([reply], conversation)

    def _add_prompt(self, prompt: list[Said], conversation: _Conversation) -> None:
        latest = max((place for place, said in enumerate(prompt) if said.role == "assistant"), default=0)
        self._add_results(prompt[latest:], conversation)
        counts = Counter[tuple[str, str]]()
        for said in prompt:
            if said.text and (said.role != "assistant" or not conversation.turn):
                counts[key := (said.role, said.text)] += 1
                if counts[key] > conversation.seen[key]:
                    conversation.seen[key] += 1
                    conversation.chat.message(_ROLES.get(said.role, "environment"), said.text)

    def _add_results(self, messages: list[Said], conversation: _Conversation) -> None:
        waiting: dict[str, deque[Step]] = {}
        for call_id, step in conversation.asked:
            if id(step) not in self._answered:
                for key in {call_id, ""}:
                    waiting.setdefault(key, deque()).append(step)
        for call_id, result in (result for said in messages for result in said.results):
            if (found := _next_of(waiting.get(call_id), self._answered)) is not None:
                found.result = result if found.result is None else found.result

    def _join(self, span: Span, conversation: _Conversation) -> Step | None:
        """Gives the span to the request that it ran, if there is one."""
        by_id, by_tool = conversation.by_id, conversation.by_tool
        step = _next_of(by_id.get((span.key, span.name)), self._ran) if span.key else None
        if step is None and ((span.key and by_id.get(("", span.name))) or not span.key):
            waiting = by_tool.get(span.name, deque())
            # Parallel calls of one tool may start in any order.
            alike = deque(one for one in waiting if one.args == span.arguments) if len(waiting) < 64 else None
            step = _next_of(alike, self._ran) or _next_of(waiting, self._ran)
        if step is not None:
            self._fill(step, span)
        return step

    def _add_run(self, span: Span, conversation: _Conversation) -> None:
        # In a graph, the node that asks the model may count as an agent, with the tools outside it.
        if self._join(span, conversation) is not None or self._join(span, self._latest) is not None:
            return
        chat, answer = conversation.chat, conversation.chat.answer
        [step] = chat.turn(calls=[Call(span.key, span.name, span.arguments)])
        chat.answer, step.turn = answer, conversation.turn or step.turn
        self._ran.add(id(step))
        self._no_arguments[id(step)] = span.name
        self._fill(step, span)

    def _fill(self, step: Step, span: Span) -> None:
        step.seconds, step.error, step.result = span.seconds, span.error, span.result
        step.raw = span.raw if step.raw is None else [step.raw, span.raw]
        if span.arguments is not None and self._no_arguments.pop(id(step), None) is not None:
            step.args = arguments_from(span.arguments)

    def _finish(self, nodes: list[Node]) -> None:
        episode = self._episode
        requests = [node for node in nodes if node.span.kind == "model"]
        has_tool_spans = len(requests) < len(nodes)
        for step in self._requested if has_tool_spans else ():
            if id(step) not in self._ran and id(step) not in self._answered:
                step.kind, step.note = "message", "requested, and the trace does not show it being run"
                self._no_arguments.pop(id(step), None)
        episode.answer, episode.call_count = self._main.chat.answer, len(episode.calls)
        unheard = [node for node in requests if node.span.reply is None and not node.span.error]
        replies = (node.span.reply for node in requests)
        if not has_tool_spans and (unheard or not requests):
            episode.calls_gap, episode.call_count = "the trace has neither tool spans nor the model's replies", None
        elif not has_tool_spans and any(reply and not reply.calls and has_markup(reply.text) for reply in replies):
            episode.calls_gap, episode.call_count = CALL_IN_TEXT_GAP, None
        elif self._no_arguments:
            episode.calls_gap = f"the trace lacks the arguments of {next(iter(self._no_arguments.values()))}"
        last = next((node for node in reversed(requests) if node.owner is None), None)
        if last is None or last.span.reply is None:
            episode.answer_gap = "the trace lacks the model's last reply"


def _next_of(steps: deque[Step] | None, taken: set[int]) -> Step | None:
    """Takes the first that is not yet taken."""
    while steps:
        if id(step := steps.popleft()) not in taken:
            taken.add(id(step))
            return step
    return None
