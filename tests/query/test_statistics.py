"""Statistics by task, against SciPy and by simulation."""

import json
import math
import random
import statistics

import pytest
from scipy import stats

from cube_tui import api
from tables import episode, table


def episodes_of(tasks):
    return [
        api.Episode(
            f"{task}-{trial}", api.Status.PASSED if score >= 1 else api.Status.FAILED, "s", task=str(task), reward=score
        )
        for task, scores in enumerate(tasks)
        for trial, score in enumerate(scores)
    ]


@pytest.mark.parametrize("seed", range(20))
def test_means_and_errors_are_scipy_s_in_any_order(seed):
    rng = random.Random(seed)
    scale = rng.choice([1, 1, 1000, 1e-3])
    tasks = [[rng.random() * scale for _ in range(rng.randint(1, 6))] for _ in range(rng.randint(2, 40))]
    scores, means, episodes = (
        [x for task in tasks for x in task],
        list(map(statistics.fmean, tasks)),
        episodes_of(tasks),
    )
    totals = api.aggregate(episodes)[0].totals
    assert totals.n_tasks == len(tasks)
    found = totals.mean, totals.std, totals.task_mean, totals.task_se
    assert found == pytest.approx(
        (stats.tmean(scores), stats.tstd(scores), stats.tmean(means), stats.sem(means)), abs=1e-11
    )
    rng.shuffle(episodes)
    assert api.aggregate(episodes)[0].totals == totals


@pytest.mark.parametrize("tasks", [[[1], [0], [1], [1], [0]], [[1, 0, 1, 1, 0]]])
def test_the_interval_of_independent_trials_is_wilsons_with_a_continuity_correction(tasks):
    wilson = stats.binomtest(3, 5).proportion_ci(method="wilsoncc")
    assert api.aggregate(episodes_of(tasks))[0].totals.pass_interval == pytest.approx(tuple(wilson))


def test_trials_that_always_agree_count_about_as_one():
    low, high = api.aggregate(episodes_of([[1] * 10] * 30))[0].totals.pass_interval
    assert (low, high) == pytest.approx(tuple(stats.binomtest(30, 30).proportion_ci(method="wilson")))
    low, high = api.aggregate(episodes_of([[1] * 10] * 15 + [[0] * 10] * 15))[0].totals.pass_interval
    assert (low, high) == pytest.approx(tuple(stats.binomtest(15, 30).proportion_ci(method="wilsoncc")))


def test_the_clustered_interval_covers_the_true_rate_about_95_times_in_100():
    rng, covered = random.Random(0), 0
    for _ in range(400):
        chances = [rng.betavariate(0.6, 0.4) for _ in range(40)]
        tasks = [[float(rng.random() < chance) for _ in range(5)] for chance in chances]
        low, high = api.aggregate(episodes_of(tasks))[0].totals.pass_interval
        covered += low <= 0.6 <= high
    assert 0.92 <= covered / 400 <= 0.98


def test_pass_at_k_never_pools_two_models_trials(score):
    rewards = {"weak": 0, "strong": 1}
    table("a.json", [episode(f"{model}{n}", reward, model=model) for model, reward in rewards.items() for n in (1, 2)])
    (group,) = score("a.json", "--by", "scenario")["groups"]
    assert group["pass_at_k"] == group["pass_hat_k"] == {"1": 0.5, "2": 0.5}


def test_two_real_runs_give_their_true_figures(samples, cli):
    for truth in json.loads((samples / "two-models/TRUTH.json").read_text())["runs"].values():
        for metric, wanted in truth["by_scorer"].items():
            total = cli("score", "--json", samples / "two-models" / truth["file"], "--metric", metric).json["total"]
            assert (total["n_scored"], total["n_tasks"]) == (wanted["episodes_scored"], wanted["tasks_scored"])
            assert [total[name] for name in ("mean", "task_mean", "task_se", "cost")] == pytest.approx(
                [wanted["episode_mean"], wanted["task_mean"], wanted["clustered_se_task_means"], truth["cost"]]
            )
        by_category = cli("score", "--json", samples / "two-models" / truth["file"], "--by", "category").json
        for group in by_category["groups"]:
            assert group["task_mean"] == pytest.approx(truth["header"]["correct"][group["by"]["category"]])
        low, high = by_category["total"]["pass_interval"]
        error = truth["by_scorer"]["correct"]["clustered_se_episodes"]
        assert math.isclose((high - low) / 2, 1.96 * error, rel_tol=0.06)
