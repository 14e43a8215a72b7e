import asyncio
import contextlib
import json
import os
import subprocess
import time
from pathlib import Path

import psutil
import pytest

from cube_tui.client.pipe import PipeClient
from cube_tui.protocol.requests import Sources
from cube_tui.settings.folders import runs_folder
from cube_tui.suites.history import recorded_runs
from cube_tui.suites.launch import send_order
from cube_tui.ui.app import Dashboard
from cube_tui.ui.setup import Setup
from terminal import CUBE_TUI
from waiting import TIMEOUT_SECONDS, until

CUBES = Path(__file__).parent / "cubes"


def _needed(variable, what):
    value = os.environ.get(variable)
    if not value:
        (pytest.fail if os.environ.get("CUBE_TUI_TEST_EVERYTHING") else pytest.skip)(f"set {variable} to {what}")
    return Path(value)


@pytest.fixture
def samples():
    return _needed("CUBE_TUI_SAMPLES", "the folder of sample recordings").resolve()


@pytest.fixture
def cube_python():
    return _needed("CUBE_TUI_TEST_PYTHON", "a Python 3.12 with cube-standard and arithmetic-cube")


@pytest.fixture
def tools_python():
    return _needed("CUBE_TUI_TOOLS_PYTHON", "a Python 3.12 with the packages in tests/tools/requirements-*.txt")


@pytest.fixture(autouse=True)
def work(tmp_path, monkeypatch):
    """An empty current folder and a home of its own. No process may outlive the test."""
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    for name in ("VIRTUAL_ENV", "CONDA_PREFIX", "CH_EXP_DIR", "NO_COLOR", "CUBE_TUI_PYTHON", "CUBE_TUI_THEME"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("CUBE_TUI_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("HOME", str(tmp_path / "user"))
    monkeypatch.setenv("COLORTERM", "truecolor")
    monkeypatch.setenv("TEST_OWNER", str(tmp_path))
    yield tmp_path / "work"
    monkeypatch.setenv("CUBE_TUI_HOME", str(tmp_path / "home"))
    for folder in recorded_runs():
        send_order(folder, "kill")
    until(lambda: not _processes_of(tmp_path))


def _processes_of(tmp_path):
    found = []
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error):
            if process.pid != os.getpid() and process.environ().get("TEST_OWNER") == str(tmp_path):
                found.append(process)
    return found


@pytest.fixture
def processes(tmp_path):
    """The live processes that this test has caused."""
    return lambda: _processes_of(tmp_path)


@pytest.fixture
def home(tmp_path):
    (tmp_path / "home").mkdir(exist_ok=True)
    return tmp_path / "home"


def _refuse(constant):
    raise AssertionError(f"{constant} is not strict JSON")


@pytest.fixture
def cli():
    def run(*arguments, code=0, **options):
        done = subprocess.run(
            [CUBE_TUI, *map(str, arguments)], capture_output=True, text=True, stdin=subprocess.DEVNULL, **options
        )
        assert code is None or done.returncode == code, done.stdout + done.stderr
        if "--json" in arguments and done.stdout:
            done.json = json.loads(done.stdout, parse_constant=_refuse)
        return done

    return run


@pytest.fixture
def score(cli):
    return lambda *arguments, code=0: cli("score", "--json", "--detail", *arguments, code=code).json


@pytest.fixture
def cube(work):
    """Writes a debug module with tasks ok-1, bad and ok-2. `code` defines the hooks that `bad` misbehaves in."""

    def write(code="", name="mine"):
        (work / name).mkdir(exist_ok=True)
        (work / name / "__init__.py").touch()
        (work / name / "debug.py").write_text((CUBES / "plain_cube.py").read_text() + "\n\n" + code + "\n")
        return f"{name}.debug"

    return write


class Driver:
    def __init__(self, app, pilot):
        self.app, self.pilot, self.shell = app, pilot, app.shell
        self.session = app.shell.session

    @property
    def text(self):
        canvas = self.app.canvas
        return "\n".join(canvas.lines[y].text.rstrip() for y in range(self.app.size.height))

    @property
    def cursor_line(self):
        return next(line for line in self.text.split("\n") if line.startswith("▸"))

    async def press(self, *keys):
        await self.pilot.press(*keys)
        await self.answered()

    async def type(self, text):
        await self.press(*text, "enter")

    async def answered(self):
        """Until the keys have been acted on, and what they asked for is on screen."""
        shell = self.shell
        await self.until(lambda: self.app.paint() or not (shell.typed_ahead or shell.is_waiting))

    async def until(self, condition):
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while not condition():
            assert self.app.crash is None
            assert time.monotonic() < deadline, self.text
            await asyncio.sleep(0.01)

    async def sees(self, *texts):
        await self.until(lambda: all(text in self.text for text in texts))

    async def settled(self):
        def is_settled():
            self.app.paint()
            state = self.session.state
            return state.watching and not state.busy and self.session.is_up_to_date and not self.shell.feed.loading

        await self.until(is_settled)


@pytest.fixture
def dashboard():
    @contextlib.asynccontextmanager
    async def start(*paths, size=(80, 24), rubric=None, scorer="", **options):
        paths, rubrics = list(map(str, paths)), (str(rubric),) if rubric else ()
        sources = Sources(paths=(*paths, runs_folder()), rubrics=rubrics, scorer=scorer, scorer_seconds=2.0, watch=True)
        app = Dashboard(Setup(PipeClient(sources), paths=paths, **options))
        async with app.run_test(size=size) as pilot:
            driver = Driver(app, pilot)
            await driver.settled()
            yield driver
        if app.crash:
            raise app.crash

    return start
