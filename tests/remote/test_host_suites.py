"""`test --host`."""

import json
import signal
import subprocess

import pytest

from cube_tui.formats.journal.lock import is_alive
from recordings import write
from terminal import CUBE_TUI
from waiting import until

WAITS = "def on_step(*_):\n    log('waiting')\n    wait_for('go')"


def start(*arguments):
    pipe = subprocess.PIPE
    return subprocess.Popen([CUBE_TUI, "test", "--host", "gpu1", "--json", *arguments], stdout=pipe, stderr=pipe)


def logged(boxes):
    return (boxes.far / "calls.log").read_text() if (boxes.far / "calls.log").exists() else ""


def test_a_suite_runs_there_and_is_reported_here(boxes, far_cube, cli, work, home):
    told = cli("test", "--host", "gpu1", far_cube("def on_step(*_): boom()"), "--junit", "out.xml", code=1).stdout
    assert "bad failed" in told and f"recorded in gpu1:{boxes.far}/.cube-tui/runs/" in told
    assert 'name="ok-1"' in (work / "out.xml").read_text()
    assert not (home / "runs").exists()
    assert "no such path" in cli("test", "--host", "gpu1", "./nowhere", code=2).stderr


def test_a_host_that_lacks_dask_says_so_and_starts_nothing(boxes, far_cube, cli):
    pytest.importorskip("distributed")
    write(boxes.far / "site" / "sitecustomize.py", "import sys; sys.modules['distributed'] = None")
    boxes.variables["PYTHONPATH"] = boxes.far / "site"
    told = cli("test", "--host", "gpu1", far_cube(), "--cluster", "tcp://127.0.0.1:1", code=2).stderr
    assert "needs Dask on the host too" in told and "pip install" in told
    assert not list((boxes.far / ".cube-tui" / "runs").glob("*"))


def test_it_outlives_a_cut_and_is_followed_again(boxes, far_cube):
    relay = boxes.relays["gpu1"]
    with start(far_cube(WAITS)) as process:
        until(lambda: "waiting" in logged(boxes))
        relay.cut()
        assert b"gpu1 was lost" in process.stderr.readline()
        (boxes.far / "go").touch()
        [folder] = (boxes.far / ".cube-tui" / "runs").iterdir()
        until(lambda: not is_alive(str(folder)))
        relay.down = False
        [suite] = json.load(process.stdout)["suites"]
    assert (process.returncode, suite["state"], len(suite["episodes"])) == (0, "finished", 3)


def test_an_interrupt_cancels_it_there(boxes, far_cube):
    with start(far_cube(WAITS)) as process:
        until(lambda: "waiting" in logged(boxes))
        process.send_signal(signal.SIGINT)
        [suite] = json.load(process.stdout)["suites"]
    assert (process.returncode, suite["state"]) == (1, "cancelled")
