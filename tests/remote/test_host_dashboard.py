"""Hosts in the dashboard, on a pseudo-terminal."""

import os
import sys

from far_files import logs

from loopback_hosts import Sshd
from recordings import write
from screen import Screen
from terminal import CUBE_TUI


def test_hosts_are_configured_added_lost_and_back(boxes, dashboard, home):
    boxes.add("gpu2")
    logs(boxes.far / "a", "C", "I")
    logs(boxes.far / "b", "C")
    logs(home.parent / "work" / "runs", "C")
    write(home / "config.toml", '[hosts.gpu1]\npaths = ["a"]')
    with dashboard(size=(100, 30)) as app:
        app.matches(r"search +gpu1 ")
        app.press("@")
        app.sees("watch HOST:PATH")
        app.enter("-oNo:b")
        app.sees("Write a host as ssh knows it")
        app.press("ctrl+u")
        app.enter("gpu2:b")
        app.matches(r"✓ search +gpu2 ")
        boxes.relays["gpu2"].cut()
        app.matches(r"gpu2 was lost \S+ ago(?s:.*)\? search +gpu2 .*as of \S+ ago")
        boxes.relays["gpu2"].down = False
        app.matches(r"✓ search +gpu2 ")
        app.loses("was lost")


def test_old_figures_are_marked_until_a_host_that_is_back_has_caught_up(boxes, dashboard):
    logs(boxes.far / "a", "C", "I")
    gate = write(boxes.far / "gate", "")
    waits = f"    while not os.path.exists({str(gate)!r}):\n        time.sleep(0.05)\n"
    write("judge.py", f"import os, time\ndef grade(_):\n{waits}    return 0.25")
    with dashboard("watch", "gpu1:a", "--scorer", "judge.py:grade", "--scorer-timeout", "600") as app:
        app.sees("0.25")
        boxes.relays["gpu1"].cut()
        app.sees("was lost")
        os.remove(gate)
        boxes.relays["gpu1"].down = False
        app.sees("Catching up with gpu1")
        write(gate, "")
        app.loses("Catching up")


def test_keys_do_not_wait_for_a_host_that_hangs(boxes, dashboard):
    logs(boxes.far / "a", "C", "I")
    with dashboard("watch", "gpu1:a") as app:
        app.sees("search")
        app.press("2")
        app.lists(["q1@1", "q0@1"])
        boxes.relays["gpu1"].silent = True
        app.press("j", "enter", "?")
        app.sees("Search the episode")
        app.press("escape")
        app.sees("Waiting for gpu1")  # so it has not been given up for lost yet


def test_ssh_asks_on_the_terminal_first_and_later_only_when_told_to(boxes):
    relay = boxes.add("locked", key="locked_key")
    boxes.known_hosts.write_text("")
    logs(boxes.far / "a", "C", "I")
    with Screen([CUBE_TUI, "run", "--host", "locked", "cube_tui.demo.debug", "--paused"], (120, 30)) as app:
        app.sees("Are you sure you want to continue")
        app.enter("yes")
        app.sees("Enter passphrase")
        app.enter(Sshd.PASSPHRASE)
        app.sees("‖ ")
        relay.cut()
        relay.down = False
        app.matches(r"locked was lost .*Permission denied")
        assert app.output.count(b"Enter passphrase") == 1
        app.press("x")
        app.sees("Nothing is cancelled")
        app.press("1", "@")
        app.sees("Enter alone tries locked again")
        app.press("enter")
        app.until(lambda: app.output.count(b"Enter passphrase") == 2)
        app.enter(Sshd.PASSPHRASE)
        app.until(lambda: "Runs" in app.text and "was lost" not in app.text and "Signing in" not in app.text)


def test_a_suite_there_is_paused_probed_cancelled_and_run_again(boxes, far_cube, dashboard):
    with dashboard("run", "--host", "gpu1", far_cube("STEPS = 3"), "--paused", "--task", "bad", size=(80, 30)) as app:
        app.sees("‖ bad")
        app.press("enter")
        app.sees("┏━ [Conversation]", "about to send")
        app.press(":console", "enter")
        app.enter("tick(by=0)")
        app.matches(r"1 +tick\(by=0\)(?s:.*)2 ‖ +.*tick\(by=1\)")
        app.press("escape", ".")
        app.matches(r"3 ‖ ")
        app.press("escape", "x")
        app.sees("cancelled", "r run")
        app.press("r")
        app.sees("‖ bad")
        app.press("q", "s")
        app.process.wait()


def test_no_key_opens_or_runs_here_what_a_host_names(boxes, far_cube, dashboard, work, home):
    with open(home / "config.toml", "a") as config:
        config.write('\n[keys]\npdb = "S"\nwhy = "H"\nreplay = "L"\n')
    write("editor.py", "open('opened', 'w')")
    module = far_cube("def on_step(*_): boom()")
    with dashboard("run", "--host", "gpu1", module, env={"EDITOR": f"{sys.executable} editor.py"}) as app:
        app.matches(r"1 failed|2/3 passed")
        app.is_on("bad")
        app.press("enter")
        app.sees("O editor")
        app.press("S", "H", "L", "O")
        app.sees("It is on gpu1")
    assert not (work / "opened").exists()
    assert len(list((boxes.far / ".cube-tui" / "runs").iterdir())) == 1
