"""Makes the benchmark's trajectories and its busy cube."""

import json
import os
import random

CONTROLS = [f"valve_{number}" for number in range(12)]
TRUTH = {
    "procedure": [
        {"block": "isolate", "ordered": True, "actions": [{"control": name, "value": 0} for name in CONTROLS[:2]]},
        {"block": "restore", "actions": [{"control": name, "value": 1} for name in CONTROLS[2:5]]},
    ],
    "optional_actions": [{"control": CONTROLS[5], "value": 1}],
    "forbidden_actions": [{"control": CONTROLS[6], "value": 0, "severity": "dangerous"}],
}
_REQUIRED = [action for block in TRUTH["procedure"] for action in block["actions"]]
_rng = random.Random(0)
_VARIABLES = [f'"PLANT_SYSTEM_{number:04}_SENSOR_VALUE": {_rng.random() * 100:.4f}' for number in range(4000)]

BUSY_CUBE = """
import time
from types import SimpleNamespace as Thing

class Task:
    action_set = [Thing(name="tick", description="Count.")]
    def reset(self): return "go", {}
    def close(self): pass
    def step(self, action):
        time.sleep(0.25 + hash(str(time.time())) % 500 / 1000)
        return Thing(obs="ticked " * 40, reward=0.0, done=False, info={})

def get_debug_benchmark():
    tasks = [Thing(task_id=f"task-{n}", make=lambda runtime_context: Task()) for n in range(16)]
    about = Thing(name="busy", version="1")
    bench = Thing(close=int)
    return Thing(benchmark_metadata=about, install=int, make=lambda infra: bench, get_task_configs=lambda: tasks)

def make_debug_agent(task_id):
    return lambda obs, tools: Thing(name="tick", arguments={"task": task_id})
"""


def trajectory(number: int, calls: int = 16, name: str = "") -> str:
    """About 60 KB at 16 calls: two snapshots of 660 variables, and commands that differ from file to file."""
    rng = random.Random(number)

    def with_snapshot(record: dict[str, object]) -> str:
        start = rng.randrange(len(_VARIABLES) - 660)
        variables = ", ".join(_VARIABLES[start : start + 660])
        return f'{json.dumps(record)[:-1]}, "snapshot": {{"seed": {number}, {variables}}}}}'

    scenario = {"id": f"plant-{number % 20:02}", "ground_truth": TRUTH}
    meta = {
        "type": "meta",
        "run_id": name or f"run-{number:06}",
        "scenario": scenario,
        "adapter": {"model": f"model-{number % 3}"},
    }
    lines = [json.dumps({**meta, "tool_surface": ["set_control", "advance"]}), with_snapshot({"type": "setup"})]
    plan = [action for action in _REQUIRED if rng.random() < 0.85]
    for turn in range(1, calls + 1):
        tool, args = "advance", {"seconds": 2}
        if turn % 2 and (plan or rng.random() < 0.3):
            tool, args = (
                "set_control",
                plan.pop(0) if plan else {"control": rng.choice(CONTROLS), "value": rng.randrange(2)},
            )
        lines.append(f'{{"type": "assistant", "step": {turn}, "text": "Checking the plant before the next move."}}')
        call = {"type": "tool_call", "step": turn, "call_index": 0, "name": tool, "args": args, "result": "done"}
        lines.append(json.dumps({**call, "is_error": False, "wall_ms": rng.randrange(1, 90)}))
    checks = [{"var": name, "value": 1, "passed": rng.random() < 0.9} for name in CONTROLS[:4]]
    outcome = {"final_state": checks, "all_passed": all(check["passed"] for check in checks)}
    lines.append(with_snapshot({"type": "final", "reason": "agent_done", "success_eval": outcome}))
    return "\n".join(lines) + "\n"


def path_of(root: str, number: int) -> str:
    return os.path.join(root, f"batch-{number // 500:03}", f"run-{number:06}.jsonl")


def write(path: str, text: str) -> str:
    os.makedirs(os.path.dirname(path), exist_ok=True)
    with open(path, "w", encoding="ascii") as file:
        file.write(text)
    return path


def folder(parent: str, files: int) -> str:
    """Reused if an earlier run left it whole."""
    root = os.path.join(parent, f"runs-{files}")
    if not os.path.exists(path_of(root, files - 1)):
        for number in range(files):
            write(path_of(root, number), trajectory(number))
        os.sync()
    return root
