"""Agents that take the place of the cube's own: one that repeats a recording, and one that does nothing."""

import sys
import types
from collections.abc import Callable
from typing import Any

from .rejection import STOP_ACTION, schemas
from .remote_player import RemotePlayer
from .values import Event


def new_action(name: str, arguments: Any) -> Any:
    kind = getattr(sys.modules.get("cube.core"), "Action", types.SimpleNamespace)
    return kind(name=name, arguments=arguments)


def repeating(script: list[list[Event]]) -> Callable[..., Any]:
    steps = iter(script)

    def agent(*_: Any) -> Any:
        actions = [new_action(action["name"], action["arguments"]) for action in next(steps)]
        return actions[0] if len(actions) == 1 else actions

    return agent


class IdlePlayer(RemotePlayer):
    """Gives up at once, in the first way that the task allows, and says what that earns."""

    def _interact(self, task: Any, agent: Any) -> None:
        self.enter("reset")
        observation, _ = task.reset()
        self.step = 1
        self.enter("step")
        self.emit({"type": "audited", "reward": float(self._earnings(task, observation))})

    def _earnings(self, task: Any, observation: Any) -> Any:
        if STOP_ACTION in schemas(task.action_set):
            return task.step(new_action(STOP_ACTION, {})).reward
        if callable(getattr(task, "evaluate", None)):
            return task.evaluate(observation)[0]
        outputs = (task.step([]) for _ in range(self.max_steps))
        return next((output.reward for output in outputs if output.done), 0.0)
