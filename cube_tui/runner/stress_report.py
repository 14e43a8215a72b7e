"""Build the report that `cube test --output` writes."""

import json
import os
import platform
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from typing import Any

from .report import Report, aggregate_profiling


@dataclass
class StressTestReport:
    cube_version: str | None
    benchmark: str
    timestamp: str
    hardware: dict[str, Any]
    compliance: dict[str, list[str]]
    performance: dict[str, Any]

    def as_dict(self) -> dict[str, Any]:
        measured = {name: value for name, value in self.performance.items() if value is not None}
        return {**asdict(self), "performance": measured}

    def save(self, path: str) -> None:
        with open(path, "w", encoding="utf-8") as file:
            json.dump(self.as_dict(), file, indent=2)

    def print_summary(self) -> None:
        print(f"Compliance: {len(self.compliance['passed'])} passed, {len(self.compliance['failed'])} failed")
        print(f"Performance: task_setup_time_s={self.performance.get('task_setup_time_s')}, ...")


def build_stress_test_report(
    benchmark_name: str, results: list[Report], compliance_passed: list[str], compliance_failed: list[str]
) -> StressTestReport:
    """Build the report. Percentiles round down, so that the baselines of `cube test` stay comparable."""
    from importlib import metadata

    try:
        cube_version = metadata.version("cube-standard")
    except metadata.PackageNotFoundError:
        cube_version = None
    times = sorted(seconds for report in results for seconds in report.get("step_times_s") or ())
    resets = [report["reset_time_s"] for report in results if report.get("reset_time_s")]
    episodes = [report["episode_time_s"] for report in results if "episode_time_s" in report]
    performance = {
        "task_setup_time_s": sum(resets) / len(resets) if resets else None,
        **{f"step_latency_p{p}_s": times[int(p / 100 * (len(times) - 1))] if times else 0.0 for p in (50, 95, 99)},
        "episode_time_s": sum(episodes) / len(episodes) if episodes else 0.0,
        "profiling": aggregate_profiling(results) or None,
    }
    return StressTestReport(
        cube_version=cube_version,
        benchmark=benchmark_name,
        timestamp=datetime.now(UTC).isoformat(),
        hardware={"cpu_count": os.cpu_count(), "python_version": platform.python_version()},
        compliance={"passed": compliance_passed, "failed": compliance_failed},
        performance=performance,
    )
