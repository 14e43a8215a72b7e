"""What `compare` concludes: from few tasks, from live runs, among many, and when lower is better."""

import gzip
import json
import os
import random
import shutil
from statistics import fmean, median

import pytest

from cube_tui import api
from recordings import write
from tables import episode, table


def run(path, rewards, **record):
    return table(path, [episode(f"t{n}", reward, task=f"t{n}") for n, reward in enumerate(rewards)], **record)


def timed(path, latencies):
    """Every episode has a reward of 0. One with no latency crashed."""
    episodes = [
        episode(f"t{n}", None if latency is None else 0, task=f"t{n}", metadata={"half": n % 2})
        | ({} if latency is None else {"metrics": {"latency": latency}})
        for n, latency in enumerate(latencies)
    ]
    return table(path, episodes)


@pytest.fixture
def compare(cli):
    return lambda *arguments, code=0: cli("compare", "--json", *arguments, code=code).json


def test_two_tasks_of_two_are_no_evidence_and_the_gate_does_not_pass_them(cli, compare):
    paths = run("a.json", [1, 1]), run("b.json", [0, 0])
    found = compare(*paths)
    assert (found["verdict"], found["p"], found["detectable"]) == ("no clear difference", 0.5, None)
    assert found["interval"][0] == -1 and found["interval"][1] > 0
    done = cli("compare", *paths, "--fail-on-regression", code=2)
    assert "2 tasks are too few to show a gap of any size." in done.stdout and "B is behind" in done.stderr
    cli("compare", *paths[::-1], "--fail-on-regression")


def test_a_leaderboard_gives_no_passes_of_20_an_interval(compare):
    board = compare(run("a.json", [0] * 20), run("b.json", [1] + [0] * 19), "--leaderboard")["leaderboard"]
    assert [side["interval"][1] for side in board] == pytest.approx([0.269, 0.161], abs=1e-3)


def test_no_clear_difference_says_what_gap_could_have_been_shown(cli, compare):
    paths = run("a.json", [1] * 60 + [0] * 40), run("b.json", [0] * 10 + [1] * 60 + [0] * 30)
    assert compare(*paths)["detectable"] == pytest.approx(0.127, abs=1e-3)  # (1.984 + 0.842) * sqrt(0.2 / 99)
    sentence = "The smallest gap that these 100 tasks could have shown is about 0.13."
    for arguments in ([], ["--markdown"], ["--leaderboard"]):
        assert sentence in cli("compare", *paths, *arguments).stdout
    cli("report", *paths, "--output", "report.html")
    with open("report.html", encoding="utf-8") as file:
        assert sentence in file.read()
    assert "smallest gap" not in cli("compare", paths[0], run("c.json", [0] * 100)).stdout


def test_the_best_agents_on_swe_bench_can_be_told_apart_at_about_four_points(compare, samples):
    path = samples.parent / "data" / "swe-bench-verified-by-agent.jsonl.gz"
    if not path.exists():
        pytest.skip("the results of SWE-bench Verified are not beside the samples")
    with gzip.open(path) as file:
        agents = sorted((json.loads(text)["responses"] for text in file), key=lambda one: -sum(one.values()))
    paths = [run(f"{n}.json", [one[task] for task in sorted(one)]) for n, one in enumerate(agents[:5])]
    assert median(compare(paths[0], other)["detectable"] for other in paths[1:]) == pytest.approx(0.04, abs=0.007)


@pytest.mark.parametrize(
    ("record", "hours_ago", "is_live"),
    [
        ({}, 0, False),
        ({"planned": 20}, 0, False),
        ({"planned": 40}, 0, True),
        ({"planned": 40}, 0.2, True),
        ({"planned": 40}, 24, False),
        ({"planned": 40, "state": "interrupted"}, 0, False),
        ({"state": "running"}, 0, True),
    ],
)
def test_a_verdict_takes_more_evidence_until_both_runs_have_ended(compare, record, hours_ago, is_live):
    paths = run("a.json", [1] * 20), run("b.json", [0] * 8 + [1] * 12, **record)
    written = os.stat("b.json").st_mtime - 3600 * hours_ago
    os.utime("b.json", (written, written))
    found = compare(*paths)
    assert (found["live"], found["verdict"]) == (is_live, "no clear difference" if is_live else "B is worse")


def test_equal_runs_seldom_get_a_mark_among_many_groups_or_runs(compare):
    chance, marked_groups, marked_runs = random.Random(0), [], []
    for experiment in range(4):
        paths = [
            table(
                f"{experiment}/{side}.json",
                [episode(f"t{n}", chance.random(), task=f"t{n}", metadata={"kind": n % 40}) for n in range(400)],
            )
            for side in range(12)
        ]
        groups = compare(*paths[:2], "--by", "kind")["groups"]
        assert all(group["corrected_p"] == min(1, 40 * group["p"]) for group in groups)
        marked_groups.append(any(group["verdict"] != "no clear difference" for group in groups))
        gaps = [side["behind"] for side in compare(*paths)["leaderboard"][1:]]
        assert all(gap["corrected_p"] == min(1, 66 * gap["p"]) for gap in gaps)
        marked_runs.append(any(gap["clear"] for gap in gaps))
    assert sum(marked_groups) <= 1 and sum(marked_runs) <= 1


def test_when_lower_is_better_everything_follows(cli, compare):
    fast, slow = timed("fast.json", [2 + n / 10 for n in range(16)]), timed("slow.json", range(20, 36))
    lower = "--metric", "latency:lower"
    found = compare(fast, slow, *lower, "--by", "half", "--fail-on-regression", code=1)
    assert (found["verdict"], len(found["regressed"]), found["improved"]) == ("B is worse", 16, [])
    assert found["difference"] > 0 and [group["verdict"] for group in found["groups"]] == ["B is worse"] * 2
    assert compare(slow, fast, *lower, "--fail-on-regression")["verdict"] == "B is better"
    assert compare(fast, slow, "--metric", "latency:higher", "--fail-on-regression")["verdict"] == "B is better"
    text = cli("compare", fast, slow, *lower, "--by", "half").stdout
    assert "Worse: 16 tasks" in text and "BETTER    0     WORSE" in text
    ranked = cli("compare", slow, fast, *lower, "--leaderboard").stdout
    assert "fast.json is best, clearly ahead" in ranked


@pytest.mark.parametrize("more", [[], ["--include-errors"]])
def test_a_crash_is_not_a_fast_episode(cli, more):
    paths = timed("a.json", [2] * 19 + [9]), timed("b.json", [2] * 11 + [None] * 9)
    done = cli("compare", *paths, "--metric", "latency:lower", "--fail-on-regression", *more, code=2)
    assert "With 9 for every missing score, B would be worse." in done.stdout


def test_with_no_direction_a_metric_is_only_higher_or_lower(cli, compare):
    paths = timed("a.json", [2 + n / 10 for n in range(16)]), timed("b.json", range(20, 36))
    found = compare(*paths, "--metric", "latency")
    assert (found["verdict"], found["better"], found["improved"]) == ("B is higher", None, [])
    assert len(found["higher"]) == 16
    for arguments in (["--by", "half"], ["--markdown"], ["--leaderboard"]):
        text = cli("compare", *paths, "--metric", "latency", *arguments).stdout.lower()
        assert "high" in text and not any(word in text for word in ("better", "worse", "best", "winner"))
    assert "latency:lower" in cli("compare", *paths, "--metric", "latency", "--fail-on-regression", code=2).stderr


def test_the_gate_needs_every_task_of_a_and_every_named_rubric(cli):
    a, short = run("a.json", [1] * 20), run("short.json", [1] * 18)
    assert "it lacks 2 tasks that A has" in cli("compare", a, short, "--fail-on-regression", code=2).stderr
    cli("compare", a, short, "--fail-on-regression", "--allow-partial")
    crashed = run("crashed.json", [1] * 15 + [None] * 5)
    assert "B has no score for 5 of the 20 tasks" in cli("compare", a, crashed, "--fail-on-regression", code=2).stdout
    write("rubric.yaml", "version: 1\nid: elsewhere\nground_truth:\n  procedure:\n    - actions: [{tool: look}]\n")
    done = cli("compare", short, a, "--fail-on-regression", "--rubric", "rubric.yaml", code=1)
    assert "rubric.yaml applies to no episode" in done.stderr


def test_a_path_and_its_copy_stay_two_sides(cli, compare):
    run("a/run.json", [1, 0] * 5)
    shutil.copytree("a", "b")
    found = compare("a", "b", "--fail-on-regression")
    assert (found["a"]["n"], found["b"]["n"], found["same"], found["warnings"]) == (10, 10, 10, [])
    assert "over 10 tasks scored in both" in cli("report", "a", "b", "--output", "-").stdout


def test_two_agents_that_split_a_benchmark_are_not_one_side(cli, compare):
    for folder, scenarios in (("split", "ss"), ("set", "sr")):
        for n, (agent, scenario) in enumerate(zip(("react(1)", "react(2)"), scenarios, strict=True)):
            table(f"{folder}/{n}.json", [episode(f"t{n}", 1, task=f"t{n}", agent=agent, scenario=scenario)])
    assert "different agents" in cli("compare", "split", "set", code=2).stderr
    assert compare("set", "set")["tasks"] == 2


def test_what_a_side_spent_includes_what_does_not_count(compare):
    for model in "ab":
        episodes = [episode(f"t{n}", 1, task=f"t{n}", model=model, cost=1, earlier_cost=0.25) for n in range(2)]
        table(f"runs/{model}.json", [*episodes, episode("x", 0, task="x", model=model, cost=4, excluded="dropped")])
    for arguments in (["runs/a.json", "runs/b.json"], ["runs"], ["runs", "--across", "model"]):
        found = compare(*arguments)
        assert (found["tasks"], found["a"]["cost"], found["b"]["cost"]) == (2, 6.5, 6.5)


@pytest.mark.parametrize(("tasks", "trials"), [(2, 10), (5, 10), (20, 5)])
@pytest.mark.parametrize("rate", [0.05, 0.5, 0.98])
def test_a_pass_rates_interval_covers_it_when_trials_are_correlated(tasks, trials, rate):
    chance, episodes = random.Random(1), []
    for task in range(200 * tasks):
        ease = chance.betavariate(rate, 1 - rate)
        for trial in range(trials):
            reward = float(chance.random() < ease)
            status = api.Status.PASSED if reward else api.Status.FAILED
            episodes.append(
                api.Episode(
                    id=f"{task}@{trial}", scenario=f"s{task // tasks}", task=str(task), reward=reward, status=status
                )
            )
    intervals = [group.totals.pass_interval for group in api.aggregate(episodes)]
    assert len(intervals) == 200 and fmean(low <= rate <= high for low, high in intervals) >= 0.93
