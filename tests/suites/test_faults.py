"""Every kind of fault gets its verdict, its explanation, and leaves no process."""

import json

import pytest

GIL_HANG = "ctypes.PyDLL(None).sleep(3600)"
SEGFAULT = "ctypes.string_at(0)"
# Holds the good tasks at their first step until `bad` is about to go wrong, so that all three are in flight.
TOGETHER = "def on_any_step(task):\n    if task.name != 'bad': wait_for('now'); time.sleep(0.2)\n"
NOW = "pathlib.Path('now').touch(); "


@pytest.fixture
def run(cli, cube, processes):
    def test(code, *options, exits=1):
        suite = cli("test", cube(code), "--json", *options, code=exits).json["suites"][0]
        assert processes() == []
        suite["by_task"] = {episode["id"]: episode for episode in suite["episodes"]}
        return suite

    return test


def statuses(suite):
    return [episode["status"] for episode in suite["episodes"]]


@pytest.mark.parametrize(
    ("code", "status", "said"),
    [
        ("def on_step(task): boom()", "error", ["RuntimeError in step 2: it broke [/bold]", "in boom"]),
        ("def on_reset(): boom()", "error", ["RuntimeError in reset"]),
        ("def on_make_task(): boom()", "error", ["RuntimeError in make"]),
        ("def on_agent(): boom()", "error", ["in the agent at step 1"]),
        ("def on_agent(): next(iter([]))", "error", ["ran out of actions"]),
        ("def on_step(task): input()", "error", ["EOFError"]),
        ("def on_step(task): sys.exit(0)", "error", ["exited"]),
        ("def on_step(task): raise KeyboardInterrupt", "error", ["KeyboardInterrupt"]),
        (f"{TOGETHER}def on_step(task): {NOW}os._exit(0)", "error", ["exited with code 0"]),
        (f"{TOGETHER}def on_step(task): {NOW}{SEGFAULT}", "error", ["SIGSEGV", "in on_step"]),
        (f"def on_reset(): {SEGFAULT}", "error", ["SIGSEGV in reset"]),
        ("def on_agent(): os.abort()", "error", ["SIGABRT in the agent"]),
        ("def on_close(n): os.kill(os.getpid(), 9)", "error", ["SIGKILL in close"]),
        ("def on_reward(): return 0.5", "failed", ["wrong reward: 0.5"]),
        ("def on_reward(): return 2.0", "failed", ["wrong reward: 2.0"]),
        ("def on_reward(): return float('nan')", "failed", ["NaN"]),
        ("def on_reward(): return None", "error", ["TypeError"]),
        ("def on_done(): return False", "failed", ["never done", "20 steps"]),
    ],
)
def test_a_fault_marks_only_its_own_episode(run, code, status, said):
    suite = run(code)
    assert statuses(suite) == ["passed", status, "passed"]
    bad = suite["by_task"]["bad"]
    assert all(words in f"{bad['reason']} {bad['traceback']}" for words in said), bad
    assert "test_full_episode" in suite["compliance"]["failed"]


@pytest.mark.parametrize(
    "code",
    [
        "def on_step(task): time.sleep(3600)",
        "def on_step(task):\n    while True: pass",
        "def on_close(n): time.sleep(3600)",
        f"{TOGETHER}def on_step(task): {NOW}{GIL_HANG}",
    ],
)
def test_a_hang_times_out_with_its_stack(run, work, code):
    suite = run(code, "--timeout", "3")
    assert statuses(suite) == ["passed", "error", "passed"]
    assert suite["by_task"]["bad"]["error"].startswith("timeout")
    assert "in on_" in suite["by_task"]["bad"]["traceback"]
    assert "benchmark close" in (work / "calls.log").read_text()


ALARMED = """
import signal
def on_any_step(task):
    signal.signal(signal.SIGALRM, lambda *_: boom())
    signal.setitimer(signal.ITIMER_REAL, 0.01)
    try: time.sleep(3600)
    except RuntimeError: pass
"""


@pytest.mark.parametrize(
    ("code", "options"),
    [("", ["--workers", "1"]), ("", ["--task", "bad"]), ("TASKS = ['bad']", ["--repeat", "2", "--stress"])],
)
def test_serial_episodes_can_use_signals(run, code, options):
    assert run(ALARMED + code, *options, exits=0)["passed"]


@pytest.mark.parametrize(
    ("body", "said"),
    [("raise KeyboardInterrupt", "KeyboardInterrupt"), ("sys.exit(0)", "exited"), (SEGFAULT, "SIGSEGV")],
)
def test_a_fault_on_the_main_thread_marks_only_its_own_episode(run, body, said):
    suite = run(f"def on_step(task): {body}", "--workers", "1")
    assert statuses(suite) == ["passed", "error", "passed"]
    assert said in suite["by_task"]["bad"]["reason"]
    assert "in on_step" in suite["by_task"]["bad"]["traceback"]


@pytest.mark.parametrize(
    ("code", "closed_on"),
    [
        ("def on_step(task): time.sleep(3600)", ["main"]),
        ("def on_step(task):\n    while True: pass", ["main"]),
        ("def on_close(n): time.sleep(3600)", ["main", "main", "main"]),  # It hangs again in its reset check.
        ("def on_make_task(): time.sleep(3600)", ["main", "main"]),
        ("def on_step(task): os.system('sleep 3600')", ["other", "main"]),
        ("def on_step(task):\n    while True:\n        try: time.sleep(3600)\n        except: pass", ["other", "main"]),
    ],
)
def test_a_hang_on_the_main_thread_times_out_and_each_benchmark_is_closed(run, work, code, closed_on):
    code += """
import atexit
atexit.register(log, "exit")
def on_benchmark_close(): log("on " + ("main" if threading.current_thread() is threading.main_thread() else "other"))
"""
    suite = run(code, "--timeout", "2", "--workers", "1")
    assert (statuses(suite), suite["error"]) == (["passed", "error", "passed"], None)
    assert suite["by_task"]["bad"]["error"].startswith("timeout")
    assert "in on_" in suite["by_task"]["bad"]["traceback"]
    log = (work / "calls.log").read_text().splitlines()
    assert [line[3:] for line in log if line.startswith("on ")] == closed_on
    assert log.count("benchmark make None") == log.count("exit") == len(closed_on)


def test_a_crash_that_does_not_recur_still_fails_the_suite(run):
    suite = run(f"{TOGETHER}def on_step(task):\n    if first_time(): {NOW}{SEGFAULT}")
    assert statuses(suite) == ["passed"] * 3
    assert "SIGSEGV" in suite["error"]
    assert any("run again alone" in warning for warning in suite["warnings"])


def test_an_episode_that_failed_on_its_own_is_not_retried_after_a_crash(run):
    code = f"{TOGETHER}def on_step(task): first_time() and boom()\n"
    code += f"def on_close(n):\n    if first_time('two'): {NOW}os._exit(3)"
    assert run(code)["by_task"]["bad"]["error"].startswith("RuntimeError")


def test_a_failing_first_close_keeps_the_steps_and_the_reward(run):
    bad = run("def on_close(n): n == 1 and boom()")["by_task"]["bad"]
    assert (bad["status"], bad["steps"], bad["reward"], bad["where"]) == ("error", 2, 1.0, "close")


@pytest.mark.parametrize(
    ("code", "check", "said"),
    [
        ("def on_close(n): n == 2 and boom()", "test_close_idempotent", "it broke"),
        ("def on_tools(): return []", "test_tools_list", "empty"),
        ("VERSION = ' '", "test_benchmark_metadata", "no version"),
        (
            "TASKS.reverse(); TASKS.pop(0)\ndef on_reset(): return {'a': {'b': [1, time.time_ns()]}}",
            "test_reset_reproducibility",
            "a.b[1]",
        ),
        ("TASKS = ['bad']\ndef on_reset(): return first_time() or boom()", "test_reset_reproducibility", "it broke"),
        ("TASKS = []", "test_debug_tasks_exist", "no tasks"),
    ],
)
def test_a_failed_check_fails_a_suite_whose_episodes_pass(run, cli, code, check, said):
    suite = run(code)
    assert set(statuses(suite)) <= {"passed"}
    assert suite["compliance"]["failed"] == [check]
    assert said in suite["compliance"]["details"][check]
    text = cli("test", "mine.debug", code=1).stdout
    assert "PASSED" not in text
    assert text.endswith("FAILED mine.debug\n")


def test_a_check_that_could_not_run_is_skipped_with_its_reason(run):
    compliance = run("TASKS = ['bad']\ndef on_make_agent(): boom()")["compliance"]
    assert compliance["failed"] == ["test_debug_agent_exists", "test_full_episode"]
    assert compliance["skipped"] == ["test_reset_reproducibility", "test_tools_list"]
    assert "reset()" in compliance["details"]["test_tools_list"]


@pytest.mark.parametrize(
    ("code", "said"),
    [
        ("import absent_package", "absent_package'; install it in"),
        ("def on_install(): boom()", "it broke"),
        ("def on_setup(): boom()", "it broke"),
        ("del make_debug_agent", "does not define make_debug_agent"),
        ("sys.exit(0)", "exited"),
        ("os._exit(0)", "exited with code 0"),
        (f"def on_install(): {SEGFAULT}", "SIGSEGV"),
        ("def on_install(): time.sleep(3600)", "timeout: install"),
        (f"def on_install(): {GIL_HANG}", "timeout: install"),
    ],
)
def test_a_suite_that_cannot_start_exits_2(run, code, said):
    suite = run(code, "--setup-timeout", "3", exits=2)
    assert said in suite["error"]
    assert suite["episodes"] == suite["compliance"]["passed"] == []


def test_a_benchmark_whose_setup_hangs_is_still_closed(run, work):
    run("def on_setup(): time.sleep(3600)", "--setup-timeout", "3", exits=2)
    assert "benchmark close" in (work / "calls.log").read_text()


@pytest.mark.parametrize(
    ("body", "said"),
    [("boom()", "it broke"), ("time.sleep(3600)", "timeout"), (SEGFAULT, "SIGSEGV"), ("os._exit(0)", "exited")],
)
def test_a_fault_in_benchmark_close_fails_the_suite(run, body, said):
    suite = run(f"def on_benchmark_close(): {body}", "--close-timeout", "2")
    assert statuses(suite) == ["passed"] * 3
    assert said in suite["error"]


@pytest.mark.parametrize(
    ("code", "warning"),
    [
        (
            "def on_step(task): return SimpleNamespace(error_type='OSError', exception_str='no ink', stack_trace='')",
            "no ink",
        ),
        ("TASKS = ['bad']\ndef on_reset(): return {'fresh': first_time()}", "not as it did before the episodes: fresh"),
        ("def on_step(task): task.context['shared']['n'] = 1", "shared.n"),
        ("def on_step(task): os.write(1, os.urandom(3_000_000)); print('the end')", "capped"),
    ],
)
def test_what_is_only_suspicious_is_a_warning(run, code, warning):
    assert warning in json.dumps(run(code, exits=0)["warnings"])


def test_output_keeps_its_start_and_its_end(run, home):
    run("def on_step(task): print('start'); os.write(2, b'\\xff' * 9_000_000); print('the end')", exits=0)
    [log] = home.glob("runs/*/output.log")
    assert log.stat().st_size < 2**21
    assert log.read_bytes().startswith(b"start")
    assert log.read_bytes().endswith(b"the end\n")


@pytest.mark.parametrize(
    "code",
    [
        "def on_step(task): subprocess.Popen(['sleep', '3600'])",
        "def on_step(task): subprocess.run(['sh', '-c', 'trap \"\" TERM; sleep 3600 &'], start_new_session=True)",
        "def on_step(task): threading.Thread(target=time.sleep, args=(3600,), daemon=False).start()",
    ],
)
def test_what_a_task_leaves_running_is_ended(run, code):
    assert run(code, exits=0)["passed"]
