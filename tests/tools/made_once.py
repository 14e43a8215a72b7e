"""Shares the files that a real tool writes among tests and their workers."""

import fcntl
import os
import subprocess
from pathlib import Path


def made_once(script, python, tmp_path_factory):
    """Return the folder that a script fills. Whichever test and worker comes first runs the script."""
    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / Path(script).stem
    with open(folder.with_suffix(".lock"), "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            subprocess.run([python, Path(__file__).with_name(script), folder], check=True)
    return folder
