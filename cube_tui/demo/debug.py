"""This is the demo's debug module. It follows the CUBE protocol without needing `cube-standard`."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from types import SimpleNamespace
from typing import Any

from cube_tui.demo.greenhouse import Greenhouse


@dataclass
class GreenhouseAction:
    name: str
    arguments: dict[str, Any] = field(default_factory=dict)


@dataclass
class Tool:
    name: str
    description: str
    parameters: dict[str, Any]


def _tool(name: str, description: str, *parameters: str) -> Tool:
    return Tool(name, description, {"properties": dict.fromkeys(parameters, "")})


def _set(control: str, value: int) -> GreenhouseAction:
    return GreenhouseAction("set_control", {"control": control, "value": value})


def _wait(minutes: int) -> GreenhouseAction:
    return GreenhouseAction("wait", {"minutes": minutes})


_READ = GreenhouseAction("read_sensors")
_FINISH = GreenhouseAction("finish")
_SECONDS_PER_MINUTE = 0.07
# Each task has an outside temperature, a goal and the scripted agent's plan. Two plans fail on purpose: one leaves the
# pump on too long, and one calibrates from no readings.
_TASKS: dict[str, tuple[float, Callable[[Greenhouse], bool], list[GreenhouseAction]]] = {
    "cool-down": (
        30,
        lambda house: house.temperature < 29,
        [_READ, _set("shade", 1), _wait(4), _set("vent", 1), _wait(8), _set("fan", 1), _wait(20), _READ],
    ),
    "frost-watch": (
        -6,
        lambda house: house.temperature > 12,
        [_READ, _set("heater", 1), _wait(12), _READ, _wait(30), _READ],
    ),
    "water-seedlings": (
        20,
        lambda house: 55 < house.moisture < 70,
        [_READ, _set("pump", 1), _wait(6), _wait(14), _set("pump", 0), _READ],
    ),
    "calibrate-probe": (
        20,
        lambda house: True,
        [_READ, _wait(15), GreenhouseAction("calibrate", {"sensor": "moisture", "readings": []})],
    ),
    "night-lights": (15, lambda house: house.controls["lights"] == 1, [_set("lights", 1), _wait(5), _READ]),
}


class GreenhouseTask:
    def __init__(self, task_id: str) -> None:
        self.metadata = SimpleNamespace(id=task_id)
        self.outside, self.goal, _ = _TASKS[task_id]
        self.action_set = [
            _tool("read_sensors", "Read the temperature and the soil moisture."),
            _tool("set_control", "Turn a control on (1) or off (0).", "control", "value"),
            _tool("wait", "Let time pass.", "minutes"),
            _tool("calibrate", "Work out a sensor's offset from reference readings.", "sensor", "readings"),
            _tool("finish", "End the task."),
        ]

    def reset(self) -> tuple[dict[str, float], dict[str, Any]]:
        self.house = Greenhouse(outside=self.outside, temperature=self.outside + 8)
        return self.house.read_sensors(), {}

    def step(self, action: GreenhouseAction) -> SimpleNamespace:
        done = action.name == "finish"
        time.sleep(action.arguments.get("minutes", 0) * _SECONDS_PER_MINUTE)
        observation = self.house.read_sensors() if done else getattr(self.house, action.name)(**action.arguments)
        if action.name == "set_control":
            print(f"relay for the {action.arguments['control']} clicked\n", end="")
        reward = float(done and self.goal(self.house))
        return SimpleNamespace(obs=observation, reward=reward, done=done, truncated=False, info={}, error=None)

    def close(self) -> None:
        """There is nothing to release."""


@dataclass
class TaskConfig:
    task_id: str

    def make(self, runtime_context: Any = None) -> GreenhouseTask:
        return GreenhouseTask(self.task_id)


class GreenhouseConfig:
    benchmark_metadata = SimpleNamespace(name="greenhouse", version="1.0")

    def install(self) -> None:
        """There is nothing to download."""

    def make(self, infra: Any = None) -> SimpleNamespace:
        return SimpleNamespace(_runtime_context={}, close=lambda: None)

    def get_task_configs(self) -> Iterator[TaskConfig]:
        return map(TaskConfig, _TASKS)


def get_debug_benchmark() -> GreenhouseConfig:
    return GreenhouseConfig()


def make_debug_agent(task_id: str) -> Callable[[Any, Any], GreenhouseAction]:
    plan = iter([*_TASKS[task_id][2], _FINISH])
    return lambda observation, action_set: next(plan)
