"""Read what the journal of a task's last pass says about its failure now, apart from changes to the source."""

import contextlib
import json
import os
from collections import defaultdict
from collections.abc import Iterator

from cube_tui.formats.journal import JOURNAL
from cube_tui.runner.blame import Blame
from cube_tui.suites.recorder import Record


def _records(folder: str) -> Iterator[Record]:
    """Yield the journal's records, or nothing if the run has been pruned."""
    with contextlib.suppress(OSError, ValueError), open(os.path.join(folder, JOURNAL), "rb") as journal:
        yield from map(json.loads, journal)


def harmless_errors(folder: str, tasks: set[str]) -> set[str]:
    """Return the kinds of step error that these tasks met in a run in which they passed."""
    keys: set[str] = set()
    blames: dict[str, Blame] = defaultdict(Blame)
    for record in _records(folder):
        if record["type"] == "plan":
            keys = {episode["key"] for episode in record["episodes"] if episode["task"] in tasks}
        elif record["type"] == "step" and record["episode"] in keys:
            blames[record["episode"]].add(record)
    return {kind for blame in blames.values() for kind in blame.kinds}


def lowered_limits(earlier: str, folder: str) -> list[str]:
    """Return the limits that an episode of this run reached, and that were higher in the earlier run."""
    records = _records(folder)
    now = next(records, {}).get("settings", {})
    then = next(_records(earlier), {}).get("settings", {})
    lower = {name for name in ("max_steps", "timeout") if now.get(name, 0) < then.get(name, 0)}
    if not lower:
        return []
    met = set()
    for record in records:
        if record["type"] == "step" and record["step"] >= now["max_steps"] and not record["done"]:
            met.add("max_steps")
        elif record["type"] == "failure" and record["error"]["type"] == "timeout":
            met.add("timeout")
    return [f"--{name.replace('_', '-')} ({then[name]:g} to {now[name]:g})" for name in sorted(lower & met)]
