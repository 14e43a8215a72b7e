"""The installed command on a real pseudo-terminal."""

import base64
import io
import re
import signal
import sys
import termios

import pytest
from PIL import Image

import recordings as make
from cube_tui.formats.journal.lock import is_alive
from cube_tui.formats.journal.reader import read_run
from cube_tui.suites.history import recorded_runs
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
        second.wait_for("bad +● running"), third.wait_for("bad +● running")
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
        terminal.wait_for(r"3/5 passed(?s:.*)7 passed · 2 failed · 1 error")
        terminal.wait_for(lambda: re.sub(rb"\x1b\].*?\x07", b"", terminal.output).count(b"\x07") == 2)
        terminal.type("q")
        assert terminal.wait_for_exit() == 0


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


def test_a_crash_is_short_and_its_log_has_no_local_variables(home):
    code = (
        "import sys; from cube_tui.ui.shell import Shell; from cube_tui.cli.main import main\n"
        "def do_zoom(self): secret = 'hunter' + '2'; raise ValueError('planted')\n"
        "Shell.do_zoom = do_zoom; sys.exit(main(['watch', '.']))"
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
        terminal.wait_for("leak/a +. failed")
        terminal.type("s")
        terminal.wait_for("a dangerous command")
        terminal.resize(130, 40)
        terminal.wait_for(lambda: "quit" in terminal.text.split("\n")[39])
        colours = b"".join(re.findall(rb"\x1b\[[\d;]*m", terminal.output))
        assert not re.search(forbidden, terminal.output if "CUBE_TUI_ASCII" in env else colours)


def test_the_editor_opens_at_the_line_and_copying_uses_osc_52(cube, work):
    write("editor.py", "import sys; open('opened', 'w').write(' '.join(sys.argv[1:]))")
    name = cube("def on_step(task): 1 / 0")
    with Terminal([CUBE_TUI, "run", name], env={"EDITOR": f"{sys.executable} editor.py"}) as terminal:
        terminal.wait_for("2/3 passed")
        terminal.type("f", "enter")
        terminal.wait_for("o editor")
        terminal.type("y", "c")
        terminal.wait_for("clipboard")
        terminal.type("o")
        terminal.wait_for(lambda: terminal.output.count(b"\x1b[?1049h") == 2)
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
        terminal.type("enter")
        terminal.wait_for("v view")
        terminal.type("v")
        answered = 0
        while b"Enter goes back" not in terminal.output:
            terminal.read(0.005)
            if terminal.output.count(b"\x1b[c") > answered:
                answered += 1
                terminal.type(f"\x1b[?{features}c")
        assert drawn in terminal.output
        terminal.type("enter")
        terminal.wait_for(lambda: terminal.output.count(b"\x1b[?1049h") == 2)
