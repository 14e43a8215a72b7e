"""Runs: their names, their states, what counts once, and the gate on partial ones."""

import os
import time
from pathlib import Path

import pytest

import inspect_logs
import recordings as make
from cube_tui import api
from recordings import write
from tables import episode, table


@pytest.fixture
def status(cli):
    return lambda *arguments, code=0: {
        run["name"]: run for run in cli("status", "--json", *arguments, code=code).json["runs"]
    }


def test_loose_episodes_form_runs_by_folder_and_model_with_names_that_differ(status, score):
    make.procedure("old/runs/a.jsonl"), make.procedure("old/runs/b.jsonl", checks=[False])
    make.procedure("new/runs/a.jsonl", make.FULL[:3]), make.procedure("new/runs/b.jsonl", model="m2")
    make.procedure("other/a.jsonl", make.FULL[:2])
    runs = status(".")
    assert list(runs) == ["new/runs m1", "new/runs m2", "old/runs", "other"]
    assert {run["run"] for run in score(".")["runs"]} == set(runs)
    wanted = {
        "state": "finished",
        "planned": None,
        "done": 2,
        "passed": 1,
        "failed": 1,
        "host": None,
        "eta_seconds": None,
    }
    assert wanted.items() <= runs["old/runs"].items()
    assert [run["id"] for run in score(".", "--where", "run=other")["runs"]] == ["a"]


def test_an_unfinished_run_is_running_and_then_silent(status, cli):
    path = make.procedure("runs/a.jsonl", reason=None)
    assert [(run["state"], run["running"], run["done"]) for run in status("runs").values()] == [("running", 1, 0)]
    os.utime(path, (time.time() - 720,) * 2)
    assert [(run["state"], run["running"]) for run in status("runs").values()] == [("silent", 0)]
    assert "silent for 12m" in cli("status", "runs").stdout


def test_status_reports_the_rest_and_exits_2_for_what_it_cannot_read(status):
    make.procedure("runs/a.jsonl"), write("runs/b.jsonl", make.lines(make.procedure_records()[:2]) + "oops\n")
    assert status("runs", code=2)["runs"]["done"] == 1
    assert status("absent", code=2) == {}


def test_a_suite_is_a_run(status, cli, cube, home):
    cli("test", cube("def on_step(task): boom()"), code=1)
    (run,) = status(home / "runs").values()
    assert [run[name] for name in ("state", "planned", "done", "passed", "errors")] == ["finished", 3, 3, 2, 1]


def test_only_the_last_attempt_counts_and_the_others_stay_visible(score, cli):
    table("runs/z.json", [episode("a", 0, identity="x", attempted_at=1), episode("b", 1, identity="y", attempted_at=1)])
    table("runs/a.json", [episode("a", 1, identity="x", attempted_at=2)])
    found = score("runs")
    assert (found["total"]["n"], found["total"]["mean"]) == (2, 1)
    assert [(run["id"], run["score"]) for run in found["earlier_attempts"]] == [("a", 0)]
    assert "Counted once: runs/z.json: 1 episode, tried again in runs/a.json" in cli("score", "runs").stdout
    assert score("runs/z.json")["total"]["mean"] == 0.5


def test_the_dashboard_lists_earlier_attempts_on_request(dashboard):
    table("runs/a.json", [episode("old", 0, identity="x"), episode("new", 1, identity="x")])
    with dashboard("watch", "runs") as app:
        app.sees("1 passed", "1 earlier attempt not counted")
        assert app.listed == ["new"]
        app.enter("/is:superseded")
        app.lists(["old"])
        assert "failed" not in app.text.split("\n")[1]


def test_unlike_agents_and_variants_are_never_pooled():
    made = [
        api.Episode("e", api.Status.PASSED, "s", "m", agent=agent, variant=variant)
        for agent in "ab"
        for variant in "xy"
    ]
    assert [group.totals.n for group in api.aggregate(made)] == [1, 1, 1, 1]


def test_the_gate_fails_a_partial_run_unless_the_filter_rules_it_out(cli):
    make.procedure("runs/a.jsonl"), make.procedure("runs/b.jsonl", model="m2", reason=None)
    gate = "score", "runs", "--fail-under", 0.9
    assert "--allow-partial" in cli(*gate, "--junit", "out.xml", code=1).stderr
    assert 'name="partial" value="0 so far"' in Path("out.xml").read_text()
    assert "partial" in cli(*gate, "--allow-partial").stdout
    assert "run runs m2 is partial" in cli(*gate, "--where", "id=a", code=1).stderr
    assert "partial" not in cli(*gate, "--where", "!model=m2").stdout


def test_a_failure_with_no_score_never_lifts_a_negative_mean(cli):
    table("a.json", [episode("a", -1), {**episode("b", None), "status": "failed"}])
    cli("score", "a.json", "--fail-under", -0.6, code=1)


def test_copies_that_disagree_and_cannot_be_ordered_give_a_warning(score):
    for name, reward in (("a", 0), ("b", 1)):
        table(f"runs/{name}.json", [episode("e", reward, identity="x", attempted_at=5)])
    (warning,) = score("runs")["warnings"]
    assert "b.json holds the same episodes with other scores" in warning


def test_a_retry_elsewhere_stands_in_for_what_was_cut_off(cli):
    cut_off = {**episode("b", None, identity="first b", attempted_at=1), "status": "interrupted"}
    table("old/log.json", [episode("a", 1, identity="a", attempted_at=1), cut_off])
    table(
        "new/log.json", [episode("a", 1, identity="a", attempted_at=2), episode("b", 0, identity="b", attempted_at=2)]
    )
    found = cli("score", "old", "new", "--json", "--fail-under", 0.5).json
    assert (found["total"]["n"], len(found["earlier_attempts"])) == (2, 2)


def test_a_stand_in_that_gives_way_is_no_earlier_attempt(score):
    lines = [episode(name, 1, identity=name, attempted_at=-1) for name in "ab"]
    table("runs/summary.json", lines), table("runs/a.json", [episode("a", 1, identity="a")])
    found = score("runs")
    assert ([run["id"] for run in found["runs"]], found["earlier_attempts"]) == (["a", "b"], [])


def age(folder, seconds):
    for path in [Path(folder), *Path(folder).rglob("*")]:
        os.utime(path, (time.time() - seconds,) * 2)


def progress(run):
    return [run[name] for name in ("state", "done", "planned", "running", "partial", "eta_seconds")]


def test_a_killed_log_or_job_keeps_its_plan_and_gets_no_estimate_whatever_the_filter(status):
    inspect_logs.log(
        "runs/log.eval", [inspect_logs.sample("a"), inspect_logs.sample("b", "I")], "started", planned="abcd"
    )
    about = {"id": "j", "started_at": "2026-01-01T00:00:00", "finished_at": None, "n_total_trials": 3, "stats": {}}
    (
        write("runs/job/result.json", about),
        write("runs/job/config.json", {"job_name": "job", "agents": [{"name": "bot"}]}),
    )
    make.harbor_trial("runs/job", "a"), make.harbor_trial("runs/job", "b", finished=False)
    age("runs", 720)
    for where in ((), ("--where", "status:passed")):
        found = sorted(map(progress, status("runs", *where).values()))
        assert found == [["silent", 1, 3, 0, True, None], ["silent", 2, 4, 0, True, None]]


def test_a_dead_suite_is_interrupted_with_what_it_had_done(status, cli, cube, home):
    cli("test", cube(), "--workers", 1)
    (journal,) = (home / "runs").glob("*/*.jsonl")
    lines = journal.read_text().splitlines(keepends=True)
    ends = [number for number, line in enumerate(lines) if "episode_end" in line]
    journal.write_text("".join(lines[: ends[0] + 1]))
    assert list(map(progress, status(home / "runs").values())) == [["interrupted", 1, 3, 0, True, None]]
