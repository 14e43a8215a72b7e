import contextlib
import json
import os
import signal
import subprocess
from pathlib import Path

import psutil
import pytest

from cube_tui.suites.history.runs import recorded_runs
from cube_tui.suites.supervision.launch import send_order
from requirements import needed
from screen import Screen
from terminal import CUBE_TUI
from waiting import until

CUBES = Path(__file__).parent / "cubes"
# A shell's background job ignores Ctrl-C, and so would every command that the tests start.
if signal.getsignal(signal.SIGINT) == signal.SIG_IGN:
    signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="run only the first test of each file")


def pytest_collection_modifyitems(config, items):
    """With --quick, keep the first test of each file. So begin a file with a short test of its main case."""
    if config.getoption("quick"):
        first_tests = {}
        for item in items:
            first_tests.setdefault(item.path, item)
        config.hook.pytest_deselected(items=[item for item in items if item is not first_tests[item.path]])
        items[:] = first_tests.values()


@pytest.fixture
def samples():
    return needed("CUBE_TUI_SAMPLES", "the folder of sample recordings").resolve()


@pytest.fixture
def cube_python():
    return needed("CUBE_TUI_TEST_PYTHON", "a Python 3.12 with cube-standard and arithmetic-cube")


@pytest.fixture
def tools_python():
    return needed("CUBE_TUI_TOOLS_PYTHON", "a Python 3.12 with the packages in tests/tools/requirements-*.txt")


@pytest.fixture(autouse=True)
def work(tmp_path, monkeypatch):
    """Give each test an empty current folder and a home of its own. No process may outlive the test."""
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    for name in ("VIRTUAL_ENV", "CONDA_PREFIX", "CH_EXP_DIR", "NO_COLOR", "CUBE_TUI_PYTHON", "CUBE_TUI_THEME"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("CUBE_TUI_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("HOME", str(tmp_path / "user"))
    monkeypatch.setenv("CUBE_TUI_SSH", "false")  # Only a test with hosts of its own can reach one.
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
    """Return a function that lists the live processes that this test has caused."""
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
    """Return a function that writes a debug module with tasks ok-1, bad and ok-2.

    Its `code` defines the hooks that `bad` misbehaves in.
    """

    def write(code="", name="mine"):
        (work / name).mkdir(exist_ok=True)
        (work / name / "__init__.py").touch()
        (work / name / "debug.py").write_text((CUBES / "plain_cube.py").read_text() + "\n\n" + code + "\n")
        return f"{name}.debug"

    return write


@pytest.fixture
def dashboard(home):
    """Return a context manager that runs the installed command on a pseudo-terminal."""

    @contextlib.contextmanager
    def start(*arguments, size=(80, 24), env=None):
        with Screen([CUBE_TUI, *arguments], size, env) as screen:
            screen.wait_for(r"help *$")
            try:
                yield screen
            finally:
                if (log := home / "crash.log").exists():
                    pytest.fail(log.read_text()[-1500:])
            assert screen.process.poll() in (None, 0), screen.text

    return start
