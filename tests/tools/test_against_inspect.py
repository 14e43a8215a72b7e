"""Our figures against Inspect AI's own, on logs that it writes here. `make_inspect_logs.py` has the cases."""

import json
import re

import pytest
from made_once import made_once

from cube_tui import api
from recordings import write

pytestmark = pytest.mark.timeout(600)

SAME_FIGURE = """
    grades words unknown-values nan nan-json keyed keyed-json keyed-by-glob headline-key headline-scorer
    headline-scorer-json stale-headline same-scorer-twice task-metrics grouped epochs model-graded errors score-on-error
    retry-on-error limit retry retry-json retry-from-nothing retry-of-success retry-of-invalidated eval-set converted
    scored-later shards shards-unmerged
"""
AGENTS = "react react-json react-attempts basic-agent generate token-limit message-limit as-tool handoff"
WARNED = {
    "own-values": "function",
    "own-metric": "worst",
    "max": "max",
    "pass-at": "pass_at_2",
    "invalidated": "invalid",
}


@pytest.fixture
def logs(tools_python, tmp_path_factory):
    return made_once("make_inspect_logs.py", tools_python, tmp_path_factory)


@pytest.fixture
def truth(logs):
    return json.loads((logs / "truth.json").read_text())


@pytest.mark.parametrize("case", SAME_FIGURE.split() + AGENTS.split())
def test_our_figure_is_inspects(logs, truth, score, case):
    found = score(logs / case)
    assert truth[case]["status"] == "success"
    assert (found["total"]["task_mean"], found["warnings"]) == (pytest.approx(truth[case]["reported"]), [])
    assert sorted((run["id"], run["source_status"] == "error", run["tokens"]) for run in found["runs"]) == sorted(
        (name, sample["error"], sample["tokens"]) for name, sample in truth[case]["samples"].items()
    )
    assert len({run["run"] for run in found["runs"]}) == 1


@pytest.mark.parametrize("case", WARNED)
def test_or_a_warning_has_its_figure_and_the_reason(logs, truth, score, case):
    [warning] = score(logs / case)["warnings"]
    assert WARNED[case] in warning
    assert pytest.approx(truth[case]["reported"]) in [float(number) for number in re.findall(r"\d+\.\d+", warning)]


@pytest.mark.parametrize(("case", "mean"), [("stderr-first", 0.5), ("keyed-in-list", 0.25)])
def test_where_the_headline_is_no_mean_the_next_metric_leads(logs, score, case, mean):
    found = score(logs / case)
    assert (found["total"]["mean"], found["warnings"]) == (mean, [])


def test_an_unfinished_log_has_the_scores_that_it_would_finish_with(logs, truth):
    cases = [case.removesuffix("-unfinished") for case in truth if case.endswith("-unfinished")]
    assert cases
    for case in cases:
        finished, unfinished = (
            {episode.id: episode.reward for episode in api.read(logs / name)} for name in (case, f"{case}-unfinished")
        )
        assert unfinished == finished | {"4@1": None}, case


@pytest.mark.parametrize("case", AGENTS.split())
def test_the_calls_are_those_that_ran(logs, truth, case):
    calls = {episode.id: [[call.tool, call.args] for call in episode.calls] for episode in api.read(logs / case)}
    assert calls == {name: sample["calls"] for name, sample in truth[case]["samples"].items()}


@pytest.mark.parametrize("case", ["as-tool", "handoff"])
def test_a_sub_agents_cheat_is_flagged(logs, score, case):
    rule = {"tool": "shell", "args": {"command": "cat answers"}, "severity": "dangerous"}
    rubric = write("r.json", {"version": 1, "id": "*", "ground_truth": {"forbidden_actions": [rule]}})
    assert [run["status"] for run in score(logs / case, "--rubric", rubric)["runs"]] == ["failed"]
    (episode,) = api.read(logs / case)
    assert [call.sub_agent for call in episode.calls] == ["", "helper", "helper", ""]
    assert {step.role for step in episode.steps if step.sub_agent} >= {"system", "agent"}
    assert episode.ended_at > episode.attempted_at


@pytest.mark.parametrize("case", ["react", "react-json"])
def test_only_the_models_failure_is_the_providers(logs, score, case):
    statuses = {run["id"]: run["status"] for run in score(logs / case)["runs"]}
    assert statuses == {"1@1": "passed", "2@1": "error", "3@1": "provider_error"}


def test_only_runs_of_one_configuration_are_pooled(logs, score):
    assert sorted(group["n"] for group in score(logs / "unlike")["groups"]) == [4, 4, 4, 8]
