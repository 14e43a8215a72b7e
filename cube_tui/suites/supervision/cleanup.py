"""Have a fresh process delete the VMs and containers that the cube's process launched and could not close."""

import contextlib
import json
import subprocess
import tempfile
import time
from collections.abc import Callable

from cube_tui.processes.spawn import kill_group, runner_command, runner_environment, start_process
from cube_tui.runner.redaction import redact
from cube_tui.suites.options import SuiteOptions
from cube_tui.suites.recorder import Record
from cube_tui.text import count

_POLL_SECONDS = 0.05


def clean_up(launches: list[Record], options: SuiteOptions, forced: Callable[[], bool]) -> list[str]:
    """Return warnings that say what was deleted and what was not. The launches hold credentials, so none is stored."""
    problems = _run_cleanup(launches, options, forced)
    run_ids = list(dict.fromkeys(launch["run_id"] for launch in launches))
    cleaned = [run_id for run_id in run_ids if problems.get(run_id) == ""]
    warnings = []
    if cleaned:
        warnings.append(f"cleaned up {count(len(cleaned), 'resource')} that the cube left: {', '.join(cleaned)}")
    for run_id in run_ids:
        if problem := problems.get(run_id, "the cleanup did not finish; --close-timeout sets its limit"):
            warnings.append(f"the resource with run_id {run_id} may still be running: {redact(problem)}")
    return warnings


def _run_cleanup(launches: list[Record], options: SuiteOptions, forced: Callable[[], bool]) -> dict[str, str]:
    """Return what went wrong for each run_id that was reached in time, which is empty for one that was deleted."""
    deadline = time.monotonic() + options.close_timeout
    try:
        with tempfile.TemporaryFile() as results:
            process = start_process(
                runner_command(options.python, "resources", results.fileno()),
                pass_fds=[results.fileno()],
                stdin=subprocess.PIPE,
                folder=options.folder,
                environment=runner_environment(options.folder),
                new_session=True,
            )
            assert process.stdin is not None
            with contextlib.suppress(BrokenPipeError), process.stdin:
                process.stdin.write(json.dumps(launches).encode())
            while process.poll() is None and time.monotonic() < deadline and not forced():
                time.sleep(_POLL_SECONDS)
            kill_group(process.pid)
            process.wait()
            results.seek(0)
            return dict(map(json.loads, results))
    except (OSError, ValueError) as error:
        return {launch["run_id"]: f"the cleanup could not run: {error}" for launch in launches}
