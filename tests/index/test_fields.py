"""Metadata keys and metrics as filters, groups, sorts and columns."""

import csv
import json
import re
from pathlib import Path

import pytest

import recordings as make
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


async def test_the_dashboard_shows_sorts_filters_and_groups_by_them(dashboard, runs):
    async with dashboard(runs) as app:
        await app.press("+")
        await app.type("category")
        assert re.search(r"CATEGORY(?s:.*)s/b .* nosql", app.text)
        await app.press("o")
        await app.type("level")
        assert re.findall(r"s/(\w) ", app.text)[:4] == list("acbd")
        assert "LEVEL↑" in app.text
        await app.press("a", "=")
        await app.type("category")
        await app.press("G", "enter")
        assert re.findall(r"s/(\w) ", app.text) == list("ac")
        await app.press("/")
        await app.type("judge:p")
        assert re.findall(r"s/(\w) ", app.text) == ["c"]


@pytest.mark.parametrize("where", ["steps>0", "tool:*", "!tool:none"])
async def test_a_filter_never_says_nothing_matches_for_want_of_reading(dashboard, where):
    make.write("logs/a.eval", make.inspect_eval([make.inspect_sample(name) for name in "abc"]))
    screens = []
    async with dashboard("logs") as app:
        await app.press("/")
        await app.type(where)
        await app.until(lambda: screens.append(app.text) or f"{where} · 3 episodes" in app.text)
    assert not any("Nothing matches" in screen for screen in screens)


async def test_metadata_that_a_listing_leaves_out_is_found_and_exported(dashboard):
    log = make.inspect_eval([make.inspect_sample("a", metadata={"notes": "long..."})])  # as a summary cuts text
    make.write("logs/a.eval", log), make.write("logs/broken.jsonl", make.lines(make.procedure_records()[:2]) + "?\n")
    async with dashboard("logs") as app:
        await app.press("+")
        await app.type("notes")
        await app.sees("NOTES", "long...")
        await app.press("/")
        await app.type("status:passed")
        await app.press("W", "j")
        await app.sees("save as")
        await app.press("enter")
        await app.sees("Saved")
    exported = json.loads(Path("scores.json").read_text())
    assert [(run["metadata"], run["steps"] > 0) for run in exported["runs"]] == [({"notes": "long..."}, True)]
    assert len(exported["errors"]) == 1, "what cannot be read might have matched the filter"
