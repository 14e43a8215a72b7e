"""A debug module that needs no cube-standard. Tests append functions named `on_*`, which only `bad` calls."""

import ctypes  # noqa: F401
import os
import pathlib
import subprocess  # noqa: F401
import sys  # noqa: F401
import threading
import time
from types import SimpleNamespace

TASKS = ["ok-1", "bad", "ok-2"]
STEPS = 2
VERSION = "1.0"


def log(line):
    with open("calls.log", "a") as file:
        file.write(line + "\n")


def boom():
    raise RuntimeError("it broke [/bold]")


def wait_for(name):
    while not os.path.exists(name):
        time.sleep(0.01)


def first_time(name="once"):
    seen = os.path.exists(name)
    pathlib.Path(name).touch()
    return not seen


def hook(name, *arguments, default=None):
    function = globals().get(f"on_{name}")
    return function(*arguments) if function else default


class Task:
    def __init__(self, name, context):
        self.name, self.context, self.closes, self.steps = name, context, 0, 0
        self.thread = threading.get_ident()
        self.metadata = SimpleNamespace(id=name)
        self.action_set = self.fire("tools", default=[{"name": "tick"}, {"name": "tock"}])
        self.action_set = [SimpleNamespace(description="Count.", **tool) for tool in self.action_set]
        self.fire("make_task")

    def fire(self, name, *arguments, default=None):
        assert self.thread == threading.get_ident()
        return hook(name, *arguments, default=default) if self.name == "bad" else default

    def reset(self):
        return self.fire("reset", default={"count": 0}), {}

    def step(self, action):
        self.steps += 1
        hook("any_step", self)
        error = self.fire("step", self) if self.steps == 2 else None
        done = self.fire("done", default=self.steps >= STEPS)
        reward = self.fire("reward", default=1.0) if done else 0.0
        observation = self.fire("observe", self, default={"count": self.steps, "did": getattr(action, "name", "")})
        info = {"profiling": {"evaluate": 1e-6, "tool": {"total": 0.5}, "span": (1.0, 3.0)}}
        error = error if isinstance(error, SimpleNamespace) else None
        return SimpleNamespace(obs=observation, reward=reward, done=done, truncated=False, info=info, error=error)

    def close(self):
        self.closes += 1
        log(f"task close {self.name}")
        self.fire("close", self.closes)


class Benchmark:
    def __init__(self):
        self._runtime_context = {"shared": {"n": 0}}

    def setup(self):
        hook("setup")

    def close(self):
        log("benchmark close")
        hook("benchmark_close")


class Config:
    def __init__(self):
        self.benchmark_metadata = SimpleNamespace(name="plain", version=VERSION)

    def install(self):
        hook("install")

    def make(self, infra=None):
        log(f"benchmark make {infra}")
        benchmark = Benchmark()
        benchmark.setup()
        return benchmark

    def get_task_configs(self):
        for name in TASKS:
            yield SimpleNamespace(task_id=name, make=lambda runtime_context, name=name: Task(name, runtime_context))


def get_debug_benchmark():
    return Config()


def make_debug_agent(task_id):
    def agent(observation, action_set):
        action = SimpleNamespace(name="tick", arguments={"by": 1})
        return hook("agent", default=action) if task_id == "bad" else action

    if task_id == "bad":
        hook("make_agent")
    return agent
