import os

import pytest

from cube_tui.suites.supervision.launch import send_order
from loopback_hosts import Boxes, Sshd, lacking
from terminal import CUBE_TUI


@pytest.fixture(scope="session")
def sshd(tmp_path_factory):
    if advice := lacking():
        (pytest.fail if os.environ.get("CUBE_TUI_TEST_EVERYTHING") else pytest.skip)(f"to test hosts, {advice}")
    return Sshd(tmp_path_factory.mktemp("sshd"))


@pytest.fixture
def boxes(sshd, work, tmp_path, monkeypatch):
    """With the host gpu1."""
    boxes = Boxes(sshd, tmp_path, str(CUBE_TUI), TEST_OWNER=str(tmp_path))
    for name, value in boxes.environment.items():
        monkeypatch.setenv(name, value)
    boxes.add("gpu1")
    yield boxes
    boxes.close()
    for folder in (boxes.far / ".cube-tui" / "runs").glob("*"):
        send_order(str(folder), "kill")


@pytest.fixture
def far_cube(boxes, cube, work):
    """As `cube`, but only the host has it."""

    def write(code=""):
        module = cube(code)
        (work / "mine").rename(boxes.far / "mine")
        return module

    return write
