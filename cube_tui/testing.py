"""Debug suites in the caller's own process, with the names, arguments and results of `cube.testing`."""

import contextlib
import json
import logging
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, as_completed
from typing import Any

from cube_tui.runner.benchmark import open_bench
from cube_tui.runner.checks import RESETS_DIFFER, ContextGuard, check_metadata, first_observations, reset_diff
from cube_tui.runner.episode import Player
from cube_tui.runner.observation_diff import format_observation_diff
from cube_tui.runner.report import Report, aggregate_profiling, new_report, shortfall, update_report
from cube_tui.runner.stress_report import StressTestReport, build_stress_test_report

__all__ = [
    "RESET_REPRO_OBS_MISMATCH_MSG",
    "StressTestReport",
    "aggregate_profiling",
    "assert_debug_tasks_reward_one",
    "build_stress_test_report",
    "check_benchmark_metadata",
    "check_reset_reproducibility",
    "format_observation_diff",
    "run_debug_episode",
    "run_debug_suite",
]

RESET_REPRO_OBS_MISMATCH_MSG = RESETS_DIFFER
_logger = logging.getLogger(__name__)
_OnStep = Callable[[dict[str, Any]], None]


def _player(report: Report, max_steps: int, on_step: _OnStep | None = None) -> Player:
    def emit(event: dict[str, Any]) -> None:
        update_report(report, event)
        if event["type"] == "failure":
            _logger.error("task %s failed in %s\n%s", report["task_id"], event["phase"], event["error"]["traceback"])
        elif event["type"] == "step" and on_step:
            on_step({"task_id": report["task_id"], **event})

    return Player(emit, max_steps, record_observations=on_step is not None)


def run_debug_episode(task: Any, agent: Callable[..., Any], *, max_steps: int = 20) -> Report:
    """Play one episode and close the task twice. Whatever goes wrong is in the report's `error`."""
    report = new_report(getattr(getattr(task, "metadata", None), "id", None) or getattr(task, "id", ""))
    _player(report, max_steps).play(lambda: task, lambda: agent)
    return report


def run_debug_suite(
    benchmark_name: str,
    module: Any,
    *,
    max_steps: int = 20,
    print_json: bool = True,
    workers: int = 0,
    infra: Any = None,
    on_episode_start: Callable[[str], None] | None = None,
    on_episode_done: Callable[[Report], None] | None = None,
    on_step: _OnStep | None = None,
) -> list[Report]:
    """One report a task, in the benchmark's order. `workers=0` is a thread a task; `on_step` runs on that thread."""
    if workers < 0:
        raise ValueError("workers must be >= 0")
    started = on_episode_start or (lambda _: None)
    done = on_episode_done or (lambda _: None)
    with open_bench(module, infra) as bench:
        guard = ContextGuard(bench.context)
        reports = [new_report(task.task_id) for task in bench.tasks]

        def play(index: int) -> Report:
            bench.play(bench.tasks[index], _player(reports[index], max_steps, on_step))
            return reports[index]

        if (workers or len(reports)) <= 1:
            for index, report in enumerate(reports):
                started(report["task_id"])
                done(play(index))
        else:
            for report in reports:
                started(report["task_id"])
            with ThreadPoolExecutor(workers or len(reports)) as pool:
                for future in as_completed([pool.submit(play, index) for index in range(len(reports))]):
                    done(future.result())
        if warning := guard.warning():
            _logger.warning("%s: %s", benchmark_name, warning)
    if print_json:
        print(json.dumps({"benchmark": benchmark_name, "debug_episodes": reports}, indent=2))
    return reports


def assert_debug_tasks_reward_one(module: Any, *, infra: Any = None, max_steps: int = 20) -> None:
    """Raise AssertionError, naming each task that falls short, unless there are tasks and all reach reward 1.0."""
    __tracebackhide__ = True
    reports = run_debug_suite(module.__name__, module, max_steps=max_steps, infra=infra)
    if not reports:
        raise AssertionError(f"{module.__name__} has no debug tasks")
    if problems := [f"[{report['task_id']}] {why}" for report in reports if (why := shortfall(report))]:
        raise AssertionError("\n".join(problems))


def check_benchmark_metadata(module: Any) -> tuple[bool, str]:
    """Whether the benchmark has a name and a version, and if not, what it lacks."""
    if not callable(getattr(module, "get_debug_benchmark", None)):
        return False, "no get_debug_benchmark"
    problem = check_metadata(module.get_debug_benchmark())
    return not problem, problem


def check_reset_reproducibility(module: Any, *, infra: Any = None) -> tuple[bool, str, str]:
    """Whether two resets of the first task agree, a message if not, and the keys that differ."""
    if not callable(getattr(module, "get_debug_benchmark", None)):
        return False, "no get_debug_benchmark", ""
    with open_bench(module, infra) as bench:
        if not bench.tasks:
            return False, "no debug task configs", ""
        try:
            observations = first_observations(bench.tasks[0], bench.context, 2, together=True)
            diff = reset_diff(*observations)
        except (Exception, SystemExit) as error:
            return False, str(error), ""
    if not diff:
        return True, "", ""
    with contextlib.suppress(TypeError, ValueError):  # it cannot compare arrays, nor tell True from 1
        diff = format_observation_diff(*observations) or diff
    return False, RESETS_DIFFER, diff
