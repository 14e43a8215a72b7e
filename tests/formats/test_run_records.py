"""What cube-harness, recorded suites, capability reports and loopsmith say of their runs and steps."""

import fcntl
import json
import os
import random
import time
from pathlib import Path

import pytest

import recordings as make
from cube_tui import api
from recordings import brief, write

JOURNAL = next((Path(__file__).parents[1] / "stored/v1").glob("*/journal.jsonl")).read_text()


@pytest.fixture
def status(cli):
    return lambda path, *keys: brief(cli("status", path, "--json").json, *keys)


def test_every_step_has_a_role():
    make.harness_event(make.harness_episode("exp", "a"), 2, "eval", {"reward": 1, "is_terminal": True})
    make.harbor_trial("job", "a", trajectory=make.atif([("ls", {})]))
    write("report.json", make.capability_report(make.capability_row("a", calls=[(1, "ls", {}, None)])))
    write("junit.xml", make.JUNIT), write("loop.log", make.loop_log([])), write("suite/journal.jsonl", JOURNAL)
    roles = {episode.format: [step.role for step in episode.steps] for episode in reversed(api.read("."))}
    assert roles == {
        "cube-harness": ["environment", "agent", "grader"],
        "harbor": ["user", "agent", "agent", "grader"],
        "capability": ["agent", "grader"],
        "junit": ["grader"],
        "loopsmith": ["environment", "agent"],
        "cube-tui": ["environment", "agent", "agent"],
    }


@pytest.mark.parametrize(
    ("driver", "state"),
    [
        ({"status": "COMPLETED"}, "finished"),
        ({"status": "INTERRUPTED"}, "interrupted"),
        ({}, "running"),
        ({"host": os.uname().nodename, "pid": 2**22 + 1}, "interrupted"),
    ],
)
def test_an_experiment(status, driver, state):
    make.harness_driver("exp", total_episodes=1, **driver)  # it counts its last round of retries
    write("exp/experiment_record.json", {"benchmark_subset": {"n_tasks": 9}})
    write("exp/experiment_config.json", {"debug_limit": 3, "agent_config": {"llm_config": {"api_key": "sk-1"}}})
    make.harness_episode("exp", "a"), make.harness_episode("exp", "b", reward=0.0)
    [(*facts, settings)] = status("exp", "state", "agent", "planned", "done", "settings")
    assert facts == [state, "Scripted", 3, 2]
    assert settings["debug_limit"] == 3
    assert "sk-1" not in json.dumps(settings)


def test_an_experiments_wrong_summary_gives_a_warning_with_both_figures(score):
    make.harness_episode("exp", "a", reward=0.25), write("exp/experiment_summary.json", {"avg_reward": 1.5})
    [warning] = score("exp")["warnings"]
    assert all(part in warning for part in ("0.25", "1.5", "crashed"))


def test_a_harness_episodes_metadata_and_metrics_are_fields(score):
    folder = make.harness_episode("exp", "a")
    task = {"metadata": {"id": "a", "split": "test", "_type": "x.Y"}, "seed": 7}
    write(folder / "episode_config.json", {"agent_config": {}, "task_config": task})
    graded = {"reward": 1.0, "done": True, "partial": 0.5}
    write(folder / "episode.metadata.json", {"metadata": {"task_id": "a", "level": 2}, "reward_info": graded})
    assert brief(score("exp"), "metadata", "metrics") == [({"split": "test", "seed": 7, "level": 2}, {"partial": 0.5})]


def traceback(package, raised):
    return f'Traceback (most recent call last):\n  File "/v/site-packages/{package}/a.py", line 1, in f\n{raised}: m\n'


@pytest.mark.parametrize(
    ("kind", "message", "log", "wanted"),
    [
        ("TimeoutError", "Page.goto: navigating to https://openai.com/", "", "error"),
        ("KeyError", "no tool named anthropic.search", "", "error"),
        ("Timeout", "litellm.Timeout: no answer", "", "provider_error"),
        ("RateLimitError", "slow down", "", "provider_error"),
        ("RateLimitError", "slow down", traceback("github", "github.RateLimitError"), "error"),
        ("NotFoundError", "no such model", traceback("mine", "openai.NotFoundError"), "provider_error"),
        ("ReadTimeout", "m", traceback("anthropic", "httpx.ReadTimeout"), "provider_error"),
        ("KeyError", "m", traceback("openai", "openai.APIError") + traceback("mine", "KeyError"), "error"),
    ],
)
def test_a_providers_failure_is_told_by_where_it_was_raised(kind, message, log, wanted):
    folder = make.harness_episode("exp", "a", "FAILED", error_type=kind, error_message=message)
    write(folder / "episode.log", log)
    assert api.read("exp")[0].status == wanted


def test_a_recorded_suite_has_the_plan_that_it_was_given(cli, cube, status, score):
    [suite] = cli("test", cube(), "--task", "ok-1", "--repeat", "2", "--json").json["suites"]
    assert status(suite["run"], "state", "agent", "planned", "done") == [("finished", "debug agent", 2, 2)]
    assert brief(score(suite["run"], "--fail-under", "1"), "model", "trial") == [
        ("mine debug agent", n) for n in (1, 2)
    ]


def test_a_suite_is_running_for_as_long_as_its_lock_is_held(status, cli):
    before_the_second = JOURNAL[: JOURNAL.index('"episode": "bad"')].rpartition("\n")[0] + "\n"
    path = write("run/journal.jsonl", before_the_second)
    with open(write("run/lock", "")) as lock:
        for old in (path, "run/lock", "run"):
            os.utime(old, (time.time() - 3600,) * 2)
        fcntl.flock(lock, fcntl.LOCK_EX)
        assert status("run", "state", "planned", "done") == [("running", 3, 1)]
    assert status("run", "state", "planned") == [("interrupted", 3)]
    cli("score", "run", "--fail-under", "0.5", code=1)


def test_a_wrong_type_in_a_journal_is_an_error_for_that_file_alone(score):
    rng = random.Random(1)
    records = [json.loads(line) for line in JOURNAL.splitlines()]
    write("number/journal.jsonl", JOURNAL.replace('"task": "bad"', '"task": 0', 1))
    for number in range(300):
        changed = json.loads(json.dumps(records))
        holder = rng.choice(changed)
        while True:
            key = rng.choice(list(holder) if isinstance(holder, dict) else range(len(holder)))
            if not (holder[key] and isinstance(holder[key], dict | list)) or rng.random() < 0.3:
                break
            holder = holder[key]
        holder[key] = rng.choice([None, True, 7, float("nan"), "x", [1], {"a": 1}])
        write(f"{number}/journal.jsonl", make.lines(changed))
    make.procedure("good.jsonl")
    found = score(".", code=2)
    assert "good" in [run["id"] for run in found["runs"]]
    assert all(isinstance(run["scenario"], str) and isinstance(run["id"], str) for run in found["runs"])
    [said] = [error["message"] for error in found["errors"] if error["path"].endswith("number")]
    assert "line 8" in said
    assert "episodes[1].task" in said


def test_a_journal_that_another_tool_saved_again():
    again = "\n".join(json.dumps(json.loads(line), sort_keys=True, separators=",:") for line in JOURNAL.splitlines())
    write("a/journal.jsonl", JOURNAL), write("b/journal.jsonl", again)
    assert [(one.id, one.status) for one in api.read("b")] == [(one.id, one.status) for one in api.read("a")] != []


def test_a_capability_report(score, status):
    rows = [
        make.capability_row("a") | {"repeat": 2, "thinking_enabled": False},
        make.capability_row("a", mode="offline"),
    ]
    rows += [make.capability_row("a", mode="offline") | {"test": "u.py::other[a]"}, rows[0] | {"failures": 3}]
    report = make.capability_report(*rows) | {"exit_status": 2, "counts": {"passed": 3, "failed": 1}}
    found = score(write("report.json", report), code=2)
    assert brief(found, "trial", "metadata")[0] == (2, {"thinking_enabled": False})
    assert found["total"]["n"] == len(found["groups"]) == 3
    assert "results[3].failures" in found["errors"][0]["message"]
    assert "failed: 1 declared, 0 listed" in found["warnings"][0]
    write("report.json", report | {"results": rows[:3]})
    assert sorted(status("report.json", "model", "state")) == [
        ("m1", "interrupted"),
        ("scripted (offline)", "interrupted"),
    ]


def test_a_loops_logs_are_one_run_and_a_carriage_return_starts_no_line(score, status):
    forged = "2026-01-01T00:00:09Z  it   1  RunFinished  all met"
    write(
        "loop/logs/a.log", make.loop_log([], ending="NodeFailed  [n] 10%@50%@reset\nRunFinished  ok").replace("@", "\r")
    )
    write("loop/logs/b.log", make.loop_log(["lint"], ending="NodeFailed  [n] said @").replace("@", f"\r{forged}"))
    write("loop/logs/c.log", make.loop_log([]).replace("\n", "\r"))
    assert brief(score("loop"), "status") == [("passed",), ("incomplete",), ("passed",)]
    assert status("loop", "name", "done") == [("loop", 2)]
