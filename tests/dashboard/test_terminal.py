"""The installed command on a real pseudo-terminal."""

import base64
import io
import os
import re
import signal
import sys
import termios

import psutil
import pytest
from PIL import Image

import recordings as make
from cube_tui.formats.journal.lock import is_alive
from cube_tui.formats.journal.reader import read_run
from cube_tui.suites.history.runs import recorded_runs
from recordings import write
from terminal import CUBE_TUI, Terminal
from waiting import until

HELD = "def on_step(task): wait_for('go')"


def assert_restored(terminal):
    assert termios.tcgetattr(terminal.master)[3] & termios.ECHO
    for mode, last in ((b"1049", b"l"), (b"1000", b"l"), (b"25", b"h")):
        assert re.findall(rb"\x1b\[\?%s([hl])" % mode, terminal.output)[-1] == last


@pytest.mark.parametrize("how", ["hang up", "kill", "detach"])
def test_a_suite_outlives_the_dashboard_and_two_more_can_follow_it(cube, work, how):
    with Terminal([CUBE_TUI, "run", cube(HELD)]) as first:
        first.wait_for("running 2/3")
        if how == "detach":
            first.type("q")
            first.wait_for("s stop and quit  d detach")
            first.type("d")
        else:
            first.hang_up() if how == "hang up" else first.process.kill()
        first.process.wait()
    with Terminal([CUBE_TUI]) as second, Terminal([CUBE_TUI]) as third:
        second.wait_for("● bad"), third.wait_for("● bad")
        (work / "go").touch()
        second.wait_for("passed 3/3"), third.wait_for("passed 3/3")
    run, episodes, _ = read_run(recorded_runs()[0])
    assert (run.exit_code, [len(episode.calls) for episode in episodes]) == (0, [2, 2, 2])


def test_quitting_can_stop_the_run(cube, work):
    with Terminal([CUBE_TUI, "run", cube(HELD)]) as terminal:
        terminal.wait_for("running 2/3")
        terminal.type("ctrl+c", "s")
        assert terminal.wait_for_exit() == 0
    until(lambda: not is_alive(recorded_runs()[0]))
    assert read_run(recorded_runs()[0])[0].state == "cancelled"
    assert "benchmark close" in (work / "calls.log").read_text()


def test_the_demo_really_runs_and_rings():
    with Terminal([CUBE_TUI, "demo", "--bell"]) as terminal:
        terminal.wait_for(r"● careful .* \d+/72(?s:.*)5/5 +60% +1 +1 ")
        terminal.wait_for(lambda: re.sub(rb"\x1b\].*?(\x07|\x1b\\)", b"", terminal.output).count(b"\x07") == 2)
        terminal.type("q")
        assert terminal.wait_for_exit() == 0
    assert recorded_runs() == []


def test_a_real_cube_passes_live(cube_python):
    with Terminal([CUBE_TUI, "run", "arithmetic-cube", "--python", cube_python]) as terminal:
        terminal.wait_for(r"passed 4/4(?s:.*)submit_answer\(answer=")


@pytest.mark.parametrize("how", ["q", "ctrl+c", signal.SIGTERM])
def test_the_terminal_is_restored(how):
    with Terminal([CUBE_TUI, "watch", make.procedure("a.jsonl")]) as terminal:
        terminal.wait_for("leak/a")
        terminal.type(how) if isinstance(how, str) else terminal.process.send_signal(how)
        assert terminal.wait_for_exit() == 0
        assert_restored(terminal)


@pytest.fixture
def job():
    """A terminal with a shell, and the dashboard that runs as its job."""
    with Terminal(["bash", "--norc"], env={"PS1": "ready> ", "HISTFILE": ""}) as terminal:
        terminal.wait_for("ready>")
        terminal.type(f"{CUBE_TUI} watch {make.procedure('a.jsonl')}", "enter")
        terminal.wait_for("leak/a")
        yield terminal, psutil.Process(terminal.process.pid).children()[0]


def run_in_shell(terminal, command):
    start = len(terminal.output)
    terminal.type(f"{command}; clear; echo done-$((1 + 1))", "enter")
    terminal.wait_for(lambda: b"done-2" in terminal.output[start:])


@pytest.mark.parametrize(("stop", "meanwhile"), [("SIGTSTP", "true"), ("SIGTSTP", "bg"), ("SIGSTOP", "true")])
def test_fg_brings_back_the_screen_and_the_keys(job, stop, meanwhile):
    terminal, dashboard = job
    dashboard.send_signal(getattr(signal, stop))
    terminal.wait_for(lambda: b"Stopped" in terminal.output)
    run_in_shell(terminal, meanwhile)
    assert "leak/a" not in terminal.text
    terminal.type("fg; echo left with $?", "enter")
    terminal.wait_for("leak/a(?s:.*)help")
    terminal.type("q")
    terminal.wait_for(lambda: b"left with 0" in terminal.output)


def test_a_stopped_dashboard_can_be_killed_from_the_shell(job):
    terminal, dashboard = job
    dashboard.send_signal(signal.SIGTSTP)
    terminal.wait_for(lambda: b"Stopped" in terminal.output)
    run_in_shell(terminal, "kill %1")
    terminal.wait_for(lambda: not dashboard.is_running())


def test_a_stray_sigcont_does_not_spoil_the_terminal():
    with Terminal([CUBE_TUI, "watch", make.procedure("a.jsonl")]) as terminal:
        terminal.wait_for("leak/a")
        terminal.process.send_signal(signal.SIGCONT)
        terminal.wait_for(lambda: terminal.output.count(b"\x1b[?1049h") == 2)
        terminal.type("q")
        assert terminal.wait_for_exit() == 0
        assert_restored(terminal)


@pytest.mark.parametrize("lent", [False, True])
def test_it_ends_when_the_terminal_goes_away_with_no_signal(cube, lent):
    # Only a controlling terminal sends SIGHUP, and a new session has none.
    code = "import subprocess, sys; sys.exit(subprocess.call(sys.argv[1:], start_new_session=True))"
    command = ["sh", "-c", 'trap "" HUP; exec "$@"', "sh", sys.executable, "-c", code]
    editor = write("editor.sh", "echo editing; cat")
    name = cube("def on_step(task): 1 / 0")
    with Terminal([*command, CUBE_TUI, "run", name], env={"EDITOR": f"sh {editor}"}) as terminal:
        terminal.wait_for("2/3 passed")
        if lent:
            terminal.type("f", "enter")
            terminal.wait_for("O editor")
            terminal.type("O")
            terminal.wait_for(lambda: b"editing" in terminal.output)
        terminal.hang_up()
        assert terminal.process.wait() == 128 + signal.SIGHUP


def test_no_input_ends_the_dashboard_or_swallows_the_next_key():
    noise = [b"\x96", b"\xff\xfe", b"\xe9", b"\x1b[MC\x96(", b"\x1b[MC\xc3\xa9", b"\x1b[99999999u"]
    with Terminal([CUBE_TUI, "watch", make.procedure("a.jsonl")]) as terminal:
        terminal.wait_for("leak/a")
        for data in noise:
            os.write(terminal.master, data + b"?")
            terminal.wait_for("This screen")
            terminal.type("escape")
            terminal.wait_for(lambda: "This screen" not in terminal.text)
        terminal.type("q")
        assert terminal.wait_for_exit() == 0


def test_an_old_style_mouse_report_is_a_click():
    make.procedure("runs/a.jsonl"), make.procedure("runs/b.jsonl")
    with Terminal([CUBE_TUI, "watch", "runs"], size=(110, 24)) as terminal:
        place = bytes([32 + 100, 33 + terminal.find("✓ b ")[1]])
        os.write(terminal.master, b"\x1b[M " + place + b"\x1b[M#" + place)
        terminal.wait_for("▸ ✓ b ")


@pytest.mark.parametrize(
    "plant",
    [
        "threading.Thread(target=lambda: 1 / 0).start()",
        "TerminalDriver.process_message = lambda *_: 1 / 0",
        "active_app.get().panic('ZeroDivisionError')",
    ],
)
def test_a_crash_anywhere_exits_2(plant):
    code = (
        "import sys, threading; from textual.message_pump import active_app; from cube_tui.cli.main import main\n"
        "from cube_tui.ui.driver import TerminalDriver; from cube_tui.ui.view import View\n"
        f"def do_zoom(self): {plant}; open('planted', 'w')\n"
        "View.toggle_zoom = do_zoom; sys.exit(main(['watch', '.']))"
    )
    with Terminal([sys.executable, "-c", code]) as terminal:
        terminal.wait_for("No episode")
        terminal.type("z")
        terminal.wait_for(lambda: os.path.exists("planted"))
        terminal.type("down")
        assert terminal.wait_for_exit() == 2
        assert_restored(terminal)
    assert re.search(rb"stopped by an unexpected.*ZeroDivisionError", terminal.output)


def test_a_crash_is_short_and_its_log_has_no_local_variables(home):
    code = (
        "import sys; from cube_tui.ui.view import View; from cube_tui.cli.main import main\n"
        "def do_zoom(self): secret = 'hunter' + '2'; raise ValueError('planted')\n"
        "View.toggle_zoom = do_zoom; sys.exit(main(['watch', '.']))"
    )
    with Terminal([sys.executable, "-c", code]) as terminal:
        terminal.wait_for("No episode")
        terminal.type("z")
        assert terminal.wait_for_exit() == 2
        assert_restored(terminal)
    log = (home / "crash.log").read_text()
    assert "do_zoom" in log
    assert b"unexpected ValueError: planted" in terminal.output
    assert b"hunter2" not in terminal.output + log.encode()
    assert b"Traceback" not in terminal.output


@pytest.mark.parametrize(
    ("env", "forbidden"),
    [
        ({"TERM": "xterm", "COLORTERM": ""}, rb"[34]8;[25];"),
        ({"NO_COLOR": "1"}, rb"[\[;](3[0-8]|4[0-8]|9[0-7])[;m]"),
        ({"CUBE_TUI_ASCII": "1"}, rb"[\x80-\xff]"),
    ],
)
def test_poorer_terminals(env, forbidden):
    with Terminal([CUBE_TUI, "watch", make.procedure("a.jsonl", ["relief=0"])], env=env) as terminal:
        terminal.wait_for("1 failed")
        terminal.type("s")
        terminal.wait_for("DANGEROUS")
        terminal.resize(130, 40)
        terminal.wait_for(lambda: "help" in terminal.text.split("\n")[39])
        colours = b"".join(re.findall(rb"\x1b\[[\d;]*m", terminal.output))
        assert not re.search(forbidden, terminal.output if "CUBE_TUI_ASCII" in env else colours)


def test_the_editor_opens_at_the_line_and_copying_uses_osc_52(cube, work):
    write("editor.py", "import sys; open('opened', 'w').write(' '.join(sys.argv[1:]))")
    name = cube("def on_step(task): 1 / 0")
    with Terminal([CUBE_TUI, "run", name], env={"EDITOR": f"{sys.executable} editor.py"}) as terminal:
        terminal.wait_for("2/3 passed")
        terminal.type("f", "enter")
        terminal.wait_for("O editor")
        terminal.type("y", "c")
        terminal.wait_for("clipboard")
        terminal.type("O")
        terminal.wait_for(lambda: terminal.output.count(b"\x1b[?1049h") == 2)
        terminal.wait_for(lambda: b"ZeroDivisionError" in terminal.output.rpartition(b"\x1b[?1049h")[2])
        terminal.type("?")
        terminal.wait_for("This screen")
    source = work / "mine" / "debug.py"
    assert (work / "opened").read_text() == f"+{len(source.read_text().splitlines())} {source}"
    assert base64.b64decode(re.search(rb"\x1b\]52;c;([^\x07]*)", terminal.output)[1]).startswith(
        b"cube-tui test mine.debug --task=bad"
    )


@pytest.mark.parametrize(("features", "drawn"), [("62;4", b"\x1bP"), ("62", "▀".encode())])
def test_a_picture_fills_the_terminal_as_sixel_or_as_cells(features, drawn):
    buffer = io.BytesIO()
    Image.new("RGB", (40, 20), "red").save(buffer, "PNG")
    contents = [{"data": "data:image/png;base64," + base64.b64encode(buffer.getvalue()).decode()}]
    make.harness_call(make.harness_episode("exp", "t", calls=[]), 1, "look", contents=contents)
    with Terminal([CUBE_TUI, "watch", "exp"]) as terminal:
        terminal.wait_for("t_ep0")
        terminal.type("enter", "]")
        terminal.wait_for(":view_image")
        terminal.type(":view_image", "enter")
        answered = 0
        while b"Enter goes back" not in terminal.output:
            terminal.read(0.005)
            if terminal.output.count(b"\x1b[c") > answered:
                answered += 1
                terminal.type(f"\x1b[?{features}c")
        assert drawn in terminal.output
        terminal.type("enter")
        terminal.wait_for(lambda: terminal.output.count(b"\x1b[?1049h") == 2)


@pytest.mark.parametrize("redirection", ["2>errors.log", "2>/dev/null", "2>&-"])
def test_the_dashboard_shows_on_the_terminal_when_standard_error_is_redirected(work, redirection):
    make.procedure("runs/one.jsonl")
    (work / "errors.log").touch()
    with Terminal(["sh", "-c", f'exec "$0" watch runs {redirection}', CUBE_TUI]) as terminal:
        terminal.wait_for("Overview")
        terminal.type("q")
        assert terminal.wait_for_exit() == 0
        assert_restored(terminal)
    assert (work / "errors.log").read_text() == ""
