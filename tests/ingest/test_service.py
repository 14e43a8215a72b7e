"""The service as a client meets it: its version, a warm start, and its death."""

import os

import psutil

import recordings as make
from cube_tui.model import wire
from cube_tui.processes.spawn import start_service
from cube_tui.protocol.frames import read_frame, write_frame
from cube_tui.protocol.requests import PROTOCOL_VERSION
from cube_tui.service.messages import Answered
from recordings import write
from tables import PLUGIN, install_format
from terminal import CUBE_TUI, Terminal
from waiting import until

HOLDS_UP_THE_WALK = """
import os, time
def owns(self, folder, names):
    while os.path.exists("hold"):
        time.sleep(0.01)
    return False
TableReader.markers, TableReader.owns = frozenset({"marker"}), owns
"""


def test_another_version_is_refused_whatever_else_it_sends():
    with start_service() as service:
        write_frame(service.stdin, wire.encode({"version": PROTOCOL_VERSION + 1, "sources": "of a new kind"}))
        assert f"speaks version {PROTOCOL_VERSION}" in wire.decode(read_frame(service.stdout), Answered).answer.why


def test_stored_rows_show_at_once_and_are_marked_until_they_are_checked(score, tmp_path, monkeypatch, work):
    install_format(tmp_path / "plugins", monkeypatch)
    write(tmp_path / "plugins/table_format.py", PLUGIN + HOLDS_UP_THE_WALK)
    paths = [make.procedure(f"runs/inner/{name}.jsonl") for name in "abc"]
    until(lambda: os.path.getctime(write("runs/inner/marker", "")) > os.path.getctime(paths[-1]) + 0.05)
    score("runs")
    paths[0].unlink(), (work / "hold").touch()
    with Terminal([CUBE_TUI, "watch", "runs"]) as terminal:
        terminal.wait_for("checking · 3 episodes")
        terminal.type("2")
        terminal.wait_for("3 passed(?s:.*)checking")
        (work / "hold").unlink()
        terminal.wait_for("2 passed(?s:.*)/ filter")


def test_a_service_that_is_killed_comes_back_and_the_dashboard_says_what_was_lost():
    make.procedure("runs/a.jsonl")
    with Terminal([CUBE_TUI, "watch", "runs"]) as terminal:
        terminal.wait_for("1 passed")
        terminal.type(":freeze\r")
        terminal.wait_for("FROZEN")
        children = psutil.Process(terminal.process.pid).children()
        next(child for child in children if "service.server" in " ".join(child.cmdline())).kill()
        terminal.wait_for("was restarted")
        make.procedure("runs/b.jsonl")
        terminal.wait_for("2 passed")
        assert "FROZEN" not in terminal.text


FAILS_ON_REQUEST = """
import os, sys
if "service.server" in " ".join(sys.orig_argv):
    from cube_tui.ingest.pipeline import Pipeline
    tidy = Pipeline.tidy
    def failing(self, busy):
        if os.path.exists("once"):
            os.remove("once")
        elif not os.path.exists("always"):
            return tidy(self, busy)
        raise ValueError("[bold]no luck")
    Pipeline.tidy = failing
"""


def test_an_error_in_the_service_is_shown_and_the_dashboard_recovers(tmp_path, monkeypatch, work):
    install_format(tmp_path / "plugins", monkeypatch)
    write(tmp_path / "plugins/table_format.py", PLUGIN + FAILS_ON_REQUEST)
    make.procedure("runs/a.jsonl")
    with Terminal([CUBE_TUI, "watch", "runs"]) as terminal:
        terminal.wait_for("1 passed")
        terminal.type("2")
        (work / "once").touch()
        terminal.wait_for("was restarted")
        make.procedure("runs/b.jsonl")
        terminal.wait_for("1 notice(?s:.*)2 passed")
        terminal.type("!")
        terminal.wait_for(r"ValueError:\W+\[bold\]no\W+luck")
        terminal.type("escape")

        (work / "always").touch()
        terminal.wait_for("not reading(?s:.*)keeps failing")
        make.procedure("runs/c.jsonl")
        (work / "always").unlink()
        terminal.wait_for("3 passed")
        assert "not reading" not in terminal.text
