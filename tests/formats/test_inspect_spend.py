"""What an Inspect run spent, whose it was, and which samples an operator excluded."""

import shutil
from random import Random

import pytest

from cube_tui import api
from cube_tui.formats.io.source import Source
from cube_tui.formats.registry import read_episodes
from inspect_logs import crashed, log, model_event, said, sample, span


def used(dollars):
    return {"acme/m1": {"total_tokens": 10 * dollars, "total_cost": dollars}}


def request(dollars, **fields):
    event = model_event(said("assistant", "Done."), **fields)
    event["output"]["usage"] = used(dollars)["acme/m1"]
    return event


def ended(minute):
    return f"2026-03-01T10:{minute:02}:30+00:00"


@pytest.mark.parametrize("seed", range(8))
def test_the_spend_is_that_of_every_attempt_whichever_logs_are_kept(score, seed):
    random, spent, done = Random(seed), 0, []
    apart = random.random() < 0.5
    for minute in range(4):
        passing, crashing, unlisted = (random.randint(1, 50) for _ in range(3))
        done.append(sample(minute, model_usage=used(passing), completed_at=ended(minute)))
        failed = [crashed(minute + 1, uuid=f"x{minute}", model_usage=used(crashing), completed_at=ended(minute))]
        failed = failed if minute < 3 else []
        spent += passing + unlisted + crashing * len(failed)
        if not failed or random.random() < 0.7:
            path = f"logs/{minute}/log.eval" if apart else f"logs/{minute}.eval"
            status = "error" if failed else "success"
            log(path, done + failed, status, minute=minute, planned=range(4), stats={"model_usage": used(spent)})
    total = score("logs")["total"]
    assert (total["n"], total["cost"]) == (4, pytest.approx(spent))


def test_a_log_with_no_total_has_the_retries_that_its_samples_record():
    earlier_log = {"message": "x", "events": [request(200, timestamp="2026-03-01T09:00:00+00:00")]}
    this_log = {"message": "x", "events": [request(5, timestamp=ended(0)), request(9, cache="read")]}
    path = log("log.eval", [sample(1, model_usage=used(1), error_retries=[earlier_log, this_log])])
    [listed] = read_episodes(Source(str(path)))
    assert (listed.cost, listed.earlier_cost) == (1, 5)


@pytest.mark.parametrize("name", ["log.eval", "log.json"])
def test_a_graders_usage_is_spend_and_not_the_agents(score, name):
    events = [request(1), span("grading", "scorer"), request(4, span_id="grading")]
    path = log(name, [sample(1, model_usage=used(5), events=events)])
    for [episode] in (read_episodes(Source(str(path))), api.read(path)):
        assert (episode.tokens, episode.cost) == (10, 1)
    assert score(path)["total"]["cost"] == 5


def test_a_copy_of_a_merged_log_counts_once_beside_the_shards(score):
    log("here/run.shards/0/a.eval", [sample(1)], task_id="A")
    log("here/run.shards/1/b.eval", [sample(2)], task_id="B")
    log("here/run.eval", [sample(1), sample(2)], task_id="M", minute=1)
    log("there/run.json", [sample(1), sample(2)], task_id="M", minute=1)
    shutil.copytree("here/run.shards", "here/again.shards")
    shutil.copy("here/run.eval", "here/again.eval")
    assert score(".")["total"]["n"] == 2


@pytest.mark.parametrize("name", ["log.eval", "log.json"])
def test_excluded_samples_are_in_no_figure(score, name):
    scores = {"judge": {"value": float("nan"), "reason": "excluded", "explanation": "the task is faulty"}}
    kept = {"judge": {"value": "I", "reason": "excluded"}}
    samples = [sample(1), sample(2, scores=scores), crashed(3, scores=scores), sample(4, scores=kept)]
    path = log(name, samples)
    reason = "excluded in Inspect: the task is faulty"
    assert [episode.excluded for episode in read_episodes(Source(str(path)))] == ["", reason, reason, ""]
    assert score(path, "--include-errors", "--fail-under", "0.5")["total"]["mean"] == 0.5
