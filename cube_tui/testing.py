"""Debug suites in the caller's own process, with the names, arguments and results of `cube.testing`."""

import contextlib
import json
import logging
import re
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, as_completed
from typing import Any

from cube_tui.runner.benchmark import open_bench
from cube_tui.runner.blame import Blame, consequence, explained
from cube_tui.runner.checks import RESETS_DIFFER, ContextGuard, check_metadata, first_observations, reset_diff
from cube_tui.runner.episode import Player
from cube_tui.runner.observation_diff import format_observation_diff
from cube_tui.runner.redaction import redact, redact_traceback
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


class _Story:
    """What the report of `cube.testing` has no room for."""

    def __init__(self) -> None:
        self.blame = Blame()
        self.failure: dict[str, Any] | None = None
        self.said = ""

    def add(self, event: dict[str, Any]) -> None:
        if event["type"] == "step":
            self.blame.add(event)
            self.said = event.get("said", "")
        elif event["type"] == "failure":
            self.failure = self.failure or event

    def told(self, report: Report, harmless: set[str]) -> tuple[str, str]:
        """Why the episode fell short, and the traceback."""
        if mishap := self.blame.culprit(self.failure, harmless):
            error, then = mishap.error, consequence(report, self.failure, self.said)
            return f"{error['type']} in step {mishap.step}: {error['message']}; then {then}", error.get("traceback", "")
        return explained(report, self.said), self.failure["error"]["traceback"] if self.failure else ""


def _player(report: Report, max_steps: int, on_step: _OnStep | None = None, story: _Story | None = None) -> Player:
    def emit(event: dict[str, Any]) -> None:
        update_report(report, event)
        if story:
            story.add(event)
        if event["type"] == "failure":
            if not (story and event["phase"] == "agent" and story.blame.culprit(event)):
                _logger.error(
                    "task %s failed in %s\n%s", report["task_id"], event["phase"], event["error"]["traceback"]
                )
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
    told = _run_suite(
        benchmark_name, module, max_steps, print_json, workers, infra, on_episode_start, on_episode_done, on_step
    )
    return [report for report, _ in told]


def _run_suite(
    benchmark_name: str,
    module: Any,
    max_steps: int,
    print_json: bool = True,
    workers: int = 0,
    infra: Any = None,
    on_episode_start: Callable[[str], None] | None = None,
    on_episode_done: Callable[[Report], None] | None = None,
    on_step: _OnStep | None = None,
) -> list[tuple[Report, _Story]]:
    if workers < 0:
        raise ValueError("workers must be >= 0")
    started = on_episode_start or (lambda _: None)
    done = on_episode_done or (lambda _: None)
    with open_bench(module, infra) as bench:
        guard = ContextGuard(bench.context)
        reports = [new_report(task.task_id) for task in bench.tasks]
        stories = [_Story() for _ in reports]

        def play(index: int) -> Report:
            bench.play(bench.tasks[index], _player(reports[index], max_steps, on_step, stories[index]))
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
    return list(zip(reports, stories, strict=True))


def assert_debug_tasks_reward_one(module: Any, *, infra: Any = None, max_steps: int = 20) -> None:
    """Raise AssertionError, naming each task that falls short, unless there are tasks and all reach reward 1.0."""
    __tracebackhide__ = True
    told = _run_suite(module.__name__, module, max_steps, infra=infra)
    if not told:
        raise AssertionError(f"{module.__name__} has no debug tasks")
    harmless = {kind for report, story in told if not shortfall(report) for kind in story.blame.kinds}
    problems = [(report["task_id"], *story.told(report, harmless)) for report, story in told if shortfall(report)]
    if problems:
        # One bug is one traceback, whatever values its message holds.
        traces = {tuple(re.findall(r'File ".*', trace)[-1:]): trace for _, _, trace in reversed(problems) if trace}
        lines = [redact(f"[{task}] {why}").replace("--max-steps", "max_steps") for task, why, _ in problems]
        raise AssertionError("\n".join([*lines, *(f"\n{redact_traceback(trace)}" for trace in traces.values())]))


def check_benchmark_metadata(module: Any) -> tuple[bool, str]:
    """Whether the benchmark has a name and a version, and if not, what it lacks."""
    if not callable(getattr(module, "get_debug_benchmark", None)):
        return False, "no get_debug_benchmark"
    problem = check_metadata(module.get_debug_benchmark())
    return not problem, problem


def check_reset_reproducibility(module: Any, *, infra: Any = None) -> tuple[bool, str, str]:
    """Whether two resets of each task agree, a message if not, and the keys that differ in the first that does not."""
    if not callable(getattr(module, "get_debug_benchmark", None)):
        return False, "no get_debug_benchmark", ""
    with open_bench(module, infra) as bench:
        if not bench.tasks:
            return False, "no debug task configs", ""
        for task in bench.tasks:
            try:
                observations = first_observations(task, bench.context, 2, together=True)
                diff = reset_diff(*observations)
            except (Exception, SystemExit) as error:
                return False, str(error), ""
            if diff:
                with contextlib.suppress(TypeError, ValueError):  # it cannot compare arrays, nor tell True from 1
                    diff = format_observation_diff(*observations) or diff
                return False, RESETS_DIFFER, diff if task is bench.tasks[0] else f"Task {task.task_id}: {diff}"
    return True, "", ""
