"""Our figures for what verifiers, the OpenHands SDK and SWE-bench wrote themselves, against their own."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from cube_tui import api
from record_checks import command
from requirements import needed


@pytest.fixture
def run_tool():
    """Runs a script beside this file in a tool's own environment, and gives the figures that it prints."""
    folder = needed("CUBE_TUI_TOOLS_APART", "a folder with an environment for each of tests/tools/apart/*.txt")

    def run(environment, script):
        arguments = [folder / environment / "bin/python", Path(__file__).with_name(script)]
        variables = {name: os.environ[name] for name in ("HOME", "PATH")}  # so that no key or proxy reaches the tool
        return json.loads(subprocess.run(arguments, stdout=subprocess.PIPE, env=variables, check=True).stdout)

    return run


def score(path):
    return command("score", path, "--json", codes=(0,))


def test_verifiers(run_tool):
    runs = run_tool("verifiers", "run_verifiers.py")
    for name, theirs in runs.items():
        assert theirs["timeouts"] and theirs["failed"], name
        found = score(name)
        means = [None if mean == "—" else float(mean) for mean in theirs["means"]]
        assert [episode.reward for episode in api.read(name)] == pytest.approx(means), name
        assert len({row["task"] for row in found["runs"]}) == theirs["tasks"]
        assert sum(row["tokens"] or 0 for row in found["runs"]) == theirs["tokens"]
        assert found["total"]["cost"] == pytest.approx(theirs["cost"])
        [run] = command("status", name, "--json")["runs"]
        assert (run["model"], run["planned"], run["done"]) == ("scripted", len(means), len(means))
    assert score("plain")["total"]["mean"] == pytest.approx(float(runs["plain"]["mean"]))
    assert score("plain")["warnings"] == []
    assert ["lost a part of their attempts" in warning for warning in score("best-of-n")["warnings"]] == [True]


def test_openhands(run_tool):
    conversations = run_tool("openhands-sdk", "run_openhands.py")
    assert {one["status"] for one in conversations.values()} == {"finished", "error", "idle"}
    for name, theirs in conversations.items():
        found = score(name)
        [row], [episode] = found["runs"], api.read(name)
        assert (episode.answer, [call.tool for call in episode.calls]) == (theirs["answer"], theirs["tools"]), name
        assert (row["steps"], row["tokens"] or 0) == (len(theirs["tools"]), theirs["tokens"]), name
        assert (row["cost"] or 0) == pytest.approx(theirs["cost"]), name
        assert row["status"] == ("incomplete" if theirs["status"] == "idle" else "unscored"), name
    assert score("limited")["runs"][0]["labels"] == {"limit": "max_iterations"}
    assert "abandoned" in command("grep", "message=abandoned", "went-back", codes=(0,))


def test_swebench(run_tool):
    for name, theirs in run_tool("swebench", "run_swebench.py").items():
        [summary] = Path(name).rglob("*.first.json")
        for renamed in (summary, summary.with_name("final.json")) if name != "set-apart" else (summary,):
            summary.rename(renamed)
            [run] = command("status", name, "--json")["runs"]
            assert (run["planned"], run["done"]) == (theirs["submitted"],) * 2, renamed
            assert (run["passed"], run["model"]) == (theirs["resolved"], "lab/model-4"), renamed
            assert [run["mean"], run["reported"]] == pytest.approx([theirs["resolved"] / theirs["submitted"]] * 2)
            words = [row["source_status"] for row in score(name)["runs"]]
            assert words.count("unresolved") == theirs["unresolved"], renamed
