"""Failed calls, jobs without their trials' folders, and resumed steps in Harbor."""

import shutil

import pytest

import recordings as make
from cube_tui import api
from recordings import brief, write


@pytest.mark.parametrize(
    ("place", "extra", "failed"),
    [
        ("result", {"tool_result_is_error": True}, True),
        ("result", {"is_error": True}, True),
        ("result", {"error": "no such file"}, True),
        ("result", {"status": "ERROR"}, True),
        ("result", {"execution_status": "error"}, True),
        ("call", {"status": "FAILED"}, True),
        ("step", {"tool_result_is_error": True}, True),
        ("step", {"tool_call_details": {"c0": {"status": "failed"}}}, True),
        ("result", {"is_error": False, "status": "success", "error": None}, False),
        ("step", {"status": "completed"}, False),
    ],
)
@pytest.mark.parametrize("content", ["output", None])
def test_a_flagged_result_is_a_failed_call(place, extra, failed, content):
    trajectory = make.atif([("make", {})], [("ls", {})])
    step = trajectory["steps"][1]
    [result] = step["observation"]["results"]
    result["content"] = content
    {"step": step, "call": step["tool_calls"][0], "result": result}[place]["extra"] = extra
    [episode] = api.read(write("trajectory.json", trajectory))
    assert [bool(call.error) for call in episode.calls] == [failed, False]


def test_a_failed_call_fills_no_required_action(score):
    trajectory = make.atif([("make", {}), ("ls", {})])
    trajectory["steps"][1]["observation"]["results"][0]["extra"] = {"is_error": True}
    make.harbor_trial("job", "a", trajectory=trajectory)
    procedure = [{"block": "b", "actions": [{"tool": "make"}, {"tool": "ls"}]}]
    rubric = write("rubric.json", {"id": "a", "ground_truth": {"procedure": procedure}})
    assert brief(score("job", "--rubric", rubric), "coverage") == [(0.5,)]


def job_summary(folder="job"):
    stats = {
        "n_trials": 3,
        "metrics": [{"mean": 2 / 3}],
        "reward_stats": {"reward": {"1.0": ["a__x1", "b__x1"], "0": ["c__x1"]}},
        "exception_stats": {"AgentTimeoutError": ["b__x1"], "ApiRateLimitError": ["d__x1"]},
    }
    totals = {"n_completed_trials": 4, "cost_usd": 8, "evals": {"bot__m1__chores": stats}}
    job = {"schema_version": 1, "id": "J", "n_total_trials": 4, "finished_at": "2026-01-01T01:00:00", "stats": totals}
    write(f"{folder}/result.json", job)


def trial_in_full():
    config = {"job_id": "J", "agent": {"name": "bot", "model_name": "acme/m1", "kwargs": {"effort": "high"}}}
    return make.harbor_trial(
        "job", "a", 1.0, make.atif([("ls", {})]), config=config, source="chores", agent_result={"cost_usd": 2}
    )


def test_a_jobs_summary_alone_gives_its_trials(score):
    job_summary()
    found = score("job")
    assert brief(found, "scenario", "status", "model", "agent") == [
        (task, status, "m1", "bot")
        for task, status in zip("abcd", ["passed", "passed", "failed", "provider_error"], strict=True)
    ]
    assert (found["total"]["cost"], found["warnings"]) == (8, [])


def test_a_summary_alone_is_whole_where_it_pools_two_set_ups(score):
    job_summary()
    agents = [{"name": "bot", "model_name": "acme/m1", "kwargs": {"effort": effort}} for effort in ("low", "high")]
    write("job/config.json", {"jobs_dir": ".", "agents": agents})
    found = score("job")
    assert (brief(found, "agent"), found["warnings"]) == ([("bot",)] * 4, [])


def test_the_summary_gives_way_to_a_trial_wherever_that_lies(score):
    job_summary()
    folder = trial_in_full()
    found = score("job")
    assert len({run["run"] for run in found["runs"]}) == 1
    assert brief(found, "agent") == [("bot(effort=high)",)] * 4
    assert score("job/result.json")["runs"] == found["runs"]
    shutil.move(folder, "elsewhere")
    found = score(".")
    assert (found["total"]["n"], [run["steps"] for run in found["runs"] if run["id"] == "a__x1"]) == (4, [1])
    assert found["total"]["cost"] == 2


def staged_trial(reported_tokens, resume=True, finished=True):
    """Make a trial of three steps, each of which adds a call of 100 tokens and $1 to the session."""
    names, stages = ["plan", "build", "ship"], []
    folder = make.harbor_trial("job", "a", finished=False)
    for count, (name, tokens) in enumerate(zip(names, reported_tokens, strict=True), 1):
        totals = {"total_prompt_tokens": 100 * count, "total_cost_usd": count}
        session = make.atif(*([(tool, {})] for tool in names[:count]), final_metrics=totals)
        session["steps"].pop()
        for step in session["steps"][1:]:
            step["metrics"] = {"prompt_tokens": 100, "cost_usd": 1}
        place = "agent" if name == "ship" and not finished else f"steps/{name}/agent"
        write(folder / place / "trajectory.json", session)
        used = tokens and {"n_input_tokens": tokens, "cost_usd": tokens / 100}
        stages.append({"step_name": name, "agent_result": used})
    config = {"trial_name": folder.name, "agent": {"name": "bot", "resume_trajectory": resume}}
    if finished:
        make.harbor_trial("job", "a", config=config, step_results=stages)
    write(folder / "config.json", config)


@pytest.mark.parametrize("finished", [True, False])
@pytest.mark.parametrize("reported_tokens", [(100, 200, 300), (100, 100, 100), (None, None, None)])
def test_history_that_a_resumed_step_repeats_counts_once(reported_tokens, finished):
    staged_trial(reported_tokens, finished=finished)
    [episode] = api.read("job")
    assert ([call.tool for call in episode.calls], episode.tokens, episode.cost) == (["plan", "build", "ship"], 300, 3)


def test_steps_that_only_act_alike_all_count(score):
    staged_trial((100, 200, 300), resume=False)
    assert brief(score("job"), "steps", "tokens") == [(6, 600)]


def test_agents_that_are_set_up_differently_are_not_pooled(score):
    setups = [{}, {"env": {"API_KEY": "sk-1"}}, {"env": {"EFFORT": "high"}}, {"resume_trajectory": True}]
    for number, setup in enumerate(setups):
        make.harbor_trial(f"job{number}", "a", config={"agent": {"name": "bot", **setup}})
    assert sorted(group["n"] for group in score(".")["groups"]) == [1, 1, 2]
