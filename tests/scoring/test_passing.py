import json
from pathlib import Path

import pytest

from cube_tui import api
from results import record, statuses, write_lines, write_rewards

MARKS = [3, 7, 100, 1, 0]


def test_marks_have_a_mean_and_no_pass_or_fail(score):
    found = score(write_rewards("r.jsonl", MARKS), "--by", "status")
    assert statuses(found) == ["scored"] * 5
    assert [episode["reason"] for episode in found["runs"]] == [None] * 5
    assert (found["total"]["mean"], found["total"]["pass_rate"], found["total"]["pass_interval"]) == (22.2, None, None)
    assert [(group["by"], group["pass_at_k"]) for group in found["groups"]] == [({"status": "scored"}, None)]
    assert "--pass-at" in found["warnings"][0]
    score("r.jsonl", "--where", "status:passed,failed", code=2)
    assert statuses(score("r.jsonl", "--where", "score=1")) == ["scored"]


def test_the_scale_is_the_runs_also_where_each_episode_has_a_file(score, cli):
    for number, mark in enumerate(MARKS):
        Path("marks").mkdir(exist_ok=True)
        Path(f"marks/{number}.json").write_text(json.dumps(record(number, mark)))
    write_rewards("usual.jsonl", [1, 0, 1.2, 1])
    found = score("marks", "usual.jsonl")
    assert statuses(found) == ["scored"] * 5 + ["passed", "failed", "passed", "passed"]
    assert found["total"]["pass_rate"] == 0.75
    assert "passed" not in cli("show", "marks", "--episode", "3", "--full").stdout.lower()


def test_pass_at_gives_the_mark_everywhere(score, cli):
    write_rewards("r.jsonl", MARKS)
    found = score("r.jsonl", "--pass-at", "7")
    assert statuses(found) == ["failed", "passed", "passed", "failed", "failed"]
    assert (found["runs"][0]["reason"], found["warnings"]) == ("reward 3, and passing takes 7", [])
    assert [row["status"] for row in api.table("r.jsonl", pass_at=7)] == statuses(found)
    assert cli("status", "r.jsonl", "--pass-at", "7", "--json").json["runs"][0]["passed"] == 2
    cli("tag", "r.jsonl", "--episode", "t0", "--verdict", "fail")
    assert cli("agree", "r.jsonl", "--pass-at", "7", "--json").json["agreement"] == 1
    assert statuses(score(write_rewards("part.jsonl", [0.8, 0.4]), "--pass-at", "0.5")) == ["passed", "failed"]


def test_the_api_gives_marks_no_pass_either():
    episodes = api.read(write_rewards("r.jsonl", MARKS))
    assert [api.score(episode).status for episode in episodes] == ["scored"] * 5
    assert api.aggregate(episodes[3:])[0].totals.pass_rate is None
    [group] = api.aggregate(episodes)
    assert (group.totals.mean, group.totals.pass_rate) == (22.2, None)


def test_a_rubric_does_not_turn_a_low_mark_into_a_pass(score):
    write_rewards("r.jsonl", MARKS)
    Path("r.yaml").write_text('id: "*"\nground_truth: {forbidden_actions: [{tool: rm, severity: dangerous}]}')
    assert statuses(score("r.jsonl", "--rubric", "r.yaml")) == ["unscored"] * 5
    found = score("r.jsonl", "--rubric", "r.yaml", "--pass-at", "7")
    assert statuses(found) == ["failed", "passed", "passed", "failed", "failed"]


@pytest.mark.parametrize(
    ("metric", "values", "expected"),
    [
        ("x", [1, 0.4, 1.5], ["failed", "passed", "failed"]),  # It is a latency, so the recorded verdicts stand.
        ("x:lower", [1, 0.4, 30], ["failed", "passed", "failed"]),
        ("x", [1, 0.4, 0], ["passed", "failed", "failed"]),
        ("x", ["C", "I", "yes"], ["passed", "failed", "passed"]),
        ("x:lower", [False, True, False], ["passed", "failed", "passed"]),
    ],
)
def test_a_metric_sets_pass_or_fail_only_on_a_scale_of_0_to_1(score, metric, values, expected):
    records = [record(number, number % 2, metrics={"x": value}) for number, value in enumerate(values)]
    assert statuses(score(write_lines("r.jsonl", records), "--metric", metric)) == expected


def test_a_pass_mark_follows_the_metrics_direction(score):
    write_lines("r.jsonl", [record(0, 0, latency=2), record(1, 1, latency=20)])
    assert statuses(score("r.jsonl", "--metric", "latency:lower", "--pass-at", "5")) == ["passed", "failed"]


def test_a_crash_is_never_the_lowest_latency(score):
    write_lines("r.jsonl", [record(0, 0, latency=20), record(1, None, error="Boom")])
    found = score("r.jsonl", "--metric", "latency:lower", "--include-errors")
    assert (found["total"]["mean"], found["runs"][0]["reason"]) == (20, "recorded as failed")


def test_there_is_no_pass_rate_where_nothing_was_graded(score, cli):
    write_lines("r.jsonl", [record(0, None), record(1, None, error="Boom")])
    found = score("r.jsonl")
    [group] = found["groups"]
    assert [group[name] for name in ("pass_rate", "pass_interval", "pass_at_k", "pass_hat_k")] == [None] * 4
    assert found["total"]["pass_rate"] is None


def test_pass_at_k_is_over_the_trials_that_have_a_verdict(score):
    outcomes = [{"reward": 1}, {"reward": 1}, {"reward": None, "error": "Boom"}]
    records = [{**record(task, trial=trial), **one} for task in (0, 1) for trial, one in enumerate(outcomes, 1)]
    [group] = score(write_lines("r.jsonl", records))["groups"]
    assert group["pass_hat_k"] == group["pass_at_k"] == {"1": 1, "2": 1}


def test_a_metric_has_one_scale_in_every_run(score):
    write_lines("quick.jsonl", [record(0, 1, wait=0.2), record(1, 0, wait=0.4)])
    write_lines("slow.jsonl", [record(0, 1, wait=2), record(1, 0, wait=4)])
    assert statuses(score("quick.jsonl", "slow.jsonl", "--metric", "wait:lower")) == ["passed", "failed"] * 2


@pytest.mark.parametrize("name", ["latency", "latency_p95", "costUsd", "wall_time"])
def test_a_time_or_a_price_below_1_is_no_share(score, cli, name):
    write_lines("a.jsonl", [record(task, 1, metrics={name: 0.05 + task / 1000}) for task in range(12)])
    write_lines("b.jsonl", [record(task, 1, metrics={name: 0.9 + task / 500}) for task in range(12)])
    assert statuses(score("a.jsonl", "--metric", f"{name}:lower")) == ["passed"] * 12
    assert "B is higher" in cli("compare", "a.jsonl", "b.jsonl", "--metric", name).stdout
    cli("score", "b.jsonl", "--metric", name, "--fail-under", "0.5", code=2)
    write_lines("c.jsonl", [record(task, 1, metrics={name: 5}) for task in range(12)])
    assert "scales may differ" not in cli("compare", "a.jsonl", "c.jsonl", "--metric", name).stdout


@pytest.mark.parametrize("name", ["on_time", "cost_efficiency", "items"])
def test_a_share_may_speak_of_time_or_cost(score, name):
    write_lines("r.jsonl", [record(0, 0, metrics={name: 1}), record(1, 1, metrics={name: 0.1 + 0.2})])
    found = score("r.jsonl", "--metric", name)
    assert (statuses(found), found["runs"][1]["reason"]) == (["passed", "failed"], f"{name} gave 0.3")


@pytest.mark.parametrize(("bar", "shown"), [("0.7", "0.6667"), ("0.6667", "0.66667")])
def test_a_gate_shows_the_digits_that_tell_the_mean_from_the_bar(cli, bar, shown):
    done = cli("score", write_rewards("r.jsonl", [1, 1, 0]), "--fail-under", bar, code=1)
    assert done.stderr.endswith(f"the mean is {shown}\n")
