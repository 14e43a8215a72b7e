"""Windows, filters and groups over many segments, against the same done in plain Python."""

import math
import os
import random
import statistics
from collections import Counter, defaultdict

import pytest

from cube_tui.protocol.answers import FoundRow, Groups, Runs, Window
from cube_tui.protocol.requests import GroupEpisodes, ListEpisodes, ListRuns, Match, NextFailure, Query
from tables import episode, natural, table
from waiting import until
from watching import Watch

WORDS = ["", "a", "ab", "Ab c", "b", "é", "日本", "zz top", "a/b", "10", "9"]
FILTERS = {
    "": lambda row: True,
    "score<0.5": lambda row: row.score is not None and row.score < 0.5,
    "!score>=0.5 model:m1": lambda row: not (row.score is not None and row.score >= 0.5) and row.model == "m1",
    "is:failing ab": lambda row: (
        row.failing and any("ab" in text.lower() for text in (row.id, row.reason, row.scenario))
    ),
    "topic=a,é": lambda row: meta(row, "topic") in ("a", "é"),
    "topic:*b": lambda row: str(meta(row, "topic")).endswith("b"),
    "level>1 level!=3": lambda row: meta(row, "level") in (2, 2.5, "4"),
    "s1/a": lambda row: "s1/a" in f"{row.scenario}/{row.id}".lower(),
    "path:/1/": lambda row: "/1/" in row.path,
}


def meta(row, name):
    return (row.metadata or {}).get(name)


def last_if_none(value, descending):
    return (-math.inf if descending else math.inf) if value is None else value


SORTS = {
    "path": lambda row, descending: 0,
    "score": lambda row, descending: last_if_none(row.score, descending),
    "episode": lambda row, descending: (natural(row.scenario), natural(row.id)),
    "why": lambda row, descending: natural(row.reason),
    "run": lambda row, descending: natural(row.run_name),
    "cost": lambda row, descending: last_if_none(row.cost, descending),
}


def write_file(rng, number):
    episodes = []
    for position in range(rng.choice([1, 1, 1, 3, 40, 150])):
        metadata = {"topic": rng.choice([None, *WORDS[1:]]), "level": rng.choice([None, 1, 2, 2.5, 3, "4", "hard"])}
        episodes.append(
            episode(
                f"{rng.choice(WORDS)}-{rng.randrange(10**6)}-{position}",
                rng.choice([None, 0, 0.25, rng.random(), 1, 1]),
                scenario=f"s{rng.randrange(3)}",
                task=f"t{rng.randrange(200)}",
                model=f"m{rng.randrange(2)}",
                reason=rng.choice(WORDS),
                cost=rng.choice([None, rng.random()]),
                metadata=metadata,
            )
        )
    table(f"runs/{number % 7}/{number}.json", episodes)
    return len(episodes)


@pytest.fixture(params=range(2))
def index(request, work):
    """A watching client whose files have been rewritten and deleted, and its rows in path order."""
    rng = random.Random(request.param)
    sizes = {number: write_file(rng, number) for number in range(400)}
    with Watch(work / "runs") as watching:
        for number in rng.sample(range(400), 120):
            if rng.random() < 0.3:
                os.remove(f"runs/{number % 7}/{number}.json")
                del sizes[number]
            else:
                sizes[number] = write_file(rng, number)
        until(
            lambda: (
                Counter(row.path for row in watching.rows())
                == {str(work / f"runs/{n % 7}/{n}.json"): size for n, size in sizes.items()}
            )
        )
        until(lambda: not watching.state.busy and not any(row.stale for row in watching.rows()))
        yield watching.client, sorted(watching.rows(), key=lambda row: (natural(row.path), row.position)), rng


def test_windows_are_those_of_the_sorted_and_filtered_list(index):
    client, rows, rng = index
    assert len(rows) > 8192
    for text, fits in FILTERS.items():
        for sort, key in SORTS.items():
            descending = rng.random() < 0.5
            listed = sorted(filter(fits, rows), key=lambda row: key(row, descending))[:: -1 if descending else 1]
            keys, place = [row.key for row in listed], rng.choice([0, len(listed) - 1, rng.randrange(len(listed))])
            query = Query(filters=(text,), sort=sort, descending=descending)
            window = client.ask(ListEpisodes(query, around=keys[place], before=10, count=30), Window)
            assert (window.size, window.place) == (len(keys), place), (text, sort)
            assert [row.key for row in window.rows] == keys[window.start : window.start + 30], (text, sort)
            failing = [row.key for row in listed[place + 1 :] + listed[:place] if row.failing]
            following = client.ask(NextFailure(query, keys[place]), FoundRow).row
            assert (following and following.key) == next(iter(failing), None)
        assert [row.key for row in client.rows(query)] == keys


@pytest.mark.parametrize("by", [("topic",), ("level", "model"), ("scenario", "score")])
def test_groups_hold_their_episodes_totals_and_open_to_them(index, by):
    client, rows, rng = index
    members = defaultdict(list)
    for row in rows:
        members[tuple(getattr(row, name) if hasattr(row, name) else meta(row, name) for name in by)].append(row)
    groups = client.ask(GroupEpisodes(Query(), by), Groups).groups
    assert Counter(tuple(group.by.values()) for group in groups) == Counter(members.keys())
    for group in rng.sample(groups, min(12, len(groups))):
        own = members[tuple(group.by.values())]
        by_task = defaultdict(list)
        for row in own:
            if row.score is not None:
                by_task[row.scenario, row.task].append(row.score)
        scores, costs = [score for some in by_task.values() for score in some], [row.cost for row in own if row.cost]
        assert (group.totals.n, group.totals.n_scored, group.totals.n_tasks) == (len(own), len(scores), len(by_task))
        assert group.totals.cost == (pytest.approx(sum(costs)) if costs else None)
        if scores:
            assert group.totals.mean == pytest.approx(statistics.fmean(scores), abs=1e-12)
            assert group.totals.task_mean == pytest.approx(statistics.fmean(map(statistics.fmean, by_task.values())))
        matches = tuple(Match(name, (value,)) for name, value in group.by.items())
        assert [row.key for row in client.rows(Query(matches=matches))] == [row.key for row in own]


def test_each_runs_totals_keep_up_with_its_files_and_its_neighbours(work):
    """They are kept between answers. A retry elsewhere changes a run whose own files do not change."""
    rng = random.Random(0)
    with Watch(work) as watching:
        for change in range(25):
            episodes = [
                episode(
                    f"{change}-{n}", rng.random(), model=rng.choice("abc"), run="r", identity=str(rng.randrange(40))
                )
                for n in range(rng.randrange(1, 9))
            ]
            table(f"{rng.randrange(12)}.json", [{**one, "attempted_at": change + 1} for one in episodes])
            last = episodes[-1]["id"]
            until(lambda: watching.rows(filters=(f"id={last}",)))  # noqa: B023
            runs = watching.client.ask(ListRuns(Query()), Runs).runs
            groups = watching.client.ask(GroupEpisodes(Query(), ("model",)), Groups).groups
            assert {run.model: run.totals for run in runs} == {group.model: group.totals for group in groups}
