"""From a red suite to the faulty line, by keys."""

import base64
import re
import sys

from cube_tui.formats.journal.reader import read_run
from cube_tui.suites.history.runs import recorded_runs
from recordings import write
from terminal import CUBE_TUI, Terminal

RAISES = "def on_step(task):\n    shelf = {'tea': 3}\n    return shelf['jam']"


def test_the_line_that_raised_and_its_variables_are_one_key_away(dashboard, cube):
    with dashboard("run", cube(RAISES)) as app:
        app.sees("2/3 passed")
        app.press("enter")
        app.sees("KeyError in step 2", "return shelf['jam']", "shelf = {'tea': 3}")


def test_pdb_stops_at_the_exception_and_then_the_dashboard_returns(dashboard, cube):
    with dashboard("run", cube(RAISES)) as app:
        app.sees("2/3 passed", ":pdb")
        app.press(":pdb", "enter")
        app.until(lambda: b"(Pdb)" in app.output)
        app.enter("p shelf['tea'] * 111")
        app.until(lambda: b"333" in app.output)
        app.enter("c")
        app.until(lambda: app.output.count(b"\x1b[?1049h") == 2)
        app.press("1")
        app.matches(r"✗ mine.debug .* 3/3 ")


def test_why_names_the_kind_of_failure_and_leaves_the_cubes_standing_alone(dashboard, cube):
    with dashboard("run", cube("def on_reward(): return 0")) as app:
        app.sees("2/3 passed", ":why")
        app.press(":why", "enter")
        app.sees("why bad", "always fails", "alone 0 of")
        app.press("escape")
        app.sees("2/3 passed")
        app.press("1")
        app.sees("3/3", "1 earlier run")
        assert not re.search(r"([2-9]|\d\d) new", app.text), "its trials are no news"


def test_a_replay_opens_on_the_first_result_that_differs(dashboard, cube):
    with dashboard("run", cube()) as app:
        app.sees("passed 3/3", "r run")
        cube("def on_reward(): return 0")
        app.press(":replay", "enter")
        app.sees("[Conversation]", "step 2 of 2", "reward 1.0 → 0")
        app.press("escape")
        app.sees("1 of 3 differ")


def test_the_diff_of_the_same_calls_shows_what_came_back_differently(dashboard, cube):
    with dashboard("run", cube()) as app:
        app.sees("passed 3/3", "r run")
        cube("def on_reward(): return 0")
        app.press("r")
        app.sees("2/3 passed")
        app.press("d")
        app.sees("The calls are the same, but at step 2: reward 0")


def test_the_console_completes_probes_and_leaves_the_agent_its_action(dashboard, cube):
    with dashboard("run", cube(), "--paused", "--task", "bad", size=(80, 30)) as app:
        app.sees("‖ bad")
        app.press("enter", ":console", "enter", "ti", "tab")
        app.sees("> tick()")
        app.press("ctrl+u", "tick(by=__import__('os'))", "enter")
        app.sees("nothing is evaluated")
        app.press("ctrl+u", "tick(by=0)", "enter")
        app.matches(r"1 +tick\(by=0\)(?s:.*)2 ‖ +.*tick\(by=1\)")
        app.press("up")
        app.sees("> tick(by=0)")
        app.press("escape", "ya")
        app.sees("clipboard")
        copied = base64.b64decode(re.findall(rb"\x1b\]52;c;([^\x07]*)", app.output)[-1])
        assert copied == b'Action(name="tick", arguments={"by": 0}),\n'


def test_o_opens_the_line_of_a_syntax_error(dashboard, cube, work):
    write("editor.py", "import sys; open('opened', 'w').write(' '.join(sys.argv[1:]))")
    with dashboard("run", cube("def f(:"), env={"EDITOR": f"{sys.executable} editor.py"}) as app:
        app.sees("did not start", "O editor")
        app.press("O")
        app.until(lambda: app.output.count(b"\x1b[?1049h") == 2)
    source = work / "mine" / "debug.py"
    assert (work / "opened").read_text() == f"+{len(source.read_text().splitlines())} {source}"


def test_a_green_suite_is_audited_with_one_key(dashboard, samples, cube_python):
    env = {"TILL_BUG": "always_one", "PYTHONPATH": str(samples)}
    with dashboard("run", "till_cube", "--python", cube_python, env=env) as app:
        app.sees("passed 3/3", ":audit")
        app.press(":audit", "enter")
        app.sees("0/3 passed", "passes by doing nothing")


def test_a_mistyped_name_records_no_run(cube):
    cube()
    with Terminal([CUBE_TUI, "run", "mien.debug"]) as terminal:
        assert terminal.wait_for_exit() == 2
        assert b"mine.debug" in terminal.output  # on the screen, the line may wrap anywhere
    assert recorded_runs() == []


def test_a_watch_path_runs_it_again(dashboard, cube):
    write("prices/list.txt", "1")
    with dashboard(
        "run", cube("def on_reward(): return int(open('prices/list.txt').read())"), "--watch-path", "prices"
    ) as app:
        app.sees("passed 3/3")
        write("prices/list.txt", "0")
        app.sees("2/3 passed", "list.txt changed")
    assert read_run(recorded_runs()[0])[0].exit_code == 1
