"""Against the real cube-standard, in an interpreter that has no cube-tui."""

import json
import os
import subprocess
from pathlib import Path

import pytest

import cube_tui

# The exit code, the status of `bad`, and what must be said.
FAULTS = {
    "healthy": (0, "passed", ""),
    "step_raises": (1, "error", "RuntimeError in step 2: injected-fault"),
    "reset_raises": (1, "error", "RuntimeError in reset"),
    "agent_raises": (1, "error", "in the agent at step 2"),
    "markup_error": (1, "error", "injected-fault [/bold]"),
    "wrong_reward": (1, "failed", "wrong reward"),
    "nan_reward": (1, "failed", "NaN"),
    "never_done": (1, "failed", "never done"),
    "hang": (1, "error", "hang.py"),
    "stdin_read": (1, "error", "EOFError"),
    "segfault": (1, "error", "segfault.py"),
    "os_exit": (1, "error", "exited"),
    "sys_exit": (1, "error", "exited"),
    "close_first": (1, "error", "RuntimeError in close"),
    "close_second": (1, "passed", "the second close() raised RuntimeError"),
    "nonrepro_first": (1, "passed", "contents[0].data"),
    "nonrepro": (1, "passed", "bad: first observation differed"),
    "step_error": (0, "passed", "the tool failed with RuntimeError: injected-fault"),
    "mutates_nested": (0, "passed", "runtime context changed"),
    "mutates_context": (0, "passed", ""),
    "noisy": (0, "passed", "capped"),
    "child": (0, "passed", ""),
    "zero_tasks": (1, None, "gave no tasks"),
    "import_error": (2, None, "injected_fault_missing_module"),
    "install_raises": (2, None, "injected-fault"),
}


@pytest.fixture
def faulty(samples, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(samples))
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")


def test_the_table_covers_every_sample(samples):
    assert {path.stem for path in samples.glob("faulty_cubes/[a-z]*.py")} == FAULTS.keys()


@pytest.mark.parametrize("name", FAULTS)
def test_faulty_cube(cli, faulty, cube_python, processes, name):
    exits, status, said = FAULTS[name]
    timeout = 6 if name == "hang" else 60
    suite = cli(
        "test", f"faulty_cubes.{name}", "--python", cube_python, "--timeout", timeout, "--json", code=exits
    ).json["suites"][0]
    expected = {"ok-1": "passed", "bad": status, "ok-2": "passed"} if status else {}
    assert {episode["task_id"]: episode["status"] for episode in suite["episodes"]} == expected
    assert said in json.dumps([suite[key] for key in ("error", "warnings", "episodes", "compliance")])
    assert said or suite["warnings"] == []
    assert processes() == []


def test_a_reset_check_of_the_first_task_alone_is_not_reported_as_passed(cli, faulty, cube_python):
    done = cli("test", "faulty_cubes.nonrepro", "--python", cube_python, "--reset-check", "first", "--json")
    assert done.json["suites"][0]["compliance"]["skipped"] == ["test_reset_reproducibility"]


def test_arithmetic_cube_passes_and_its_report_has_the_shape_of_cube_test(cli, cube_python, work):
    assert {"name": "arithmetic-cube", "module": "arithmetic_cube.debug", "error": None} in cli(
        "list", "--python", cube_python, "--json"
    ).json["modules"]
    assert "passed 4/4" in cli("test", "arithmetic-cube", "--python", cube_python, "--output", "ours.json").stdout
    subprocess.run(
        [cube_python.parent / "cube", "test", "arithmetic-cube", "--ci", "--output=theirs.json"],
        check=True,
        capture_output=True,
    )
    ours, theirs = (json.loads((work / name).read_text()) for name in ("ours.json", "theirs.json"))
    assert list(ours) == list(theirs)
    assert ours["cube_version"] == theirs["cube_version"]
    assert sorted(ours["compliance"]["passed"]) == sorted(theirs["compliance"]["passed"])
    assert ours["performance"]["profiling"].keys() == theirs["performance"]["profiling"].keys()


COMPARE = """
import importlib, inspect, json, sys
import cube.testing as theirs, cube_tui.testing as ours
module = importlib.import_module(sys.argv[1])
def facts(api):
    reports = api.run_debug_suite("x", module, print_json=False, max_steps=4)
    same = [{k: len(v) if type(v) is list else None if k[-2:] == "_s" else v for k, v in r.items()} for r in reports]
    shared = theirs.run_debug_suite.reports = getattr(theirs.run_debug_suite, "reports", reports)
    built = api.build_stress_test_report("x", shared, ["a"], ["b"])
    try:
        api.assert_debug_tasks_reward_one(module, max_steps=4); verdict = True
    except AssertionError:
        verdict = False
    functions = {n: getattr(api, n) for n in ours.__all__ if not n.isupper()}
    arguments = {n: [p for p in inspect.signature(f).parameters if p != "on_step"] for n, f in functions.items()}
    return [same, built.performance, built.cube_version, verdict, arguments, api.check_benchmark_metadata(module),
            api.check_reset_reproducibility(module)[:2]]
json.dump([facts(theirs), facts(ours)], open("facts.json", "w"))
"""


@pytest.mark.parametrize(
    "module",
    [
        "arithmetic_cube.debug",
        *(
            f"faulty_cubes.{name}"
            for name in ("step_raises", "reset_raises", "wrong_reward", "never_done", "close_second", "nonrepro_first")
        ),
    ],
)
def test_the_testing_api_agrees_with_cube_testing(cube_python, faulty, work, module):
    (work / "cube_tui").symlink_to(Path(cube_tui.__file__).parent)  # the package alone, without its dependencies
    subprocess.run([cube_python, "-c", COMPARE, module], check=True, capture_output=True, env=os.environ)
    theirs, ours = json.loads((work / "facts.json").read_text())
    if module.endswith("reset_raises"):  # Its second task raises, and cube.testing resets only the first.
        assert (theirs.pop(), ours.pop()) == ([True, ""], [False, "injected-fault"])
    assert ours == theirs


COMPARE_THE_REST = """
import contextlib, io, json, pathlib
import cube.testing as theirs, cube_tui.testing as ours
from cube.core import Observation
own = [n for n, v in vars(theirs).items() if n.isupper() or getattr(v, "__module__", "") == "cube.testing"]
public = [n for n in own if n[0] != "_"]
values = [None, True, 1, 1.5, float("nan"), "", "x" * 121, b"y" * 200, {1}, [], [1, 2], (1, 3, {"a": None}), {}, [[1]],
          {"b": [1, {"c": "é"}], "a": 1}, {"b": [2, {"d": ["z" * 200]}, 3]}, {"b": {10: 1, 9: 2}}, {"b": {10: 2}},
          Observation.from_text("one"), Observation.from_text("two")]
def facts(api):
    report = api.StressTestReport("1", "b", "now", {}, {"passed": ["a"], "failed": []}, {"x": None, "y": 1})
    report.save("report.json")
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        report.print_summary()
    return [[n for n in public if hasattr(api, n)], api.RESET_REPRO_OBS_MISMATCH_MSG, vars(report), printed.getvalue(),
            pathlib.Path("report.json").read_text(),
            type(api.build_stress_test_report("x", [], [], [])) is type(report),
            [api.format_observation_diff([a], [b]) for a in values[:-2] for b in values[:-2]],
            [api.format_observation_diff(a, b) for a in values for b in values if a is not b]]
json.dump([facts(theirs), facts(ours)], open("facts.json", "w"))
"""


def test_every_public_name_of_cube_testing_is_there_and_agrees(cube_python, work):
    (work / "cube_tui").symlink_to(Path(cube_tui.__file__).parent)
    subprocess.run([cube_python, "-c", COMPARE_THE_REST], check=True)
    theirs, ours = json.loads((work / "facts.json").read_text())
    assert {"format_observation_diff", "RESET_REPRO_OBS_MISMATCH_MSG", "StressTestReport"} < set(theirs[0])
    assert ours == theirs
