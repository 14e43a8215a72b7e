"""Chat logs count each episode once: a file for each request, a trial written twice, and a summary beside details."""

import os
from random import Random

import pytest

import chats
from chats import lines
from cube_tui import api
from recordings import write
from watching import Watch


def requests(turns, trial="", ids=True):
    """The requests of one conversation. Each costs $1 and 10 tokens."""
    messages = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Mend it."}]
    for turn in range(turns):
        call = {"id": f"c{trial * ids}{turn}", "type": "function", "function": {"name": "sh", "arguments": "{}"}}
        reply = {"role": "assistant", "content": None, "tool_calls": [call]}
        response = {"id": f"r{trial}{turn}", "choices": [{"message": reply}], "usage": {"total_tokens": 10}}
        yield {"messages": messages, "response": response, "cost": 1}
        messages = [*messages, reply, {"role": "tool", "tool_call_id": call["id"], "content": "ok"}]


def usage(found):
    return sorted((run["steps"], run["tokens"], run["cost"]) for run in found["runs"])


@pytest.mark.parametrize("seed", range(4))
def test_a_file_for_each_request_is_one_episode_and_trials_that_begin_alike_stay_apart(score, seed):
    random = Random(seed)
    lengths = sorted(random.randint(1, 5) for _ in range(4))
    for trial, turns in enumerate(lengths):
        for record in requests(turns, str(trial), ids=seed % 2):
            write(f"logs/{random.getrandbits(40):x}.json", record)
    found = score("logs")
    assert usage(found) == [(turns, 10 * turns, turns) for turns in lengths]
    assert (found["total"]["cost"], found["earlier_attempts"]) == (sum(lengths), [])


def test_request_files_join_in_whatever_order_they_arrive(score):
    records = list(requests(4))
    for number in (3, 0, 2, 1):
        os.utime(write(f"logs/{number}.json", records[number]), (1e9, 1e9))
        found = score("logs")
        assert found["total"]["n"] == 1
    assert usage(found) == [(4, 40, 4)]


def test_a_failed_request_that_was_sent_again_is_no_episode(score):
    first, second, third = requests(3)
    failed = {"messages": second["messages"], "error": "RateLimitError"}
    for number, record in enumerate([first, failed, second, {**third, "reward": 1}]):
        write(f"logs/{number}.json", {**record, "timestamp": 1e9 + number})
    found = score("logs")
    assert (usage(found), found["total"]["mean"]) == ([(3, 30, 3)], 1)


def test_request_files_that_name_the_previous_response(score, cli):
    items = chats.responses()
    asked = [{"input": items[:2]}, {"input": items[4:5], "previous_response_id": "r0"}]
    for number, output in enumerate([items[2:4], items[5:]]):
        response = {"id": f"r{number}", "output": output, "usage": {"total_tokens": 10}}
        write(f"logs/{9 - number}.json", {"request": asked[number], "response": response, "cost": 1})
    assert usage(score("logs")) == [(1, 20, 2)]
    assert "find(order=7)" in cli("show", "logs/8.json").stdout


@pytest.mark.parametrize("layout", [False, True])
def test_a_trial_that_was_written_twice_counts_once_and_costs_twice(score, layout):
    tries = [(1, 1, 0), (1, 2, 0), (2, 1, 0), (1, 1, 1)]
    write("log.jsonl", lines(chats.episode(task, reward, trial=trial, cost=1) for task, trial, reward in tries))
    write("mine.yaml", "name: mine\nfiles: log.jsonl\ntask: task_id\ntrial: trial\nreward: reward\ncost: cost\n")
    found = score("log.jsonl", *["--layout=mine.yaml"] * layout)
    counted = sorted((run["task"], run["trial"], run["score"]) for run in found["runs"])
    assert counted == [("t1", 1, 1), ("t1", 2, 0), ("t2", 1, 0)]
    assert (len(found["earlier_attempts"]), found["total"]["cost"]) == (1, 4)


def test_a_record_with_no_outcome_does_not_replace_a_graded_trial(score):
    aside = {"task_id": "t1", "model": "m", "trial": 1, "messages": chats.openai("Was it right?")}
    assert score(write("log.jsonl", lines([chats.episode(1, 0, trial=1), aside])))["total"]["mean"] == 0


@pytest.mark.parametrize("other", [{"trial": None}, {"model": "n"}, {"seed": 2}, {"metadata": {"prompt_variant": "b"}}])
def test_trials_that_are_not_known_to_be_one_stay_apart(score, other):
    first = chats.episode(1, trial=other.get("trial", 1))
    assert score(write("log.jsonl", lines([first, first | other])))["total"]["n"] == 2


@pytest.mark.parametrize("place", ["full.jsonl", "{}.json", "full/{}.json", "{}/chat.json"])
def test_a_summary_beside_its_episodes_adds_only_what_they_lack(score, place):
    episodes = [chats.episode(number, number % 2) for number in range(4)]
    for episode in episodes:
        write("run/" + place.format(episode["task_id"]), lines(episodes) if place.endswith("l") else episode)
    summary = [{"task_id": episode["task_id"], "reward": episode["reward"]} for episode in episodes]
    write("run/summary.jsonl", lines([*summary, {"task_id": "crashed", "reward": 0}]))
    found = score("run")
    assert (found["total"]["n"], found["total"]["mean"]) == (5, 0.4)
    write("run/summary.jsonl", lines({**line, "reward": 0} for line in summary))
    assert score("run")["total"]["n"] == 8


def test_a_summary_that_is_read_alone_keeps_its_lines(score):
    write("run/full.jsonl", lines(chats.episode(number) for number in range(2)))
    write("run/summary.jsonl", lines({"task_id": f"t{number}", "reward": 1} for number in range(2)))
    assert score("run/summary.jsonl")["total"]["n"] == len(api.read("run/summary.jsonl")) == 2


def test_a_layouts_summary_beside_its_trials_counts_once(score):
    results = [{"task": name, "reward": reward} for name, reward in (("a", 1), ("b", 0))]
    write("run/all.json", {"results": results})
    for result in results:
        write(f"run/{result['task']}/result.json", result)
    write("mine.yaml", "name: mine\nfiles: all.json\nepisodes: results\ntask: task\nreward: reward\n")
    total = score("run", "--layout=mine.yaml")["total"]
    assert (total["n"], total["mean"]) == (2, 0.5)


def test_watching_agrees_with_a_fresh_read_as_requests_and_summaries_arrive(work):
    files = {f"logs/{trial}{turn}.json": one for trial in "ab" for turn, one in enumerate(requests(3, trial))}
    files |= {f"run/full/t{number}.json": chats.episode(number) for number in range(2)}
    files["run/summary.jsonl"] = lines({"task_id": f"t{number}", "reward": 1} for number in range(2))
    (work / "root").mkdir()
    with Watch(work / "root") as watch:
        for name in Random(0).sample(sorted(files), len(files)):
            write(f"root/{name}", files[name])
            watch.agrees()
        watch.agrees(episodes=4)
