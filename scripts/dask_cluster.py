"""Start a real Dask scheduler and workers on loopback, for the tests and the benchmark."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path

# With a wildcard address, Dask probes the route to a public one.
_LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
_START_SECONDS = 120


class DaskCluster:
    """Each worker has its name in $WORKER, and a folder of its own on its PYTHONPATH, as if it were another machine."""

    def __init__(self, folder: Path, *scheduler_flags: str) -> None:
        self.folder = folder
        self.processes: dict[str, subprocess.Popen[bytes]] = {}
        self._flags = scheduler_flags

    def __enter__(self) -> "DaskCluster":
        described = self.folder / "scheduler.json"
        try:
            self._start("scheduler", ["scheduler", "--port", "0", "--scheduler-file", str(described), *self._flags])
            self._wait("scheduler", described, "\n}")
        except BaseException:
            self.__exit__()
            raise
        self.address: str = json.loads(described.read_text())["address"]
        return self

    def __exit__(self, *_: object) -> None:
        for name in list(self.processes)[::-1]:
            self.kill(name)

    def site(self, name: str) -> Path:
        return self.folder / name / "site"

    def _start(self, name: str, arguments: list[str]) -> None:
        home = self.folder / name
        self.site(name).mkdir(parents=True, exist_ok=True)
        environment = {key: value for key, value in os.environ.items() if key not in ("VIRTUAL_ENV", "CUBE_TUI_PYTHON")}
        environment |= {"WORKER": name, "PYTHONPATH": str(self.site(name)), "HOME": str(home)}
        environment |= {"CUBE_TUI_HOME": str(home), "DASK_TEMPORARY_DIRECTORY": str(home)}
        environment["WORKER_API_KEY"] = f"known-only-on-{name}"
        with open(home / "log", "wb") as log:
            self.processes[name] = subprocess.Popen(
                [sys.executable, "-m", "dask", *arguments, *_LOOPBACK],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd=home,
                env=environment,
            )

    def _wait(self, name: str, file: Path, text: str) -> None:
        deadline = time.monotonic() + _START_SECONDS
        while not (file.exists() and text in file.read_text()):
            if self.processes[name].poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"{name} did not start:\n{(self.folder / name / 'log').read_text()}")
            time.sleep(0.02)

    def add(self, *names: str, threads: int = 1, nanny: bool = False, flags: Sequence[str] = ()) -> None:
        for name in names:
            options = ["--name", name, "--nthreads", str(threads), "--memory-limit", "0", *flags]
            self._start(name, ["worker", self.address, "--nanny" if nanny else "--no-nanny", *options])
        for name in names:
            self._wait(name, self.folder / name / "log", "Registered to")

    def kill(self, name: str) -> None:
        process = self.processes.pop(name)
        process.kill()
        process.wait()
