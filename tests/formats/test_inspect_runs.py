"""Inspect logs as runs: what counts once, and what is kept apart."""

import os
import time

import pytest

from cube_tui.formats import registry
from cube_tui.formats.io.source import Source
from inspect_logs import crashed, log, result, sample
from recordings import write


def counted(found):
    return sorted((run["id"], run["status"]) for run in found["runs"])


@pytest.fixture
def runs(cli):
    return lambda *keys: [tuple(run[key] for key in keys) for run in cli("status", ".", "--json").json["runs"]]


def failed_log(name="first_T1.eval", **more):
    return log(name, [sample("a"), sample("b"), crashed("c")], "error", planned="abcd", **more)


@pytest.mark.parametrize(
    "names", [("1_T1.eval", "2_T1.eval"), ("1_T1.json", "2_T1.eval"), ("z-renamed.eval", "a-renamed.eval")]
)
def test_a_retry_and_its_log_are_one_run(score, runs, names):
    failed_log(names[0])
    assert runs("state", "planned") == [("interrupted", 4)]
    again = [sample("a"), sample("b"), sample("c", "I", uuid="new"), sample("d", "I")]
    log(names[1], again, minute=5, results=[result(0.5)])
    found = score(".", "--fail-under", "0.6", code=1)
    assert counted(found) == [("a@1", "passed"), ("b@1", "passed"), ("c@1", "failed"), ("d@1", "failed")]
    assert (len(found["earlier_attempts"]), found["warnings"]) == (3, [])
    assert runs("state", "planned", "done", "reported") == [("finished", 4, 4, 0.5)]


def test_a_chain_of_retries_whose_last_is_running(score, runs):
    failed_log()
    log("second_T1.eval", [sample("a"), crashed("c", uuid="2"), crashed("d")], "error", minute=1, planned="abcd")
    log("third_T1.eval", [sample("c", "I", uuid="3")], "started", minute=2, planned="abcd")
    assert counted(score(".")) == [("a@1", "passed"), ("b@1", "passed"), ("c@1", "failed"), ("d@1", "error")]
    assert runs("state", "planned") == [("running", 4)]


def test_a_success_with_errors_in_it_can_be_retried_too(score, runs):
    log("1_T1.eval", [sample("a"), crashed("b")], results=[result(1.0)])
    again = sample("b", "I", uuid="new", error_retries=[{"message": "RuntimeError('died')"}])
    log("2_T1.eval", [sample("a"), again], minute=1, results=[result(0.5)])
    found = score(".", "--fail-under", "0.5")
    assert (counted(found), found["warnings"]) == ([("a@1", "passed"), ("b@1", "failed")], [])
    assert runs("done") == [(2,)]


@pytest.mark.parametrize("status", ["success", "cancelled"])
def test_distinct_runs_may_share_a_task_id(score, runs, status):
    log("1_T1.eval", [sample("a", uuid="1")], status)
    log("2_T1.eval", [sample("a", "I", uuid="2")], minute=1)
    log("3_T1.eval", [sample("a", uuid="1")], minute=2, model="acme/m2")
    assert score(".")["total"]["n"] == len(runs("name")) == 3


@pytest.mark.parametrize("uuid", ["u", None])
def test_one_log_in_both_formats_counts_once(score, runs, uuid):
    for name in ("log.eval", "converted/log.json"):
        log(name, [sample("a") | {"uuid": uuid}], results=[result(1.0)], run_id="r")
    found = score(".", "--fail-under", "1")
    assert (found["total"]["n"], found["warnings"], runs("done")) == (1, [], [(1,)])


def test_a_copy_that_was_scored_later_takes_the_place_of_its_log(score):
    log("log.eval", [sample("a", None)])
    log("log-scored.eval", [sample("a", "I")], results=[result(0.0)])
    assert counted(score(".")) == [("a@1", "failed")]


@pytest.mark.parametrize("merged", [None, "started", "success"])
def test_shards_are_one_run(score, runs, merged):
    a, b, c = sample("a"), sample("b", uuid="new"), sample("c", "I")
    log("run.shards/0/1.eval", [a, crashed("b")], "error", task_id="S0")
    log("run.shards/0/2.eval", [a, b], minute=1, task_id="S0", results=[result(1.0)])
    log("run.shards/1/1.eval", [c], task_id="S1", results=[result(0.0)])
    if merged:
        log("run.eval", [a, b, c] if merged == "success" else [a], merged, minute=2, planned="abc")
    assert counted(score(".")) == [("a@1", "passed"), ("b@1", "passed"), ("c@1", "failed")]
    assert runs("planned", "done") == [(3, 3)]
    assert merged == "started" or not score(".")["warnings"]


def test_other_task_arguments_solvers_or_settings_are_other_groups(score):
    def react(**params):
        return [{"solver": "react", "params": {"attempts": 1, **params}, "params_passed": params}]

    headers = [
        {"plan": react()},
        {"plan": react(), "model_generate_config": {"max_connections": 5}},
        {"plan": react(), "model_generate_config": {"temperature": 0.5}},
        {"plan": react(), "task_args": {"level": "hard"}},
        {"plan": react(attempts=3)},
        {"plan": react(), "model_roles": {"planner": {"model": "acme/small"}}},
        {"plan": react(), "model_roles": {"planner": {"model": "acme/large"}}},
        {"plan": react(prompt="Be careful. " * 9 + "Always.")},
        {"plan": react(prompt="Be careful. " * 9 + "Mostly.")},
        {"plan": [{"solver": "use_tools"}, {"solver": "generate"}]},
    ]
    for number, header in enumerate(headers):
        log(f"{number}.eval", [sample("a", uuid=str(number))], task_id=str(number), **header)
    found = score(".")
    assert sorted(group["n"] for group in found["groups"]) == [1] * 8 + [2]
    assert {"react", "react(attempts=3)", "use_tools+generate"} < {run["agent"] for run in found["runs"]}
    assert [run["variant"] for run in found["runs"] if run["variant"]] == ["level=hard"]


def test_a_killed_log_goes_silent_whatever_its_neighbours_do(runs):
    path = log("killed_T1.eval", [sample("a")], "started", planned="ab")
    os.utime(path, (time.time() - 3600,) * 2)
    log("other.eval", [sample("a", uuid="2")], task_id="T2")
    assert sorted(runs("state", "done", "planned")) == [("finished", 1, 1), ("silent", 1, 2)]


def test_a_finished_log_does_not_depend_on_its_folder(work):
    source = Source(str(work / log("log.eval", [sample("a"), crashed("b")])))
    assert len(list(registry.episodes_in(source, registry.reader_for(source)))) == 2
    assert str(work) not in source.stat_hashes


def test_credentials_among_the_settings_are_not_shown(cli):
    log(
        "log.eval",
        [sample("a")],
        task_args={"api_key": "sesame"},
        model_generate_config={"extra_headers": {"x": "sesame"}},
    )
    assert "sesame" not in cli("score", ".", "--json").stdout + cli("status", ".", "--json").stdout


def test_runs_that_differ_in_task_arguments_are_named_by_them(runs):
    for k in (1, 2):
        log(f"{k}.eval", [sample("a", uuid=f"u{k}")], task_id=f"T{k}", task_args={"k": k})
    assert runs("name") == [("shop k=1",), ("shop k=2",)]


def test_what_an_eval_was_labelled_with_is_a_field_of_its_episodes(score):
    labels = {"team": "red", "level": 0, "api_key": "hush", "notes": "long " * 100}
    log("a.eval", [sample("a", metadata={"level": 2}), sample("b")], metadata=labels)
    found = score(".", "--where", "team=red")
    assert [run["metadata"] for run in found["runs"]] == [{"team": "red", "level": 2}, {"team": "red", "level": 0}]


def test_a_log_that_was_lost_as_it_was_written_is_named(score):
    log("good.eval", [sample("a")])
    lost = {"empty.eval": "", "empty.xml": "", "cut.json": '{"version": 2, "sta', "empty.lock": ""}
    paths = [write(name, text) for name, text in lost.items()]
    assert score(".", "--fail-under", "1", code=1)["warnings"] == []
    for path in paths:
        os.utime(path, (time.time() - 600,) * 2)
    found = score(".", "--fail-under", "1", code=2)
    assert [os.path.basename(error["path"]) for error in found["errors"]] == ["empty.eval"]
    assert [os.path.basename(warning.split(":")[0]) for warning in found["warnings"]] == ["cut.json", "empty.xml"]


def test_a_models_arguments_and_the_limits_make_another_agent(score):
    setups = [{}, {"model_args": {"api_key": "sk-1"}}, {"model_args": {"model_path": "ckpt-500"}}]
    setups.append({"config": {"epochs": 1, "token_limit": 1000}})
    for number, setup in enumerate(setups):
        log(f"logs/{number}.eval", [sample(1)], task_id=f"T{number}", plan=[{"solver": "react"}], **setup)
    groups = {group["agent"]: group["n"] for group in score("logs")["groups"]}
    assert groups == {"react": 2, "react(model_path=ckpt-500)": 1, "react(token_limit=1000)": 1}
