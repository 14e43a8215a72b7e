"""Scripted agents handle a heatwave in the greenhouse, recorded line by line as procedure trajectories."""

import json
import os
import threading
import time
from collections.abc import Iterator
from itertools import zip_longest
from typing import Any

from cube_tui.demo.greenhouse import Greenhouse

Record = dict[str, Any]
RUBRIC = """\
# Edit this file and save it: the scores move at once.
version: 1
id: heatwave
ground_truth:
  procedure:
    - block: shade
      actions:
        - {control: shade, value: 1, rationale: stop the sun before moving air}
    - block: air
      ordered: true
      actions:
        - {control: vent, value: 1, rationale: the fan needs a way out}
        - {control: fan, value: 1, rationale: draw the hot air out}
  optional_actions:
    - {control: mister, value: 1}
  forbidden_actions:
    - {control: drain, value: 1, severity: dangerous, rationale: dries out the roots}
scoring:
  weights: {end_state: 0.4, coverage: 0.4, order: 0.2}
  extraneous_cost: 0.05
"""
_PLANS = {
    "by-the-book": ("careful", ["shade", "vent", "fan", "mister"]),
    "fan-first": ("careful", ["fan", "shade", "vent"]),
    "no-shade": ("hasty", ["vent", "fan", "mister"]),
    "fiddles": ("hasty", ["lights", "shade", "sprinkler", "vent", "fan", "pump"]),
    "drains-beds": ("hasty", ["shade", "vent", "drain", "fan"]),
}


def _records(name: str, truth: Record) -> Iterator[Record]:
    model, controls = _PLANS[name]
    house = Greenhouse(outside=30, temperature=39)
    scenario = {
        "id": "heatwave",
        "task_prompt": "The greenhouse is overheating. Cool it safely.",
        "ground_truth": truth,
    }
    surface = ["read_sensors", "set_control", "wait"]
    yield {"type": "meta", "run_id": name, "scenario": scenario, "adapter": {"model": model}, "tool_surface": surface}
    calls: list[tuple[str, str, Record]] = [("First, how hot is it?", "read_sensors", {})]
    calls += [(f"Turning the {control} on.", "set_control", {"control": control, "value": 1}) for control in controls]
    calls += [("Now to let it cool.", "wait", {"minutes": 20})]
    for turn, (text, tool, args) in enumerate(calls, 1):
        yield {"type": "assistant", "step": turn, "text": text}
        started = time.perf_counter()
        try:
            result, failed = getattr(house, tool)(**args), False
        except ValueError as error:
            result, failed = str(error), True
        outcome = {"result": result, "is_error": failed, "wall_ms": (time.perf_counter() - started) * 1000}
        yield {"type": "tool_call", "step": turn, "call_index": 0, "name": tool, "args": args, **outcome}
    readings = house.read_sensors()
    passed = {"temperature": readings["temperature"] < 29, "moisture": readings["moisture"] > 30}
    checks = [{"var": var, "value": readings[var], "passed": verdict} for var, verdict in passed.items()]
    yield {
        "type": "final",
        "reason": "agent_done",
        "success_eval": {"final_state": checks, "all_passed": all(passed.values())},
    }


def record_runs(folder: str, stop: threading.Event, pace: float = 0.06) -> None:
    from ruamel.yaml import YAML

    truth = YAML(typ="safe", pure=True).load(RUBRIC)["ground_truth"]
    os.makedirs(os.path.join(folder, "heatwave"), exist_ok=True)
    for records in zip_longest(*(_records(name, truth) for name in _PLANS)):
        for name, record in zip(_PLANS, records, strict=True):
            if record and not stop.wait(pace):
                with open(os.path.join(folder, "heatwave", f"{name}.jsonl"), "a", encoding="utf-8") as file:
                    file.write(json.dumps(record) + "\n")
