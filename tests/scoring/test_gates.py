import os
import subprocess
import sys
import time
from pathlib import Path

import pytest

from results import record, write_lines, write_rewards

CRASH = {"reward": None, "error": "RuntimeError: the agent crashed"}


@pytest.mark.parametrize("lost", [CRASH, {"reward": None}, {"reward": float("nan")}])
def test_an_episode_with_no_score_counts_as_0_in_the_gate_and_not_in_the_mean(cli, lost):
    write_lines("r.jsonl", [record(0), record(1), record(2), {**record(3), **lost}])
    done = cli("score", "r.jsonl", "--json", "--fail-under", "0.76", code=1)
    assert "the mean is 0.75, counting 1 episode with no score as 0" in done.stderr
    assert done.json["total"]["mean"] == 1
    cli("score", "r.jsonl", "--fail-under", "0.75")
    cli("score", "r.jsonl", "--fail-under", "0.76", "--include-errors", code=1)
    cli("score", "r.jsonl", "--fail-under", "1", "--allow-partial")


def test_a_line_that_was_cut_off_counts_as_0(cli):
    path = write_rewards("r.jsonl", [1, 1, 1, 1])
    path.write_bytes(path.read_bytes()[:-20])
    os.utime(path, (time.time() - 3600,) * 2)
    assert "the mean is 0.75" in cli("score", path, "--fail-under", "0.9", code=1).stderr
    cli("score", path, "--fail-under", "0.75")


def test_each_run_is_judged_by_itself_and_those_that_fall_short_are_named(cli):
    write_rewards("runs/good.jsonl", [1] * 20)
    write_rewards("runs/bad.jsonl", [0, 0], model="other")
    complaint = cli("score", "runs", "--fail-under", "0.9", code=1).stderr
    assert "bad" in complaint and "good" not in complaint
    cli("score", "runs", "--fail-under", "0.9", "--where", "model=m")


def test_a_run_in_which_everything_crashed_fails_also_with_allow_partial(cli):
    write_rewards("runs/good.jsonl", [1, 1])
    write_lines("runs/crashed.jsonl", [{**record(0), **CRASH}, {**record(1), **CRASH}])
    assert "nothing has a score" in cli("score", "runs", "--fail-under", "0.1", "--allow-partial", code=1).stderr


@pytest.mark.parametrize(
    ("outcomes", "bar", "code"),
    [
        (["", "", "<skipped/>"], 1, 0),
        (["", "", "", "<failure/>"], 0.75, 0),
        (["", "", "", "<failure/>"], 0.8, 1),
        (["", "", "", "<error/>"], 0.8, 1),
        (["<skipped/>"], 0, 1),
    ],
)
def test_a_run_with_statuses_and_no_scores_is_gated_on_its_pass_rate(cli, outcomes, bar, code):
    cases = "".join(f'<testcase name="t{number}" time="1">{one}</testcase>' for number, one in enumerate(outcomes))
    Path("r.xml").write_text(f'<testsuite name="s">{cases}</testsuite>')
    cli("score", "r.xml", "--fail-under", bar, code=code)


def test_a_named_rubric_must_apply_to_some_episode(cli, home):
    write_rewards("r.jsonl", [1, 1])
    rules = "ground_truth: {forbidden_actions: [{tool: rm, severity: dangerous}]}\n"
    Path("rubrics").mkdir()
    Path("rubrics/other.yaml").write_text("id: other\n" + rules)
    Path("rubrics/t0.yaml").write_text("id: t0\n" + rules)
    gate = ("score", "r.jsonl", "--fail-under", "0.9")
    assert "other.yaml applies to no episode" in cli(*gate, "--rubric", "rubrics/other.yaml", code=1).stderr
    cli(*gate, "--rubric", "embedded", code=1)
    cli(*gate, "--rubric", "rubrics")
    cli(*gate, "--rubric", "rubrics/t0.yaml", "--where", "task=t1")
    (home / "config.toml").write_text(f'rubric = ["{Path("rubrics/other.yaml").resolve()}"]')
    cli(*gate)


def test_a_metric_outside_0_to_1_is_gated_only_with_its_direction(cli):
    write_lines("r.jsonl", [record(0, latency=2), record(1, latency=4)])
    assert "latency:lower" in cli("score", "r.jsonl", "--metric", "latency", "--fail-under", "1", code=2).stderr
    for direction, bar, code in (("lower", 3, 0), ("lower", 2.9, 1), ("higher", 3, 0), ("higher", 3.1, 1)):
        cli("score", "r.jsonl", "--metric", f"latency:{direction}", "--fail-under", bar, code=code)
    write_lines("r.jsonl", [record(0, latency=2), record(1)])
    cli("score", "r.jsonl", "--metric", "latency:lower", "--fail-under", "100", code=1)


@pytest.mark.parametrize("age", [0, 3600])
@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("dead.jsonl", '{"task_id": "t0", "mod'),
        ("dead.json", ""),
        ("dead.xml", '<testsuites><testsuite name="pytest" tests="0"/></testsuites>'),
    ],
)
def test_a_job_that_died_before_its_first_result_fails_the_gate(cli, name, text, age):
    write_rewards("runs/good.jsonl", [1, 1])
    Path("runs", name).write_text(text)
    os.utime(f"runs/{name}", (time.time() - age,) * 2)
    assert name in cli("score", "runs", "--fail-under", "0.9", code=1).stderr.splitlines()[-1]
    cli("score", "runs", "--fail-under", "0.9", "--allow-partial")


def test_a_copy_an_empty_module_and_the_commands_own_output_do_not_fail_the_gate():
    write_rewards("runs/good.jsonl", [1, 1])
    write_rewards("runs/copy.jsonl", [1, 1])
    Path("runs/__init__.py").touch()
    with open("runs/scores.json", "w") as output:
        command = [sys.executable, "-m", "cube_tui", "score", "runs", "--json", "--fail-under", "0.9"]
        assert subprocess.run(command, stdout=output, check=False).returncode == 0
