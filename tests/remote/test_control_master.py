"""How our ssh commands get on with the user's own shared connections."""

import getpass
import os
import shlex
import subprocess
import tempfile

import pytest

from recordings import procedure
from waiting import until


@pytest.fixture
def socket():
    with tempfile.TemporaryDirectory() as folder:  # A socket's path must be short.
        yield os.path.join(folder, "shared")


def is_master_during_a_link(boxes, score, socket, monkeypatch):
    procedure(boxes.far / "a.jsonl")
    note_the_socket = f"test -e {socket} && touch {boxes.far}/was-master"
    monkeypatch.setenv("CUBE_TUI_REMOTE", f"{note_the_socket}; {os.environ['CUBE_TUI_REMOTE']}")
    assert len(score("gpu2:a.jsonl")["runs"]) == 1
    return (boxes.far / "was-master").exists()


@pytest.mark.parametrize("set_in", ["the configuration", "the command"])
def test_the_link_does_not_become_the_users_master(boxes, score, socket, monkeypatch, set_in):
    sharing = ["ControlMaster=auto", f"ControlPath={socket}"]
    if set_in == "the configuration":
        boxes.add("gpu2", *sharing)
    else:
        boxes.add("gpu2")
        monkeypatch.setenv("CUBE_TUI_SSH", f"{os.environ['CUBE_TUI_SSH']} -o {' -o '.join(sharing)}")
    assert not is_master_during_a_link(boxes, score, socket, monkeypatch)


def test_the_link_uses_a_master_that_exists_and_leaves_it_running(boxes, score, socket):
    relay = boxes.add("gpu2", "ControlMaster auto", f"ControlPath {socket}")
    procedure(boxes.far / "a.jsonl")
    ssh = shlex.split(os.environ["CUBE_TUI_SSH"])
    with subprocess.Popen([*ssh, "gpu2", "cat"], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as users_own:
        until(lambda: os.path.exists(socket))
        assert len(score("gpu2:a.jsonl")["runs"]) == 1
        assert relay.connections == 1
        assert users_own.communicate(b"still here")[0] == b"still here"


@pytest.mark.parametrize(
    "route",
    [
        "ProxyJump gate",
        "ProxyJump gate:{port}",
        "ProxyJump inner",
        "ProxyJump gate,{user}@gpu1",
        "ProxyCommand {ssh} -W %h:%p gate",
    ],
)
def test_the_link_does_not_become_the_master_for_a_jump_host(boxes, score, socket, monkeypatch, route):
    gate = boxes.add("gate", "ControlMaster auto", f"ControlPath {socket}")
    boxes.add("inner", "ProxyJump gate")
    boxes.add("gpu2", route.format(ssh=os.environ["CUBE_TUI_SSH"], user=getpass.getuser(), port=gate.port))
    assert not is_master_during_a_link(boxes, score, socket, monkeypatch)
    assert gate.connections == 1
