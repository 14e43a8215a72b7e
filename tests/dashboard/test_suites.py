"""Real suites in real child processes, driven by keys."""

import os
import re
import shutil
import time

from cube_tui.formats.journal.reader import read_run
from cube_tui.suites.history import recorded_runs
from cube_tui.suites.options import SuiteOptions
from recordings import write

HELD = "def on_step(task): print('waiting now'); wait_for('go')"


async def test_run_from_the_list_and_watch_each_step(dashboard, cube, work):
    cube(HELD + "; boom()"), write("typo/debug.py", "def f(:")
    async with dashboard(home=True) as app:
        await app.sees("mine.debug", "not run yet", "! broken")
        await app.press("r")
        await app.sees("running 2/3", "p95")
        await app.press("j")
        await app.sees("1   tick(by=1)", "2 ● tick(by=1)")
        clock = app.cursor_line
        await app.until(lambda: app.cursor_line != clock)
        await app.press("3")
        await app.sees("waiting now")
        (work / "go").touch()
        await app.press("2")
        await app.sees("2/3 passed", "RuntimeError in step 2: it broke [/bold]", "Traceback")
        await app.press("4")
        assert re.search(r"✗ failed +test_full_episode", app.text)
        await app.press("5")
        assert "import" in app.text


async def test_a_failed_check_is_on_the_first_screen(dashboard, cube):
    async with dashboard(modules=[cube("def on_close(n): n == 2 and boom()")]) as app:
        await app.sees("✗ failed a check", "failed: test_close_idempotent", "checks!")


async def test_a_stuck_step_is_flagged_and_one_episode_can_be_cancelled(dashboard, cube, work, monkeypatch):
    monkeypatch.setattr("cube_tui.render.episodes.STUCK_SECONDS", 0.3)
    async with dashboard(modules=[cube(HELD)], options=SuiteOptions(workers=1)) as app:
        await app.sees("? stuck", "○ queued")
        await app.press("j", "X")
        await app.sees("2/3 passed", "■ interrupted")
        await app.press("r")
        await app.sees("? stuck")
        await app.press("x")
        await app.sees("■ cancelled")
    assert (work / "calls.log").read_text().count("benchmark close") == 2


async def test_rerun_failures_then_diff_with_the_last_pass(dashboard, cube):
    async with dashboard(modules=[cube()]) as app:
        await app.sees("passed 3/3")
        cube("def on_agent(): return SimpleNamespace(name='tick', arguments={'by': 5})\ndef on_reward(): return 0")
        await app.press("r")
        await app.sees("2/3 passed", "broke: bad")
        await app.press("j", "d")
        await app.sees("by: 5 → 1")
        await app.press("escape", "k", "t")
        await app.sees("passed 1/1, 2 not run", "failed earlier, not run now: bad")
        cube()
        await app.press("R")
        await app.sees("passed 1/1", "fixed: bad")


async def test_saving_the_source_reruns_with_failures_first(dashboard, cube):
    async with dashboard(modules=[cube("def f(:")], rerun_on_save=True) as app:
        await app.sees("did not start", "SyntaxError")
        cube("def on_reward(): return 0")
        await app.sees("2/3 passed")
        cube("def on_reward(): return 1")
        await app.sees("passed 3/3", "fixed: bad")
    assert [episode.id for episode in read_run(recorded_runs()[0])[1]] == ["bad", "ok-1", "ok-2"]
    assert len(recorded_runs()) == 3


async def test_a_paused_episode_never_times_out_and_an_override_is_never_a_pass(dashboard, cube, score, work):
    async with dashboard(modules=[cube()], options=SuiteOptions(timeout=2)) as app:
        await app.sees("passed 3/3")
        await app.press("j", "P")
        await app.sees("the agent is about to send", "tick(by=1)", "{count: 0}", "available actions", "Count.")
        await app.until(lambda: app.shell.page.run.stage_since + 2.5 < time.time())
        await app.press(".")
        await app.sees("count: 1")
        await app.press("O", "ctrl+u")
        await app.type("tok")
        assert "did you mean tock?" in app.text
        await app.press("ctrl+u")
        await app.type('tock {"by": 2}')
        await app.sees("unscored", "overridden")
        await app.until(lambda: not app.shell.page.run.live)
    run, [episode], _ = read_run(recorded_runs()[0])
    assert (run.exit_code, episode.calls[1].result["did"], episode.calls[1].reward) == (1, "tock", 1)
    (
        write("r.yaml", "id: bad\nground_truth: {procedure: [{actions: [{tool: tick}]}]}"),
        write("s.py", "def f(e): return 1"),
    )
    assert score(run.folder, "--rubric", "r.yaml", "--scorer", "s.py:f")["runs"][0]["status"] == "unscored"


async def test_continuing_a_paused_task_can_pass(dashboard, cube):
    async with dashboard(modules=[cube()], options=SuiteOptions(paused=True, tasks=("bad",))) as app:
        await app.sees("‖ paused")
        await app.press("enter", "c", "escape")
        await app.sees("passed 1/1")


async def test_a_journal_in_a_watched_folder_is_never_run(dashboard, cube, cli):
    cli("test", cube())
    shutil.move(recorded_runs()[0], "copied")
    async with dashboard("copied") as app:
        await app.press("r")
        assert "Only a debug suite that was recorded here" in app.text
    assert recorded_runs() == []
    assert "control.jsonl" not in os.listdir("copied")
