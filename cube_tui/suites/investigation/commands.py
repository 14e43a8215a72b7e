"""Start a closer look at a recorded run: under pdb, with `why`, or by replaying it."""

import os
import sys
from collections.abc import Sequence
from typing import NamedTuple

from cube_tui.model.suite import SuiteRun
from cube_tui.settings.folders import runs_folder
from cube_tui.suites.options import SuiteOptions
from cube_tui.suites.supervision.launch import LaunchError, launch


class TerminalCommand(NamedTuple):
    arguments: list[str]
    cwd: str


def was_recorded_here(run: SuiteRun) -> bool:
    """Return whether the run was recorded here. A journal from elsewhere could name any program as its interpreter."""
    return os.path.dirname(run.folder) == runs_folder()


def options_of(run: SuiteRun) -> SuiteOptions:
    """Return the options that run the same cube again, whole and unpaused."""
    if not was_recorded_here(run):
        raise LaunchError("only a debug suite that was recorded here can be run again")
    settings = {name: run.settings[name] for name in SuiteOptions._fields if name in run.settings}
    settings |= {"folder": settings.get("folder") or run.cwd, "module": settings.get("module") or run.module}
    return SuiteOptions(**settings)._replace(tasks=(), first=(), paused=False)


def replay_options(run: SuiteRun) -> SuiteOptions:
    """Return the options for a replay, which compares results and judges nothing."""
    return options_of(run)._replace(strict=False, audit=False)


def pdb_command(run: SuiteRun, task: str) -> TerminalCommand:
    """Return the command that debugs the task on the terminal, with the dashboard suspended. It records a run."""
    options = options_of(run)
    flags = [f"--task={task}", f"--python={options.python}", f"--max-steps={options.max_steps}"]
    if options.infra:
        flags.append(f"--infra={options.infra}")
    if not options.locals:
        flags.append("--no-locals")
    return TerminalCommand(
        [sys.executable, "-P", "-m", "cube_tui", "test", options.module, "--pdb", *flags], options.folder
    )


def start_why(run: SuiteRun, task: str, after: Sequence[str] = ()) -> str:
    """Start `why` and return the new run's folder. When that run has ended, its `diagnosis` holds the answer."""
    return launch(run.name, options_of(run)._replace(tasks=(task,), repeat=1, audit=False), after=after, kind="why")


def start_replay(run: SuiteRun, tasks: Sequence[str] = (), after: Sequence[str] = ()) -> str:
    """Start a replay and return the new run's folder. When that run has ended, its `differences` hold the answer."""
    return launch(
        run.name, replay_options(run)._replace(tasks=tuple(tasks)), after=after, kind="replay", replays=run.folder
    )
