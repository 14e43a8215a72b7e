"""Trends, and the time to go."""

import os
import time

import pytest

from cube_tui.protocol.answers import Bucket, Runs, Trends
from cube_tui.protocol.requests import ChartTrends, ListRuns, Query
from tables import episode, table
from watching import Watch

NOON = 1_700_000_000 // 3600 * 3600


@pytest.fixture
def chart(work):
    def ask(buckets=20, **query):
        with Watch(work / "runs") as watching:
            return watching.client.ask(ChartTrends(Query(**query), buckets), Trends)

    return ask


def test_buckets_have_round_edges_and_span_an_ended_run(chart):
    ends = {"a": (70, 1), "b": (100, 0.7), "c": (130, None), "d": (250, 0)}
    episodes = [episode(name, reward, ended_at=NOON + end, seconds=end % 71) for name, (end, reward) in ends.items()]
    episodes[0]["cost"] = 0.5
    cut_off = {"id": "e", "status": "interrupted", "seconds": 999, "ended_at": NOON + 900}
    table("runs/a.json", [*episodes, cut_off], state="interrupted", started=NOON + 5)
    trends = chart(buckets=5)
    assert (trends.size, trends.bucket_seconds, trends.first_bucket) == (4, 60, NOON)
    assert trends.buckets == [Bucket(0, 0, 0), Bucket(2, 1, 0), Bucket(1, 0, 1), Bucket(0, 0, 0), Bucket(1, 0, 0)]
    assert (trends.spread, trends.score_range) == ([1, 0, 0, 0, 0, 0, 0, 1, 0, 1], (0, 1))
    assert (trends.slowest.id, trends.n_costed) == ("a", 1)
    assert chart(filters=("id=none",)).buckets == []


def test_a_live_run_is_charted_up_to_now_and_loose_files_by_their_times(chart):
    now = time.time()
    table("runs/run.json", [], path="here", state="alive")
    for age in (3000, 2000):
        os.utime(table(f"runs/{age}.json", [episode(str(age), 1, run="here")]), (now - age,) * 2)
    trends = chart()
    assert trends.bucket_seconds == 300
    assert trends.first_bucket + 300 * len(trends.buckets) > now
    done = [place for place, bucket in enumerate(trends.buckets) if bucket.done]
    assert done == [0, (now - 2000 - trends.first_bucket) // 300]


@pytest.mark.parametrize("ended_at", [None, NOON, -1])
def test_with_no_times_to_go_by_buckets_follow_the_order(chart, ended_at):
    table(
        "runs/a.json", [episode(str(n), reward, ended_at=ended_at) for n, reward in enumerate([3, 1, -2, None, 0, 1])]
    )
    trends = chart(buckets=3)
    assert (trends.bucket_seconds, trends.buckets) == (None, [Bucket(2, 2, 0), Bucket(2, 0, 1), Bucket(2, 1, 0)])
    assert (trends.spread, trends.score_range) == ([1, 0, 0, 0, 1, 0, 2, 0, 0, 1], (-2, 3))


def test_a_few_with_no_time_are_counted_apart_and_an_absurd_time_does_no_harm(chart):
    dated = [episode(str(n), 1, ended_at=NOON + n) for n in range(18)]
    table("runs/a.json", [*dated, episode("far", 1, ended_at=1e140), episode("none", 0)])
    trends = chart()
    assert (trends.undated, sum(bucket.done for bucket in trends.buckets)) == (1, 19)
    assert len(trends.buckets) <= 20


def test_the_time_to_go_follows_the_recent_pace_and_needs_a_plan(work):
    now = time.time()

    def ended(*ages):
        return [episode(str(n), 1, ended_at=age and now - age) for n, age in enumerate(ages)]

    every_100_seconds = range(100, 6100, 100)
    table("runs/slow-start.json", ended(*every_100_seconds), state="alive", planned=160, started=now - 90_000)
    table("runs/retry.json", ended(*[90_000] * 50, 1000, 500), state="alive", planned=62, started=now - 2000)
    table("runs/undated.json", ended(None, None), state="alive", planned=6, started=now - 5000)
    table("runs/no-plan.json", ended(*every_100_seconds), state="alive", started=now - 7000)
    with Watch(work / "runs") as watching:
        found = {run.name: run.eta_seconds for run in watching.client.ask(ListRuns(Query()), Runs).runs}
    about = {name: pytest.approx(10_000, rel=0.1) for name in ("slow-start", "retry", "undated")}
    assert found == {**about, "no-plan": None}
