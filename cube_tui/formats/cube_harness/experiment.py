"""Read what the files at the root of an experiment say of its run."""

import contextlib
import os
from typing import Any

from cube_tui.formats.common.run_settings import shown_settings
from cube_tui.formats.cube_harness import ARCHIVED
from cube_tui.formats.cube_harness.liveness import driver_alive
from cube_tui.formats.io.decoding import CutShort
from cube_tui.formats.io.source import Source
from cube_tui.formats.io.values import mapping, to_int
from cube_tui.model.episode import finite
from cube_tui.model.run import RunRecord

_FILES = ("experiment_status.json", "experiment_record.json", "experiment_config.json", "experiment_summary.json")
_SETTINGS = ("max_steps", "max_cost_usd", "max_retries", "debug_limit")
_CAVEAT = "its summary leaves out episodes that crashed, and can add up rewards of attempts that it does not count"


def add_run(source: Source) -> None:
    """Add the experiment's run to the source. Only the first root file that exists does so, for all of them."""
    root, name = os.path.split(source.path)
    if name not in _FILES or any(source.stat(f"{root}/{other}") for other in _FILES[: _FILES.index(name)]):
        return
    driver, about, config, summary = (_document(source, f"{root}/{one}") for one in _FILES)
    settings = {
        "benchmark": about.get("benchmark_name"),
        "benchmark_version": about.get("benchmark_version"),
        "mode": driver.get("mode"),
        **{key: config.get(key) for key in _SETTINGS},
        "llm": mapping(config, "agent_config", "llm_config"),
    }
    record = RunRecord(path=root, settings=shown_settings(settings), planned=_planned(source, driver, about, config))
    record.started = finite(driver.get("started_at")) or finite(about.get("evaluation_timestamp"))
    if driver.get("status") == "COMPLETED":
        record.state, record.updated = "finished", finite(driver.get("ended_at")) or 0.0
    elif driver.get("status") == "RUNNING":
        alive = driver_alive(driver)
        if alive is None:
            record.state = "running"
        else:
            record.state = "alive" if alive else "interrupted"
        source.volatile |= bool(alive)
    elif driver.get("status") == "INTERRUPTED":
        record.state = "interrupted"
    if summary.get("n_completed") != 0 and (mean := finite(summary.get("avg_reward"))) is not None:
        record.reported, record.reported_as, record.caveat = mean, "avg_reward", _CAVEAT
    source.runs.append(record)


def _document(source: Source, path: str) -> dict[str, Any]:
    with contextlib.suppress(CutShort):  # These files are rewritten in place.
        return source.optional_json(path)
    return {}


def _planned(source: Source, driver: dict[str, Any], about: dict[str, Any], config: dict[str, Any]) -> int | None:
    """Estimate how many episodes are planned, from the largest of the counts.

    The driver counts only its last round, and the benchmark counts tasks, which may each have several seeds.
    """
    tasks = to_int(mapping(about, "benchmark_subset").get("n_tasks")) or 0
    tasks = min(tasks, to_int(config.get("debug_limit")) or tasks)
    known = max(tasks, to_int(driver.get("total_episodes")) or 0)
    if not known:
        return None
    names = source.names(os.path.join(os.path.dirname(source.path), "episodes"))
    return max(known, sum("_ep" in name and ARCHIVED not in name for name in names))
