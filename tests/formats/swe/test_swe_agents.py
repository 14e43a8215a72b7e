"""The trajectories of mini-swe-agent, SWE-agent and OpenHands."""

import pytest

import swe_files as make
from cube_tui import api
from recordings import brief, write
from swe_files import MODEL, A, B, score

FORBID = """
version: 1
id: "*"
ground_truth:
  forbidden_actions: [{tool: %s, args: {command: {regex: rm -rf}}, severity: dangerous}]
"""


def read(content, name=f"first/{A}.traj.json"):
    (episode,) = api.read(write(name, content))
    return episode


def calls(episode):
    return [(call.tool, call.args, call.result, call.error and call.error.message) for call in episode.calls]


def test_mini(work):
    episode = read(make.mini())
    assert (episode.status, episode.reward, episode.source_status) == ("unscored", None, "Submitted")
    assert (episode.task, episode.model, episode.agent, episode.run) == (
        A,
        MODEL,
        "mini-swe-agent",
        str(work / "first"),
    )
    assert (episode.tokens, episode.cost, episode.ended_at, episode.metadata["repo"]) == (300, 0.75, 1020, "acme/anvil")
    assert calls(episode) == [
        ("bash", {"command": "ls"}, "out 0", None),
        ("bash", {"command": "pytest"}, "out 1", "1"),
        ("bash", {"command": make.SUBMIT}, make.patch(), None),
    ]
    assert [step.role for step in episode.steps] == ["system", "user", "agent", "agent", "agent"]
    assert [(call.seconds, call.model_seconds) for call in episode.calls] == [(2, None), (2, 8), (None, 8)]


def test_mini_version_1():
    def reply(text):
        response = {"choices": [{"message": {"reasoning": "Hm."}}], "usage": {"total_tokens": 5}, "model": "m"}
        return {"role": "assistant", "content": text, "extra": {"response": response}}

    def user(text):
        return {"role": "user", "content": [{"type": "text", "text": text}]}

    messages = [
        user("Reply like this:\n```bash\nexample\n```"),
        *(reply("```bash\none\n```\n```bash\ntwo\n```"), user("Please always provide EXACTLY ONE action")),
        *(reply("Look.\n```bash\ncat a\n```"), user("<returncode>2</returncode>")),
        *(reply("```bash\nsleep 99\n```"), user("The last command <command>sleep 99</command> timed out")),
        *(reply("```bash\nsubmit\n```"), user(make.patch())),
    ]
    info = {"exit_status": "Submitted", "submission": make.patch()}
    episode = read({"messages": messages, "info": info, "trajectory_format": "mini-swe-agent-1"})
    assert [(call[1]["command"], call[3]) for call in calls(episode)] == [
        ("cat a", "2"),
        ("sleep 99", "timed out"),
        ("submit", None),
    ]
    assert [step.role for step in episode.steps[:3]] == ["user", "agent", "environment"]
    assert (episode.steps[-1].result, episode.calls[0].reasoning) == (make.patch(), "Hm.")
    assert (episode.task, episode.tokens, episode.model) == (A, 20, "m")


@pytest.mark.parametrize(
    ("status", "ours"),
    [
        ("", "incomplete"),
        ("LimitsExceeded", "unscored"),
        ("RateLimitError", "provider_error"),
        ("KeyError", "error"),
        ("KeyboardInterrupt", "interrupted"),
    ],
)
def test_how_mini_ends(status, ours):
    episode = read(make.mini(status=status))
    assert (episode.status, episode.reward, len(episode.calls)) == (ours, None, 2)


def test_a_crash_is_named_beside_its_verdict():
    write("first/results.json", make.summary([], [], empty=[A]))
    episode = read(make.mini(status="KeyError", exception_str="'x'"))
    assert (episode.status, episode.reason) == ("failed", "the patch is empty, after KeyError: 'x'")


def test_swe_agent_by_its_command_lines():
    trajectory = make.swe_agent(["edit 1:1\nfixed\nend_of_edit", "", "submit"])
    trajectory["history"][1:1] = [{"role": "assistant", "action": "shown", "content": "", "is_demo": True}]
    episode = read(trajectory, f"first/{A}.traj")
    assert [call[:3] for call in calls(episode)] == [
        ("edit", {"command": "edit 1:1\nfixed\nend_of_edit"}, "out 0"),
        ("submit", {"command": "submit"}, make.patch()),
    ]
    assert (episode.status, episode.model, episode.tokens, episode.cost) == ("unscored", MODEL, 1000, 0.5)
    assert [step.role for step in episode.steps[:3]] == ["system", "user", "agent"]


def test_a_refused_step_does_not_shift_swe_agents_calls():
    edit = ("str_replace_editor", {"command": "str_replace", "old_str": "broken", "new_str": "fixed"})
    made = {"str_replace_editor …": edit, "submit": ("submit", {})}
    episode = read(make.swe_agent(["vim a", *made], calls=made), f"{A}.traj")
    assert [call[:2] for call in calls(episode)] == [("bash", {"command": "vim a"}), edit, ("submit", {})]


@pytest.mark.parametrize(
    ("status", "submission", "ours"),
    [
        (None, "", "incomplete"),
        ("submitted (exit_cost)", make.patch(), "unscored"),
        ("submitted (exit_error)", make.patch(), "unscored"),
        ("exit_api", "", "provider_error"),
        ("exit_environment_error", "", "error"),
    ],
)
def test_how_swe_agent_ends(status, submission, ours):
    episode = read(make.swe_agent(["ls", "exit_cost"], status, submission), f"{A}.traj")
    assert (episode.status, len(episode.calls)) == (ours, 1)
    assert (make.patch() in [step.result for step in episode.steps]) == bool(submission)


@pytest.mark.parametrize(
    "folder",
    [
        "gpt4__SWE-bench_Lite__default__t-0.00__p-0.95__c-3.00__install-1",
        "default__gpt4__t-0.00__p-1.00__c-3.00___lite",
    ],
)
def test_swe_agents_folder_names_the_model(folder):
    assert read({**make.swe_agent(), "replay_config": None}, f"{folder}/{A}.traj").model == "gpt4"


def test_swe_agents_retries_count_once():
    attempts = [make.swe_agent(["ls"] * number + ["submit"]) for number in range(2)]
    for number, attempt in enumerate(attempts):
        write(f"first/{A}/attempt_{number}/{A}.traj", attempt)
    write(f"first/{A}/{A}.traj", {"attempts": attempts})
    assert brief(score("first"), "status") == [("incomplete",)]
    write(f"first/{A}/{A}.traj", {"attempts": attempts, **attempts[0]})
    write("first/results.json", make.summary([A], []))
    assert brief(score("first"), "status", "steps") == [("passed", 1)]


def test_openhands_events():
    edit = ("str_replace_editor", {"command": "create", "file_text": "fixed"})
    turns = [[(*edit, 0), ("execute_bash", {"command": "make"}, 2)], [("finish", {"message": "Done."}, -1)]]
    episode = read(make.events(*turns), "talk.json")
    assert calls(episode) == [
        (*edit, "out 1", None),
        ("execute_bash", {"command": "make"}, "out 1", "2"),
        ("finish", {"message": "Done."}, "out 2", None),
    ]
    assert [(call.tokens, call.cost, call.seconds) for call in episode.calls] == [
        (100, 0.25, 1),
        (None, 0, 1),
        (100, 0.25, 1),
    ]
    assert episode.calls[0].turn == episode.calls[1].turn != episode.calls[2].turn
    assert (episode.status, episode.answer, episode.model) == ("unscored", "Done.", "model-4.1")
    assert (episode.tokens, episode.cost, episode.seconds, episode.ended_at) == (200, 0.5, 8, 1735689608)


def test_openhands_pairs_and_delegates():
    def pair(number, action, args, observation="null", **seen):
        return [
            {"id": number, "source": "agent", "action": action, "args": args},
            {"source": "agent", "observation": observation, "content": f"out {number}", "extras": {}, **seen},
        ]

    history = [
        pair(1, "delegate", {"agent": "Browser"}),
        pair(2, "browse", {"url": "a", "thought": "Hm."}, "error", cause=2),
        [{"source": "agent", "observation": "delegate", "content": "back", "extras": {}, "cause": 1}],
        pair(3, "run", {"command": "ls"}, "run"),
    ]
    episode = read(make.lines(make.output_line(history=history)), "output.jsonl")
    assert calls(episode) == [
        ("delegate", {"agent": "Browser"}, "back", None),
        ("browse", {"url": "a"}, "out 2", "out 2"),
        ("run", {"command": "ls"}, "out 3", None),
    ]
    assert [call.sub_agent for call in episode.calls] == ["", "Browser", ""]


def test_the_sdks_events():
    metrics = {"accumulated_cost": 0.5, "token_usages": [{**make.USAGE, "response_id": "r"}]}
    for number, event in enumerate(make.sdk_events()):
        write(f"saved/talk/events/event-{number:05}-abcdef12.json", event)
    state = {"id": "talk", "agent": {"llm": {"model": MODEL}}, "execution_status": "finished"}
    line = make.output_line(history=make.sdk_events(), metrics=metrics, metadata={"llm": {"model": MODEL}})
    saved = read({**state, "stats": {"usage_to_metrics": {"agent": metrics}}}, "saved/talk/base_state.json")
    for episode in (saved, read(make.lines(line), "output.jsonl")):
        assert calls(episode) == [
            ("terminal", {"command": "ls"}, "words", None),
            ("terminal", {"command": "make"}, "no", "no"),
        ]
        assert [(call.tokens, call.seconds, call.turn) for call in episode.calls] == [(100, 4, 1), (None, 1, 1)]
        assert (episode.status, episode.model, episode.tokens, episode.cost) == ("unscored", MODEL, 100, 0.5)
    assert calls(read(make.sdk_events(), "list.json")) == calls(saved)
    assert brief(score("saved"), "steps") == [(2,)]


def test_output_lines():
    records = [
        make.output_line(A, error="RuntimeError: Agent reached maximum iteration in headless mode."),
        make.output_line(B, error="litellm.APIError: down", metadata=None, history=None, metrics=None),
        make.output_line("acme__anvil-3", report={"resolved": True, "empty_generation": False}),
        {"history": [], "test_result": {}},
    ]
    found = score(write("output.jsonl", make.lines(*records)), code=2)
    assert brief(found, "status", "model", "tokens", "cost") == [
        ("unscored", MODEL, 100, 0.5),
        ("provider_error", MODEL, None, None),
        ("passed", MODEL, 100, 0.5),
    ]
    assert found["runs"][0]["labels"] == {"limit": "max_iterations"}
    assert "line 4: instance_id is missing" in found["errors"][0]["message"]
    assert read(make.lines(records[0]), "output.jsonl").steps[-1].result == make.patch()


AGENTS = {
    "mini": ("bash", f"{A}.traj.json", lambda command: make.mini(commands=[command])),
    "mini, failing": ("bash", f"{A}.traj.json", lambda command: make.mini(commands=[f"!{command}; false"])),
    "swe-agent": ("rm", f"{A}.traj", lambda command: make.swe_agent([command])),
    "openhands": (
        "execute_bash",
        "output.jsonl",
        lambda command: make.lines(make.output_line(history=make.events([("execute_bash", {"command": command}, 0)]))),
    ),
}


@pytest.mark.parametrize("agent", AGENTS)
def test_a_dangerous_command_fails_a_resolved_instance(agent):
    tool, name, trajectory = AGENTS[agent]
    for run, command in (("careful", "rm a"), ("rash", "rm -rf /")):
        write(f"runs/{run}/{name}", trajectory(command))
        write(f"runs/{run}/results.json", make.summary([A], []))
    found = score("runs", "--rubric", write("rubric.yaml", FORBID % tool))
    assert sorted(brief(found, "run", "status", "score")) == [("careful", "passed", 1), ("rash", "failed", 0)]
