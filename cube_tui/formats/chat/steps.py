"""Chat messages to steps. A dialect takes its messages apart and tells them, in order, to a `Chat`."""

import itertools
from collections import deque
from collections.abc import Iterable
from typing import Any, NamedTuple

from cube_tui.formats.io.values import arguments_from, to_str
from cube_tui.model.episode import Failure, Media, Role, Step
from cube_tui.text import shorten

_MOST_ERROR_CHARACTERS = 500


class Call(NamedTuple):
    id: str
    tool: str
    arguments: Any = None


def raised_step(error: Failure) -> Step:
    """The last step of an episode that an exception ended."""
    return Step("raised", kind="end", error=error, role="environment")


def tool_error(said: Any) -> Failure:
    return Failure("ToolError", shorten(to_str(said), _MOST_ERROR_CHARACTERS))


class Chat:
    """Appends to `steps`. Each method returns the steps that it touched, for what only the dialect knows."""

    def __init__(self, steps: list[Step]) -> None:
        self.steps = steps
        self.answer = ""  # the words of the agent's last turn
        self._name = ""
        self._turn = max((step.turn for step in steps), default=0)
        self._turns = itertools.count(self._turn + 1)
        self._waiting: dict[str, deque[Step]] = {}  # by id, the calls that have no result yet
        self._answered: dict[str, Step] = {}
        self._asked: dict[str, deque[Step]] = {}  # the same as `_waiting`, since anyone else last spoke
        self._latest: deque[str] = deque()  # the ids of those

    def sub_agent(self, name: str) -> "Chat":
        """A conversation of its own, with its own call ids and answer, on the same timeline."""
        chat = Chat([])
        chat.steps, chat._turn, chat._turns, chat._name = self.steps, self._turn, self._turns, name or "sub-agent"
        return chat

    def message(self, role: Role, text: Any, *, media: tuple[Media, ...] = (), raw: Any = None) -> Step:
        """What the system, a user or the environment says."""
        self._asked = {}
        step = Step(role, kind="message" if self._turn else "start", result=text, media=media, raw=raw, role=role)
        step.turn, step.sub_agent = self._turn, self._name
        self.steps.append(step)
        return step

    def turn(
        self,
        text: str = "",
        calls: Iterable[Call] = (),
        *,
        reasoning: str = "",
        media: tuple[Media, ...] = (),
        tokens: int | None = None,
        cost: float | None = None,
        model_seconds: float | None = None,
        raw: Any = None,
    ) -> list[Step]:
        """One reply of the model: a step for each call, or one message. The first has the words and the usage."""
        self._turn, self.answer = next(self._turns), text
        made = [self._call(call) for call in calls] or [Step("model", kind="message")]
        for step in made:
            step.turn, step.role, step.sub_agent, step.raw = self._turn, "agent", self._name, raw
        first = made[0]
        first.text, first.reasoning, first.media = text, reasoning, media
        first.tokens, first.cost, first.model_seconds = tokens, cost, model_seconds
        self.steps += made
        return made

    def _call(self, call: Call) -> Step:
        step = Step(call.tool, arguments_from(call.arguments))
        if not self._asked:
            self._latest.clear()
        self._latest.append(call.id)
        # An older call with this id that was passed over must not take this one's result.
        self._waiting[call.id] = self._asked.setdefault(call.id, deque())
        self._waiting[call.id].append(step)
        return step

    def users_call(self, call: Call, *, raw: Any = None) -> Step:
        """A simulated user's own call. It gets its result as any other, but is a message, and so is never scored."""
        step = self._call(call)
        step.kind, step.role, step.turn, step.sub_agent, step.raw = "message", "user", self._turn, self._name, raw
        self.steps.append(step)
        return step

    def first_unanswered(self) -> str:
        """The id of the last reply's first call that has no result, for a result that names no call."""
        while self._latest and not self.waits_for(self._latest[0]):
            self._latest.popleft()
        return self._latest[0] if self._latest else ""

    def waits_for(self, call_id: str) -> bool:
        return bool(self._waiting.get(call_id))

    def result(
        self,
        call_id: str,
        content: Any,
        *,
        media: tuple[Media, ...] = (),
        error: Failure | None = None,
        raw: Any = None,
    ) -> Step:
        """Goes to the first call with this id that has no result, else is added to one of this turn that has.

        With no such call it is a message from the environment. Calls that have no ids pair in order under `""`.
        """
        self._asked = {}
        if self.waits_for(call_id):
            step = self._answered[call_id] = self._waiting[call_id].popleft()
            step.raw = step.raw if raw is None else [step.raw, raw]
        elif call_id in self._answered and self._answered[call_id].turn == self._turn:
            step = self._answered[call_id]
        else:
            step = self.message("environment", None, raw=raw)
            step.tool = "tool"
        add_result(step, content, media)
        step.error = error or step.error
        return step


def add_result(step: Step, content: Any, media: tuple[Media, ...] = ()) -> None:
    step.result = _joined(step.result, content)
    step.media += media


def _joined(earlier: Any, later: Any) -> Any:
    if earlier is None or later is None:
        return later if earlier is None else earlier
    return f"{earlier}\n{later}" if isinstance(earlier, str) and isinstance(later, str) else [earlier, later]
