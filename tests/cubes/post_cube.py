"""A post office on the real cube-standard. Tests append code that replaces its functions and tables."""

import logging
from typing import ClassVar

from cube.benchmark import Benchmark, BenchmarkConfig, BenchmarkMetadata
from cube.core import Action, Observation
from cube.task import Task, TaskConfig, TaskMetadata
from cube.tool import Tool, ToolConfig, tool_action

logger = logging.getLogger(__name__)
ZONES = {"oslo": "near", "lima": "far", "pune": "far"}
RATES = {"near": 2, "far": 9}
POSTAGE = {"oslo": 2, "lima": 9, "pune": 9}


def rate(city):
    zone = ZONES[city]
    return RATES[zone]


def script(city):
    return [("weigh", {"grams": 20}), ("stamp", {"city": city})]


def grade(paid, due):
    return float(paid == due), {"paid": paid, "due": due}


class Counter(Tool):
    paid = None

    @tool_action
    def weigh(self, grams: int) -> str:
        """Weigh the letter."""
        return f"{grams + 0} g"

    @tool_action
    def stamp(self, city: str) -> str:
        """Stamp it."""
        self.paid = rate(city)
        return "stamped"

    @tool_action
    async def track(self, city: str) -> str:
        """Find it."""
        return str(rate(city))


class CounterConfig(ToolConfig):
    def make(self, container=None):
        return Counter()


class Letter(Task):
    def reset(self):
        return Observation.from_text(f"Send a letter to {self.id}."), {}

    def finished(self, obs=None):
        return self.tool.paid is not None

    def evaluate(self, obs=None):
        return grade(self.tool.paid, POSTAGE[self.id])


class LetterConfig(TaskConfig):
    def make(self, runtime_context=None):
        return Letter(metadata=self.metadata, tool_config=CounterConfig(), runtime_context=runtime_context)


class Office(Benchmark):
    def _setup(self):
        pass

    def close(self):
        pass


class OfficeConfig(BenchmarkConfig):
    benchmark_metadata: ClassVar = BenchmarkMetadata(name="post", version="1", description="Letters", num_tasks=3)
    task_metadata: ClassVar = {city: TaskMetadata(id=city) for city in ZONES}
    task_config_class: ClassVar = LetterConfig
    benchmark_class: ClassVar = Office


def get_debug_benchmark():
    return OfficeConfig()


def make_debug_agent(task_id):
    actions = iter([Action(name=name, arguments=arguments) for name, arguments in script(task_id)])
    return lambda obs, action_set: next(actions)
