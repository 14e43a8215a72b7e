"""ATIF: sub-agents, copied context and usage."""

import pytest

import recordings as make
from cube_tui import api
from recordings import brief, write

RUBRIC = {
    "id": "*",
    "commands": ["*"],
    "ground_truth": {
        "procedure": [{"actions": [{"tool": "delegate"}]}],
        "forbidden_actions": [{"tool": "wipe", "severity": "dangerous"}],
    },
}
USAGE = {"prompt_tokens": 100, "completion_tokens": 10, "cost_usd": 0.5}


def calling(tool, *references, name="bot", **fields):
    """One call, which costs USAGE."""
    trajectory = make.atif([(tool, {})], answer=f"{name} is done", **fields)
    trajectory["agent"]["name"] = name
    step = trajectory["steps"][1]
    step["metrics"], step["observation"]["results"][0]["subagent_trajectory_ref"] = USAGE, list(references)
    return trajectory


def totals(tokens, cost):
    return {"total_prompt_tokens": tokens - 10, "total_completion_tokens": 10, "total_cost_usd": cost}


@pytest.mark.parametrize("way", ["embedded", "unreferenced", "file", "container", "nested", "twice"])
def test_a_sub_agents_calls_reach_the_rubric(score, way):
    helper, by_id = calling("wipe", name="helper", trajectory_id="h"), {"trajectory_id": "h"}
    main = {
        "embedded": calling("delegate", by_id, subagent_trajectories=[helper]),
        "unreferenced": calling("delegate", subagent_trajectories=[helper]),
        "twice": calling("delegate", by_id, by_id, subagent_trajectories=[helper]),
        "file": calling("delegate", {"trajectory_path": "helper.json"}),
        "container": calling("delegate", {"trajectory_path": "/logs/agent/helper.json"}),
        "nested": calling("delegate", subagent_trajectories=[make.atif(subagent_trajectories=[helper])]),
    }[way]
    trial = make.harbor_trial("job", "a", trajectory=main)
    write(trial / "agent/helper.json", helper)
    found = score("job", "--rubric", write("rubric.json", RUBRIC))
    assert brief(found, "status", "dangerous", "steps", "tokens", "cost") == [("failed", True, 2, 220, 1.0)]
    [episode] = api.read("job")
    assert [(call.tool, call.sub_agent) for call in episode.calls] == [("delegate", ""), ("wipe", "helper")]
    assert episode.answer == "bot is done"


def test_an_absent_sub_agent_is_never_a_pass_unless_it_only_summed_up(score):
    for task, name in (("a", "helper.json"), ("b", "trajectory.summarization-1-summary.json")):
        make.harbor_trial("job", task, trajectory=calling("delegate", {"trajectory_path": name}))
    found = score("job", "--rubric", write("rubric.json", RUBRIC))
    assert brief(found, "status") == [("unverifiable",), ("passed",)]
    assert "helper.json is absent" in found["warnings"][0]


def test_a_sub_agents_file_is_no_episode_of_its_own(score):
    name = "trajectory.summarization-1-summary.json"
    write("runs/a/trajectory.json", calling("ls", {"trajectory_path": name})), write(f"runs/a/{name}", make.atif())
    assert brief(score("runs"), "id", "steps") == [("a", 1)]


def test_sub_agents_that_name_each_other_are_an_error(score):
    for name, other in ("ab", "ba"):
        write(f"{name}.json", calling("delegate", {"trajectory_path": f"{other}.json"}))
    assert ["circle" in error["message"] for error in score(".", code=2)["errors"]] == [True, True]


@pytest.mark.parametrize("final", [None, totals(110, 0.5), totals(220, 1.0)])
def test_copied_context_adds_nothing(score, final):
    trajectory = calling("new", final_metrics=final)
    trajectory["steps"].insert(0, {**calling("old")["steps"][1], "is_copied_context": True})
    assert brief(score(write("t.json", trajectory)), "steps", "tokens", "cost") == [(1, 110, 0.5)]


def test_usage_that_only_the_final_metrics_hold(score):
    write("a.json", make.atif(final_metrics=totals(70, 0.25)))
    write("b.json", make.atif(final_metrics=totals(70, 0.25), continued_trajectory_ref="b2.json"))
    write("b2.json", make.atif(final_metrics=totals(90, 0.75)))
    write("c.json", calling("ls", final_metrics=totals(500, 2.0)))
    make.harbor_trial("job", "d", trajectory=make.atif(final_metrics=totals(70, 0.25)))
    assert brief(score("."), "tokens", "cost") == [(70, 0.25), (90, 0.75), (500, 2.0), (70, 0.25)]


def test_a_result_goes_to_the_call_of_its_own_step():
    trajectory = make.atif([("first", {})], [("second", {})])
    del trajectory["steps"][1]["observation"]
    [episode] = api.read(write("t.json", trajectory))
    assert [call.result for call in episode.calls] == [None, "fine"]
    assert [step.role for step in episode.steps] == ["user", "agent", "agent", "agent"]


def test_loose_trajectories_form_a_run_by_folder_and_model(cli):
    other = make.atif(agent={"name": "bot", "model_name": "m2"})
    write("runs/a/trajectory.json", make.atif()), write("runs/b.json", make.atif()), write("runs/c.json", other)
    found = cli("status", "runs", "--json").json
    assert sorted(brief(found, "model", "agent", "done")) == [("m1", "bot", 2), ("m2", "bot", 1)]


def test_each_speaker_has_a_turn_that_holds_its_words_and_their_outcome():
    trajectory = make.atif([("ls", {})], answer="ls -l")
    trajectory["steps"][-1]["observation"] = {"results": [{"content": "a"}, {"content": "b"}]}
    trajectory["steps"].append({"step_id": 4, "source": "system", "message": "Time is up."})
    [episode] = api.read(write("t.json", trajectory))
    assert [(step.kind, step.tool, step.turn, step.text, step.result, step.role) for step in episode.steps] == [
        ("message", "user", 1, "Go.", None, "user"),
        ("call", "ls", 2, "", "fine", "agent"),
        ("message", "agent", 3, "ls -l", "a\nb", "agent"),
        ("message", "system", 4, "Time is up.", None, "system"),
    ]
    assert episode.answer == "ls -l"


def test_steps_of_a_side_chain_are_a_sub_agents():
    trajectory = make.atif([("delegate", {})], [("look", {})], [("edit", {})])
    trajectory["steps"][2]["extra"] = {"is_sidechain": True, "agent_id": "a7"}
    (episode,) = api.read(write("trajectory.json", trajectory))
    assert [(call.tool, call.sub_agent) for call in episode.calls] == [("delegate", ""), ("look", "a7"), ("edit", "")]
