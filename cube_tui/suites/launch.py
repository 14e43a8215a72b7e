"""Starts a run under a supervisor of its own, which outlives us, and sends it orders."""

import fcntl
import json
import os
import re
import subprocess
import threading
import time
from collections.abc import Mapping, Sequence
from typing import Any

from cube_tui import __version__
from cube_tui.formats.journal import CONTROL, HEADER_TYPE, JOURNAL, LOCK, VERSION
from cube_tui.settings.folders import runs_folder
from cube_tui.spawn import helper_command
from cube_tui.suites.options import SuiteOptions, choose_python

LAST_WORDS_BYTES = 1024


class LaunchError(Exception):
    pass


def launch(
    name: str,
    options: SuiteOptions,
    *,
    after: Sequence[str] = (),
    earlier: Mapping[str, bool] | None = None,
) -> str:
    """Returns the run's folder. It waits for the runs in `after`; `earlier` holds the verdicts to compare with."""
    now = time.time()
    stamp = time.strftime("%Y%m%d-%H%M%S", time.gmtime(now)) + f".{int(now % 1 * 1e6):06}"
    folder = os.path.join(runs_folder(), f"{stamp}-{re.sub(r'[^A-Za-z0-9_.-]', '_', name)[:80]}")
    header = {
        "type": HEADER_TYPE,
        "version": VERSION,
        "t": now,
        "name": name,
        "cube_tui": __version__,
        "cwd": os.getcwd(),
        "settings": options._replace(python=choose_python(options.python))._asdict(),
        "earlier": dict(earlier or {}),
    }
    try:
        os.makedirs(folder)
        with open(os.path.join(folder, LOCK), "wb", buffering=0) as lock:
            # Taken here and handed on, so that the run never looks dead before its supervisor is up.
            fcntl.flock(lock, fcntl.LOCK_EX)
            lock.write(b" " * LAST_WORDS_BYTES)  # room to report a full disk
            with open(os.path.join(folder, JOURNAL), "w", encoding="ascii") as journal:
                journal.write(json.dumps(header) + "\n")
            supervisor = subprocess.Popen(
                helper_command("cube_tui.suites.supervisor", folder, lock.fileno(), *after),
                pass_fds=[lock.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )
    except OSError as error:
        import shutil

        shutil.rmtree(folder, ignore_errors=True)
        raise LaunchError(
            f"cannot record the run in {os.path.dirname(folder)}: {error.strerror}. "
            "Free some room (cube-tui runs --prune) or point CUBE_TUI_HOME elsewhere"
        ) from None
    threading.Thread(target=supervisor.wait, daemon=True).start()
    return folder


def send_order(folder: str, do: str, **details: Any) -> None:
    """`cancel`, `kill`, or for one `episode`: `cancel`, `advance`, `continue`, `override`."""
    try:
        with open(os.path.join(folder, CONTROL), "a", encoding="ascii") as control:
            control.write(json.dumps({"do": do, **details}) + "\n")
    except OSError as error:
        raise LaunchError(f"cannot reach the run in {folder}: {error.strerror}") from None
