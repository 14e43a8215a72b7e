"""Run one of the runner's short commands in a cube's interpreter, and read its answer."""

import json
import subprocess
from typing import Any

from cube_tui.processes.spawn import runner_command, runner_environment
from cube_tui.suites.options import wrong_interpreter

NOT_PYTHON = "it did not answer as Python does"


class UnusableInterpreter(Exception):
    def __init__(self, python: str, cause: str) -> None:
        super().__init__(wrong_interpreter(python, cause))


def query_runner(python: str, module: str, *arguments: str, folder: str, seconds: float) -> dict[str, Any]:
    """Return the JSON object on the last line that the runner's module prints, or raise UnusableInterpreter."""
    try:
        finished = subprocess.run(
            runner_command(python, module, *arguments),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            cwd=folder or None,
            env=runner_environment(folder),
            timeout=seconds,
        )
    except OSError as error:
        raise UnusableInterpreter(python, error.strerror or str(error)) from None
    except subprocess.TimeoutExpired:
        raise UnusableInterpreter(python, f"no answer in {seconds:g} s") from None
    try:
        return dict(json.loads(finished.stdout.splitlines()[-1]))
    except (IndexError, TypeError, ValueError):
        error_output = finished.stderr.decode(errors="replace").strip()[-300:]
        raise UnusableInterpreter(python, error_output or NOT_PYTHON) from None
