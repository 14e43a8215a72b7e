"""An eval set is one plan, with the tasks that have not begun."""

import os
import time
from pathlib import Path

import pytest

from cube_tui.model.run import RunRecord
from cube_tui.query.plans import Plans
from inspect_logs import crashed, log, sample
from recordings import write

GATE = ("score", "logs", "--fail-under", "0.9")


def planned(name, model="acme/m1", **task_args):
    return {"name": name, "task_id": f"{name}-{model[-2:]}", "model": model, "task_args": task_args}


def plan(*tasks):
    write("logs/eval-set.json", {"eval_set_id": "S", "tasks": list(tasks)})


def ran(task, path=None, samples=None, **fields):
    about = {"task": task["name"], "task_id": task["task_id"], "model": task["model"], "task_args": task["task_args"]}
    samples = samples or [sample(1), sample(2)]
    return log(path or f"logs/t_{task['task_id']}.eval", samples, **{"eval_set_id": "S", **about, **fields})


def waiting(cli):
    runs = cli("status", "logs", "--json", code=None).json["runs"]
    return sorted((run["name"], run["model"]) for run in runs if run["partial"] and not run["done"])


def test_a_set_that_died_is_partial_and_fails_the_gate(cli):
    tasks = [planned("first"), planned("second"), planned("third")]
    plan(*tasks)
    ran(tasks[0])
    for path in [*Path("logs").iterdir(), "logs"]:
        os.utime(path, (time.time() - 3600,) * 2)
    assert "the eval set has not begun 2 of its 3 tasks: second, third" in cli(*GATE, code=1).stderr
    runs = cli("status", "logs", "--json", code=None).json["runs"]
    states = {run["name"]: run["state"] for run in runs}
    assert states == {"first": "finished", "second": "silent", "third": "silent"}
    cli(*GATE, "--allow-partial")


def test_each_model_has_its_own_tasks_and_a_finished_set_passes(cli):
    one, other = planned("shop"), planned("shop", "acme/m2")
    plan(one, other)
    ran(one, "logs/failed.eval", [sample(1), crashed(2)], status="error")
    ran(one, minute=1)
    assert waiting(cli) == [("shop acme/m2", "acme/m2")]
    cli(*GATE, code=1)
    ran(other, "logs/moved/renamed.json")
    found = cli(*GATE, "--json").json
    assert (found["total"]["n"], found["warnings"], found["errors"]) == (4, [], [])


def test_a_log_with_another_id_than_the_plans_stands_for_one_task(cli):
    easy, hard = planned("shop", level="easy"), planned("shop", level="hard") | {"task_id": "hard"}
    plan(easy, hard)
    ran(hard, "logs/a.eval", task_id="given-later")
    ran(hard, "logs/b.eval", task_id="given-later", minute=1)
    ran(easy, "logs/stray.eval", task_id="stray", eval_set_id="another set")
    assert "not begun 1 of its 2 tasks" in cli(*GATE, code=1).stderr
    ran(easy, "logs/c.eval", task_id="also-later")
    cli(*GATE)


@pytest.mark.parametrize("text", ['{"eval_set_id": "S", "tasks": 3}', '{"eval_set_id": "S", "tasks": [}'])
def test_a_plan_that_cannot_be_read_is_an_error(cli, text):
    ran(planned("first"))
    write("logs/eval-set.json", text)
    found = cli("score", "logs", "--json", code=None).json
    assert ([Path(error["path"]).name for error in found["errors"]], found["total"]["n"]) == (["eval-set.json"], 2)


def test_a_data_set_of_that_name_is_no_plan(score):
    ran(planned("first"))
    write("logs/eval-set.json", {"eval_set_id": "S", "eval_cases": []})
    assert score("logs")["errors"] == []


def test_a_task_that_waits_is_as_alive_as_the_one_that_runs():
    records = [
        RunRecord(path="/set/first.eval", state="alive", updated=9),
        RunRecord(path="/set/eval-set.json#2", state="running", updated=1, queued=True),
        RunRecord(path="/other/eval-set.json#1", state="running", updated=1, queued=True),
    ]
    found = [(plan.record.state, plan.record.updated) for plan in Plans(records, {}, [], []).of_run.values()]
    assert found == [("alive", 9), ("alive", 9), ("running", 1)]
