"""An episode that the supervisor can pause, steer and abandon, and that says all it can about what goes wrong."""

import collections
import contextlib
import contextvars
import queue
import time
from collections.abc import Callable
from typing import Any

from .checks import snapshot
from .episode import Abandoned, Player
from .frames import Inspector
from .lockstep import Lockstep
from .printing import Printed
from .redaction import learn_environment, redact, redact_data, without_keys
from .rejection import schemas
from .swallowed import exception_behind
from .values import Event, describe_actions, plain

PLAYING: "contextvars.ContextVar[RemotePlayer | None]" = contextvars.ContextVar("playing", default=None)
_MOST_RAISED = 16


class RemotePlayer(Player):
    has_keyboard = False

    def __init__(
        self, send: Callable[[Event], None], order: Event, inspector: Inspector, openings: dict[int, Any]
    ) -> None:
        self._send, self._order, self._inspector, self._openings = send, order, inspector, openings
        super().__init__(self._emit, order["max_steps"], order["record"])
        self.paused = order["paused"]
        self.abandoned = False
        self.orders: queue.SimpleQueue[Event] = queue.SimpleQueue()
        self.printed = Printed(lambda text: send({"type": "printed", "text": text, "job": order["job"]}))
        self.raised: collections.deque[BaseException] = collections.deque(maxlen=_MOST_RAISED)  # in this step
        self.on_exception: Callable[[BaseException], None] = lambda _: None
        self._offered: set[str] = set()
        self._erred = False
        self._unseen: BaseException | None = None  # by the debugger
        self.task = ""
        self.lockstep: Lockstep | None = None

    def _emit(self, event: Event) -> None:
        self.printed.flush()
        if event["type"] == "reset":  # making the task may have loaded a .env file
            learn_environment()
        event = event | {part: without_keys(event[part]) for part in ("actions", "obs") if part in event}
        if "rejected" in event:
            event["rejected"] = list(map(redact, event["rejected"]))
        if event["type"] == "step":
            event["info"] = redact_data(event["info"])
            if event["error"]:  # the observation repeats its message
                event["obs"] = redact_data(event["obs"])
        self._send({**event, "job": self._order["job"]})
        if event["type"] == "episode_end" and self.lockstep:
            self.lockstep.leave()
        error, self._unseen = self._unseen, None
        if error is not None:  # only now, so that quitting there does not lose the record
            try:
                self.on_exception(error)
            except Abandoned:
                self.abandoned = True

    def is_in_the_episode(self) -> bool:
        """Making and closing are left to finish, as they hold resources."""
        return self.phase in ("reset", "agent", "step") and not self.paused

    def enter(self, phase: str, **details: Any) -> float:
        if self.abandoned and phase != "close":
            raise Abandoned
        if self.lockstep and phase in ("make", "reset", "step", "close"):
            self.lockstep.wait()
            time.sleep(self._order["lag"])
        self.raised.clear()
        return super().enter(phase, **details)

    def began_with(self, observation: Any) -> None:
        if self._order.get("remember"):
            with contextlib.suppress(Exception):  # the reset check then resets twice itself
                self._openings.setdefault(self._order["task"], snapshot(observation))

    def detail(self, described: Event, error: BaseException | None) -> Event:
        follows_from_another = self._erred and isinstance(error, StopIteration)
        self._erred = True
        error = exception_behind(described, self.raised) if error is None else error
        self._unseen = None if follows_from_another else error
        return self._inspector.detail(described, error)

    def review(self, action: Any, action_set: Any, probe: Callable[[Any], bool]) -> Any:
        if new := schemas(action_set).keys() - self._offered:
            self._offered |= new
            self.emit({"type": "tools", "names": sorted(new)})
        while self.paused and not self.abandoned:
            self.emit({"type": "paused", "actions": describe_actions(action), "tools": plain(action_set)})
            order = self.orders.get()
            self.paused = order["do"] != "continue"
            if order["do"] not in ("override", "probe"):
                self.emit({"type": "resumed", "overridden": False})
                break
            try:
                kind = type(action[0] if isinstance(action, list | tuple) else action)
                replacement = kind(name=order["name"], arguments=_as_proposed(order["arguments"], action))
            except Exception as error:
                self.emit({"type": "warning", "message": f"the action could not be built: {error}"})
                continue
            self.emit({"type": "resumed", "overridden": True, "probe": order["do"] == "probe"})
            if order["do"] == "override":
                return replacement
            if probe(replacement):
                break
        return action


def _as_proposed(arguments: Event, action: Any) -> Event:
    """Who edits a proposed action sees its secrets redacted, and means to leave those as they are."""
    proposed = describe_actions(action)[0]["arguments"] if action else {}
    hidden = proposed if isinstance(proposed, dict) else {}
    return {
        name: hidden[name] if name in hidden and without_keys(hidden[name]) == value else value
        for name, value in arguments.items()
    }
