"""Run debug suites in the caller's own process, with the names, arguments and results of `cube.testing`."""

import contextlib
import json
import logging
import re
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, as_completed
from typing import Any

from cube_tui.runner.benchmark import open_benchmark
from cube_tui.runner.blame import Blame, consequence, reason_with_evaluation
from cube_tui.runner.checks import RESETS_DIFFER, ContextGuard, check_metadata, first_observations, reset_diff
from cube_tui.runner.episode import EpisodeRunner
from cube_tui.runner.observation_diff import format_observation_diff
from cube_tui.runner.redaction import redact, redact_traceback
from cube_tui.runner.report import Report, aggregate_profiling, failure_reason, new_report, update_report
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


class _FailureDetails:
    """This class collects the details of a failure that the report of `cube.testing` has no room for."""

    def __init__(self) -> None:
        self.blame = Blame()
        self.failure: dict[str, Any] | None = None
        self.evaluation = ""

    def add(self, event: dict[str, Any]) -> None:
        if event["type"] == "step":
            self.blame.add(event)
            self.evaluation = event.get("said", "")
        elif event["type"] == "failure":
            self.failure = self.failure or event

    def explain(self, report: Report, harmless: set[str]) -> tuple[str, str]:
        """Return why the episode did not pass, and the traceback."""
        if step_error := self.blame.culprit(self.failure, harmless):
            error = step_error.error
            then = consequence(report, self.failure, self.evaluation)
            return f"{error['type']} in step {step_error.step}: {error['message']}; then {then}", error.get(
                "traceback", ""
            )
        return reason_with_evaluation(report, self.evaluation), self.failure["error"][
            "traceback"
        ] if self.failure else ""


def _episode_runner(
    report: Report, max_steps: int, on_step: _OnStep | None = None, details: _FailureDetails | None = None
) -> EpisodeRunner:
    def emit(event: dict[str, Any]) -> None:
        update_report(report, event)
        if details:
            details.add(event)
        if event["type"] == "failure":
            if not (details and event["phase"] == "agent" and details.blame.culprit(event)):
                _logger.error(
                    "task %s failed in %s\n%s", report["task_id"], event["phase"], event["error"]["traceback"]
                )
        elif event["type"] == "step" and on_step:
            on_step({"task_id": report["task_id"], **event})

    return EpisodeRunner(emit, max_steps, record_observations=on_step is not None)


def run_debug_episode(task: Any, agent: Callable[..., Any], *, max_steps: int = 20) -> Report:
    """Play one episode and close the task twice. Whatever goes wrong is in the report's `error`."""
    report = new_report(getattr(getattr(task, "metadata", None), "id", None) or getattr(task, "id", ""))
    _episode_runner(report, max_steps).play(lambda: task, lambda: agent)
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
    """Return one report a task, in the benchmark's order.

    With `workers=0` each task has a thread, on which `on_step` runs.
    """
    results = _run_suite(
        benchmark_name, module, max_steps, print_json, workers, infra, on_episode_start, on_episode_done, on_step
    )
    return [report for report, _ in results]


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
) -> list[tuple[Report, _FailureDetails]]:
    if workers < 0:
        raise ValueError("workers must be >= 0")
    started = on_episode_start or (lambda _: None)
    done = on_episode_done or (lambda _: None)
    with open_benchmark(module, infra) as benchmark:
        guard = ContextGuard(benchmark.context)
        reports = [new_report(task.task_id) for task in benchmark.tasks]
        all_details = [_FailureDetails() for _ in reports]

        def play(index: int) -> Report:
            benchmark.play(
                benchmark.tasks[index], _episode_runner(reports[index], max_steps, on_step, all_details[index])
            )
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
    return list(zip(reports, all_details, strict=True))


def assert_debug_tasks_reward_one(module: Any, *, infra: Any = None, max_steps: int = 20) -> None:
    """Raise AssertionError, naming each task that falls short, unless there are tasks and all reach reward 1.0."""
    __tracebackhide__ = True
    results = _run_suite(module.__name__, module, max_steps, infra=infra)
    if not results:
        raise AssertionError(f"{module.__name__} has no debug tasks")
    harmless = {kind for report, details in results if not failure_reason(report) for kind in details.blame.kinds}
    problems = [
        (report["task_id"], *details.explain(report, harmless)) for report, details in results if failure_reason(report)
    ]
    if problems:
        # One bug is one traceback, whatever values its message holds.
        traces = {tuple(re.findall(r'File ".*', trace)[-1:]): trace for _, _, trace in reversed(problems) if trace}
        lines = [redact(f"[{task}] {why}").replace("--max-steps", "max_steps") for task, why, _ in problems]
        raise AssertionError("\n".join([*lines, *(f"\n{redact_traceback(trace)}" for trace in traces.values())]))


def check_benchmark_metadata(module: Any) -> tuple[bool, str]:
    """Return whether the benchmark has a name and a version, and if not, what it lacks."""
    if not callable(getattr(module, "get_debug_benchmark", None)):
        return False, "no get_debug_benchmark"
    problem = check_metadata(module.get_debug_benchmark())
    return not problem, problem


def check_reset_reproducibility(module: Any, *, infra: Any = None) -> tuple[bool, str, str]:
    """Return whether two resets of each task agree, a message if not, and the keys of the first difference."""
    if not callable(getattr(module, "get_debug_benchmark", None)):
        return False, "no get_debug_benchmark", ""
    with open_benchmark(module, infra) as benchmark:
        if not benchmark.tasks:
            return False, "no debug task configs", ""
        for task in benchmark.tasks:
            try:
                observations = first_observations(task, benchmark.context, 2, together=True)
                diff = reset_diff(*observations)
            except (Exception, SystemExit) as error:
                return False, str(error), ""
            if diff:
                # That format cannot compare arrays, nor tell True from 1.
                with contextlib.suppress(TypeError, ValueError):
                    diff = format_observation_diff(*observations) or diff
                return False, RESETS_DIFFER, diff if task is benchmark.tasks[0] else f"Task {task.task_id}: {diff}"
    return True, "", ""
