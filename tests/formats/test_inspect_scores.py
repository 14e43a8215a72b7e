"""Which value of an Inspect sample is its score, and what its verdict is."""

import json

import pytest

from cube_tui import api
from inspect_logs import crashed, log, result, sample
from recordings import write

pytestmark = pytest.mark.parametrize("name", ["log.eval", "log.json"])
ACCURACY = [{"name": "inspect_ai/accuracy"}]


def verdicts(found):
    return [(run["status"], run["score"]) for run in found["runs"]]


def keyed(*grades):
    return [sample(n, {"words": 120, "correct": grade}) for n, grade in enumerate(grades)]


@pytest.mark.parametrize(
    "header",
    [
        {"results": [result(0.5, score="correct")]},
        {
            "results": [result(120, score="words"), result(0.5, score="correct")],
            "headline_metric": {"score": "correct"},
        },
        {"status": "started", "scorers": [{"name": "judge", "metrics": {"corr*": ACCURACY}}]},
        {"status": "started", "scorers": [{"name": "judge", "metrics": ACCURACY}], "metrics": [{"correct": ACCURACY}]},
    ],
)
def test_the_key_that_counts_is_the_headlines(score, name, header):
    assert verdicts(score(log(name, keyed("C", "I"), **header))) == [("passed", 1), ("failed", 0)]


def test_a_mapping_with_no_key_named_is_unscored_until_one_is_chosen(score, name):
    log(name, keyed("C", "I"), results=[result(0.5, metric="f1")])
    assert verdicts(score(name)) == [("unscored", None)] * 2
    assert "--metric" in score(name)["runs"][0]["reason"]
    assert score(name, "--metric", "judge.correct")["total"]["mean"] == 0.5


def test_no_other_scorer_stands_in_for_the_headlines(score, name):
    samples = [sample(1, scores={"format": {"value": "C"}, "right": {"value": "I"}})]
    samples.append(sample(2, scores={"format": {"value": "C"}}))
    log(name, samples, results=[result(1, "format"), result(0, "right")], headline_metric={"scorer": "right"})
    found = score(name)
    assert (verdicts(found), found["warnings"]) == ([("failed", 0), ("unscored", None)], [])


def test_a_value_that_inspect_cannot_read_is_0_and_nan_is_no_score(score, name):
    found = score(log(name, [sample(1), sample(2, "A"), sample(3, float("nan"))], results=[result(0.5)]))
    assert (verdicts(found), found["warnings"]) == ([("passed", 1), ("failed", 0), ("unscored", None)], [])
    assert found["runs"][1]["reason"] == "judge gave A, which Inspect counts as 0"


def test_values_on_a_scale_of_the_tasks_own_are_no_pass(score, name):
    found = score(
        log(name, [sample(1, 5), sample(2, 1), sample(3, 1), sample(4, 1)], results=[result(0.25, to_float="f")])
    )
    assert verdicts(found) == [("unscored", None)] * 4
    assert "0.25" in found["warnings"][0]


def test_another_reducer_gives_a_warning_with_both_figures(score, name):
    samples = [sample(1, grade, epoch=epoch) for epoch, grade in enumerate("CIII", 1)]
    [warning] = score(log(name, samples, results=[result(1.0, reducer="max")]))["warnings"]
    assert "0.25" in warning and "by max" in warning


def test_that_warning_stays_while_the_scores_are_the_headlines_own(score, name):
    samples = [sample(1, grade, epoch=epoch) for epoch, grade in enumerate("CIII", 1)]
    for one in samples:
        one["scores"]["tidy"] = {"value": 0.5}
    path = log(name, samples, results=[result(1.0, reducer="max")])
    layout = write("mine.yaml", "version: 1\nname: mine\nfiles: mine-*.json\nreward: points\n")
    for flags in (("--metric", "judge"), ("--layout", layout)):
        [warning] = score(path, *flags)["warnings"]
        assert "by max" in warning
    assert score(path, "--metric", "tidy")["warnings"] == []


def test_the_gate_says_how_it_counted(cli, name):
    tidy = sample(1, scores={"judge": {"value": "C"}, "tidy": {"value": 1}})
    path = log(name, [tidy, sample(2, "I"), crashed(3)])
    said = cli("score", path, "--metric", "tidy", "--fail-under", "0.6", code=1).stderr
    assert "counting 2 episodes with no score as 0" in said
    assert "counting 1 episode with no score as 0" in cli("score", path, "--fail-under", "0.4", code=1).stderr
    cli("score", path, "--fail-under", "0.3")
    cli("score", path, "--fail-under", "0.5", "--allow-partial")


def test_a_spread_is_not_held_against_the_mean(score, name):
    assert not score(log(name, [sample(1), sample(2)], results=[result(0.0, metric="stderr")]))["warnings"]


def test_a_score_on_an_error_counts_as_it_does_for_inspect(score, name):
    found = score(log(name, [crashed(1, value="C"), crashed(2), sample(3, "I")], results=[result(0.5)]))
    assert verdicts(found) == [("passed", 1), ("error", None), ("failed", 0)]
    assert found["runs"][0]["labels"] == {"exception": "RuntimeError"}
    assert (found["total"]["mean"], found["warnings"]) == (0.5, [])


def test_invalidated_samples_do_not_count(score, name):
    samples = [sample(1, invalidation={"author": "me", "reason": "leak"}), sample(2, "I")]
    found = score(log(name, samples, results=[result(0.5)], invalidated=True))
    assert verdicts(found) == [("invalid", None), ("failed", 0)]
    assert found["runs"][0]["reason"] == "invalidated by me: leak"
    assert "invalidated" in found["warnings"][0]


def test_the_reason_is_the_scorers_explanation(score, name):
    explained = {"judge": {"value": "I", "explanation": "wanted 5,\ngot 500"}}
    log(name, [sample(1, scores=explained), sample(2, "I"), sample(3, scores=explained, limit={"type": "token"})])
    reasons = [run["reason"] for run in score(name)["runs"]]
    assert reasons == ["wanted 5, got 500", "judge gave I", "hit the token limit; wanted 5, got 500"]


def test_a_providers_failure_is_told_by_where_it_was_raised(score, name):
    call = '  File "/x/inspect_ai/model/_model.py", line 9, in send\n    sent = await self.api.generate(\n'
    client = '  File "/x/site-packages/openai/_client.py", line 9, in post\n    raise error\n'
    own = '  File "/work/openai/tools.py", line 3, in fetch\n    raise error\n'
    handled = "\nDuring handling of the above exception, another exception occurred:\n\n"

    def traceback(*frames):
        return "Traceback (most recent call last):\n" + "".join(frames) + "Error: no\n"

    samples = [
        crashed(1, "ConnectionError('503')", traceback(call, own)),
        crashed(2, "Error code: 429", traceback(client)),
        crashed(3, "Timeout()", events=[{"event": "model", "error": "Timeout()"}]),
        crashed(4, "ConnectionError('https://api.openai.com/v1 is down')", traceback(own)),
        crashed(5, "KeyError('x')", traceback(call, client) + handled + traceback(own)),
    ]
    assert [run["status"] for run in score(log(name, samples))["runs"]] == ["provider_error"] * 3 + ["error"] * 2


def test_totals_that_disagree_with_the_samples_give_a_warning(score, name):
    found = score(log(name, [sample(1)], results=[result(1.0)], planned=[1, 2, 3, 4]))
    assert any("4" in warning for warning in found["warnings"])


def test_a_sample_has_its_trial_and_metadata(score, name):
    found = score(log(name, [sample(1, epoch=2, metadata={"category": "sql"})]), "--where", "category:sql")
    assert [(run["trial"], run["metadata"]) for run in found["runs"]] == [(2, {"category": "sql"})]


def test_a_bad_sample_costs_no_other(score, name):
    found = score(log(name, [sample(1), sample(None), sample(3)]), code=2)
    assert [run["id"] for run in found["runs"]] == ["1@1", "3@1"]
    assert "has no id" in found["errors"][0]["message"]


def test_other_files_that_hold_the_same_keys_are_not_taken(score, name):
    about = {"task": "mnist", "model": "m"}
    log(name, [sample(1)])
    write("logs.json", {name: {"version": 2, "status": "success", "eval": about}})
    write("training.json", {"eval": about, "steps": 3})
    call = {"tool_call_id": "1", "function_name": "train", "arguments": {"task": "mnist", "eval": about}}
    steps = [{"step_id": 1, "source": "agent", "message": "", "tool_calls": [call]}]
    write("other.json", json.dumps({"schema_version": "ATIF-v1.2", "agent": {"name": "a"}, "steps": steps}))
    assert [episode.format for episode in api.read(".")] == ["inspect", "atif"]
    assert score(".")["passed_over"] == 2
