"""Our figures for jobs that Harbor's own code wrote, against Harbor's."""

import json
import re
import subprocess
from pathlib import Path

import pytest

from cube_tui import api
from recordings import write

# No verdict of the verifier follows these, whatever reward a scripted result holds.
VERIFIER_FAILURES = ("Verifier", "RewardFile")


def harbors_mean(stats, run):
    """Over the datasets of one agent and model. The mean is each job's last metric."""
    evals = [one for key, one in stats["evals"].items() if key.startswith(f"{run['agent']}__{run['model']}__")]
    means = [one["metrics"][-1].get("mean", one["metrics"][-1].get("reward")) * one["n_trials"] for one in evals]
    return sum(means) / sum(one["n_trials"] for one in evals)


def without_policy(fields):
    return {key: value for key, value in fields.items() if key not in ("policy", "reward_valid")}


def verdicts(found):
    return sorted((run["id"], run["scenario"], run["status"], run["score"]) for run in found["runs"])


def counted(episode):
    return episode.status in ("passed", "failed")


def test_our_figures_are_harbors(tools_python, score, cli):
    script = Path(__file__).with_name("make_harbor_jobs.py")
    jobs = json.loads(subprocess.run([tools_python, script], stdout=subprocess.PIPE, check=True).stdout)
    for name, job in jobs.items():
        found, stats = score(name), job["stats"]
        # The only warning is that a cancelled trial leaves its run short of its plan.
        assert [warning for warning in found["warnings"] if not re.search(r"\d+ of \d+$", warning)] == [], name
        assert {episode.id: counted(episode) for episode in api.read(name)} == job["valid"], name
        assert sum(run["tokens"] for run in found["runs"]) == stats["n_input_tokens"] + stats["n_output_tokens"]
        assert found["total"]["cost"] == pytest.approx(stats["cost_usd"])
        assert sum("exception" in run["labels"] for run in found["runs"]) == stats["n_errored_trials"]
        assert sum(run["status"] == "interrupted" for run in found["runs"]) == stats["n_cancelled_trials"]
        runs = cli("status", name, "--json").json["runs"]
        assert len(runs) == len({key.rpartition("__")[0] for key in stats["evals"]})
        assert sum(run["planned"] for run in runs) == stats["n_completed_trials"]
        for run in runs:
            assert [run["mean"], run["reported"]] == pytest.approx([harbors_mean(stats, run)] * 2), name

        # The job's summary alone names the same trials, with the same verdicts.
        write(f"alone/{name}/result.json", Path(name, "result.json").read_text())
        listed = score(f"alone/{name}")
        assert (verdicts(listed), len(listed["warnings"])) == (verdicts(found), len(found["warnings"])), name
        alone = cli("status", f"alone/{name}", "--json").json["runs"]
        assert sorted(run["mean"] for run in alone) == sorted(run["mean"] for run in runs), name

    # Earlier releases recorded no policy. Harbor now applies its table to their results, and so do we.
    for path in Path("policies").glob("*/result.json"):
        result = json.loads(path.read_text(), object_hook=without_policy)
        path.write_text(json.dumps(result))
    episodes = [one for one in api.read("policies") if not (one.error and one.error.type.startswith(VERIFIER_FAILURES))]
    assert [one.error for one in episodes if counted(one) != jobs["policies"]["valid"][one.id]] == []
