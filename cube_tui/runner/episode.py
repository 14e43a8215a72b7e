"""Plays one debug episode and says what happens as it goes."""

import threading
import time
from collections.abc import Callable
from typing import Any

from .checks import check_action_set
from .values import Event, describe_actions, describe_exception, describe_step_error, plain


class Abandoned(BaseException):
    """Ends an episode from outside. Not an Exception, so that a cube's own handlers let it through."""


class Player:
    """Every call into the task happens on the thread that calls `play`."""

    has_keyboard = True  # on the main thread, a KeyboardInterrupt is then the user's and not the cube's

    def __init__(self, emit: Callable[[Event], None], max_steps: int, record_observations: bool) -> None:
        self.emit = emit
        self.max_steps = max_steps
        self.record_observations = record_observations
        self.phase = "make"
        self.step = 0

    def review(self, action: Any, action_set: Any) -> Any:
        """The action to send. A debugger can hold the episode here."""
        return action

    def began_with(self, observation: Any) -> None:
        """Sees the first observation, before the agent does."""

    def enter(self, phase: str, **details: Any) -> float:
        self.phase = phase
        self.emit({"type": "phase", "phase": phase, "step": self.step, **details})
        return time.perf_counter()

    def play(self, make_task: Callable[[], Any], make_agent: Callable[[], Any]) -> None:
        task = None
        began = time.perf_counter()
        try:
            self.enter("make")
            task = make_task()
            self.emit({"type": "made", "seconds": time.perf_counter() - began})
            began = self.enter("make_agent")
            agent = make_agent()
            self.emit({"type": "agent_made"})
            self._interact(task, agent)
        except Abandoned:
            pass
        except BaseException as error:
            on_main = threading.current_thread() is threading.main_thread()
            if isinstance(error, KeyboardInterrupt) and self.has_keyboard and on_main:
                raise
            self._fail(error)
        finally:
            if task is not None:
                self._close(task)
            self.emit({"type": "episode_end", "seconds": time.perf_counter() - began})

    def _interact(self, task: Any, agent: Any) -> None:
        started = self.enter("reset")
        observation, _ = task.reset()
        seconds = time.perf_counter() - started
        self.began_with(observation)
        tools_error = check_action_set(getattr(task, "action_set", None))
        self.emit({"type": "reset", "seconds": seconds, "tools_error": tools_error, "obs": self._record(observation)})
        while self.step < self.max_steps:
            self.step += 1
            started = self.enter("agent")
            action_set = task.action_set
            action = agent(observation, action_set)
            agent_seconds = time.perf_counter() - started
            action = self.review(action, action_set)
            actions = describe_actions(action)
            started = self.enter("step", actions=actions)
            output = task.step(action)
            seconds = time.perf_counter() - started
            observation, done = output.obs, bool(output.done)
            info = getattr(output, "info", None)
            info = info if isinstance(info, dict) else {}
            event = {
                "type": "step",
                "step": self.step,
                "actions": actions,
                "seconds": seconds,
                "agent_seconds": agent_seconds,
                "reward": float(output.reward),
                "done": done,
                "truncated": bool(getattr(output, "truncated", False)),
                "error": describe_step_error(getattr(output, "error", None)),
                "obs": self._record(observation),
                "info": self._record({key: value for key, value in info.items() if key != "profiling"}),
            }
            if "profiling" in info:
                event["profiling"] = plain(info["profiling"])
            self.emit(event)
            if done:
                return

    def _record(self, value: Any) -> Any:
        return plain(value) if self.record_observations else None

    def _fail(self, error: BaseException) -> None:
        described = describe_exception(error)
        if self.phase == "agent" and isinstance(error, StopIteration):
            detail = f" ({described['message']})" if described["message"] else ""
            described["message"] = f"the scripted agent ran out of actions before the task was done{detail}"
        self.emit({"type": "failure", "phase": self.phase, "step": self.step, "error": described})

    def _close(self, task: Any) -> None:
        started = self.enter("close")
        raised: list[Event | None] = []
        for _ in range(2):
            try:
                task.close()
                raised.append(None)
            except BaseException as error:
                if not raised:
                    self._fail(error)
                raised.append(describe_exception(error))
        seconds = time.perf_counter() - started
        self.emit({"type": "closed", "seconds": seconds, "first": raised[0], "second": raised[1]})
