"""Recordings for a host, and stand-ins for its cube-tui."""

import shlex
import sys

from recordings import inspect_eval, inspect_sample, write

RUBRIC = "id: search\nground_truth: {procedure: [{block: only, actions: [{tool: %s}]}]}\n"


def logs(folder, *values):
    """Each folder's log is of a run of its own, and no copy of another."""
    samples = [inspect_sample(f"q{number}", value, uuid=f"{folder} {number}") for number, value in enumerate(values)]
    return write(folder / "task.eval", inspect_eval(samples))


def remote_script(boxes, monkeypatch, code):
    """It is run there in the place of cube-tui."""
    script = write(boxes.far / "stand_in.py", code)
    monkeypatch.setenv("CUBE_TUI_REMOTE", f"cd && {shlex.join([sys.executable, str(script)])}")
