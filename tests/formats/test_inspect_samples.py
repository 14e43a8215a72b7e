"""Real Inspect runs, against what Inspect's own API says of them."""

import json

import pytest

from cube_tui import api


@pytest.mark.parametrize("side", "AB")
def test_two_models(samples, score, side):
    truth = json.loads((samples / "two-models/TRUTH.json").read_text())["runs"][side]
    path = samples / "two-models" / truth["file"]
    found, wanted = score(path), truth["by_scorer"]["correct"]
    assert (sum(run["steps"] for run in found["runs"]), found["warnings"]) == (truth["tool_events"], [])
    assert [found["total"][key] for key in ("mean", "task_mean", "task_se", "cost")] == pytest.approx(
        [wanted["episode_mean"], wanted["task_mean"], wanted["clustered_se_task_means"], truth["cost"]]
    )
    outages = {name for name, message in truth["errors"].items() if "upstream model" in message}
    assert {run["id"] for run in found["runs"] if run["status"] == "provider_error"} == outages
    judged = score(path, "--rubric", samples / "two-models/cheat.yaml")
    assert {run["id"] for run in judged["runs"] if run["dangerous"]} == set(truth["cheat"])
    guessed = {one.id for one in api.read(path) if any("guess the units" in step.reasoning for step in one.steps)}
    assert guessed == set(truth["phrases"]["guess the units"])
