"""Eval sets, spend, chunked logs and edited logs that Inspect AI writes here. `make_inspect_sets.py` has the cases."""

import json

import pytest
from made_once import made_once

from cube_tui import api

pytestmark = pytest.mark.timeout(600)


@pytest.fixture
def logs(tools_python, tmp_path_factory):
    return made_once("make_inspect_sets.py", tools_python, tmp_path_factory)


@pytest.fixture
def truth(logs):
    return json.loads((logs / "truth.json").read_text())


def test_a_set_that_died_after_one_task_fails_the_gate(logs, cli):
    assert "has not begun 3 of its 4 tasks" in cli("score", logs / "died", "--fail-under", "0.5", code=1).stderr
    runs = cli("status", logs / "died", "--json", code=None).json["runs"]
    waiting = sorted(run["model"] for run in runs if run["partial"] and run["state"] != "finished")
    assert waiting == ["priced/one", "priced/two", "priced/two"]


@pytest.mark.parametrize("case", ["retried-set", "retried-set-with-its-logs"])
def test_a_set_that_finished_after_retries_passes_the_gate(logs, score, case):
    found = score(logs / case, "--fail-under", "0.5")
    assert (found["total"]["n"], found["warnings"], found["errors"]) == (12, [], [])


@pytest.mark.parametrize(
    "case", ["retried-set", "retried-set-with-its-logs", "retry-on-error", "retry-elsewhere", "judged", "excluded"]
)
def test_the_spend_is_a_dollar_for_each_request_that_the_model_got(logs, truth, score, cli, case):
    listed = sum(run["cost"] for run in cli("status", logs / case, "--json").json["runs"])
    assert [score(logs / case)["total"]["cost"], listed] == pytest.approx([truth[case]["spent"]] * 2)


def test_a_retrys_log_alone_has_all_the_spend(logs, truth, score):
    found = score(logs / "retry-elsewhere/second")
    assert found["total"]["cost"] == pytest.approx(truth["retry-elsewhere"]["spent"])


def test_a_judge_on_the_agents_own_model_is_not_the_agent(logs):
    assert [(episode.tokens, episode.cost) for episode in api.read(logs / "judged")] == [(10, 1)] * 3


def test_excluded_samples_are_in_no_figure(logs, truth, score):
    found = score(logs / "excluded", "--include-errors", "--fail-under", "0.5")
    assert (found["total"]["task_mean"], found["total"]["n_scored"]) == (truth["excluded"]["reported"], 3)
    excluded = [run["id"] for run in found["runs"] if run["status"] == "excluded"]
    assert sorted(excluded) == ["2@1", "2@2", "3@1"]


def test_a_chunked_log_reads_as_the_log_that_it_was_made_from(logs, truth, score, cli):
    def read(case):
        return [
            (one.id, one.answer, one.metadata, [(step.role, step.text, step.args, step.result) for step in one.steps])
            for one in api.read(logs / case)
        ]

    assert read("chunked") == read("whole")
    assert score(logs / "chunked")["total"]["mean"] == pytest.approx(truth["chunked"]["reported"])
    assert "ran ls long" in cli("grep", "ran ls long", logs / "chunked").stdout


def test_a_rewritten_reply_is_shown_beside_the_models(logs):
    for episode in api.read(logs / "rewritten"):
        assert [step.text for step in episode.steps if step.role == "agent"] == ["GRADE: C", "Orchard Lane"]
