import gzip
import json
import random
import shutil
from pathlib import Path

import pytest

import inspect_logs as inspect
import swe_files
from cube_tui import api
from results import record, write_lines, write_rewards


def used(dollars):
    return {"acme/m1": {"input_tokens": 1, "output_tokens": 1, "total_tokens": 2, "total_cost": dollars}}


def test_a_copy_adds_no_episode_and_no_cost_and_is_named(score, cli):
    original = write_rewards("runs/r.jsonl", [1, 0, 1], cost=1)
    shutil.copy(original, "runs/r (1).jsonl")
    Path("runs/backup").mkdir()
    Path("runs/backup/r.jsonl.gz").write_bytes(gzip.compress(original.read_bytes()))
    found = score("runs")
    assert (found["total"]["n"], found["total"]["cost"]) == (3, 3)
    assert {Path(episode["path"]).name for episode in found["runs"]} == {"r.jsonl"}
    assert [(Path(one["path"]).name, one["episodes"], one["why"]) for one in found["counted_once"]] == [
        ("r.jsonl.gz", 3, "a copy of"),
        ("r (1).jsonl", 3, "a copy of"),
    ]
    assert len(cli("status", "runs", "--json").json["runs"]) == 1
    assert score("runs/r (1).jsonl")["total"]["n"] == 3
    assert cli("compare", "runs/r.jsonl", "runs/backup", "--json").json["tasks"] == 3


def test_the_dashboard_says_what_was_counted_once(dashboard):
    shutil.copy(write_rewards("runs/r.jsonl", [1, 0, 1]), "runs/r (1).jsonl")
    with dashboard("watch", "runs") as screen:
        screen.wait_for("2 passed")
        screen.press("!")
        screen.wait_for(r"runs/r \(1\).jsonl: 3 episodes, a copy of runs/r.jsonl")


def one_file_each(folder, rewards):
    Path(folder).mkdir(parents=True)
    for number, reward in enumerate(rewards):
        Path(folder, f"{number}.json").write_text(json.dumps(record(number, reward)))


def test_a_copied_folder_counts_once_also_if_the_original_has_grown_since(score):
    one_file_each("runs/b", [1, 0, 1])
    one_file_each("runs/a", [1, 0])
    assert [episode["run"] for episode in score("runs")["runs"]] == ["b"] * 3


def test_a_copied_log_with_no_task_ids_counts_once(score):
    write_lines("runs/a/log.jsonl", [{"messages": record(number)["messages"], "reward": 1} for number in range(3)])
    shutil.copytree("runs/a", "runs/b")
    assert score("runs")["total"]["n"] == 3


def test_two_runs_that_differ_anywhere_keep_the_episodes_in_which_they_are_alike(score):
    one_file_each("runs/a", [1, 0, 1])
    one_file_each("runs/b", [1, 1, 1])
    assert score("runs")["total"]["n"] == 6


def test_alike_lines_of_two_files_are_two_trials(score):
    write_rewards("runs/a.jsonl", [1, 0])
    write_rewards("runs/b.jsonl", [1, 1])
    assert score("runs")["total"]["n"] == 4


def test_bare_verdicts_of_two_models_are_not_copies(score):
    swe_files.harness("work", "one", model="model-a")
    swe_files.harness("work", "two", model="model-b")
    found = score("work")
    assert [(group["model"], group["n"]) for group in found["groups"]] == [("model-a", 2), ("model-b", 2)]


def test_a_run_spends_what_its_replaced_attempts_cost_and_a_carried_sample_once(score, cli):
    kept = inspect.sample(2, model_usage=used(5), completed_at="2026-03-01T10:00:30+00:00")
    lost = inspect.crashed(1, "CancelledError()", uuid="first", model_usage=used(200))
    inspect.log("logs/1.json", [lost, kept], "error")
    inspect.log("logs/2.json", [inspect.sample(1, model_usage=used(1)), kept], minute=5)
    assert [run["cost"] for run in cli("status", "logs", "--json").json["runs"]] == [206]
    found = score("logs")
    assert (found["total"]["cost"], [episode["cost"] for episode in found["runs"]]) == (206, [1, 5])
    assert score("logs", "--where", "task=1")["total"]["cost"] == 201


def test_an_excluded_episode_is_listed_and_only_its_cost_counts():
    episodes = api.read(write_lines("r.jsonl", [record(number, number % 2, cost=1) for number in range(3)]))
    episodes[2].excluded = "its task is faulty"
    assert api.score(episodes[2]).status == "excluded"
    [group] = api.aggregate(episodes, include_errors=True)
    totals = group.totals
    assert (totals.n, totals.mean, totals.pass_rate, totals.cost, group.pass_at_k) == (2, 0.5, 0.5, 3, {1: 0.5})


@pytest.mark.parametrize("seed", range(5))
def test_copies_of_any_files_change_no_figure(seed):
    chance = random.Random(seed)
    files = [
        write_lines(
            f"runs/{name}.jsonl",
            [record(task, chance.choice([0, 0.5, 1]), cost=chance.random()) for task in range(chance.randint(1, 6))],
        )
        for name in "abcd"
    ]

    def figures():
        return sorted((row["task"], row["score"], row["cost"]) for row in api.table("runs"))

    before = figures()
    for number in range(6):
        data, copy = chance.choice(files).read_bytes(), Path(chance.choice(["runs", "runs/0", "runs/z"]))
        copy.mkdir(exist_ok=True)
        if chance.random() < 0.5:
            (copy / f"{number}.jsonl.gz").write_bytes(gzip.compress(data))
        else:
            (copy / f"{number}.jsonl").write_bytes(data)
    assert figures() == before


def test_a_tools_figure_that_is_ours_as_a_percentage_gives_no_warning(score):
    samples = [inspect.sample(1), inspect.sample(2), inspect.sample(3, "I")]
    assert score(inspect.log("a.json", samples, results=[inspect.result(66.7)]))["warnings"] == []
    assert len(score(inspect.log("b.json", samples, results=[inspect.result(66.1)]))["warnings"]) == 1
