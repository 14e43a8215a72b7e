"""Rows, comparisons and searches for notebooks, and the user's own fields in the exports."""

import csv
import json
from pathlib import Path

import pytest

import inspect_logs as logs
from cube_tui import api
from recordings import brief, write


@pytest.fixture(autouse=True)
def runs(work):
    for name, values in (("a", "CIIC"), ("b", "CCCI")):
        samples = [
            logs.sample(
                f"t{number}",
                value,
                metadata={"kind": "=odd" if number % 2 else "even", "files": ["x", "y"], "note": "theirs"},
                messages=[logs.asks("look"), logs.answers(f"Page {number} of {name}")],
            )
            for number, value in enumerate(values)
        ]
        logs.log(f"runs/{name}/log.json", samples, model=name)


def test_a_table_has_the_csvs_columns_and_plain_values(cli, score):
    cli("tag", "runs/a", "--episode", "t1@1", "--verdict", "pass", "--note", "=1+1", "--add", "@x", "--add", "y z")
    cli("score", "runs", "--csv", "out.csv")
    written, rows = list(csv.DictReader(Path("out.csv").read_text().splitlines())), api.table("runs")
    assert [list(row) for row in rows] == [list(row) for row in written] and len(rows) == 8
    assert list(rows[0])[-4:] == ["verdict", "note", "tags", "cause"]
    assert {type(value) for row in rows for value in row.values()} <= {str, int, float, bool, type(None)}
    names = "kind", "files", "meta.note", "verdict", "note", "tags"
    assert [rows[1][name] for name in names] == ["=odd", '["x", "y"]', "theirs", "pass", "=1+1", "@x, y z"]
    assert [written[1][name] for name in names] == ["'=odd", '["x", "y"]', "theirs", "pass", "'=1+1", "'@x, y z"]
    assert brief(score("runs"), "verdict", "note", "tags")[:2] == [(None, None, []), ("pass", "=1+1", ["@x", "y z"])]


def test_pandas_takes_the_rows_as_they_are():
    pandas = pytest.importorskip("pandas")
    frame = pandas.DataFrame(api.table([Path("runs/a"), "runs/b"]))
    assert frame.groupby("model").score.mean().to_dict() == {"a": 0.5, "b": 0.75}
    assert (frame.score.dtype.kind, frame.steps.dtype.kind) == ("f", "i") and len(frame.drop_duplicates()) == 8


def test_a_data_frame_of_two_real_runs_gives_their_truth(samples):
    pandas, folder = pytest.importorskip("pandas"), samples / "two-models"
    frames = pandas.DataFrame(api.table([folder / "a", folder / "b"])).groupby("model")
    for truth in json.loads((folder / "TRUTH.json").read_text())["runs"].values():
        frame = frames.get_group(truth["model"])
        assert (len(frame), frame.tokens.sum()) == (truth["episodes"], truth["tokens"])
        assert frame.cost.sum() == pytest.approx(truth["cost"])
        assert set(frame.id[frame.score.isna()]) == set(truth["errors"])
        means = {name: figures["episode_mean"] for name, figures in truth["by_category"].items()}
        assert frame.groupby("category").score.mean().to_dict() == pytest.approx(means)


def test_the_options_are_those_of_the_commands(home):
    write("s.py", "def judge(episode): return 0.25")
    rows = api.table("runs", where=["kind:even", "model:a"], scorer="s.py:judge", scorer_workers=2)
    assert [(row["id"], row["score"]) for row in rows] == [("t0@1", 0.25), ("t2@1", 0.25)]
    assert not list(home.iterdir())


def test_compare_and_search_give_what_the_commands_print(cli):
    printed = cli("compare", "runs/a", "runs/b", "--by", "kind", "--json").json
    result = api.compare("runs/a", Path("runs/b"), by="kind")
    assert result == {key: printed[key] for key in printed.keys() - {"schema", "errors"}}
    assert (result["difference"], result["regressed"]) == (0.25, ["t3"])
    matches = api.search(r"page [12] of A", "runs", regex=True)
    assert matches == cli("grep", "--regex", "page [12] of A", "runs", "--json").json["matches"]
    assert [(match["id"], match["step"]) for match in matches] == [("t1@1", 1), ("t2@1", 1)]
    assert api.search("nowhere", "runs") == []


def test_a_part_does_not_pass_for_the_whole():
    for error, said, call in (
        (api.QueryError, "did you mean kind", lambda: api.table("runs", where="kidn:x")),
        (api.QueryError, "", lambda: api.search("(", "runs", regex=True)),
        (TypeError, "did you mean rubric", lambda: api.table("runs", rubrics="r.yaml")),
        (api.ScoringError, "takes two", lambda: api.compare("runs/a")),
        (api.ScoringError, "no such file", lambda: api.compare("runs/a", "runs/c")),
    ):
        with pytest.raises(error, match=said or None):
            call()
    write("runs/b/log.json", Path("runs/b/log.json").read_text().replace('"samples": [', '"samples": [}'))
    for call in (api.table, api.compare, lambda path: api.search("page", path)):
        with pytest.raises(api.ScoringError, match=r"log\.json"):
            call("runs")
