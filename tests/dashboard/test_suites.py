"""Real suites in real child processes, driven by keys."""

import os
import shutil
import time

from cube_tui.formats.journal.lock import is_alive
from cube_tui.formats.journal.reader import read_run
from cube_tui.suites.history.runs import recorded_runs
from recordings import write

HELD = "def on_step(task): print('waiting now'); wait_for('go')"


def test_run_from_the_overview_and_watch_each_step(dashboard, cube, work):
    cube(HELD + "; boom()"), write("typo/debug.py", "def f(:")
    with dashboard() as app:
        app.sees("mine.debug", "not run yet", "broken")
        app.press("r")
        app.sees("running 2/3", "p95", "STEP TIMES")
        app.matches(r"1 +tick\(by=1\) +[\d.]+[µm]?s(?s:.*)2 ● +tick\(by=1\)")
        app.is_on("● bad")
        clock = app.cursor_line
        app.until(lambda: app.cursor_line != clock)
        app.press("right", "right")
        app.sees("waiting now")
        (work / "go").touch()
        app.press("left")
        app.sees("2/3 passed", "RuntimeError in step 2: it broke [/bold]", "[Errors")
        app.press("right", "right")
        app.matches(r"✗ failed +test_full_episode")
        app.press("right")
        app.sees("wall time", "import")
        app.press("1")
        app.matches(r"✗ mine.debug +■+□+ +3/3 +67% +1 ")


def test_a_failed_check_is_on_the_first_screen_and_in_the_overview(dashboard, cube):
    with dashboard("run", cube("def on_close(n): n == 2 and boom()")) as app:
        app.sees("✗ failed a check", "failed: test_close_idempotent", "Checks!")
        app.press("1")
        app.matches("✗ mine.debug .* 100% .*failed a check")


def test_a_stuck_step_is_flagged_and_one_episode_can_be_cancelled(dashboard, cube, work):
    with dashboard("run", cube(HELD), "--workers", "1", "--timeout", "18") as app:
        app.is_on("stuck")
        app.sees("queued")
        app.press(":cancel_episode", "enter")
        app.sees("2 passed", "1 of 3 with no verdict", "■ bad")
        app.press("r")
        app.is_on("● bad")
        app.press("x")
        app.sees("■ cancelled")
    assert (work / "calls.log").read_text().count("benchmark close") == 2


def test_rerun_failures_then_diff_with_the_last_pass(dashboard, cube):
    with dashboard("run", cube()) as app:
        app.sees("passed 3/3", "r run")
        cube("def on_agent(): return SimpleNamespace(name='tick', arguments={'by': 5})\ndef on_reward(): return 0")
        app.press("r")
        app.sees("2/3 passed", "broke after debug.py changed")
        app.is_on("✗ bad")
        app.press("left")
        app.sees("[Edits]", "+++ b/")
        app.press("right", "d")
        app.sees("by: 5 → 1")
        app.press("escape", "j", ":run_task", "enter")
        app.sees("passed 1/1, 2 not run", "failed earlier, not run now: bad")
        cube()
        app.press("R")
        app.sees("passed 1/1", "bad passed alone")
        app.press("1j", "enter")
        app.sees("▾ 3 earlier runs")


def test_saving_the_source_reruns_with_failures_first(dashboard, cube):
    with dashboard("run", cube("def f(:"), "--watch") as app:
        app.sees("did not start", "SyntaxError")
        cube("def on_reward(): return 0")
        app.sees("2/3 passed")
        cube("def on_reward(): return 1")
        app.sees("passed 3/3", "fixed: bad")
        app.loses(" new ")
    assert [episode.id for episode in read_run(recorded_runs()[0])[1]] == ["bad", "ok-1", "ok-2"]
    assert len(recorded_runs()) == 3


def test_a_paused_episode_never_times_out_and_an_override_is_never_a_pass(dashboard, cube, score):
    with dashboard("run", cube(), "--timeout", "3", size=(80, 30)) as app:
        app.sees("passed 3/3", "r run")
        app.press("j", ":step_task", "enter")
        app.sees("the agent is about to send", "tick(by=1)", "{count: 0}", "available actions", "Count.")
        paused_at = time.time()
        app.until(lambda: time.time() > paused_at + 3.5)
        app.press(".")
        app.sees("count: 1")
        app.press(":override", "enter", "ctrl+u", "tok", "enter")
        app.sees("did you mean tock?")
        app.press("ctrl+u", 'tock {"by": 2}', "enter")
        app.sees("Unscored", "overridden")
        app.until(lambda: not is_alive(recorded_runs()[0]))
    run, [episode], _ = read_run(recorded_runs()[0])
    assert (run.exit_code, episode.calls[1].result["did"], episode.calls[1].reward) == (1, "tock", 1)
    write("r.yaml", "id: bad\nground_truth: {procedure: [{actions: [{tool: tick}]}]}")
    write("s.py", "def f(e): return 1")
    assert score(run.folder, "--rubric", "r.yaml", "--scorer", "s.py:f")["runs"][0]["status"] == "unscored"


def test_continuing_a_paused_task_can_pass(dashboard, cube):
    with dashboard("run", cube(), "--paused", "--task", "bad") as app:
        app.sees("‖ bad")
        app.press("enter", "c", "escape")
        app.sees("passed 1/1")


def test_a_journal_in_a_watched_folder_is_never_run(dashboard, cube, cli, home):
    write(home / "config.toml", 'version = 1\n[keys]\nrun_task = "t"\nstep_task = "P"\nrun_all = "*"\n')
    cli("test", cube())
    shutil.move(recorded_runs()[0], "copied")
    with dashboard("watch", "copied") as app:
        app.sees("passed 3/3")
        app.press("rtP1r*?")
        app.sees("This screen")
    assert recorded_runs() == []
    assert "control.jsonl" not in os.listdir("copied")
