"""Metadata keys and metrics as filters, groups, sorts and columns."""

import csv
import re
from pathlib import Path

import pytest

from tables import episode, table


@pytest.fixture
def runs():
    rows = [
        (
            "a",
            1,
            {
                "category": "sql",
                "level": 1,
                "2fa": "on",
                "tags": ["x"],
                "version": "1.10",
                "model": "x",
                "site": {"name": "shop"},
            },
            {"speed": 0.2, "judge": "C"},
        ),
        (
            "b",
            0,
            {"category": "nosql", "level": 10, "tags": ["xy", "x"], "version": "1.1", "my key": "=1+1"},
            {"speed": 1, "judge": "I"},
        ),
        ("c", 1, {"category": "sql", "level": "2", "hard": True, "speed": 9}, {"judge": "P", "pass@1": 1}),
        ("d", 0, {}, {}),
    ]
    table(
        "runs/one.json",
        [episode(id, reward, task=id, metadata=data, metrics=metrics) for id, reward, data, metrics in rows],
    )
    return "runs"


def ids(found):
    return "".join(run["id"] for run in found["runs"])


@pytest.mark.parametrize(
    ("where", "expected"),
    [
        ("category:sql", "abc"),
        ("category=SQL", "ac"),
        ("!category=sql", "bd"),
        ("category!=sql", "b"),
        ("category:*", "abc"),
        ("level:1", "a"),
        ("level>=2", "bc"),
        ("hard:true", "c"),
        ("meta.model:x", "a"),
        ("site.name:shop", "a"),
        ('"my key":1+1', "b"),
        ("metric.speed<0.5", "a"),
        ("judge:c,p", "ac"),
        ("judge<1", "bc"),
        ("!2fa:on", "bcd"),
        ("pass@1==1", "c"),
        ("tags=x", "ab"),
        ("tags=xy", "b"),
        ("version=1.10", "a"),
        ("episode:s/b", "b"),
        ("id!=a", "bcd"),
        ("!12:30", "abcd"),
        ("!" * 1200 + "id=a", "a"),
    ],
)
def test_where(score, runs, where, expected):
    found = score(runs, "--where", where)
    assert (ids(found), found["total"]["n"]) == (expected, len(expected))


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["--where", "categry:sql"], "no episode has a field categry; did you mean category?"),
        (["--by", "levle"], "did you mean level?"),
        (["--where", "speed>1"], "speed could be meta.speed or metric.speed"),
        (["--where", "category:web"], "no episode matches category:web"),
        (["--where", "score<high"], "score needs a number"),
        (["--where", "is:flakey"], "did you mean flaky?"),
        (["--where", "model:x"], "no episode matches model:x; did you mean meta.model?"),
        (["--column", "class"], "no episode has a field class"),
        (["--metric", "sped"], "no episode has a metric sped; did you mean speed?"),
    ],
)
def test_a_slip_exits_2_and_says_so(cli, runs, arguments, said):
    assert said in cli("score", runs, "--fail-under", 0, *arguments, code=2).stderr


def test_by_sort_and_column(score, cli, runs):
    groups = score(runs, "--by", "category", "--by", "status")["groups"]
    assert [(group["by"], group["n"], group["mean"]) for group in groups] == [
        ({"category": None, "status": "failed"}, 1, 0),
        ({"category": "nosql", "status": "failed"}, 1, 0),
        ({"category": "sql", "status": "passed"}, 2, 1),
    ]
    assert [ids(score(runs, "--sort", order)) for order in ("level", "level:desc")] == ["acbd", "bcad"]
    assert re.search(r"CATEGORY(?s:.*)s/b .* nosql", cli("score", runs, "--column", "category").stdout)


def test_a_metric_as_the_score_is_kept_apart_from_the_recorded_one(score, runs):
    for _ in range(2):
        judged = score(runs, "--metric", "judge")
        assert [(run["status"], run["score"]) for run in judged["runs"]] == [
            ("passed", 1),
            ("failed", 0),
            ("failed", 0.5),
            ("failed", None),
        ]
        assert [run["status"] for run in score(runs, "--metric", "speed")["runs"]][1:3] == ["passed", "unscored"]
        assert [run["score"] for run in score(runs)["runs"]] == [1, 0, 1, 0]


def test_csv_gains_every_field_after_its_released_columns(cli, runs):
    cli("score", runs, "--csv", "out.csv")
    rows = list(csv.DictReader(Path("out.csv").read_text().splitlines()))
    assert list(rows[0])[20:28] == ["rubric", "constants", "scorer", "run", "host", "agent", "trial", "variant"]
    assert [rows[0][name] for name in ("category", "meta.model", "metric.speed", "site.name")] == [
        "sql",
        "x",
        "0.2",
        "shop",
    ]
    assert rows[1]["my key"] == "'=1+1"
