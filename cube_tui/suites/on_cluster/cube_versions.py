"""Choose a run's interpreter and folder on a worker, and compare the version of the cube that it finds there."""

import os

from cube_tui.suites.options import SuiteOptions, choose_python
from cube_tui.suites.recorder import Record
from cube_tui.suites.runner_queries import UnusableInterpreter, query_runner

_SECONDS = 60.0


def on_this_machine(options: SuiteOptions, python_is_named: bool) -> SuiteOptions:
    """Return options with the submitter's folder and interpreter if this machine has them, or else with its own."""
    python = options.python
    if not python_is_named and (os.environ.get("CUBE_TUI_PYTHON") or not os.access(python, os.X_OK)):
        python = choose_python(os.environ.get("CUBE_TUI_PYTHON", ""))
    return options._replace(python=python, folder=options.folder if os.path.isdir(options.folder) else "")


def identify(options: SuiteOptions) -> Record:
    """Return the cube's `module`, `package`, `version`, `code` and `data`, or an `error`."""
    try:
        return query_runner(options.python, "identity", options.module, folder=options.folder, seconds=_SECONDS)
    except UnusableInterpreter as error:
        return {"error": str(error)}


def _version_text(cube: Record) -> str:
    return f"{cube['version']} with code {cube['code']}" if cube["version"] else f"code {cube['code']}"


def version_difference(cube: Record, wanted: Record, whose: str) -> str:
    """Say how the cube differs from the wanted one, or return nothing if it does not.

    A checkout that is not installed has no number. A data file that only one side has, or that has changed since the
    wanted cube was looked at, may be the cube's own output.
    """
    if cube["code"] != wanted["code"] or len({cube["version"], wanted["version"]} - {""}) > 1:
        return f"{_version_text(cube)}, where {whose} {_version_text(wanted)}"
    for name, (digest, changed) in cube["data"].items():
        if name in wanted["data"] and digest != wanted["data"][name][0] and changed < wanted["time"]:
            return f"its {name} differs from the one that {whose}"
    return ""
