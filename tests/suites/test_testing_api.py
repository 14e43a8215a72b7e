import types

import pytest

from cube_tui import testing


@pytest.fixture
def module(cube, work):
    def load(code=""):
        cube(code)
        loaded = types.ModuleType("mine.debug")
        exec((work / "mine" / "debug.py").read_text(), loaded.__dict__)
        return loaded

    return load


def test_callbacks_see_every_episode_and_step(module):
    started, done, steps = [], [], []
    reports = testing.run_debug_suite(
        "x",
        module(),
        workers=1,
        print_json=False,
        on_episode_start=started.append,
        on_episode_done=done.append,
        on_step=steps.append,
    )
    assert started == ["ok-1", "bad", "ok-2"]
    assert done == reports
    assert [(step["task_id"], step["step"], step["reward"]) for step in steps[:2]] == [
        ("ok-1", 1, 0.0),
        ("ok-1", 2, 1.0),
    ]
    assert testing.aggregate_profiling(reports) == pytest.approx(
        {"step/evaluate": 1e-6, "step/tool/total": 0.5, "step/span": 2.0}
    )


@pytest.mark.parametrize("body", ["boom()", "sys.exit(0)"])
def test_an_episode_never_raises_whatever_close_does(module, body):
    loaded = module(f"def on_close(n): {body}")
    report = testing.run_debug_episode(loaded.Task("bad", {}), loaded.make_debug_agent("bad"))
    assert (report["reward"], report["close_idempotent_ok"], bool(report["error"])) == (1.0, False, True)


@pytest.mark.parametrize(
    ("code", "said"),
    [
        ("def on_reward(): return 0.9", r"\[bad\] wrong reward"),
        ("TASKS = []", "no debug tasks"),
        ("def on_step(task): sys.exit(0)", "exited"),
    ],
)
def test_the_assertion_never_passes_falsely(module, work, code, said):
    testing.assert_debug_tasks_reward_one(module())
    with pytest.raises(AssertionError, match=said):
        testing.assert_debug_tasks_reward_one(module(code))
    assert (work / "calls.log").read_text().count("benchmark close") == 2


def test_the_reset_check_covers_every_task(module):
    assert testing.check_reset_reproducibility(module()) == (True, "", "")
    passed, message, diff = testing.check_reset_reproducibility(module("def on_reset(): return os.urandom(8)"))
    assert (passed, message, diff[:9]) == (False, testing.RESET_REPRO_OBS_MISMATCH_MSG, "Task bad:")
