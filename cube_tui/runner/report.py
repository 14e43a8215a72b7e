"""Build an episode's report, in the form that `cube.testing` gives it, from the episode's events."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

Report = dict[str, Any]


def new_report(task_id: str) -> Report:
    return {
        "task_id": task_id,
        "done": False,
        "reward": 0.0,
        "steps": 0,
        "episode_time_s": 0.0,
        "step_times_s": [],
        "error": None,
        "tools_list_ok": False,
        "tools_list_error": "",
        "reset_time_s": 0.0,
        "close_idempotent_ok": False,
        "profiling": [],
    }


def update_report(report: Report, event: dict[str, Any]) -> None:
    kind = event["type"]
    if kind == "reset":
        problem = event["tools_error"]
        report.update(reset_time_s=round(event["seconds"], 7), tools_list_ok=not problem, tools_list_error=problem)
    elif kind == "step":
        report.update(steps=event["step"], reward=event["reward"], done=event["done"])
        report["step_times_s"].append(round(event["seconds"], 7))
        if "profiling" in event:
            report["profiling"].append(event["profiling"])
    elif kind == "failure" and report["error"] is None:
        report["error"] = f"{event['error']['type']}: {event['error']['message']}"
        if event["phase"] != "close":
            report.update(done=False, reward=0.0)
    elif kind == "closed":
        report["close_idempotent_ok"] = event["first"] is None and event["second"] is None
    elif kind == "episode_end":
        report["episode_time_s"] = round(event["seconds"], 7)


def failure_reason(report: Report) -> str:
    """Return why the episode is not a pass, or an empty string if it is one."""
    if report["error"]:
        return str(report["error"])
    if not report["done"]:
        steps = "1 step" if report["steps"] == 1 else f"{report['steps']} steps"
        return f"never done: stopped at the limit of {steps}, set by --max-steps"
    if report["reward"] != report["reward"]:
        return "the reward is NaN, expected 1.0"
    return "" if report["reward"] == 1.0 else f"wrong reward: {report['reward']}, expected 1.0"


def _is_number(value: Any) -> bool:
    return isinstance(value, float) or (isinstance(value, int) and abs(value) < 1e300)


def profiled_values(profiling: Any) -> Iterator[tuple[str, float]]:
    """Yield one step's profile, flattened. A value is seconds, a dict of sub-fields or a (start, end) pair."""
    if not isinstance(profiling, dict):
        return
    for name, value in profiling.items():
        if isinstance(value, dict):
            yield from ((f"{name}/{part}", float(n)) for part, n in value.items() if _is_number(n))
        elif _is_number(value):
            yield name, float(value)
        elif isinstance(value, list | tuple) and len(value) == 2 and all(map(_is_number, value)):
            yield name, float(value[1] - value[0])


def aggregate_profiling(episode_reports: list[Report]) -> dict[str, float]:
    """Return the mean of each profiled operation over all steps."""
    samples = defaultdict(list)
    for report in episode_reports:
        for profiling in report.get("profiling") or ():
            for name, value in profiled_values(profiling):
                samples[f"step/{name}"].append(value)
    return {name: sum(values) / len(values) for name, values in samples.items()}
